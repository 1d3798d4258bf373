"""The gateway that leads: it listens to the stores, keeps the map true, and sets all the work going."""

import logging
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import msgspec

from hayrick.catalog.edits import ChangeRecord, Edit, PutRecord
from hayrick.cluster import tending
from hayrick.cluster.crew import Crew
from hayrick.cluster.placing import plan_mirrored_volumes, plan_new_volumes
from hayrick.cluster.rebuilding import Rebuilding, Reconcile
from hayrick.cluster.safe_mode import SafeMode
from hayrick.cluster.stamping import Stamping
from hayrick.cluster.survey import Survey
from hayrick.cluster.tasks import ClusterTasks
from hayrick.cluster.term import Term
from hayrick.cluster.timing import to_ns
from hayrick.cluster.watching import Watching
from hayrick.directory.planner import Situation
from hayrick.errors import Error, Unavailable
from hayrick.node import messages
from hayrick.topology import MODE_ID, UNRECONCILED

logger = logging.getLogger(__name__)

_STAMPS_AT_ONCE = 8
_PAUSE_GRACE_S = 2


class Leader:
    def __init__(self, term: Term, crew: Crew, reconcile: Reconcile, *, takes_over: bool) -> None:
        self._term = term
        self.crew = crew
        self._rebuilding = Rebuilding(term, reconcile)
        self._watching = Watching(term, crew, self._rebuilding.watermark_for)
        self._stamping = Stamping(term)
        self._tasks = ClusterTasks(term, self._stamping, crew)
        self._safe_mode = SafeMode(takes_over=takes_over)
        self._pause = 0, 0  # An upgrade's id, and since when it has held up the writes.
        self._mirrored: Iterator[tuple[int, ...]] = iter(())  # One survey places a mirror's volumes for a whole step.
        if term.maps.last.placements:
            self._stamping.follow_a_leader()

    def step(self) -> None:
        """Looks at everything once. What must wait is left to the crew."""
        term, self._mirrored = self._term, iter(())
        # In this order, so that nothing is planned from what a piece of work has changed since.
        running, busy = self.crew.keys(), set(self._stamping.busy)
        survey = term.census.survey(term.maps.refresh())
        self._watching.watch()
        mode = survey.cluster.mode
        if not mode.is_unreconciled and self._rebuilding.is_outdated(survey):
            logger.warning("The catalog is older than the volumes; it will be brought up to date from them.")
            self._tasks.halt()
            self._safe_mode = SafeMode(takes_over=False)
            return self._set_mode(**UNRECONCILED)
        if edits := [*self._watching.edits(survey), *self._volume_edits(survey, busy)]:
            term.commit(edits)
            survey = term.census.survey(term.maps.last)
        if mode.upgrades.pausing:
            self._end_abandoned_pause(survey)
        if mode.waits_for:
            self._look_at_safe_mode(survey)
            survey = term.census.survey(term.maps.last)
        mode = survey.cluster.mode
        if not (mode.is_unreconciled and mode.waits_for):
            self._grant(survey, busy)
        if mode.is_unreconciled and not mode.waits_for and ("rebuild",) not in running:
            self.crew.start(("rebuild",), self._rebuilding.finish)
        if mode.is_safe:
            return self._tasks.halt()
        now = self._tasks.situation(survey)
        transfers = self._tasks.step(survey, now, running)
        self._tend(survey, now, busy | {each.volume_id for each in transfers if each.target}, busy, running)
        if not mode.mirror_of and ("create",) not in running and (wanted := list(plan_new_volumes(survey, transfers))):
            self.crew.start(("create",), partial(self._create, wanted))
        return None

    def make_volume(self, volume_id: int) -> None:
        """For a mirror, whose volumes are those of its source."""
        if not (members := next(self._mirrored, None)):
            survey = self._term.census.survey(self._term.maps.refresh())
            self._mirrored = plan = plan_mirrored_volumes(survey)
            if not (members := next(plan, None)):
                raise Unavailable(f"A new volume needs {survey.cluster.mode.min_copies} of the mirror's stores.")
        self._stamping.create(members, volume_id)

    def stop(self) -> None:
        self._tasks.halt()
        self.crew.stop()

    def reaches_most_stores(self) -> bool | None:
        """None while that is not known."""
        census, stores = self._term.census, self._term.maps.last.stores.values()
        answers = [
            bool(census.last_report(each.id)) for each in stores if each.state != "dead" and not each.is_draining
        ]
        return 2 * sum(answers) > len(answers) if answers else None

    def _set_mode(self, **fields: Any) -> None:
        self._term.commit([ChangeRecord(MODE_ID, fields)])

    def _end_abandoned_pause(self, survey: Survey) -> None:
        """The gateway that was starting an upgrade may have died."""
        upgrades, now_ns = survey.cluster.mode.upgrades, self._term.host.steady_ns()
        if self._pause[0] != upgrades.pausing:
            self._pause = upgrades.pausing, now_ns
        elif now_ns - self._pause[1] >= to_ns(2 * survey.cluster.snapshot_s_max + _PAUSE_GRACE_S):
            logger.warning("An upgrade's start was abandoned, so writes go on.")
            self._set_mode(upgrades=msgspec.to_builtins(upgrades.without_any()))

    def _look_at_safe_mode(self, survey: Survey) -> None:
        term, mode = self._term, survey.cluster.mode
        silent = set(term.census.failing_since_ns())
        waits_for = self._safe_mode.waits_for(survey, term.catalog.volume_ids(), silent, term.host.steady_ns())
        if not waits_for and mode.is_unreconciled:
            self._rebuilding.adopt(survey)
        if waits_for != mode.waits_for:
            self._set_mode(waits_for=waits_for, is_waived=False)
            logger.info("Safe mode waits for %s.", waits_for or "nothing more")

    def _volume_edits(self, survey: Survey, busy: set[int]) -> list[Edit]:
        """Adopts the volumes of a box that has joined, and notes which are full."""
        edits: list[Edit] = []
        cluster = survey.cluster
        if not cluster.mode.is_unreconciled and (unknown := survey.copies.keys() - cluster.placements.keys() - busy):
            unknown &= set(self._term.catalog.volume_ids())
            unknown -= self._term.maps.refresh().placements.keys()  # One may have been made just now.
            edits += [PutRecord(tending.adoption(survey, each)) for each in sorted(unknown)]
        for placement in cluster.placements.values():
            if (current := survey.current(placement)) and (current[0].fill == "full") != placement.is_full:
                edits.append(ChangeRecord(placement.id, {"is_full": not placement.is_full}))
        return edits

    def _grant(self, survey: Survey, busy: set[int]) -> None:
        is_safe, may_write = survey.cluster.mode.is_safe, self._stamping.may_write
        grants = [
            grant
            for placement in survey.cluster.placements.values()
            if placement.id not in busy
            for grant in tending.grants(survey, placement, may_write=not is_safe and may_write(placement.id))
        ]
        if grants:
            self.crew.start(("grant",), partial(self._stamping.grant, grants))

    def _tend(
        self, survey: Survey, now: Situation, in_transfer: set[int], busy: set[int], running: set[Hashable]
    ) -> None:
        placements = survey.cluster.placements.values()
        due = [each for each in placements if each.id not in busy and tending.needs_stamp(survey, each)]
        due.sort(key=lambda each: (not any(copy.is_wanted for copy in survey.sound(each)), each.is_full))
        stamping = sum(isinstance(key, tuple) and key[0] == "stamp" for key in running)
        for placement in due[: max(0, _STAMPS_AT_ONCE - stamping)]:
            self.crew.start(("stamp", placement.id), partial(self._stamping.recover, placement.id))
        junk = [each.id for each in placements if each.id not in in_transfer and tending.leftovers(survey, each)]
        spared = self._tasks.scrub_first(survey, now, junk)
        junk = [each for each in junk if each not in spared]
        junk += [each for each in tending.unknown(survey, used=False) if each not in busy]
        if junk:
            self.crew.start(("remove",), partial(self._remove, junk))

    def _create(self, wanted: list[tuple[int, ...]]) -> None:
        for members in wanted:
            self._stamping.create(members)

    def _remove(self, volume_ids: list[int]) -> None:
        term, failure = self._term, None
        for volume_id in volume_ids:
            with self._stamping.turn(volume_id):
                survey = term.census.survey_of(term.maps.refresh(), volume_id)
                if survey.cluster.mode.is_safe or survey.cluster.mode.epoch != term.epoch:
                    return
                if placement := survey.cluster.placements.get(volume_id):
                    disks, fence = tending.leftovers(survey, placement), placement.fence
                elif tending.unknown(survey, used=False) and not term.catalog.has_volume(volume_id):
                    # Its making was cut short.
                    disks, fence = list(survey.copies[volume_id]), self._stamping.fresh_fence()
                else:
                    continue
                for disk in disks:
                    try:
                        term.ask(messages.Remove(disk, volume_id, fence))
                        term.census.drop(disk, volume_id)
                    except Error as error:  # One that cannot go must not keep the rest.
                        failure = error
        if failure:
            raise failure
