"""One task while it runs: its steps, its pace and the record of its progress."""

import logging
from collections.abc import Callable, Hashable
from contextlib import closing

from msgspec.structs import replace

from hayrick.catalog.edits import Edit, MarkVerified, UpdateTask
from hayrick.errors import Error
from hayrick.metrics.work import TASK_BYTES, TASKS_FINISHED, count_event
from hayrick.model import SECOND_NS
from hayrick.reports import Task, verifies
from hayrick.volume.audit import Job, Step

logger = logging.getLogger(__name__)

WAITING = Step(0, -1)
WAIT_NS = SECOND_NS // 4
COMPACTED_MEANWHILE = "A compaction went through the volume meanwhile."

_SAVE_EVERY_NS = SECOND_NS
_CREDIT_NS = SECOND_NS // 10  # How far a job may catch up after being late, so that it never bursts.


def while_current(is_current: Callable[[], bool], job: Job) -> Job:
    """Ends a job whose file a compaction has replaced: at its slow pace it would keep that space taken for hours."""
    with closing(job):
        while is_current():
            try:
                step = next(job)
            except StopIteration as end:
                return str(end.value)
            yield step
    return COMPACTED_MEANWHILE


def identity(task: Task) -> Hashable:
    """The same through all its progress, and another for a task that takes its place."""
    return task.kind, task.volume, task.created_ns


class Run:
    def __init__(
        self,
        task: Task,
        begin: Callable[["Run"], Job],
        commit: Callable[[list[Edit]], object],
        now_ns: Callable[[], int],
    ) -> None:
        self.task = task
        self.due_ns = 0
        self.is_over = self.is_saved = False
        self._begin = begin
        self._commit = commit
        self._now_ns = now_ns
        self._job: Job | None = None
        self._bytes_counted = task.bytes_done

    def note_damage(self) -> None:
        self.task = replace(self.task, found_damage=True)

    def advance(self, *, hurries: bool = False) -> None:
        try:
            self._job = self._job or self._begin(self)
            step = next(self._job)
        except StopIteration as end:
            task = self.task
            damage = " Some of it is damaged; run hayrick fsck." if task.found_damage else ""
            self._finish(replace(task, state="done", bytes_done=task.bytes_total, message=end.value + damage))
        except Exception as error:
            known, task = error if isinstance(error, Error) else Error("It failed; the log says why."), self.task
            logger.error("Cannot %s volume %s: %s", task.kind, task.volume, error, exc_info=known is not error)
            self._finish(replace(task, state="failed", message=str(known), error=known.code))
        else:
            now_ns, task = self._now_ns(), self.task
            if step is WAITING:
                self.due_ns = now_ns + WAIT_NS
                return
            if task.bytes_per_s and not hurries:
                self.due_ns = max(self.due_ns, now_ns - _CREDIT_NS) + step.cost * SECOND_NS // task.bytes_per_s
            self.task = replace(task, state="running", bytes_done=min(step.offset, task.bytes_total))
            self._count_progress(self.task)
            if task.state == "queued" or abs(now_ns - task.changed_ns) >= _SAVE_EVERY_NS:
                self.task = replace(self.task, changed_ns=now_ns)
                self._save([UpdateTask(self.task)])

    def close(self) -> None:
        if self._job:
            self._job.close()

    def _count_progress(self, task: Task) -> None:
        if task.bytes_done > self._bytes_counted:
            count_event(TASK_BYTES[task.kind], task.bytes_done - self._bytes_counted)
            self._bytes_counted = task.bytes_done

    def _finish(self, task: Task) -> None:
        self._count_progress(task)
        count_event(TASKS_FINISHED[task.kind, task.state])
        self.is_over, self._job = True, None
        edits: list[Edit] = [UpdateTask(replace(task, changed_ns=self._now_ns()))]
        if task.state == "done" and verifies(task):
            edits.append(MarkVerified(int(task.volume, 16), task.created_ns))
        self.is_saved = self._save(edits)

    def _save(self, edits: list[Edit]) -> bool:
        try:
            self._commit(edits)
        except Error as error:  # The work must go on: it may be what gives the catalog room again.
            logger.debug("A task's progress was not saved: %s", error)
            return False
        return True
