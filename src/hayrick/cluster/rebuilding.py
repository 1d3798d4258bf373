"""Notices a catalog that is older than the volumes, and brings a rebuilt or an old one up to date."""

import logging
from collections.abc import Callable
from statistics import median_low

from hayrick.catalog.catalog import Commit
from hayrick.catalog.edits import BeginLineage, ChangeRecord, Edit, PutRecord
from hayrick.cluster import tending
from hayrick.cluster.survey import Survey
from hayrick.cluster.term import Term
from hayrick.node.messages import NO_WATERMARK, Watermark
from hayrick.topology import MODE_ID, STARTING
from hayrick.volume.address import volume_name

logger = logging.getLogger(__name__)

Reconcile = Callable[[Commit], list[int]]  # Makes the names agree with the volumes. Gives those that it could not read.

_GRANTS_POLL_S = 0.05


class Rebuilding:
    def __init__(self, term: Term, reconcile: Reconcile) -> None:
        self._term = term
        self._reconcile = reconcile
        self._watermark = NO_WATERMARK
        self._verified: set[Watermark] = set()
        self._given_up: set[int] = set()  # The volumes that were not waited for.

    def watermark_for(self, store_id: int) -> Watermark:
        """None until the store's own has been verified, or the evidence would be overwritten."""
        report = self._term.census.last_report(store_id)
        return self._watermark if report and report.watermark in self._verified else NO_WATERMARK

    def is_outdated(self, survey: Survey) -> bool:
        term = self._term
        marks = {self._watermark, *(report.watermark for report in survey.reports.values())}
        # The leader's own is looked at each time: the database may have failed over to a standby that lags.
        is_forked = not all(map(self._is_in_the_catalog, marks - self._verified | {self._watermark}))
        if newer := self._ahead_of_the_map(survey):
            newer = self._ahead_of_the_map(Survey(term.maps.refresh(), survey.reports, survey.copies))  # It may lag.
        if is_forked or newer:
            self._watermark, self._verified = NO_WATERMARK, set()
            return True
        self._verified = marks
        self._watermark = term.maps.last.mode.lineage, *term.catalog.last_edit()
        return False

    def adopt(self, survey: Survey) -> None:
        """Once the wait for the stores is over."""
        term, mode = self._term, survey.cluster.mode
        outdated = [each for each in survey.copies if tending.is_newer_than_the_catalog(survey, each)]
        listed = filter(term.catalog.has_volume, tending.unknown(survey, used=False))  # By a restored catalog.
        wanted = (*outdated, *tending.unknown(survey, used=True), *listed)
        placements = [tending.adoption(survey, each) for each in wanted]
        edits: list[Edit] = [PutRecord(each) for each in placements]
        usual = median_low([len(survey.copies[each.id]) for each in placements] or [0])  # Stale ones count here.
        if (copies := max([usual, *(len(each.members) for each in placements)])) > mode.copies:
            # Otherwise the copies above --copies would be dropped.
            logger.warning("The volumes have %d copies, so --copies is set to that.", copies)
            edits.append(ChangeRecord(MODE_ID, {"copies": copies, "min_copies": max(2, mode.min_copies)}))
        term.commit(edits)
        after = term.census.survey(term.maps.last)
        readable = {each.id for each in after.cluster.placements.values() if after.current(each)}
        self._given_up = {*term.catalog.volume_ids(), *after.cluster.placements} - readable

    def finish(self) -> float | None:
        """An activity for the crew."""
        term = self._term
        survey = term.census.survey(term.maps.refresh())
        if any(tending.grants(survey, each, may_write=False) for each in survey.cluster.placements.values()):
            return _GRANTS_POLL_S
        unread = self._reconcile(term.commit_each)
        if not set(unread) <= self._given_up:
            term.commit([ChangeRecord(MODE_ID, {"waits_for": STARTING})])
            return None
        for volume_id in unread:
            logger.error("The names in volume %s are missing until it is back.", volume_name(volume_id))
        lineage = max([term.host.now_ns(), *(report.watermark[0] + 1 for report in survey.reports.values())])
        term.commit([BeginLineage(lineage), ChangeRecord(MODE_ID, {"is_unreconciled": False, "unread": unread})])
        logger.info("The catalog was brought up to date.")
        return None

    def _ahead_of_the_map(self, survey: Survey) -> list[int]:
        """Volumes with a later stamp, and those that a rebuild knew nothing of or had to do without."""
        placements, unknown = survey.cluster.placements, tending.unknown(survey, used=True)
        return [
            *(each for each in survey.copies if tending.is_newer_than_the_catalog(survey, each)),
            *(each for each in unknown if not self._term.catalog.has_volume(each)),
            *(each for each in survey.cluster.mode.unread if each in placements and survey.current(placements[each])),
        ]

    def _is_in_the_catalog(self, watermark: Watermark) -> bool:
        lineage, number, digest = watermark
        if lineage != (own := self._term.maps.last.mode.lineage):
            return lineage < own
        return not number or self._term.catalog.may_have_edit(number, digest)
