"""A batch is what one write appends: data needles, a tombstone if it deletes, and last a commit record.

The commit lists the deleted and replaced keys again, so each is recorded twice. Padding puts it in a later block than
the first record, and one bad block revives nothing.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from hayrick.model import Bytes
from hayrick.volume.index import DELETED, LOST, Index
from hayrick.volume.needle import (
    COMMIT,
    DATA,
    HEADER_BYTES,
    OWNED,
    PADDING,
    STAMP,
    TOMBSTONE,
    Draft,
    Log,
    Needle,
    Streak,
)
from hayrick.volume.position import Position, Totals, sooner
from hayrick.volume.records import COMMIT_DATA_BYTES_MIN, decode_commit, decode_runs, encode_commit, encode_runs
from hayrick.volume.scan import Gap
from hayrick.volume.stamps import encode_stamp
from hayrick.volume.superblock import BLOCK_BYTES

COMMIT_BYTES_MIN = HEADER_BYTES + 4 + COMMIT_DATA_BYTES_MIN


def deleted_by(found: Needle | Gap) -> list[range]:
    if isinstance(found, Gap):
        return []
    if found.kind == COMMIT:
        return decode_commit(found.data()).deleted
    return decode_runs(found.data()) if found.kind == TOMBSTONE else []


def _expiry_after(old: Needle, time_ns: int, draft: Draft) -> int:
    return old.expires_ns if draft.ttl_ns is None else draft.ttl_ns and time_ns + draft.ttl_ns


class Batch:
    """Lays out one batch in memory. It checks nothing and does no I/O."""

    def __init__(self, log: Log, start: Position) -> None:
        self.log = log
        self.start = start
        self.end = start.length
        self.next_key, self._live_count, self._live_bytes, self._dead_bytes = start.totals[:4]
        self._oldest_dead_ns, self.next_expiry_ns = start.totals[4:6]
        self._stamp = start.totals[6:]
        self.parts: list[Bytes] = []
        self.placed: dict[int, tuple[int, int]] = {}  # key: (offset, length)
        self.replaced: set[int] = set()
        self.deleted: set[int] = set()
        self.carried: list[int] = []  # The offsets of needles whose checksums came with their data.
        self.has_grafts = False
        self._first_records_end = 0

    def add(self, cookie: int, time_ns: int, draft: Draft) -> int:
        key = self.next_key
        self.next_key += 1
        self._place_draft(key, cookie, time_ns, time_ns + draft.ttl_ns if draft.ttl_ns else 0, draft)
        return key

    def replace(self, old: Needle, time_ns: int, draft: Draft) -> None:
        self._place_draft(old.key, old.cookie, time_ns, _expiry_after(old, time_ns, draft), draft)
        self._supersede(old.key, old.length, time_ns)

    def replace_lost_size(self, key: int, cookie: int, photo: Needle, time_ns: int, draft: Draft) -> None:
        self._place_draft(key, cookie, time_ns, _expiry_after(photo, time_ns, draft), draft)
        self._supersede(key, 0, time_ns)

    def copy(self, needle: Needle, data: Bytes, old_length: int) -> None:
        """Takes a needle from another file. `old_length` is that of the needle that it replaces here, or 0."""
        if needle.key >= self.next_key:
            self.next_key = needle.key + 1
        self.placed[needle.key] = self.end, self._append(self.log.move(needle, data, self.end))
        self.next_expiry_ns = sooner(self.next_expiry_ns, needle.own_expiry_ns)
        if old_length:
            self._supersede(needle.key, old_length, needle.time_ns)

    def copy_streak(self, streak: Streak) -> None:
        """Its keys must be below the next key, and new to this file."""
        self.parts += self.log.move_streak(streak, self.end)
        for key, _, length, _ in streak.needles:
            self.placed[key] = self.end, length
            self.end += length

    def graft(self, key: int, cookie: int, time_ns: int, expires_ns: int, draft: Draft, old_length: int) -> None:
        """Takes a needle from a mirror's source. Any key that it skips is lost."""
        self.has_grafts = True
        self._place_draft(key, cookie, time_ns, expires_ns, draft)
        if key < self.start.totals.next_key:
            self._supersede(key, old_length, time_ns)
        elif key >= self.next_key:
            self.next_key = key + 1

    def delete(self, key: int, old_length: int, time_ns: int) -> None:
        """`old_length` is 0 if it is not known."""
        self.next_key = max(self.next_key, key + 1)
        self._bury(old_length, time_ns)
        self.deleted.add(key)

    def stamp(self, stamp: int, members: Sequence[int], time_ns: int) -> None:
        data, self._stamp = encode_stamp(self.start.totals, members), (stamp, self.end)
        self._append(self.log.encode(self.end, STAMP, 0, stamp, time_ns, 0, Draft(data)))

    def finish(self, time_ns: int) -> Position:
        """Appends the closing records, and returns where the log will stand once the batch is written."""
        deleted = encode_runs(self.deleted) if self.deleted else b""
        if deleted:
            self._record(TOMBSTONE, time_ns, deleted)
            self._first_records_end = self.end
        next_block = self._first_records_end + -self._first_records_end % BLOCK_BYTES
        if self.end < next_block:
            length = self._record(PADDING, time_ns, bytes(max(0, next_block - self.end - HEADER_BYTES)))
            if self._oldest_dead_ns:  # Otherwise this is a compaction's list of the dead, and would be written again.
                self._dead_bytes += length
        live_bytes = self._live_bytes + sum(map(itemgetter(1), self.placed.values()))
        sums = self._live_count + len(self.placed), live_bytes, self._dead_bytes
        totals = Totals(self.next_key, *sums, self._oldest_dead_ns, self.next_expiry_ns, *self._stamp)
        replaced = encode_runs(self.replaced) if self.replaced else b""
        self._record(COMMIT, time_ns, encode_commit(self.start.length, totals, deleted, replaced))
        return Position(self.end, totals, self.start.gap_bytes)

    def store_slots(self, index: Index) -> None:
        for key, (offset, length) in self.placed.items():
            index.store(key, offset, length)
        for key in self.deleted:
            index.store(key, self.start.length, DELETED)
        new_keys = range(self.start.totals.next_key, self.next_key)
        if len(new_keys) > len(self.placed) - len(self.replaced):
            for key in new_keys:
                if key not in self.placed and key not in self.deleted:
                    index.store(key, 0, LOST)

    def _place_draft(self, key: int, cookie: int, time_ns: int, expires_ns: int, draft: Draft) -> None:
        if draft.crcs:
            self.carried.append(self.end)
        if expires_ns and not draft.flags & OWNED:
            self.next_expiry_ns = sooner(self.next_expiry_ns, expires_ns)
        offset = self.end
        self.placed[key] = offset, self._append(self.log.encode(offset, DATA, key, cookie, time_ns, expires_ns, draft))

    def _supersede(self, key: int, old_length: int, time_ns: int) -> None:
        assert key not in self.replaced and key not in self.deleted
        self._bury(old_length, time_ns)
        self.replaced.add(key)
        self._first_records_end = self.end

    def _bury(self, length: int, time_ns: int) -> None:
        self._oldest_dead_ns = sooner(self._oldest_dead_ns, time_ns)
        if length:
            self._live_count -= 1
            self._live_bytes -= length
            self._dead_bytes += length

    def _record(self, kind: int, time_ns: int, data: bytes) -> int:
        return self._append(self.log.encode(self.end, kind, 0, 0, time_ns, 0, Draft(data)))

    def _append(self, parts: tuple[bytes, Bytes, bytes]) -> int:
        self.parts += parts
        front, data, padding = parts
        length = len(front) + len(data) + len(padding)
        self.end += length
        return length


class Laid(NamedTuple):
    """A finished batch, as a primary hands it to the other copies."""

    start: int
    data: memoryview
    totals: Totals
    placed: dict[int, tuple[int, int]]
    deleted: set[int]
    replaced: set[int]
    carried: list[int]

    @staticmethod
    def of(batch: Batch, end: Position) -> "Laid":
        data = memoryview(b"".join(batch.parts))
        return Laid(batch.start.length, data, end.totals, batch.placed, batch.deleted, batch.replaced, batch.carried)


class RelayedBatch(Batch):
    def __init__(self, log: Log, start: Position, laid: Laid) -> None:
        super().__init__(log, start)
        self._append((b"", laid.data, b""))
        self._totals = laid.totals
        self.next_key = laid.totals.next_key
        self.placed, self.deleted, self.replaced = laid.placed, laid.deleted, laid.replaced

    def finish(self, time_ns: int) -> Position:
        return Position(self.end, self._totals, self.start.gap_bytes)
