"""Reads a log from end to end and holds it against the index. Compaction, scrub and fsck all stand on this."""

import logging
from collections.abc import Callable, Generator, Iterator
from typing import Final, NamedTuple, cast

from msgspec import Struct

from hayrick.errors import Corrupt
from hayrick.host.disk import File
from hayrick.limits import KiB, MiB
from hayrick.model import Bytes
from hayrick.volume.batch import deleted_by
from hayrick.volume.index import DELETED, LOST, UNKNOWN
from hayrick.volume.needle import DATA, SMALL_BYTES_MAX, TOMBSTONE, Log, Needle, Streak
from hayrick.volume.scan import Gap, scan, skim
from hayrick.volume.superblock import LOG_START
from hayrick.volume.view import View
from hayrick.volume.volume import Volume

logger = logging.getLogger(__name__)

# What became of a key.
UNSEEN: Final = 0  # Once the walk is over: it changed past the end of the walk.
LIVE: Final = 1
DEAD: Final = 2
GONE: Final = 3  # Its needle lies in a gap.

_DEAD_FATE = bytes([DEAD])
_WINDOW_BYTES = 4 * MiB  # Well past the readahead, so that the disk has several requests at once.
_FIRST_READ_BYTES = 68 * KiB
_STEP_COST = 1 * MiB


class Step(NamedTuple):
    """A long job yields these, so that its caller can pace it, stop it and show its progress."""

    offset: int
    cost: int  # In bytes, since the last step.


Job = Generator[Step, None, str]  # It returns a few words on what it did.


class Live(Struct, gc=False):
    needle: Needle
    data: Bytes | None  # None if it fails its checksums.


class IndexMismatch(Exception):
    """The index says something that the log does not bear out."""


def with_a_sound_index(volume: Volume, attempt: Callable[[], Job]) -> Job:
    """Runs a job that audits the volume; and once more on a rebuilt index, if the first turns out wrong."""
    try:
        return (yield from attempt())
    except IndexMismatch:
        logger.warning("The index of volume %s disagrees with its log; rebuilding it.", volume.name)
        volume.rebuild_index()
    try:
        return (yield from attempt())
    except IndexMismatch:
        raise Corrupt(f"Volume {volume.name} reads differently each time; its disk is failing.") from None


def cost_of(length: int, needle_count: int) -> int:
    return max(length, needle_count * SMALL_BYTES_MAX)


class Audit:
    """Takes no lock: the log before `stop` never changes, and a slot that changes meanwhile points past it."""

    def __init__(self, view: View, stop: int, key_count: int) -> None:
        self._index = view.index
        self._window = _Window(view.log.file)
        self._log = Log(view.log.file, view.log.superblock, read=self._window.read)
        self._stop = stop
        self.fates = bytearray(key_count)

    def walk(self, start: int = LOG_START) -> Iterator[Live | Gap | Step]:
        """Only a walk from the very start settles the `fates`. Raises IndexMismatch."""
        finds = scan(self._log, start, self._stop, _FIRST_READ_BYTES)
        return cast(Iterator[Live | Gap | Step], self._judge(finds, start))

    def skim(self, start: int = LOG_START) -> Iterator[Live | Streak | Gap | Step]:
        """Like `walk`, and faster. A streak lists only its live needles."""
        return self._judge(skim(self._log, start, self._stop, _FIRST_READ_BYTES, self._window.at_hand), start)

    def keys(self, fate: int) -> Iterator[int]:
        key = -1
        while (key := self.fates.find(fate, key + 1)) >= 0:
            yield key

    def _judge(self, finds: Iterator[Needle | Gap | Streak], start: int) -> Iterator[Live | Streak | Gap | Step]:
        cost, saw_gap = 0, False
        for found in finds:
            if isinstance(found, Needle):
                size = found.data_start + found.size
                if found.kind == DATA:
                    if self._note_if_live(found.key, found.offset):
                        yield Live(found, data_if_intact(found))
                elif found.kind == TOMBSTONE or saw_gap:  # A commit only repeats its tombstone.
                    for run in deleted_by(found):
                        self.fates[run.start : run.stop] = _DEAD_FATE * len(run)
            elif isinstance(found, Streak):
                size = len(found.needles) * SMALL_BYTES_MAX
                found.needles[:] = [each for each in found.needles if self._note_if_live(each[0], each[1])]
                yield found
            else:
                saw_gap, size = True, found.end - found.offset
                yield found
            cost += size if size > SMALL_BYTES_MAX else SMALL_BYTES_MAX
            if cost >= _STEP_COST:
                yield Step(found.end, cost)
                cost = 0
        if start == LOG_START:
            yield from self._settle(saw_gap)
        yield Step(self._stop, cost)

    def _note_if_live(self, key: int, offset: int) -> bool:
        slot_offset, length = self._index.find(key)
        if length > LOST and slot_offset == offset and key < len(self.fates):
            self.fates[key] = LIVE
            return True
        if length != DELETED and slot_offset <= offset:
            raise IndexMismatch
        return False

    def _settle(self, saw_gap: bool) -> Iterator[Step]:
        for count, key in enumerate(self.keys(DEAD), 1):
            offset, length = self._index.find(key)
            if length != DELETED:  # Sound only where a mirror has taken the key back, past the walk or in a gap.
                if not (offset >= self._stop or (saw_gap and length == LOST)):
                    raise IndexMismatch
                self.fates[key] = UNSEEN
            if count % 4096 == 0:
                yield Step(self._stop, _STEP_COST)
        for key in self.keys(UNSEEN):
            offset, length = self._index.find(key)
            is_carried = (offset, length) == (0, LOST)  # An earlier file lost it, so this one does not mention it.
            if length == UNKNOWN or (offset < self._stop and not (saw_gap or is_carried)):
                raise IndexMismatch
            if offset >= max(self._stop, self._log.file.size()):
                raise IndexMismatch
            if offset < self._stop:  # Where a gap hides the log's word, the index still remembers it.
                self.fates[key] = DEAD if length == DELETED else GONE


def data_if_intact(needle: Needle) -> Bytes | None:
    try:
        return needle.data()
    except Corrupt:
        return None


def sequential(log: Log) -> Log:
    """The same log, for reading in order: it takes large reads, and raises no suspicion on finding damage."""
    return Log(log.file, log.superblock, read=_Window(log.file).read)


class _Window:
    """Announces nothing: the kernel's own readahead takes large pages, at a third of the processor time."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._start = 0
        self._bytes = memoryview(b"")

    def read(self, length: int, offset: int) -> Bytes:
        at = offset - self._start
        if at < 0 or at + length > len(self._bytes):
            try:
                self._bytes = memoryview(self._file.read(max(length, _WINDOW_BYTES), offset))
            except OSError:  # One bad sector must not hide the whole window.
                return self._file.read(length, offset)
            self._start, at = offset, 0
        return self._bytes[at : at + length]

    def at_hand(self, offset: int) -> Bytes:
        return self._bytes[offset - self._start :] if offset >= self._start else b""
