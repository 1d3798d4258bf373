"""Times a compaction or a scrub at full speed."""

import time
from collections.abc import Callable

from bench.run import require
from hayrick import Task


def unthrottled_seconds(work: Callable[..., list[Task]]) -> float:
    """`work` is a store's `compact` or `scrub`. The wait in the queue is left out: it does not grow with the data."""
    start = time.perf_counter()

    def restart_while_queued(tasks: list[Task]) -> None:
        nonlocal start
        if all(task.state == "queued" for task in tasks):
            start = time.perf_counter()

    tasks = work(rate="unlimited", progress=restart_while_queued)
    elapsed_s = time.perf_counter() - start
    require(tasks and all(task.state == "done" and not task.found_damage for task in tasks), f"it ended as {tasks}")
    return elapsed_s
