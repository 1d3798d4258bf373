"""The data of tombstones and commits. A tombstone's is runs of keys, each first:u32 | count:u32. A commit's is

start:i64 | Totals as i64 each | deleted_runs:u32 | the deleted runs | the replaced runs
"""

import struct
from typing import NamedTuple

from hayrick.model import Bytes
from hayrick.volume.needle import COMMIT, Needle
from hayrick.volume.position import Totals
from hayrick.volume.superblock import KEY_COUNT_MAX, LOG_START

_RUN = struct.Struct("<II")
_COMMIT = struct.Struct(f"<q{len(Totals._fields)}qI")
COMMIT_DATA_BYTES_MIN = _COMMIT.size


class Commit(NamedTuple):
    start: int
    totals: Totals
    deleted: list[range]
    replaced: list[range]


def encode_commit(start: int, totals: Totals, deleted: bytes, replaced: bytes) -> bytes:
    return _COMMIT.pack(start, *totals, len(deleted) // _RUN.size) + deleted + replaced


def decode_commit(data: Bytes) -> Commit:
    start, *totals, deleted_runs = _COMMIT.unpack_from(data)
    runs = decode_runs(data[_COMMIT.size :])
    return Commit(start, Totals(*totals), runs[:deleted_runs], runs[deleted_runs:])


def encode_runs(keys: set[int]) -> bytes:
    successors = {key + 1 for key in keys}
    firsts, stops = sorted(keys - successors), sorted(successors - keys)
    return b"".join([_RUN.pack(first, stop - first) for first, stop in zip(firsts, stops, strict=True)])


def decode_runs(data: Bytes) -> list[range]:
    return [range(first, first + count) for first, count in _RUN.iter_unpack(data)]


def is_well_formed(record: Needle) -> bool:
    """Whether a writer could have meant it. A checksum shows only that it has not changed since it was written."""
    runs, key_count = record.data(), KEY_COUNT_MAX
    if record.kind == COMMIT:
        if len(runs) < _COMMIT.size:
            return False
        fields = _COMMIT.unpack_from(runs)
        totals = Totals._make(fields[1:-1])
        if not (LOG_START <= fields[0] <= record.offset and totals.is_possible):
            return False
        runs, key_count = runs[_COMMIT.size :], totals.next_key
    return not runs or (not len(runs) % _RUN.size and max(map(sum, _RUN.iter_unpack(runs))) <= key_count)
