"""A batch is what one write appends: data needles, a tombstone if it deletes, and last a commit record.

A tombstone's data is runs of keys, each first:u32 | count:u32. A commit's data is

    start:i64 | Totals as i64 each | deleted_runs:u32 | the deleted runs | the replaced runs

So each delete and replacement is recorded twice. Padding puts the commit in a later block than the first record, and
one bad block revives nothing.
"""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from hayrick.model import Bytes
from hayrick.volume.needle import COMMIT, DATA, HEADER_BYTES, PADDING, TOMBSTONE, Draft, Log
from hayrick.volume.position import Position, Totals
from hayrick.volume.superblock import BLOCK_BYTES

_RUN = struct.Struct("<II")
_COMMIT = struct.Struct(f"<q{len(Totals._fields)}qI")


class Commit(NamedTuple):
    start: int
    totals: Totals
    deleted: list[range]
    replaced: list[range]


def decode_commit(data: Bytes) -> Commit:
    start, *totals, deleted_runs = _COMMIT.unpack_from(data)
    runs = decode_runs(data[_COMMIT.size :])
    return Commit(start, Totals(*totals), runs[:deleted_runs], runs[deleted_runs:])


def decode_runs(data: Bytes) -> list[range]:
    return [range(first, first + count) for first, count in _RUN.iter_unpack(data)]


def _encode_runs(keys: Iterable[int]) -> bytes:
    runs: list[list[int]] = []
    for key in sorted(keys):
        if runs and sum(runs[-1]) == key:
            runs[-1][1] += 1
        else:
            runs.append([key, 1])
    return b"".join(_RUN.pack(*run) for run in runs)


class Batch:
    """Lays out one batch in memory. It checks nothing and does no I/O."""

    def __init__(self, log: Log, start: Position) -> None:
        self._log = log
        self.start = start
        self.end = start.length
        self.next_key, self._live_count, self._live_bytes, self._dead_bytes = start.totals
        self.parts: list[Bytes] = []
        self.placed: dict[int, tuple[int, int]] = {}  # key: (offset, length)
        self.replaced: set[int] = set()
        self.deleted: set[int] = set()
        self._first_records_end = 0

    def add(self, cookie: int, time_ns: int, draft: Draft) -> int:
        key = self.next_key
        self.next_key += 1
        self._place(key, cookie, time_ns, draft)
        return key

    def replace(self, key: int, old_length: int, cookie: int, time_ns: int, draft: Draft) -> None:
        assert key not in self.placed and key not in self.deleted
        self._bury(old_length)
        self._place(key, cookie, time_ns, draft)
        self.replaced.add(key)
        self._first_records_end = self.end

    def delete(self, key: int, old_length: int) -> None:
        """`old_length` is 0 if it is not known."""
        self._bury(old_length)
        self.deleted.add(key)

    def finish(self, time_ns: int) -> Position:
        """Appends the closing records, and returns where the log will stand once the batch is written."""
        deleted = _encode_runs(self.deleted)
        if deleted:
            self._append(TOMBSTONE, 0, 0, time_ns, Draft(deleted))
            self._first_records_end = self.end
        if self._first_records_end:
            next_block = self._first_records_end + -self._first_records_end % BLOCK_BYTES
            if self.end < next_block:
                padding = Draft(bytes(max(0, next_block - self.end - HEADER_BYTES)))
                self._dead_bytes += self._append(PADDING, 0, 0, time_ns, padding)
        totals = Totals(self.next_key, self._live_count, self._live_bytes, self._dead_bytes)
        fixed = _COMMIT.pack(self.start.length, *totals, len(deleted) // _RUN.size)
        self._append(COMMIT, 0, 0, time_ns, Draft(fixed + deleted + _encode_runs(self.replaced)))
        return Position(self.end, totals, self.start.gap_bytes)

    def _place(self, key: int, cookie: int, time_ns: int, draft: Draft) -> None:
        offset = self.end
        length = self._append(DATA, key, cookie, time_ns, draft)
        self.placed[key] = offset, length
        self._live_count += 1
        self._live_bytes += length

    def _bury(self, length: int) -> None:
        if length:
            self._live_count -= 1
            self._live_bytes -= length
            self._dead_bytes += length

    def _append(self, kind: int, key: int, cookie: int, time_ns: int, draft: Draft) -> int:
        front, data, padding = parts = self._log.encode(self.end, kind, key, cookie, time_ns, draft)
        self.parts += parts
        length = len(front) + len(data) + len(padding)
        self.end += length
        return length
