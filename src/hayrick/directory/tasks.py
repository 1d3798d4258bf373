"""Runs the tasks that the catalog holds: one of each kind at a time, a step at a time, at each one's pace.

A task outlives the process that runs it. A scrub goes on from its last saved step; a compaction or an expiry begins its
volume again.
"""

import logging
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import Edit, MarkVerified, QueueTask, UpdateTask
from hayrick.directory import planner
from hayrick.directory.directory import Directory
from hayrick.directory.jobs import WAITING, job_for, remove_leftovers
from hayrick.errors import Error, disk_errors
from hayrick.model import SECOND_NS
from hayrick.reports import Task, TaskKind
from hayrick.store.local import LocalStore
from hayrick.volume.audit import Job

logger = logging.getLogger(__name__)

_LOOK_EVERY_NS = SECOND_NS // 4
_SAVE_EVERY_NS = SECOND_NS
_PLAN_EVERY_NS_MIN, _PLAN_EVERY_NS_PER_VOLUME = SECOND_NS, SECOND_NS // 200
_CREDIT_NS = SECOND_NS // 10  # How far a job may catch up after being late, so that it never bursts.


@dataclass
class _Run:
    task: Task
    job: Job | None = None
    due_ns: int = 0


class Tasks:
    """Any process may `request`. Only the elected one may `step`, from one thread."""

    def __init__(self, store: LocalStore, directory: Directory, catalog: Catalog) -> None:
        self._store = store
        self._now_ns = store.host.now_ns
        self._directory = directory
        self._catalog = catalog
        self._runs: dict[TaskKind, _Run] = {}
        self._looked_ns = self._planned_ns = 0
        self._hurries = False
        self._plan_every_ns = _PLAN_EVERY_NS_MIN

    def request(self, kind: TaskKind, bytes_per_s: int | None = None) -> list[Task]:
        """Queues that work for every volume that it applies to."""
        return self._queue(planner.plan_request(self._situation(), kind, bytes_per_s))

    def step(self) -> float:
        """Does a little of whatever is due. Returns the seconds until more is."""
        if abs(self._now_ns() - self._looked_ns) >= _LOOK_EVERY_NS:
            self._look()
        for run in list(self._runs.values()):
            if self._looked_ns and run.due_ns <= self._now_ns():
                self._advance(run)
        due_ns = min([self._looked_ns + _LOOK_EVERY_NS, *(run.due_ns for run in self._runs.values())])
        return min(max(0, due_ns - self._now_ns()), _LOOK_EVERY_NS) / SECOND_NS

    def run_once(self) -> bool:
        """Plans, and takes one step of each task whatever its pace. False if there was nothing to do. For tests."""
        self._planned_ns = 0
        self._look()
        runs = list(self._runs.values())
        for run in runs:
            self._advance(run)
        return bool(runs)

    def stop(self) -> None:
        for kind in list(self._runs):
            self._drop(kind)

    def _situation(self) -> planner.Situation:
        catalog, space = self._catalog, self._store.space
        tasks = {(task.kind, task.volume): task for task in catalog.tasks()}
        with disk_errors("measure the disk"):
            states, free, is_low = self._store.states(), space.free(), space.is_low()
        return planner.Situation(self._now_ns(), catalog.policy(), states, catalog.verified_ns(), tasks, free, is_low)

    def _queue(self, tasks: list[Task]) -> list[Task]:
        if tasks:
            self._directory.commit_from_reserve([QueueTask(task) for task in tasks])
        return tasks

    def _look(self) -> None:
        now_ns = self._now_ns()
        if now_ns < self._looked_ns:  # The clock was set back.
            for run in self._runs.values():
                run.due_ns = 0
        self._looked_ns = now_ns
        if abs(now_ns - self._planned_ns) >= self._plan_every_ns:
            self._planned_ns = now_ns
            remove_leftovers(self._store)
            situation = self._situation()
            self._plan_every_ns = max(_PLAN_EVERY_NS_MIN, len(situation.volumes) * _PLAN_EVERY_NS_PER_VOLUME)
            self._hurries = planner.must_hurry(situation)
            if self._hurries and "compact" in self._runs:
                self._runs["compact"].due_ns = 0
            self._queue(planner.plan(situation))
        waiting = self._catalog.tasks(unfinished_only=True)
        for kind in get_args(TaskKind):
            first = min((task for task in waiting if task.kind == kind), key=_turn, default=None)
            if kind in self._runs and not (first and _identity(first) == _identity(self._runs[kind].task)):
                self._drop(kind)
            if first and kind not in self._runs:
                self._runs[kind] = _Run(first)

    def _drop(self, kind: TaskKind) -> None:
        if job := self._runs.pop(kind).job:
            job.close()

    def _advance(self, run: _Run) -> None:
        try:
            run.job = run.job or self._begin(run)
            step = next(run.job)
        except StopIteration as end:
            damage = " Some of it is damaged; run hayrick fsck." if run.task.found_damage else ""
            self._finish(
                run, replace(run.task, state="done", bytes_done=run.task.bytes_total, message=end.value + damage)
            )
        except Exception as error:
            known = error if isinstance(error, Error) else Error("It failed; the log says why.")
            logger.error("Cannot %s volume %s: %s", run.task.kind, run.task.volume, error, exc_info=known is not error)
            self._finish(run, replace(run.task, state="failed", message=str(known), error=known.code))
        else:
            now_ns, task = self._now_ns(), run.task
            if step is WAITING:
                run.due_ns = now_ns + _LOOK_EVERY_NS
                return
            if task.bytes_per_s and not (self._hurries and task.kind == "compact"):
                run.due_ns = max(run.due_ns, now_ns - _CREDIT_NS) + step.cost * SECOND_NS // task.bytes_per_s
            run.task = replace(task, state="running", bytes_done=min(step.offset, task.bytes_total))
            if task.state == "queued" or abs(now_ns - task.changed_ns) >= _SAVE_EVERY_NS:
                run.task = replace(run.task, changed_ns=now_ns)
                self._save([UpdateTask(run.task)])

    def _begin(self, run: _Run) -> Job:
        def found_damage() -> None:
            run.task = replace(run.task, found_damage=True)

        volume = self._directory.volume(int(run.task.volume, 16))
        job = job_for(run.task, self._store, volume, found_damage)
        view, (position, _) = volume.snapshot()
        done = run.task.bytes_done if view.file_id == run.task.file_id else 0
        run.task = replace(run.task, file_id=view.file_id, bytes_done=done, bytes_total=position.length)
        return job

    def _finish(self, run: _Run, task: Task) -> None:
        del self._runs[task.kind]
        self._looked_ns = self._planned_ns = 0
        edits: list[Edit] = [UpdateTask(replace(task, changed_ns=self._now_ns()))]
        if task.state == "done" and task.kind != "expire":  # A compaction verifies all that it keeps.
            edits.append(MarkVerified(int(task.volume, 16), task.created_ns))
        if not self._save(edits):  # It will be run again, so do not hurry there.
            self._looked_ns = self._now_ns()

    def _save(self, edits: list[Edit]) -> bool:
        try:
            self._directory.commit_from_reserve(edits)
        except Error as error:  # The work must go on: it may be what gives the catalog room again.
            logger.debug("A task's progress was not saved: %s", error)
            return False
        return True


def _turn(task: Task) -> tuple[bool, int, int]:
    return task.reason == planner.ROUTINE, task.created_ns, task.state == "queued"


def _identity(task: Task) -> tuple[str, int]:
    return task.volume, task.created_ns
