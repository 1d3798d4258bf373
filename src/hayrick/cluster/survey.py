"""The map together with what the stores have reported: all that the planners go by."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from hayrick.cluster.cluster_map import ClusterMap
from hayrick.errors import Error
from hayrick.node.links import Links
from hayrick.node.messages import Copy, DiskReport, Heartbeat, Report
from hayrick.topology import Placement

Zone = str | int

_LOOK_S, _LOOK_AT_THE_SILENT_S = 3.0, 0.5


@dataclass(frozen=True)
class Survey:
    """It has only the stores that answer. It keeps what it has worked out, so nobody may change it or its answers."""

    cluster: ClusterMap
    reports: dict[int, Report] = field(default_factory=dict)  # By store.
    copies: dict[int, dict[int, Copy]] = field(default_factory=dict)  # By volume and disk.
    _judged: dict[Placement, tuple[list[Copy], list[Copy]]] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def disks(self) -> dict[int, DiskReport]:
        """Those that work."""
        return {
            disk.id: disk
            for store_id, report in self.reports.items()
            for disk in report.disks
            if not disk.trouble
            and disk.id in self.cluster.store_of
            and self.cluster.disks[disk.id].store_id == store_id
        }

    @cached_property
    def bytes_held(self) -> dict[int, int]:
        """By disk."""
        held: dict[int, int] = defaultdict(int)
        for copies in self.copies.values():
            for disk, copy in copies.items():
                held[disk] += copy.state.length
        return held

    @property
    def last_snapshot(self) -> int:
        """The id of the latest upgrade whose snapshot a disk has."""
        return max((disk.snapshot for disk in self.disks.values()), default=0)

    def current(self, placement: Placement) -> list[Copy]:
        """The members' copies that hold all that was acknowledged, in the members' order."""
        return (self._judged.get(placement) or self._judge(placement))[0]

    def sound(self, placement: Placement) -> list[Copy]:
        """Those of them that can also be written to."""
        return (self._judged.get(placement) or self._judge(placement))[1]

    def stale(self, placement: Placement) -> list[Copy]:
        """All other copies within reach. One may be the last with a needle that is damaged in the current ones."""
        current, copies = {copy.disk for copy in self.current(placement)}, self.copies.get(placement.id, {})
        return [copy for disk, copy in copies.items() if disk in self.disks and disk not in current]

    def is_silent(self, disk: int) -> bool:
        """Whether its store does not answer, and may well come back."""
        store = self.cluster.store_of.get(disk)
        return bool(store and store.id not in self.reports and store.state != "dead")

    def is_awaited(self, disk: int) -> bool:
        """Whether it is silent, and is to keep its copies."""
        return self.is_silent(disk) and not self.cluster.store_of[disk].is_draining

    def zone(self, disk: int) -> Zone:
        """A store without a zone is one of its own."""
        store = self.cluster.store_of[disk]
        return store.zone or store.id

    def _judge(self, placement: Placement) -> tuple[list[Copy], list[Copy]]:
        """A step of the leader asks ten times about each volume."""
        copies, current, sound = self.copies.get(placement.id, {}), [], []
        for disk in placement.members:
            if (copy := copies.get(disk)) and disk in self.disks and copy.state.totals.stamp >= placement.stamp:
                current.append(copy)
                if not copy.state.failed:
                    sound.append(copy)
        self._judged[placement] = judged = current, current if len(sound) == len(current) else sound
        return judged


def take_survey(cluster: ClusterMap, links: Links) -> Survey:
    """Asks every store now. The leader has no need of this, but any gateway may."""
    sent = {
        store.id: links.begin(store.url, Heartbeat(), _LOOK_S if store.state == "live" else _LOOK_AT_THE_SILENT_S)
        for store in cluster.stores.values()
        if store.state != "dead"
    }
    reports: dict[int, Report] = {}
    copies: dict[int, dict[int, Copy]] = {}
    for store_id, pending in sent.items():
        if not isinstance(report := pending.result(), Error) and report.run == cluster.stores[store_id].run:
            reports[store_id] = report
            for copy in report.copies:
                copies.setdefault(copy.state.id, {})[copy.disk] = copy
    return Survey(cluster, reports, copies)
