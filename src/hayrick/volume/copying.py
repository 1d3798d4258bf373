"""Makes one copy of a log longer from another, byte for byte, and verifies every needle on the way."""

from collections.abc import Iterator

from hayrick.errors import disk_errors
from hayrick.host.disk import File
from hayrick.limits import KiB
from hayrick.model import Bytes
from hayrick.volume.mending import Donors, is_sound, sound_parts
from hayrick.volume.needle import COMMIT, DATA, Log, Needle, Streak
from hayrick.volume.position import Position
from hayrick.volume.records import decode_commit
from hayrick.volume.scan import skim
from hayrick.volume.view import Copied, View

_FIRST_READ_BYTES = 8 * KiB  # A read that crosses two windows comes from the file, so few should.


def copy_batches(
    view: View, own: Position, goal: Position, windows: Iterator[Bytes], donors: Donors, bytes_min: int
) -> Position:
    """Takes whole batches until they come to `bytes_min`. Needs the lock, and a log that is a prefix of the source.

    `windows` are the source's bytes from the end of this log on.
    """

    def copy() -> Copied:
        tee = _Tee(view.log.file, windows, own.length, goal.length)
        log, end = Log(view.log.file, view.log.superblock, read=tee.read), goal._replace(gap_bytes=own.gap_bytes)
        needles: list[Needle | Streak] = []  # Without their bytes, which would keep the windows in memory.
        saw_damage = False
        for found in skim(log, own.length, goal.length, _FIRST_READ_BYTES, tee.at_hand, search=tee.read):
            if isinstance(found, Streak):
                needles.append(Streak(found.offset, found.end, b"", found.needles))
                continue
            if not is_sound(found):
                tee.fill_to(found.end)
                for offset, parts in sound_parts(found, donors()):
                    view.log.file.write(parts, offset)
                view.log.damage(found.offset)  # So that a scrub sees to the source, and to what is left.
                saw_damage = True
                continue
            assert isinstance(found, Needle)
            needles.append(found)
            if found.kind == COMMIT and found.end - own.length >= bytes_min:
                end = Position(found.end, decode_commit(found.data()).totals, own.gap_bytes)
                break
            found.record, found.meta = b"" if found.kind == DATA else bytes(found.record[: found.length]), b""
        tee.fill_to(end.length)
        return end, None if saw_damage else needles

    reached = view.extend(own, copy).durable
    if reached.length < goal.length:  # Old data must not push out what is being read, and used pages cost less.
        view.log.file.forget(reached.length - own.length, own.length)
    return reached


class _Tee:
    """Reads the source in order, and writes all that it reads into the copy."""

    def __init__(self, file: File, windows: Iterator[Bytes], start: int, stop: int) -> None:
        self._file = file
        self._windows = windows
        self._stop = stop
        self._start = self._end = start
        self._window = memoryview(b"")

    def read(self, length: int, offset: int) -> Bytes:
        at = offset - self._start
        if at >= 0 and offset + length <= self._end:
            return self._window[at : at + length]
        length = min(length, self._stop - offset)
        self.fill_to(offset + length)
        if offset < self._start:
            return self._file.read(length, offset)
        return self._window[offset - self._start : offset - self._start + length]

    def at_hand(self, offset: int) -> Bytes:
        return self._window[offset - self._start :] if offset >= self._start else b""

    def fill_to(self, offset: int) -> None:
        while self._end < min(offset, self._stop):
            self._window = memoryview(next(self._windows))
            self._start, self._end = self._end, self._end + len(self._window)
            with disk_errors("copy a volume"):  # A scan would take the system's error for damage.
                self._file.write([self._window], self._start)
            self._file.start_writeback(len(self._window), self._start)
