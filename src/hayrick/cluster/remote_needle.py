"""A needle of which a store has sent the beginning. Its checksums are verified here, after the journey."""

from collections.abc import Callable

from msgspec.structs import astuple

from hayrick.errors import Corrupt, WouldBlock
from hayrick.model import Bytes
from hayrick.volume.needle import Log, Needle
from hayrick.volume.superblock import Superblock

ReadRange = Callable[[Needle, int, int, int], Bytes]  # A needle, the disk that it came from, start and stop.


class _Record(Log):
    """A log of which only one record is at hand."""

    def __init__(self, superblock: Superblock, record: Bytes, disk: int, read_range: ReadRange) -> None:
        super().__init__(None, superblock, read=lambda length, offset: record)  # type: ignore[arg-type]
        self.disk = disk
        self.read_range = read_range

    def read_exactly(self, length: int, offset: int, wait: bool = True) -> Bytes:
        raise self.damage(offset)


class _RemoteNeedle(Needle):
    def read(self, start: int, stop: int, wait: bool = True) -> Bytes:
        try:
            return Needle.read(self, start, stop, wait)
        except Corrupt:  # Or merely not at hand. A store verifies what it sends for a range, so it learns which.
            if not wait:
                raise WouldBlock from None
        assert isinstance(self.log, _Record)
        return self.log.read_range(self, self.log.disk, start, stop)


def remote_needle(superblock: Superblock, offset: int, record: Bytes, disk: int, read_range: ReadRange) -> Needle:
    return _RemoteNeedle(*astuple(_Record(superblock, record, disk, read_range).needle_at(offset, len(record))))
