"""Two ways to keep several slow calls in flight."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from statistics import median
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_READERS = 16
_PROBES = 5
_SLOW_CALL_S = 100e-6  # A cached file takes 10 microseconds; a disk or a network takes hundreds.
_GOODBYE_S = 2


class Readers:
    """Threads, used only when the filesystem is slow: on cached files they would just fight over the interpreter."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_READERS)

    def map(self, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if len(items) <= 2 * _READERS:  # Too few to spend any on probing.
            return list(self._pool.map(call, items))
        results, durations_s = [], []
        for item in items[:_PROBES]:
            start_s = time.perf_counter()
            results.append(call(item))
            durations_s.append(time.perf_counter() - start_s)
        rest = items[_PROBES:]
        if median(durations_s) < _SLOW_CALL_S:
            return results + [call(item) for item in rest]
        step = -(-len(rest) // (4 * _READERS))  # A future for each file would cost more than a fast disk's read.
        runs = [rest[at : at + step] for at in range(0, len(rest), step)]
        return results + [each for run in self._pool.map(lambda run: list(map(call, run)), runs) for each in run]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Background:
    """Runs up to `count` jobs behind the caller's back. A job's error is raised by a later call."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool = ThreadPoolExecutor(count)
        self._running: deque[tuple[Future[None], set[str]]] = deque()

    def start(self, job: Callable[[], None], names: set[str]) -> None:
        while len(self._running) >= self._count:
            self._finish_oldest()
        self._running.append((self._pool.submit(job), names))

    def finish(self, names: set[str] | None = None) -> None:
        """Waits for the jobs that were started with any of those names, or for all."""
        while any(names is None or not names.isdisjoint(theirs) for _, theirs in self._running):
            self._finish_oldest()

    def _finish_oldest(self) -> None:
        self._running[0][0].result()
        self._running.popleft()

    def close(self) -> None:
        """Waits only briefly, so that a server that hangs does not hold up Ctrl-C."""
        wait([future for future, _ in self._running], _GOODBYE_S)
        self._pool.shutdown(wait=False, cancel_futures=True)
