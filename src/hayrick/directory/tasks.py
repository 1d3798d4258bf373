"""Runs the tasks that the catalog holds: one of each kind at a time, a step at a time, at each one's pace.

A task outlives the process that runs it. A scrub goes on from its last saved step; a compaction or an expiry begins its
volume again.
"""

from typing import get_args

from msgspec.structs import replace

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import QueueTask
from hayrick.directory import planner
from hayrick.directory.jobs import job_for, remove_leftovers
from hayrick.directory.local import LocalDirectory
from hayrick.directory.running import Run, identity
from hayrick.errors import disk_errors
from hayrick.model import SECOND_NS
from hayrick.reports import Task, TaskKind
from hayrick.store.local import LocalStore
from hayrick.volume.audit import Job

_LOOK_EVERY_NS = SECOND_NS // 4
_PLAN_EVERY_NS_MIN, _PLAN_EVERY_NS_PER_VOLUME = SECOND_NS, SECOND_NS // 200


class Tasks:
    """Any process may `request`. Only the elected one may `step`, from one thread."""

    def __init__(self, store: LocalStore, directory: LocalDirectory, catalog: Catalog) -> None:
        self._store = store
        self._now_ns = store.host.now_ns
        self._directory = directory
        self._catalog = catalog
        self._runs: dict[TaskKind, Run] = {}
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
            self._runs.pop(kind).close()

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
            first = min((task for task in waiting if task.kind == kind), key=planner.turn, default=None)
            if kind in self._runs and not (first and identity(first) == identity(self._runs[kind].task)):
                self._runs.pop(kind).close()
            if first and kind not in self._runs:
                self._runs[kind] = Run(first, self._begin, self._directory.commit_from_reserve, self._now_ns)

    def _advance(self, run: Run) -> None:
        run.advance(hurries=self._hurries and run.task.kind == "compact")
        if run.is_over:
            del self._runs[run.task.kind]
            self._planned_ns = 0
            self._looked_ns = 0 if run.is_saved else self._now_ns()  # Otherwise it will be run again, so do not hurry.

    def _begin(self, run: Run) -> Job:
        volume = self._directory.volume(int(run.task.volume, 16))
        job = job_for(run.task, self._store, volume, run.note_damage)
        view, (position, _) = volume.snapshot()
        done = run.task.bytes_done if view.file_id == run.task.file_id else 0
        run.task = replace(run.task, file_id=view.file_id, bytes_done=done, bytes_total=position.length)
        return job
