"""Where copies should go: new volumes, repairs, drains and zones. Pure: no clock, no socket."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

from hayrick.cluster.lineup import Lineup
from hayrick.cluster.survey import Survey, Zone
from hayrick.topology import Placement

STREAMS_PER_STORE = 4
STREAMS_MAX = 32
BALANCE, RESYNC = ASKED_FOR = "balance", "resync"  # The reasons of transfers that can wait.


class Transfer(NamedTuple):
    volume_id: int
    target: int
    reason: str
    length: int
    source: int = 0  # The copy that goes once the new one is verified, if any.


class Room:
    """The disks that take copies, with what is promised to each."""

    def __init__(self, survey: Survey, under_way: Collection[Transfer] = ()) -> None:
        self._survey = survey
        self._cluster = cluster = survey.cluster
        self.open_disks = sorted(
            disk for disk, report in survey.disks.items() if not (report.is_full or cluster.why_disk_is_closed(disk))
        )
        self._open = set(self.open_disks)
        self._lines: dict[frozenset[Zone], tuple[list[int], list[int]]] = {}
        self._promised: Counter[int] = Counter()
        self._streams: Counter[int] = Counter()
        for transfer in under_way:
            self.promise(transfer)

    def promise(self, transfer: Transfer) -> None:
        if store := self._cluster.store_of.get(transfer.target):
            self._promised[transfer.target] += transfer.length
            self._streams[store.id] += 1
            self._lines.clear()

    def is_busy(self, disk: int | None = None) -> bool:
        if disk is None:
            return self._streams.total() >= STREAMS_MAX
        return self._streams[self._cluster.store_of[disk].id] >= STREAMS_PER_STORE

    def bytes_left(self, disk: int) -> int:
        report = self._survey.disks[disk]
        return report.bytes_free - report.bytes_reserved - self._promised[disk]

    def share(self, disk: int) -> float:
        held = self._survey.bytes_held[disk]
        return (held + self._promised[disk]) / max(1, held + self._survey.disks[disk].bytes_free)

    def best_for(self, placement: Placement, staying: Sequence[int], length: int, avoid: int = 0) -> int | None:
        """A store without a copy; in a new zone if there is one; with most of the log already; the emptiest."""
        survey, store_of = self._survey, self._cluster.store_of
        stores = {store_of[disk].id for disk in staying}
        zones = {survey.zone(disk) for disk in staying}
        held = survey.copies.get(placement.id, {})
        # A store that is read-only takes no new volume, but has a claim to its own.
        former = [disk for disk in (*placement.members, *placement.away) if disk in survey.disks]

        def suits(disk: int) -> bool:
            lacking = length - (held[disk].state.length if disk in held else 0)
            return store_of[disk].id not in stores and lacking <= self.bytes_left(disk)

        # Of the disks that are nothing special to this volume, only the first in line can win.
        firsts = self._firsts(zones, length, lambda disk: disk != avoid and suits(disk))
        contenders = sorted(self._open.intersection((*firsts, *former, *held, avoid)))
        candidates = filter(suits, (*contenders, *(disk for disk in former if not store_of[disk].is_draining)))

        def rank(disk: int) -> tuple[bool, bool, bool, bool, float]:
            is_new = disk not in former and disk not in held
            return survey.zone(disk) in zones, disk == avoid, is_new, self.is_busy(disk), self.share(disk)

        return min(candidates, key=rank, default=None)

    def _firsts(self, zones: set[Zone], length: int, suits: Callable[[int], bool]) -> Iterator[int]:
        """The first in line that suits, then the first outside its zone, and so on until one is in none of `zones`."""
        passed: frozenset[Zone] = frozenset()
        while True:
            line, most_left = self._line(passed)
            roomy = (line[at] for at in range(bisect_left(most_left, length), len(line)))
            if (disk := next(filter(suits, roomy), None)) is None:
                return
            yield disk
            if (zone := self._survey.zone(disk)) not in zones:
                return
            passed |= {zone}

    def _line(self, passed: frozenset[Zone]) -> tuple[list[int], list[int]]:
        """The open disks outside those zones, idle and empty ones first, and the most room that any has up to each."""
        if passed not in self._lines:
            disks = (disk for disk in self.open_disks if self._survey.zone(disk) not in passed)
            line = sorted(disks, key=lambda disk: (self.is_busy(disk), self.share(disk)))
            self._lines[passed] = line, list(accumulate(map(self.bytes_left, line), max))
        return self._lines[passed]


def plan_repairs(
    survey: Survey, room: Room, skip: Collection[int], failed_targets: dict[int, int]
) -> Iterator[Transfer]:
    """The volumes with the fewest copies first, and only as many as can begin now."""
    copies = survey.cluster.mode.copies
    short = []
    for placement in survey.cluster.placements.values():
        if len(sound := survey.sound(placement)) < copies and placement.id not in skip:
            awaited = [disk for disk in (*placement.members, *placement.away) if survey.is_awaited(disk)]
            if len(sound) + len(awaited) < copies and (current := survey.current(placement)):
                short.append(
                    (len(sound), placement.id, [copy.disk for copy in sound] + awaited, current[0].state.length)
                )
    for count, volume_id, staying, length in sorted(short):
        if room.is_busy():
            return
        target = room.best_for(survey.cluster.placements[volume_id], staying, length, failed_targets.get(volume_id, 0))
        if target and not room.is_busy(target):
            room.promise(transfer := Transfer(volume_id, target, f"it has {count} of {copies} copies", length))
            yield transfer


def plan_moves(survey: Survey, room: Room, skip: Collection[int], failed_targets: dict[int, int]) -> Iterator[Transfer]:
    """Off stores that are being drained, and out of a zone that has two copies while another has none."""
    cluster = survey.cluster
    zone_count = len({survey.zone(disk) for disk in room.open_disks})
    draining = {disk for disk, store in cluster.store_of.items() if store.is_draining}
    for placement in cluster.placements.values():
        members, sound = placement.members, survey.sound(placement)
        if placement.id in skip or len(sound) < len(members):
            continue
        zones = list(map(survey.zone, members))
        source = next(filter(draining.__contains__, members), 0)
        reason = "its store is being drained" if source else "two copies share a zone"
        if not source and len(set(zones)) < min(len(members), zone_count) and len(members) >= cluster.mode.copies:
            source = max((disk for disk in members if zones.count(survey.zone(disk)) > 1), key=room.share)
        if not source:
            continue
        if room.is_busy():
            return
        staying, length = [disk for disk in members if disk != source], sound[0].state.length
        target = room.best_for(placement, staying, length, failed_targets.get(placement.id, 0))
        is_better = target and (source in draining or survey.zone(target) not in zones)
        if target and is_better and not room.is_busy(target):
            room.promise(transfer := Transfer(placement.id, target, reason, length, source))
            yield transfer


def plan_resync(survey: Survey, store_id: int) -> list[Transfer]:
    """Each copy that the store has, and each that a volume lacks, without waiting for anyone to be found dead."""
    cluster, room, plan = survey.cluster, Room(survey), []
    own = [disk for disk in survey.disks if cluster.store_of[disk].id == store_id]
    for placement in sorted(cluster.placements.values(), key=lambda each: len(survey.sound(each))):
        current = survey.current(placement)
        held = [disk for disk in own if disk in (*placement.members, *placement.away)]
        is_member = any(disk in placement.members for disk in own)
        if current and own and (is_member or len(survey.sound(placement)) < cluster.mode.copies):
            plan.append(Transfer(placement.id, min(held or own, key=room.share), RESYNC, current[0].state.length))
            room.promise(plan[-1])
    return plan


def plan_new_volumes(survey: Survey, under_way: Collection[Transfer]) -> Iterator[tuple[int, ...]]:
    """The members of each, so that every disk that takes new blobs is in a volume that does."""
    cluster, spread = survey.cluster, _Spread(survey)
    if not spread.copies:
        return
    joining = {each.volume_id: each.target for each in under_way if not each.source}
    open_disks = set(spread.disks)
    for placement in cluster.placements.values():
        if not (placement.is_full or placement.is_read_only) and placement.lineage == cluster.mode.lineage:
            sound = survey.sound(placement)  # The others are about to be dropped.
            members = {copy.disk for copy in sound} | {joining.get(placement.id, 0)} - {0}
            if len(sound) >= cluster.mode.min_copies and len(members) >= spread.copies and members <= open_disks:
                spread.count(members if sound[0].fill == "open" else (), sound[0].disk)
    for first in spread.disks:
        if not spread.counts[first]:
            yield spread.add([first])


def plan_mirrored_volumes(survey: Survey) -> Iterator[tuple[int, ...]]:
    """The members of as many as are wanted, or of none. Any volume of a mirror may still grow, so all of them count."""
    spread = _Spread(survey)
    for placement in survey.cluster.placements.values():
        spread.count(placement.members, placement.members[0])
    while spread.copies:
        yield spread.add([])


class _Spread:
    """Shares out new volumes among the disks that take them, by zone and by weight."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._primaries: Counter[int] = Counter()
        self.counts: Counter[int] = Counter()
        self.disks, mode = Room(survey).open_disks, survey.cluster.mode
        copies = min(mode.copies, len({survey.cluster.store_of[disk].id for disk in self.disks}))
        self.copies = copies if copies >= mode.min_copies else 0

    def count(self, members: Collection[int], primary: int) -> None:
        self.counts.update(members)
        self._primaries[primary] += 1

    def add(self, chosen: list[int]) -> tuple[int, ...]:
        """Only once the volumes that there are have been counted."""
        survey, store_of, lineup = self._survey, self._survey.cluster.store_of, self._lineup
        while len(chosen) < self.copies:
            stores = {store_of[disk].id for disk in chosen}
            in_turn = chain(lineup.outside(set(map(survey.zone, chosen))), lineup.outside(()))
            chosen.append(next(disk for disk in in_turn if store_of[disk].id not in stores))
        chosen.sort(key=self._primaries.__getitem__)
        self.count(chosen, chosen[0])
        for disk in chosen:
            lineup.update(disk)
        return tuple(chosen)

    @cached_property
    def _lineup(self) -> Lineup:
        counts, records = self.counts, self._survey.cluster.disks
        return Lineup(self._survey, self.disks, lambda disk: ((counts[disk] + 1) / (records[disk].weight + 1),))
