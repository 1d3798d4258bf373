"""The leader's watch on each store: heartbeats, Pitchfork's probes, and what they mean for the map."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from hayrick.catalog.edits import ChangeRecord, DropRecord, Edit
from hayrick.cluster.crew import Crew
from hayrick.cluster.survey import Survey
from hayrick.cluster.term import Term
from hayrick.cluster.timing import to_ns
from hayrick.errors import Error, Unavailable
from hayrick.node.links import Unreachable
from hayrick.node.messages import DiskReport, Heartbeat, Probe, Watermark
from hayrick.topology import DiskRecord, StoreRecord

logger = logging.getLogger(__name__)

_RETRY_S = 0.1
_HEARTBEAT_GAP_S = 0.005
_PROBES_IN_A_ROW = 3  # One bad needle is for a scrub. It takes a run of them to call a machine failing, or well.
_WEIGHT_CHANGE = 1.3  # A smaller change is not worth an edit.


class Watching:
    def __init__(self, term: Term, crew: Crew, watermark_for: Callable[[int], Watermark]) -> None:
        self._term = term
        self._crew = crew
        self._watermark_for = watermark_for
        self._probes: dict[int, list[str]] = {}  # The last few outcomes for each disk. A success is empty.

    def watch(self) -> None:
        for store_id in self._term.maps.last.stores:
            self._crew.start(("heartbeat", store_id), partial(self._beat, store_id))
            self._crew.start(("probe", store_id), partial(self._probe, store_id))

    def edits(self, survey: Survey) -> Iterator[Edit]:
        cluster, failing_since_ns = survey.cluster, self._term.census.failing_since_ns()
        now_ns, holders = self._term.host.steady_ns(), {d for each in cluster.placements.values() for d in each.members}
        for store in cluster.stores.values():
            disks = cluster.disks_of[store.id]
            if report := survey.reports.get(store.id):
                reported = {disk.id: disk for disk in report.disks}
                for disk in disks:
                    yield from _changes(disk, _disk_fields(disk, reported.get(disk.id), report.load))
                yield from _changes(store, {"state": "live", "failing": self._failing(store, survey)})
            elif (since_ns := failing_since_ns.get(store.id)) is not None:
                # While safe mode waits for it, that would pass for its report.
                is_overdue = now_ns - since_ns >= to_ns(cluster.timing.dead_s) and not cluster.mode.waits_for
                is_dead = store.state == "dead" or is_overdue
                never_answered = not any(disk.weight or disk.is_full or disk.trouble for disk in disks)
                if is_dead and (store.is_draining or never_answered) and holders.isdisjoint(disk.id for disk in disks):
                    yield from (DropRecord(record.id) for record in (*disks, store))
                else:
                    yield from _changes(store, {"state": "dead" if is_dead else "stale"})

    def _failing(self, store: StoreRecord, survey: Survey) -> str:
        recent = [self._probes.get(disk.id, []) for disk in survey.reports[store.id].disks if not disk.trouble]
        if bad := next((each[-1] for each in recent if len(each) == _PROBES_IN_A_ROW and all(each)), ""):
            return bad
        return "" if all(len(each) == _PROBES_IN_A_ROW and not any(each) for each in recent) else store.failing

    def _beat(self, store_id: int) -> float | None:
        term, cluster = self._term, self._term.maps.last
        if (store := cluster.stores.get(store_id)) is None:
            return None
        timing, last = cluster.timing, term.census.last_report(store_id)
        wait_s = timing.heartbeat_s if self._crew.may_wait else 0
        since = (last.run, last.tick) if last else (0, 0)
        mode, watermark = cluster.mode, self._watermark_for(store_id)
        call = Heartbeat(
            *since, wait_s, term.epoch, watermark, mode.volume_bytes, timing.stale_s, mode.upgrades, store.run
        )
        report = term.links.ask(store.url, call, timing.stale_s)
        if not isinstance(report, Error) and report.run != store.run:
            report = Unavailable(f"What answers at {store.url} has not registered.")
        if isinstance(report, Error):
            if last or store_id not in term.census.failing_since_ns():
                logger.warning("%s", report)
            term.census.lose(store_id, term.host.steady_ns())
            if last or store.state == "live":
                self._crew.news.set()
            return timing.heartbeat_s if store.state == "dead" else _RETRY_S
        if not last and (call.upgrades.pausing or call.upgrades != term.maps.last.mode.upgrades):
            return _RETRY_S  # A store that comes back must not count as live before it has its snapshot.
        term.census.take(store_id, report)
        self._crew.news.set()
        return _HEARTBEAT_GAP_S

    def _probe(self, store_id: int) -> float | None:
        term, cluster = self._term, self._term.maps.last
        if (store := cluster.stores.get(store_id)) is None:
            return None
        report = term.census.last_report(store_id)
        for disk in report.disks if report else ():
            if not disk.trouble:
                outcome = term.links.ask(store.url, Probe(disk.id), cluster.timing.stale_s)
                # A store that is gone is the heartbeat's business, but one that beats and cannot read is ours.
                if not isinstance(outcome, Unreachable) or term.census.last_report(store_id):
                    known = self._probes.get(disk.id, [])
                    self._probes[disk.id] = [*known, str(outcome or "").rstrip(".")][-_PROBES_IN_A_ROW:]
        return cluster.timing.heartbeat_s


def _disk_fields(disk: DiskRecord, report: DiskReport | None, load: float) -> dict[str, Any]:
    if report is None or report.trouble:
        return {"trouble": report.trouble if report else disk.trouble or "The store was started without it."}
    weight = round(max(0, report.bytes_free - report.bytes_reserved) / (1 + load))
    is_close = disk.weight / _WEIGHT_CHANGE <= weight <= disk.weight * _WEIGHT_CHANGE
    return {"trouble": "", "is_full": report.is_full, "weight": disk.weight if is_close else weight}


def _changes(record: StoreRecord | DiskRecord, fields: dict[str, Any]) -> Iterator[Edit]:
    if changed := {name: value for name, value in fields.items() if getattr(record, name) != value}:
        if isinstance(record, StoreRecord) and "state" in changed:
            logger.info("The store at %s is %s.", record.url, changed["state"])
        yield ChangeRecord(record.id, changed)
