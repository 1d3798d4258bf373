"""Follows the heap of running processes. The kernel keeps no peak for RssAnon, so it is sampled."""

import time
from contextlib import suppress

from bench import machine
from bench.processes import Child
from bench.table import Target

HEAP_TARGET = Target("under", 200)


class Watch:
    """The largest heap seen in any one process of a family."""

    def __init__(self, child: Child) -> None:
        self.peak_mib = 0.0
        self._child = child
        self._pids: list[int] = []
        self._list_again_at = 0.0

    def sample(self) -> None:
        if time.monotonic() >= self._list_again_at:  # Listing is too slow to do for every sample.
            self._pids, self._list_again_at = self._child.family(), time.monotonic() + 0.25
        for pid in self._pids:
            with suppress(FileNotFoundError, ProcessLookupError):
                self.peak_mib = max(self.peak_mib, machine.heap_mib(pid))
