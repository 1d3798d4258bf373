"""The leader's work that waits: each piece in a thread of its own, so that one silent store holds up nothing else."""

import logging
import threading
from collections.abc import Callable, Hashable

from hayrick.errors import Error

logger = logging.getLogger(__name__)

Activity = Callable[[], float | None]  # Does one step. Gives the seconds until the next, or None after the last.

_PAUSE_AFTER_FAILURE_S = 0.5


class Crew:
    may_wait = True  # Tests have a crew that they step, and whose heartbeats must not wait for news.

    def __init__(self) -> None:
        self._threads: dict[Hashable, threading.Thread] = {}
        self._stopping = threading.Event()
        self.news = threading.Event()

    def keys(self) -> set[Hashable]:
        return set(self._threads.copy())

    def start(self, key: Hashable, activity: Activity) -> None:
        if key not in self._threads:
            thread = self._threads[key] = threading.Thread(target=self._run, args=(key, activity), daemon=True)
            thread.start()

    def stop(self) -> None:
        """Whatever outlasts this is refused by the catalog and by the stores."""
        self._stopping.set()

    def _run(self, key: Hashable, activity: Activity) -> None:
        try:
            while (pause_s := activity()) is not None and not self._stopping.wait(pause_s):
                pass
        except Exception as error:
            logger.warning("The leader will try again: %s", error, exc_info=not isinstance(error, Error))
            self._stopping.wait(_PAUSE_AFTER_FAILURE_S)
        finally:
            del self._threads[key]
            self.news.set()
