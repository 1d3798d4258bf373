"""From a survey to the tasks that it calls for. Pure: no clock, no socket."""

from collections.abc import Iterable
from dataclasses import replace

from hayrick.cluster.placing import ASKED_FOR, Room, Transfer, plan_moves, plan_repairs
from hayrick.cluster.survey import Survey
from hayrick.cluster.timing import to_ns
from hayrick.directory import planner
from hayrick.directory.planner import Situation
from hayrick.model import SECOND_NS
from hayrick.node.messages import Copy
from hayrick.policy import Policy
from hayrick.reports import Task
from hayrick.store.state import VolumeState
from hayrick.volume.address import volume_name

_ANY_FREE_BYTES = 1 << 62
_LAST_CHANCE = "a stale copy may mend it"
_LAST_CHANCE_HOLDS_NS = 60 * SECOND_NS  # A stale copy that is seen later may be another.


def situation(survey: Survey, now_ns: int, policy: Policy, verified_ns: dict[int, int], tasks: list[Task]) -> Situation:
    """The cluster as the planner of one box sees it."""
    states = [_state_of(copies) for copies in map(survey.current, survey.cluster.placements.values()) if copies]
    by_volume = {(task.kind, task.volume): task for task in tasks}
    return Situation(now_ns, policy, states, verified_ns, by_volume, _ANY_FREE_BYTES, False)


def _state_of(copies: list[Copy]) -> VolumeState:
    """A copy whose disk failed is for repair, not for compaction or a scrub."""
    state, suspect = copies[0].state, any(copy.state.suspect and not copy.state.failed for copy in copies)
    return state._replace(failed=False, suspect=suspect) if state.failed or suspect else state


def plan_upkeep(survey: Survey, now: Situation) -> tuple[list[Task], bool]:
    """Also gives whether compactions are to lose their throttle."""
    placements, min_copies = survey.cluster.placements, survey.cluster.mode.min_copies
    awaited = set(filter(survey.is_awaited, survey.cluster.disks))

    def can_be_compacted(state: VolumeState) -> bool:
        """Not while a member is awaited: it would have to be copied whole."""
        placement = placements[state.id]
        free_bytes = min([survey.disks[copy.disk].bytes_free for copy in survey.sound(placement)])
        return awaited.isdisjoint(placement.members + placement.away) and state.can_be_compacted_in(free_bytes)

    writable = [each for each in now.volumes if len(survey.sound(placements[each.id])) >= min_copies]
    ready = replace(now, volumes=list(filter(can_be_compacted, writable)))
    low_disks = {disk for disk, report in survey.disks.items() if report.is_low}
    cramped = [each for each in ready.volumes if low_disks.intersection(placements[each.id].members)]
    compaction = planner.plan_compaction(replace(now, volumes=cramped, is_low_on_space=True)) if cramped else None
    compaction = compaction or planner.plan_compaction(ready)
    expiries = planner.plan_expiry(replace(now, volumes=writable, is_low_on_space=bool(low_disks)))
    tasks = [*expiries, *filter(None, [compaction]), *planner.plan_scrubs(now, survey.cluster.stores_of)]
    return tasks, planner.must_hurry(replace(ready, is_low_on_space=bool(low_disks)))


def plan_last_scrubs(survey: Survey, now: Situation, volume_ids: Iterable[int]) -> tuple[set[int], list[Task]]:
    """A volume that may be damaged keeps its leftovers until a scrub has tried them. Gives those, and the scrubs."""
    spared, scrubs = set(), []
    for volume_id in volume_ids:
        volume = _state_of(survey.current(survey.cluster.placements[volume_id]))
        last = now.last("scrub", volume)
        has_tried = last is not None and (last.reason, last.state) == (_LAST_CHANCE, "done")
        if last and has_tried and abs(now.now_ns - last.changed_ns) < _LAST_CHANCE_HOLDS_NS:
            continue
        if volume.suspect or (last and _leaves_doubt(last)):
            spared.add(volume_id)
            if now.may_begin("scrub", volume, planner.RECHECK_DAMAGED_NS if has_tried else 0):
                scrubs.append(now.task("scrub", volume, _LAST_CHANCE))
    return spared, scrubs


def _leaves_doubt(scrub: Task) -> bool:
    """A routine one may take days, and is no sign of damage."""
    is_under_way = scrub.reason != planner.ROUTINE if scrub.state == "running" else scrub.reason == _LAST_CHANCE
    return scrub.found_damage or scrub.state == "failed" or (is_under_way and not scrub.is_finished)


def plan_transfers(survey: Survey, now: Situation) -> list[Task]:
    tasks = [task for task in now.tasks.values() if task.target]
    pause_ns = to_ns(survey.cluster.timing.heartbeat_s)
    failed = [task for task in tasks if task.state == "failed"]
    resting = {int(task.volume, 16) for task in failed if abs(now.now_ns - task.changed_ns) < pause_ns}
    failed_targets = {int(task.volume, 16): task.target for task in failed}
    unfinished = [task for task in tasks if not task.is_finished]
    # What an operator has queued must not keep an endangered volume waiting.
    room = Room(survey, [transfer_of(task) for task in unfinished if is_urgent(task)])
    in_repair = {int(task.volume, 16) for task in unfinished if is_urgent(task)}
    repairs = list(plan_repairs(survey, room, resting | in_repair, failed_targets))
    busy = {each.volume_id for each in (*repairs, *map(transfer_of, unfinished))}
    for task in unfinished:
        if task.source and task.reason not in ASKED_FOR:
            room.promise(transfer_of(task))
    moves = plan_moves(survey, room, resting | busy, failed_targets)
    return tasks_for([*repairs, *moves], now.now_ns, now.policy.bytes_per_s)


def is_urgent(task: Task) -> bool:
    return task.kind == "repair" and task.reason not in ASKED_FOR


def tasks_for(transfers: Iterable[Transfer], now_ns: int, bytes_per_s: int) -> list[Task]:
    return [
        Task(
            "move" if each.source else "repair",
            volume_name(each.volume_id),
            each.reason,
            now_ns,
            each.length,
            bytes_per_s,
            changed_ns=now_ns,
            source=each.source,
            target=each.target,
        )
        for each in transfers
    ]


def transfer_of(task: Task) -> Transfer:
    return Transfer(int(task.volume, 16), task.target, task.reason, task.bytes_total - task.bytes_done, task.source)
