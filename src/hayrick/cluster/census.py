"""What the leader has heard from the stores."""

import threading

from hayrick.cluster.cluster_map import ClusterMap
from hayrick.cluster.survey import Survey
from hayrick.node.messages import Copy, Report


class Census:
    """Safe across threads. Heartbeats and other answers cross, so of two words on a copy the later tick counts."""

    def __init__(self, failing_since_ns: dict[int, int] | None = None) -> None:
        self._lock = threading.Lock()
        self._reports: dict[int, Report] = {}
        self._held: dict[int, set[int]] = {}  # The volumes on each disk that has reported.
        # By volume and disk. Surveys share the inner tables, so those are replaced and never changed.
        self._copies: dict[int, dict[int, Copy]] = {}
        self._failing_since_ns = failing_since_ns or {}

    def last_report(self, store_id: int) -> Report | None:
        return self._reports.get(store_id)

    def failing_since_ns(self) -> dict[int, int]:
        return dict(self._failing_since_ns)

    def take(self, store_id: int, report: Report) -> None:
        with self._lock:
            if (last := self._reports.get(store_id)) and last.run != report.run:
                self._forget(store_id)
            for disk in report.disks:
                self._held.setdefault(disk.id, set())
            for disk_id, volume_id in report.gone:
                if (copy := self._copies.get(volume_id, {}).get(disk_id)) and copy.tick <= report.tick:
                    self._drop(disk_id, volume_id)
            for copy in report.copies:
                self._note(copy)
            report.copies = []
            self._reports[store_id] = report
            self._failing_since_ns.pop(store_id, None)

    def note(self, copy: Copy) -> None:
        with self._lock:
            self._note(copy)

    def drop(self, disk: int, volume_id: int) -> None:
        with self._lock:
            self._drop(disk, volume_id)

    def lose(self, store_id: int, now_ns: int) -> None:
        with self._lock:
            self._forget(store_id)
            self._failing_since_ns.setdefault(store_id, now_ns)

    def survey(self, cluster: ClusterMap) -> Survey:
        with self._lock:
            return Survey(cluster, self._reports.copy(), self._copies.copy())

    def survey_of(self, cluster: ClusterMap, volume_id: int, *targets: int) -> Survey:
        """It speaks only for the disks that have a copy of that volume or should, and for `targets`."""
        placement = cluster.placements.get(volume_id)
        placed = (*placement.members, *placement.away) if placement else ()
        with self._lock:
            copies = self._copies.get(volume_id, {})
            stores = filter(None, map(cluster.store_of.get, (*placed, *copies, *targets)))
            reports = {store.id: self._reports[store.id] for store in stores if store.id in self._reports}
        return Survey(cluster, reports, {volume_id: copies} if copies else {})

    def _note(self, copy: Copy) -> None:
        if (held := self._held.get(copy.disk)) is not None:
            copies = self._copies.get(volume_id := copy.state.id, {})
            if copy.disk not in copies or copies[copy.disk].tick <= copy.tick:
                self._copies[volume_id] = {**copies, copy.disk: copy}
                held.add(volume_id)

    def _drop(self, disk: int, volume_id: int) -> None:
        self._held.get(disk, set()).discard(volume_id)
        if rest := {other: copy for other, copy in self._copies.pop(volume_id, {}).items() if other != disk}:
            self._copies[volume_id] = rest

    def _forget(self, store_id: int) -> None:
        if report := self._reports.pop(store_id, None):
            for disk in report.disks:
                for volume_id in self._held.pop(disk.id, ()):
                    self._drop(disk.id, volume_id)
