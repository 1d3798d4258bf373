"""Memory for the pieces of uploads. Touching new pages costs more than hashing them, so it is used again."""

import mmap
from collections import deque

_IDLE_MAX = 3  # While uploads go on, one is taken soon after another comes back.


class Buffers:
    """Safe across threads."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: deque[memoryview] = deque(maxlen=_IDLE_MAX)

    def take(self) -> memoryview:
        """A new one costs only the pages that are written to."""
        try:
            return self._idle.pop()
        except IndexError:
            return memoryview(mmap.mmap(-1, self._size, flags=mmap.MAP_PRIVATE))

    def give_back(self, buffer: memoryview) -> None:
        self._idle.append(buffer)

    def free_idle(self) -> None:
        self._idle.clear()
