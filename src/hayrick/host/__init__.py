"""The machine as an argument: its disk, its clock and its randomness. Tests pass their own."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hayrick.host.disk import Disk


@dataclass(frozen=True)
class Host:
    disk: Disk = field(default_factory=Disk)
    now_ns: Callable[[], int] = time.time_ns
    random_bytes: Callable[[int], bytes] = os.urandom
    steady_ns: Callable[[], int] = time.monotonic_ns  # For timeouts: nobody sets this clock.

    def random_id(self) -> int:
        """63 bits, so that any database can hold it as an integer."""
        return int.from_bytes(self.random_bytes(8)) >> 1
