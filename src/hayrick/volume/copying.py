"""Makes one copy of a log longer from another, byte for byte, and verifies every needle on the way."""

from hayrick.errors import disk_errors
from hayrick.host.disk import File
from hayrick.limits import MiB
from hayrick.model import Bytes
from hayrick.volume.batch import decode_commit
from hayrick.volume.mending import FIRST_READ_BYTES, Donors, is_sound, sound_parts
from hayrick.volume.needle import COMMIT, Log, Needle, Read
from hayrick.volume.position import Position
from hayrick.volume.scan import scan
from hayrick.volume.view import View

_WINDOW_BYTES = 2 * MiB


def copy_batches(view: View, own: Position, goal: Position, fetch: Read, donors: Donors, bytes_min: int) -> Position:
    """Takes whole batches until they come to `bytes_min`. Needs the lock, and a log that is a prefix of the source."""

    def copy() -> Position:
        tee = _Tee(view.log.file, fetch, own.length, goal.length)
        log = Log(view.log.file, view.log.superblock, read=tee.read)
        for found in scan(log, own.length, goal.length, FIRST_READ_BYTES, search=tee.read):
            if not is_sound(found):
                tee.fill_to(found.end)
                for offset, parts in sound_parts(found, donors()):
                    view.log.file.write(parts, offset)
                view.log.damage(found.offset)  # So that a scrub sees to the source, and to what is left.
            elif isinstance(found, Needle) and found.kind == COMMIT and found.end - own.length >= bytes_min:
                tee.fill_to(found.end)
                return Position(found.end, decode_commit(found.data()).totals, own.gap_bytes)
        tee.fill_to(goal.length)
        return goal._replace(gap_bytes=own.gap_bytes)

    return view.extend(own, copy).durable


class _Tee:
    """Reads the source in order, and writes all that it reads into the copy."""

    def __init__(self, file: File, fetch: Read, start: int, stop: int) -> None:
        self._file = file
        self._fetch = fetch
        self._stop = stop
        self._start = self._end = start
        self._window = memoryview(b"")

    def read(self, length: int, offset: int) -> Bytes:
        length = min(length, self._stop - offset)
        if offset + length > self._end:
            self.fill_to(offset + length)
        if offset < self._start:
            return self._file.read(length, offset)
        return self._window[offset - self._start : offset - self._start + length]

    def fill_to(self, offset: int) -> None:
        while self._end < min(offset, self._stop):
            self._window = memoryview(self._fetch(min(_WINDOW_BYTES, self._stop - self._end), self._end))
            self._start, self._end = self._end, self._end + len(self._window)
            with disk_errors("copy a volume"):  # A scan would take the system's error for damage.
                self._file.write([self._window], self._start)
            self._file.start_writeback(len(self._window), self._start)
