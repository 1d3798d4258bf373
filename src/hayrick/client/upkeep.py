"""Waiting for tasks and for fsck, written once for both forms of the API."""

from collections.abc import Awaitable, Callable

from hayrick import wire
from hayrick.errors import Unavailable
from hayrick.policy import parse_rate
from hayrick.reports import Checked, Finding, FsckMode, Report, Task

Rate = str | int | None
OnTasks = Callable[[list[Task]], object] | None
OnChecked = Callable[[Checked], object] | None

_PAUSE_S_MIN, _PAUSE_S_MAX = 0.01, 0.5
_PAUSE_SHARE = 0.03  # Of the wait so far, so that short work is not drawn out and long work is not pestered.


def bytes_per_s(rate: Rate) -> int | None:
    return None if rate is None else parse_rate(rate)


async def wait_for(
    queued: list[Task],
    all_tasks: Callable[[], Awaitable[list[Task]]],
    sleep: Callable[[float], Awaitable[None]],
    progress: OnTasks,
) -> list[Task]:
    """A task that takes the place of one of ours does its work too, and is followed instead."""
    ours = {(task.kind, task.volume): task for task in queued}
    waited_s = 0.0
    while True:
        tasks = list(ours.values())
        if progress:
            progress(tasks)
        if all(task.is_finished for task in tasks):
            return _unless_one_failed(tasks)
        pause_s = min(max(waited_s * _PAUSE_SHARE, _PAUSE_S_MIN), _PAUSE_S_MAX)
        await sleep(pause_s)
        waited_s += pause_s
        latest = {(task.kind, task.volume): task for task in await all_tasks()}
        # A task leaves the catalog only with its volume, and then there is nothing to wait for.
        ours = {
            key: task if task.is_finished else latest[key]
            for key, task in ours.items()
            if task.is_finished or key in latest
        }


def _unless_one_failed(tasks: list[Task]) -> list[Task]:
    if failed := [task for task in tasks if task.state == "failed"]:
        first, more = failed[0], f" (and {len(failed) - 1} more)" if failed[1:] else ""
        error = wire.error_from(500, first.error, f"Cannot {first.kind} volume {first.volume}{more}. {first.message}")
        error.results = tasks
        raise error
    return tasks


def fsck_mode(*, repair: bool, forget: bool) -> FsckMode:
    return "forget" if forget else "repair" if repair else "check"


async def report_of(next_event: Callable[[], Awaitable[Finding | Checked | None]], progress: OnChecked) -> Report:
    findings: list[Finding] = []
    while event := await next_event():
        if isinstance(event, Finding):
            findings.append(event)
            continue
        if progress:
            progress(event)
        if event.finished:
            ok = all(finding.is_harmless for finding in findings)
            return Report(ok, event.bytes_done, event.needles, event.names, findings)
    raise Unavailable("The check ended before it was finished. Run it again.")
