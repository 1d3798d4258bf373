"""The cluster as the catalog had it at one moment. It never changes, so planners can take it as it is."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from hayrick.cluster.timing import Timing
from hayrick.errors import Unavailable
from hayrick.node.messages import Peer
from hayrick.topology import MODE_ID, DiskRecord, MapRecord, Mode, Placement, StoreRecord


@dataclass(frozen=True)
class ClusterMap:
    version: int = 0
    mode: Mode = field(default_factory=lambda: Mode(MODE_ID))
    stores: dict[int, StoreRecord] = field(default_factory=dict)
    disks: dict[int, DiskRecord] = field(default_factory=dict)
    placements: dict[int, Placement] = field(default_factory=dict)

    def updated(self, changes: Iterable[tuple[int, int, MapRecord | None]]) -> "ClusterMap":
        version, mode = self.version, self.mode
        stores, disks, placements = dict(self.stores), dict(self.disks), self.placements
        for version, record_id, record in changes:  # noqa: B007
            if placements is self.placements and (isinstance(record, Placement) or record_id in placements):
                placements = dict(placements)  # Most changes are to stores and disks, and need not pay for this.
            match record:
                case Placement():
                    placements[record_id] = record
                case DiskRecord():
                    disks[record_id] = record
                case StoreRecord():
                    stores[record_id] = record
                case Mode():
                    mode = record
                case None:
                    for records in (stores, disks, placements):
                        records.pop(record_id, None)
        return ClusterMap(version, mode, stores, disks, placements)

    @cached_property
    def timing(self) -> Timing:
        return Timing.of(self.mode.dead_after_ns)

    @property
    def snapshot_s_max(self) -> float:
        """How long a store may take to link its logs."""
        return self.timing.stale_s + len(self.placements) / 50

    @cached_property
    def store_of(self) -> dict[int, StoreRecord]:
        """By disk."""
        return {disk.id: self.stores[disk.store_id] for disk in self.disks.values() if disk.store_id in self.stores}

    @cached_property
    def disks_of(self) -> defaultdict[int, list[DiskRecord]]:
        """By store."""
        found = defaultdict(list)
        for disk in self.disks.values():
            found[disk.store_id].append(disk)
        return found

    @cached_property
    def live_disks(self) -> frozenset[int]:
        return frozenset(
            disk for disk, store in self.store_of.items() if store.state == "live" and not self.disks[disk].trouble
        )

    @cached_property
    def registered_disks(self) -> frozenset[int]:
        """A store that has not registered since a rollback may still hold what that discarded."""
        return frozenset(disk for disk, store in self.store_of.items() if store.run)

    def members_of(self, volume_id: int) -> tuple[int, ...]:
        return placement.members if (placement := self.placements.get(volume_id)) else ()

    def stores_of(self, volume_id: int) -> list[int]:
        return [self.store_of[disk].id for disk in self.members_of(volume_id) if disk in self.store_of]

    def peer(self, disk: int) -> Peer:
        if disk not in self.store_of:
            raise Unavailable(f"No store has registered the disk {disk:016x}.")
        return Peer(self.store_of[disk].url, disk)

    def why_disk_is_closed(self, disk: int) -> str:
        """Why it takes no new blobs, if it does not."""
        if (store := self.store_of.get(disk)) is None:
            return "one of its disks is unknown"
        record = self.disks[disk]
        if why := why_store_is_closed(store):
            return f"{store.url} {why}"
        if record.trouble or record.is_full:
            return f"the disk {record.path} of {store.url} is {'dead' if record.trouble else 'full'}"
        return ""

    def why_closed(self, placement: Placement) -> str:
        if placement.is_full or placement.is_read_only:
            return "it is full" if placement.is_full else "an operator made it read-only"
        if why := self.mode.why_closed(is_of_this_lineage=placement.lineage == self.mode.lineage):
            return why
        if len(placement.members) < self.mode.min_copies:
            return "it has too few copies"
        return next(filter(None, map(self.why_disk_is_closed, placement.members)), "")

    @cached_property
    def open_volumes(self) -> tuple[list[Placement], list[float]]:
        """Those that are to take new blobs, and the running sum of their weights. Those with most copies come alone."""
        found = [each for each in self.placements.values() if not (each.is_full or self.why_closed(each))]
        most = max((len(each.members) for each in found), default=0)
        found = [each for each in found if len(each.members) >= min(most, self.mode.copies)]
        counts = Counter(disk for each in found for disk in each.members)
        weights = (min((self.disks[disk].weight + 1) / counts[disk] for disk in each.members) for each in found)
        return found, list(accumulate(weights))


def why_store_is_closed(store: StoreRecord) -> str:
    if store.state != "live":
        return f"is {store.state}"
    if store.is_draining or store.is_read_only:
        return "is being drained" if store.is_draining else "was made read-only by an operator"
    return f"is failing: {store.failing}" if store.failing else ""
