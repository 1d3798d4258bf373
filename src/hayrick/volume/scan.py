"""Walks a log's needles in order, and finds its way again after damage."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from hayrick.errors import Corrupt
from hayrick.model import Bytes
from hayrick.volume.needle import ALIGNMENT, COMMIT, DATA, MAGIC, SMALL_BYTES_MAX, TOMBSTONE, Log, Needle, Read, Streak
from hayrick.volume.records import is_well_formed
from hayrick.volume.superblock import BLOCK_BYTES, KEY_COUNT_MAX

FRONT_GUESS_BYTES = 512
_RECORDS = frozenset({TOMBSTONE, COMMIT})
_DATA_BYTES_MAX = 1 << 31  # No write takes more.


class Gap(NamedTuple):
    """Bytes in which no needle can be made out."""

    offset: int
    end: int


def scan(
    log: Log, start: int, stop: int, first_read_bytes: int = FRONT_GUESS_BYTES, search: Read | None = None
) -> Iterator[Needle | Gap]:
    """Verifies each front, and the data of tombstones and commits. The last needle may end past `stop`.

    `search` reads the blocks after damage, in place of the file itself.
    """
    while start < stop:
        found = _needle_or_none(log, start, first_read_bytes) or _gap(log, start, stop, search)
        yield found
        start = found.end


def skim(
    log: Log, start: int, stop: int, first_read_bytes: int, at_hand: Callable[[int], Bytes], search: Read | None = None
) -> Iterator[Needle | Gap | Streak]:
    """Like `scan`, but the small needles after a small needle come as a streak.

    `at_hand` gives as much of the log from an offset on as has been read already.
    """
    while start < stop:
        found = _needle_or_none(log, start, first_read_bytes) or _gap(log, start, stop, search)
        yield found
        start = found.end
        if isinstance(found, Needle) and found.size < SMALL_BYTES_MAX and found.kind == DATA and start < stop:
            streak = log.streak_in(at_hand(start)[: stop - start], start)
            if streak.needles:
                yield streak
                start = streak.end


def _needle_or_none(log: Log, offset: int, first_read_bytes: int = FRONT_GUESS_BYTES) -> Needle | None:
    try:
        needle = log.needle_at(offset, first_read_bytes)
        is_possible = needle.key < KEY_COUNT_MAX and needle.size < _DATA_BYTES_MAX
        if not is_possible or (needle.kind in _RECORDS and not is_well_formed(needle)):
            raise log.damage(offset)
    except Corrupt:
        return None
    return needle


def _gap(log: Log, offset: int, stop: int, search: Read | None) -> Gap:
    """Searches a block at a time, so that a sector which the disk refuses hides only its own block."""
    start, read = offset + ALIGNMENT, search or log.file.read
    while start < stop:
        block_end = min(start - start % BLOCK_BYTES + BLOCK_BYTES, stop)
        try:
            if not (block := bytes(read(block_end - start, start))):
                break  # The file has been cut short, perhaps by gigabytes.
        except OSError:
            block = b""
        at = block.find(MAGIC)
        while at >= 0:
            if at % ALIGNMENT == 0 and _needle_or_none(log, start + at):
                return Gap(offset, start + at)
            at = block.find(MAGIC, at + 1)
        start = block_end
    return Gap(offset, stop)
