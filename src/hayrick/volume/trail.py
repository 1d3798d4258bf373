"""Lets a walk through a log leave the page cache as it found it."""

from collections import deque

from hayrick.host.disk import File
from hayrick.limits import MiB

_STRETCH_BYTES = 8 * MiB
_LOOK_AHEAD_BYTES = 64 * MiB  # Past the kernel's readahead, whose pages would pass for a reader's.


class Trail:
    """Drops each stretch that the walk has passed, unless some of it was cached before: readers may want that one.

    The walk then reuses a few pages, which is faster than taking new ones and pushes nobody else's out.
    """

    def __init__(self, file: File, stop: int) -> None:
        self._file = file
        self._stop = stop
        self._looked_to = 0
        self._cold: deque[int] = deque()
        self.advance(0)

    def advance(self, offset: int) -> None:
        while self._looked_to + _STRETCH_BYTES <= min(offset + _LOOK_AHEAD_BYTES, self._stop):
            if self._file.is_cold(_STRETCH_BYTES, self._looked_to):
                self._cold.append(self._looked_to)
            self._looked_to += _STRETCH_BYTES
        while self._cold and self._cold[0] + _STRETCH_BYTES <= offset:
            self._file.forget(_STRETCH_BYTES, self._cold.popleft())
