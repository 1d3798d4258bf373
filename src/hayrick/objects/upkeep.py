"""The chores that keep an open folder in order, and the thread that does them."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from hayrick.errors import Error
from hayrick.host import Host
from hayrick.host.lock import Lock
from hayrick.model import SECOND_NS

logger = logging.getLogger(__name__)

_TICK_S = 1.0


@dataclass
class Chore:
    run: Callable[[], object]
    every_s: float
    elected_only: bool = False  # One process does it for all that share the folder.
    last_ns: int | None = None
    last_complaint: str = ""


class Upkeep:
    def __init__(self, host: Host, election: Lock, chores: list[Chore]) -> None:
        self._host = host
        self._election = election
        self._elected = False
        self._chores = chores
        self._stopping = threading.Event()
        self._abandoned = False
        self._thread: threading.Thread | None = None

    def run_once(self) -> None:
        """Does each chore that is due. Tests call this instead of `start`."""
        for chore in self._chores:
            now_ns = self._host.now_ns()
            if chore.last_ns is None or abs(now_ns - chore.last_ns) >= chore.every_s * SECOND_NS:
                chore.last_ns = now_ns
                self._attempt(chore)

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, name="hayrick-upkeep", daemon=True)
        self._thread.start()

    def abandon(self) -> None:
        """Ends the thread soon. It takes no lock, so the garbage collector may call it."""
        self._abandoned = True

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()
        if self._elected:
            self._elected = False
            self._election.release()

    def _run(self) -> None:
        while not self._stopping.wait(_TICK_S) and not self._abandoned:
            try:
                self.run_once()
            except Exception:  # A bug in one round must not end all upkeep.
                logger.exception("Upkeep failed.")

    def _attempt(self, chore: Chore) -> None:
        try:
            if chore.elected_only and not self._elected:
                self._elected = self._election.acquire(wait=False)
            if self._elected or not chore.elected_only:
                chore.run()
            chore.last_complaint = ""
        except (Error, OSError) as error:
            if str(error) != chore.last_complaint:
                logger.warning("Upkeep will try again: %s", error)
            chore.last_complaint = str(error)
