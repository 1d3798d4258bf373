"""`hayrick compact`, `hayrick scrub` and `hayrick tasks`."""

import time
from collections.abc import Callable
from functools import partial

from hayrick import Task
from hayrick.cli.arguments import Size
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.terminal import how_far, progress, say, say_json, say_table
from hayrick.errors import Corrupt, Error
from hayrick.model import SECOND_NS
from hayrick.units import counted, format_duration, format_size

_FINISHED_SHOWN_MAX = 10


def compact(*, rate: Size = None, at: At = DEFAULT_AT) -> None:
    """Give back the space of all that was deleted, replaced or has expired.

    The store stays in use meanwhile. It also does this by itself, so this is only for when you cannot wait.

    Example: `hayrick compact --rate unlimited`

    Args:
        rate: How much to read a second, or unlimited. By default, the store's --task-rate.
    """
    with open_store(at) as store:
        if not run_tasks(partial(store.compact, rate), "Compacting", "Compacted"):
            say("There is nothing to reclaim.")
            return
        status = store.status()
    live, reclaimable, free = (format_size(status[f"bytes_{what}"]) for what in ("live", "reclaimable", "free"))
    say(f"Now {live} is live, {reclaimable} reclaimable and {free} free on disk.")


def scrub(*, rate: Size = None, at: At = DEFAULT_AT) -> None:
    """Verify every stored byte now.

    The store stays in use meanwhile. It also does this by itself, slowly.

    Example: `hayrick scrub --rate 200MiB`

    Args:
        rate: How much to read a second, or unlimited. By default, the store's --task-rate.
    """
    with open_store(at) as store:
        done = run_tasks(partial(store.scrub, rate), "Scrubbing", "Scrubbed")
    if damaged := sum(task.found_damage for task in done):
        raise Corrupt(f"Found damage in {counted(damaged, 'volume')}. `hayrick fsck` names what is damaged.")
    say("Found no damage.")


def run_tasks(work: Callable[[Callable[[list[Task]], None]], object], doing: str, did: str) -> list[Task]:
    """Says how each volume's task ended, even if some failed."""
    start_s = time.monotonic()
    latest: list[Task] = []

    def note(now: list[Task]) -> None:
        nonlocal latest
        latest = now

    def so_far() -> str:
        now = latest
        share = how_far(sum(task.bytes_done for task in now), sum(task.bytes_total for task in now))
        return f"{doing} {counted(len(now), 'volume')}: {share}"

    try:
        with progress(so_far):
            work(note)
    except Error:
        _say_outcomes(latest)
        raise
    if latest:
        _say_outcomes(latest)
        say(f"{did} {counted(len(latest), 'volume')} in {time.monotonic() - start_s:.1f} s.")
    return latest


def _say_outcomes(latest: list[Task]) -> None:
    for task in latest:
        if task.is_finished:
            say(f"Volume {task.volume}: {task.message}")


def tasks(*, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Show the compactions, scrubs, expiries, repairs and moves that are under way, and the latest that have ended.

    Example: `hayrick tasks`

    Args:
        json: The latest task of each kind for each volume, as a JSON array.
    """
    with open_store(at) as store:
        known = store.tasks()
    unfinished = sorted((task for task in known if not task.is_finished), key=lambda task: task.state == "queued")
    finished = sorted((task for task in known if task.is_finished), key=lambda task: -task.changed_ns)
    if json:
        say_json(unfinished + finished)
    elif not known:
        say("There are no tasks.")
    else:
        say_table([("Task", "Volume", "State", "Why", ""), *map(_row, unfinished + finished[:_FINISHED_SHOWN_MAX])])
        if older := finished[_FINISHED_SHOWN_MAX:]:
            say(f"--json adds {counted(len(older), 'older task')}.")


def _row(task: Task) -> tuple[str, ...]:
    if task.is_finished:
        age = format_duration(max(0, time.time_ns() - task.changed_ns) / SECOND_NS)
        return task.kind, task.volume, f"{task.state} {age} ago", task.reason, task.message
    pace = f", at up to {format_size(task.bytes_per_s)}/s" if task.bytes_per_s else ""
    return task.kind, task.volume, task.state, task.reason, how_far(task.bytes_done, task.bytes_total) + pace
