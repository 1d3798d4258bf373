"""Shows where a process may have left needles that no commit claimed.

A process declares an intent before it writes named needles, and withdraws it once each of them is claimed or dead. One
that is abandoned is the sign of an unclean stop, or of a write whose outcome was unknown.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

Sweep = Callable[[int, int], bool]  # Of a volume, from a time on. False if it must be tried again.


class Intents(Protocol):
    def writing(self) -> AbstractContextManager[None]:
        """Covers the writes made inside it. Leaving by an exception asks for a sweep."""

    def withdraw(self) -> None:
        """Between writes all is settled. Calling this often keeps the sweep after a crash short."""

    def sweep_abandoned(self, volume_ids: Callable[[], list[int]], sweep: Sweep) -> None: ...
