"""Blobs of which half are deleted at random: the data that each contender compacts, and what must be left of it."""

import random
from collections.abc import Iterable
from pathlib import Path

from bench.run import require

_OVERHEAD_MAX = 1.1  # Headers, padding and the record of what was deleted.


class Halved:
    def __init__(self, count: int, size: int) -> None:
        self.count, self.size = count, size
        self.deleted = sorted(random.Random(0).sample(range(count), count // 2))
        self.survivors = sorted(set(range(count)).difference(self.deleted))
        self.live_bytes = len(self.survivors) * size

    def check_space_came_back(self, logs: Iterable[Path]) -> None:
        stored = sum(max(stat.st_size, stat.st_blocks * 512) for stat in map(Path.stat, logs))
        require(
            self.live_bytes <= stored <= self.live_bytes * _OVERHEAD_MAX,
            f"{stored:,} bytes are on the disk after compacting {self.live_bytes:,} live ones",
        )
