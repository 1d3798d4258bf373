"""Brings an index level with its log, and decides whether the log's end is a torn write.

A write begins only when all before it is synced. So a batch is known to have been durable if anything follows it, or
if the mark says so. Damage there is a gap, and its keys are LOST. Only a last batch without such proof can be torn.
"""

import logging
from typing import NamedTuple

from hayrick.errors import Corrupt
from hayrick.volume.address import volume_name
from hayrick.volume.batch import deleted_by
from hayrick.volume.index import DELETED, LOST, UNKNOWN, Index
from hayrick.volume.needle import ALIGNMENT, COMMIT, DATA, Log, Needle, Streak
from hayrick.volume.position import Position
from hayrick.volume.records import decode_commit
from hayrick.volume.scan import Gap, scan

logger = logging.getLogger(__name__)


class Replayed(NamedTuple):
    position: Position  # What lies past it is a torn tail.
    torn_deletes: list[int]  # Keys that the torn tail deletes. It might have been acknowledged and then damaged.


def replay(log: Log, index: Index, start: Position, size: int, durable: Position | None) -> Replayed:
    """`durable` comes from the mark. With no mark nothing can be shown to be torn, so everything is kept."""
    applier = _Applier(log, index, start)
    proven = durable.length if durable else size
    unproven: list[Needle | Gap] = []
    for found in scan(log, start.length, size):
        if isinstance(found, Needle) and found.kind == COMMIT:
            proven = max(proven, found.end if found.end < size else decode_commit(found.data()).start)
            applier.apply_before(proven, unproven)
        if found.offset < proven:
            applier.apply(found)
        else:
            unproven.append(found)
    if _is_whole(unproven, size):
        applier.apply_before(size, unproven)
    torn_deletes = {key for found in unproven for run in deleted_by(found) for key in run}
    return Replayed(applier.finish(durable), sorted(torn_deletes))


def apply_all(log: Log, index: Index, start: Position, needles: list[Needle | Streak], end: Position) -> Position:
    """For whole batches that are durable, and have been scanned already."""
    applier = _Applier(log, index, start)
    index.make_room(end.totals.next_key)
    for found in needles:
        if isinstance(found, Streak):
            applier.apply_streak(found)
        else:
            applier.apply(found)
    return applier.finish(end)


def _is_whole(batch: list[Needle | Gap], size: int) -> bool:
    needles = [found for found in batch if isinstance(found, Needle)]
    if not needles or len(needles) < len(batch) or needles[-1].kind != COMMIT or needles[-1].end != size:
        return False
    try:
        for needle in needles:
            needle.data()
    except Corrupt:
        return False
    return True


class _Applier:
    def __init__(self, log: Log, index: Index, start: Position) -> None:
        self._log = log
        self._index = index
        self._length, self._totals, self._gap_bytes = start
        self._next_key = start.totals.next_key
        self._known_keys = self._next_key if start != Position.start_of(log.superblock) else 0  # All below have slots.

    def apply_before(self, offset: int, waiting: list[Needle | Gap]) -> None:
        for found in waiting:
            if found.offset < offset:
                self.apply(found)
        waiting[:] = [found for found in waiting if found.offset >= offset]

    def apply(self, found: Needle | Gap) -> None:
        self._length = found.end + -found.end % ALIGNMENT
        if isinstance(found, Gap):
            self._gap_bytes += found.end - found.offset
            volume = volume_name(self._log.superblock.volume_id)
            logger.error("Volume %s has a gap: bytes %d to %d are damaged.", volume, found.offset, found.end)
        elif found.kind == DATA:
            self._advance(range(found.key, found.key + 1), found.offset, found.length)
            self._known_keys += found.key == self._known_keys
        else:
            for run in deleted_by(found):
                self._advance(run, found.offset, DELETED)
            if found.kind == COMMIT:
                commit = decode_commit(found.data())
                self._totals = commit.totals
                for run in commit.replaced:  # Takes effect only where the replacement itself was not found.
                    self._advance(run, commit.start, LOST)

    def apply_streak(self, streak: Streak) -> None:
        """Only for needles that are later than all slots."""
        self._length = streak.end
        self._admit(max(streak.needles)[0] + 1)
        for key, offset, length, _ in streak.needles:
            self._index.store(key, offset, length)
            self._known_keys += key == self._known_keys

    def finish(self, durable: Position | None) -> Position:
        if durable and durable.length >= self._length:
            self._length, self._totals = durable.length, durable.totals
        next_key = max(self._next_key, self._totals.next_key)
        self._index.make_room(next_key)
        for key in range(self._known_keys, next_key):
            if self._index.find(key)[1] == UNKNOWN:
                self._index.store(key, 0, LOST)
        return Position(self._length, self._totals._replace(next_key=next_key), self._gap_bytes)

    def _advance(self, keys: range, offset: int, length: int) -> None:
        self._admit(keys.stop)
        for key in keys:
            self._index.advance(key, offset, length)

    def _admit(self, next_key: int) -> None:
        if next_key > self._next_key:
            self._next_key = next_key
            self._index.make_room(next_key)
