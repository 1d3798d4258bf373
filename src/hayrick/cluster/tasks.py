"""Plans the cluster's tasks and runs those that the catalog holds: copies and scrubs side by side, the rest singly."""

import time
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial
from heapq import nsmallest

from hayrick.catalog.edits import QueueTask
from hayrick.cluster import planning
from hayrick.cluster.balancing import is_in_window, plan_balance
from hayrick.cluster.crew import Crew
from hayrick.cluster.jobs import VolumeJobs
from hayrick.cluster.placing import STREAMS_MAX, STREAMS_PER_STORE, Transfer
from hayrick.cluster.stamping import Stamping
from hayrick.cluster.survey import Survey
from hayrick.cluster.term import Term
from hayrick.directory import planner
from hayrick.directory.running import WAIT_NS, Run, identity
from hayrick.model import SECOND_NS
from hayrick.reports import Task
from hayrick.volume.audit import Job

_UPKEEP_EVERY_NS = SECOND_NS
_BALANCE_EVERY_NS = 60 * SECOND_NS
_REWRITING = ("compact", "repair", "move")  # Only one of these runs on a volume at a time.


class ClusterTasks:
    def __init__(self, term: Term, stamping: Stamping, crew: Crew) -> None:
        self._term = term
        self._stamping = stamping
        self._crew = crew
        self._runs: dict[Hashable, Run] = {}
        self._wanted: set[Hashable] = set()
        self._hurries = False
        self._upkeep_ns: int | None = None
        self._balanced_ns: int | None = None

    def situation(self, survey: Survey) -> planner.Situation:
        catalog = self._term.catalog
        tasks = catalog.tasks()
        return planning.situation(survey, self._term.host.now_ns(), catalog.policy(), {}, tasks)

    def step(self, survey: Survey, now: planner.Situation, running: set[Hashable]) -> list[Transfer]:
        """Adds what it plans to `now`, and gives the copies that are being made.

        `running` is what the crew was at before the survey was taken.
        """
        term, now_ns = self._term, self._term.host.steady_ns()
        is_outdated = any(run.is_over for key, run in self._runs.items() if key in running)
        planned = [] if is_outdated else self._plan(survey, now, now_ns)
        term.commit([QueueTask(task) for task in planned])
        now.tasks.update({(task.kind, task.volume): task for task in planned})
        waiting = [task for task in now.tasks.values() if not task.is_finished]
        self._start(survey, waiting, running)
        return [planning.transfer_of(task) for task in waiting if task.target]

    def scrub_first(self, survey: Survey, now: planner.Situation, volume_ids: list[int]) -> set[int]:
        """Gives those whose leftovers must stay for now."""
        spared, scrubs = planning.plan_last_scrubs(survey, now, volume_ids)
        self._term.commit([QueueTask(task) for task in scrubs])
        return spared

    def halt(self) -> None:
        self._wanted = set()

    def _plan(self, survey: Survey, now: planner.Situation, now_ns: int) -> list[Task]:
        planned = planning.plan_transfers(survey, now)
        if self._upkeep_ns is None or now_ns - self._upkeep_ns >= _UPKEEP_EVERY_NS:
            self._upkeep_ns = now_ns
            now.verified_ns.update(self._term.catalog.verified_ns())
            upkeep, self._hurries = planning.plan_upkeep(survey, now)
            planned += upkeep
        local = time.localtime(now.now_ns // SECOND_NS)
        if (
            is_in_window(survey.cluster.mode.balance_window, 60 * local.tm_hour + local.tm_min)
            and (self._balanced_ns is None or now_ns - self._balanced_ns >= _BALANCE_EVERY_NS)
            and not any(task.target and not task.is_finished for task in (*now.tasks.values(), *planned))
            and not any(map(survey.is_awaited, survey.cluster.disks))
        ):
            # A few at a time, so that it stops soon after the window does.
            moves = plan_balance(survey)
            self._balanced_ns = None if moves[STREAMS_MAX:] else now_ns
            planned += planning.tasks_for(moves[:STREAMS_MAX], now.now_ns, now.policy.bytes_per_s)
        return planned

    def _start(self, survey: Survey, waiting: list[Task], running: set[Hashable]) -> None:
        self._runs = runs = {key: run for key, run in self._runs.items() if key in running}
        self._wanted = wanted = set(map(identity, _in_turn(survey, waiting)))

        def lane(task: Task) -> Hashable:
            """Repairs have lanes of their own."""
            if not task.target:
                return task.kind, task.volume if task.kind == "scrub" else ""
            store = survey.cluster.store_of.get(task.target)
            return planning.is_urgent(task), store and store.id

        lanes = Counter(lane(run.task) for run in runs.values())
        streams = sum(bool(run.task.target) for run in runs.values())
        taken = {run.task.volume for run in runs.values() if run.task.kind in _REWRITING}
        for task in sorted(waiting, key=lambda task: not planning.is_urgent(task)):
            key, is_rewriting = identity(task), task.kind in _REWRITING
            if key in runs or key not in wanted or (is_rewriting and task.volume in taken):
                continue
            if task.target and not planning.is_urgent(task) and streams >= STREAMS_MAX:
                continue
            if lanes[lane(task)] < (STREAMS_PER_STORE if task.target else 1):
                lanes[lane(task)] += 1
                streams += bool(task.target)
                taken |= {task.volume} if is_rewriting else set()
                runs[key] = run = Run(task, self._begin, self._term.commit, self._term.host.now_ns)
                self._crew.start(key, partial(self._advance, key, run))

    def _begin(self, run: Run) -> Job:
        return VolumeJobs(self._term, self._stamping, run).begin()

    def _advance(self, key: Hashable, run: Run) -> float | None:
        if key not in self._wanted:
            run.close()
            return None
        hurries = self._hurries and run.task.kind == "compact"
        if hurries or not self._crew.may_wait or run.due_ns <= self._term.host.now_ns():
            run.advance(hurries=hurries)
        if run.is_over:
            self._upkeep_ns = None
            return None
        return min(max(0, run.due_ns - self._term.host.now_ns()), WAIT_NS) / SECOND_NS


def _in_turn(survey: Survey, waiting: list[Task]) -> Iterator[Task]:
    """Those that may run now. Any other that is running gives way."""
    yield from (task for task in waiting if task.target)
    for kind in ("compact", "expire"):
        yield from nsmallest(1, (task for task in waiting if task.kind == kind), key=planner.turn)
    scrubs = {int(task.volume, 16): task for task in sorted(waiting, key=planner.turn) if task.kind == "scrub"}
    yield from (scrubs[each] for each in planner.scrubs_apart(scrubs, survey.cluster.stores_of))
