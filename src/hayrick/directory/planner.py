"""Decides which tasks to begin. Pure: no clock, no disk, and the same answer for the same state."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from hayrick.limits import MiB
from hayrick.model import SECOND_NS
from hayrick.policy import Policy
from hayrick.reports import Task, TaskKind
from hayrick.store.state import VolumeState, best_when_short_of_space
from hayrick.volume.address import volume_name
from hayrick.volume.audit import cost_of

REQUESTED, ROUTINE = "it was asked for", "routine"
_ERASING = "deleted bytes must be erased"

StoresOf = Callable[[int], Collection[int]]  # The stores with a copy of a volume.

_RETRY_NS = 30 * SECOND_NS
_SETTLE_NS = 10 * SECOND_NS  # Deletes come in bursts; compacting at the first would copy what is about to go.
RECHECK_DAMAGED_NS = 3600 * SECOND_NS  # Each read of a damaged needle raises the suspicion anew.
_EXPIRE_PAUSE_NS_MIN, _EXPIRE_PAUSE_NS_PER_NEEDLE = 5 * SECOND_NS, SECOND_NS // 1000
_SCRUB_BYTES_PER_S_MIN = 1 * MiB
_SCRUBS_MAX = 32  # Each takes a thread of the leader's, and a commit a second.


@dataclass(frozen=True)
class Situation:
    now_ns: int
    policy: Policy
    volumes: list[VolumeState]
    verified_ns: dict[int, int]  # When each volume's last complete check began.
    tasks: dict[tuple[TaskKind, str], Task]  # By kind and volume.
    free_bytes: int
    is_low_on_space: bool

    def last(self, kind: TaskKind, volume: VolumeState) -> Task | None:
        return self.tasks.get((kind, volume_name(volume.id)))

    def unfinished(self, kind: TaskKind) -> list[Task]:
        return [task for task in self.tasks.values() if task.kind == kind and not task.is_finished]

    def may_begin(self, kind: TaskKind, volume: VolumeState, pause_ns: int = 0) -> bool:
        if (last := self.last(kind, volume)) is None:
            return True
        pause_ns = max(pause_ns, _RETRY_NS) if last.state == "failed" else pause_ns
        return last.is_finished and abs(self.now_ns - last.changed_ns) >= pause_ns

    def task(self, kind: TaskKind, volume: VolumeState, reason: str, bytes_per_s: int | None = None) -> Task:
        rate = self.policy.bytes_per_s if bytes_per_s is None else bytes_per_s
        return Task(kind, volume_name(volume.id), reason, self.now_ns, volume.length, rate, changed_ns=self.now_ns)


def plan(now: Situation) -> list[Task]:
    return [*plan_expiry(now), *filter(None, [plan_compaction(now)]), *plan_scrubs(now, lambda _: [0])]


def plan_scrubs(now: Situation, stores_of: StoresOf) -> list[Task]:
    return list(_plan_checks(now)) or _plan_routine_scrubs(now, stores_of)


def scrubs_apart(volume_ids: Iterable[int], stores_of: StoresOf, begun: Collection[int] = ()) -> list[int]:
    """Those that can be scrubbed at once, with one scrub on each store."""
    chosen: list[int] = []
    taken = {store for volume_id in begun for store in stores_of(volume_id)}
    for at, volume_id in enumerate(volume_ids):
        if len(begun) + len(chosen) >= _SCRUBS_MAX:
            break
        if is_free := taken.isdisjoint(stores := stores_of(volume_id)):
            chosen.append(volume_id)
        if is_free or at == 0:  # The first keeps its stores while it waits, or they might never all be free.
            taken.update(stores)
    return chosen


def turn(task: Task) -> tuple[bool, int, int]:
    """Among the tasks of one kind, the least goes first."""
    return task.reason == ROUTINE, task.created_ns, task.state == "queued"


def plan_request(now: Situation, kind: TaskKind, bytes_per_s: int | None) -> list[Task]:
    """The tasks for "compact everything" or "scrub everything". The smallest go first, to make room for the rest."""
    volumes = sorted(now.volumes, key=lambda each: (each.totals.live_bytes, each.id))
    if kind == "compact":
        volumes = [each for each in volumes if each.totals.oldest_dead_ns or each.failed or _has_expired(now, each)]
    return [now.task(kind, each, REQUESTED, bytes_per_s) for each in volumes]


def plan_compaction(now: Situation) -> Task | None:
    """One at a time, since the disk's reserve has room for no more."""
    if now.unfinished("compact"):
        return None
    policy = now.policy
    ready = [each for each in now.volumes if now.may_begin("compact", each)]
    if now.is_low_on_space and (best := best_when_short_of_space(ready, now.free_bytes)):
        return now.task("compact", best, "the disk is nearly full", 0)
    ready = [each for each in ready if each.can_be_compacted_in(now.free_bytes)]
    if failed := next((each for each in ready if each.failed), None):
        return now.task("compact", failed, "a write failed")

    def garbage_age_ns(volume: VolumeState) -> int:
        return now.now_ns - volume.totals.oldest_dead_ns

    dirty = [each for each in ready if each.totals.oldest_dead_ns]
    # Half of the deadline lets garbage gather. The other half is for the work, at full speed if it could get close.
    if policy.erase_within_ns and (due := [e for e in dirty if garbage_age_ns(e) >= policy.erase_within_ns // 2]):
        oldest = max(due, key=garbage_age_ns)
        left_ns = policy.erase_within_ns - garbage_age_ns(oldest)
        has_time = 2 * sum(map(_cost, dirty)) * SECOND_NS <= policy.bytes_per_s * left_ns
        return now.task("compact", oldest, _ERASING, None if has_time else 0)
    settled = [each for each in dirty if abs(garbage_age_ns(each)) >= _SETTLE_NS]
    worst = max(settled, key=lambda each: each.garbage_share, default=None)
    if worst and 0 < policy.compact_at <= worst.garbage_share:
        return now.task("compact", worst, f"{worst.garbage_share:.0%} is garbage")
    return None


def must_hurry(now: Situation) -> bool:
    """Whether the compactions under way stand in the way of an urgent one, and so lose their throttle."""
    half_ns = now.policy.erase_within_ns // 2
    is_due = half_ns and any(0 < each.totals.oldest_dead_ns <= now.now_ns - half_ns for each in now.volumes)
    return now.is_low_on_space or (bool(is_due) and any(task.reason != _ERASING for task in now.unfinished("compact")))


def plan_expiry(now: Situation) -> Iterator[Task]:
    """A pass reads every front, so a volume whose blobs expire all the time gets a rest in step with its size."""
    for volume in now.volumes:
        pause_ns = max(_EXPIRE_PAUSE_NS_MIN, volume.totals.live_count * _EXPIRE_PAUSE_NS_PER_NEEDLE)
        pause_ns = min(pause_ns, now.policy.erase_within_ns // 4 or pause_ns)
        if _has_expired(now, volume) and not volume.failed and now.may_begin("expire", volume, pause_ns):
            is_urgent = now.is_low_on_space or now.policy.erase_within_ns
            yield now.task("expire", volume, "blobs have expired", 0 if is_urgent else None)


def _plan_checks(now: Situation) -> Iterator[Task]:
    """A volume on which a read or a write has failed is scrubbed at once, ahead of the routine."""
    for volume in now.volumes:
        last = now.last("scrub", volume)
        pause_ns = RECHECK_DAMAGED_NS if last and last.found_damage else 0
        overtakes = last and last.reason == ROUTINE and not last.is_finished
        if volume.suspect and (overtakes or now.may_begin("scrub", volume, pause_ns)):
            yield now.task("scrub", volume, "a read or a write failed")


def _plan_routine_scrubs(now: Situation, stores_of: StoresOf) -> list[Task]:
    """The longest unchecked volumes, once half their period is over, at the pace that lets all finish within theirs."""
    if not (period_ns := now.policy.scrub_every_ns):
        return []

    def age_ns(volume: VolumeState) -> int:
        return now.now_ns - now.verified_ns.get(volume.id, now.now_ns)

    queue = sorted((each for each in now.volumes if now.may_begin("scrub", each)), key=age_ns, reverse=True)
    due = {each.id: each for each in queue if age_ns(each) >= period_ns // 2}
    if not (chosen := scrubs_apart(due, stores_of, [int(task.volume, 16) for task in now.unfinished("scrub")])):
        return []
    costs = list(_costs_until_scrubbed(queue, stores_of))
    needed = max(cost / max(1, period_ns - age_ns(each)) for each, cost in zip(queue, costs, strict=True))
    # Behind time, it catches up at the pace of other tasks, or at whatever pace the amount of data demands.
    ceiling = max(now.policy.bytes_per_s or Policy().bytes_per_s, 4 * max(costs) * SECOND_NS // period_ns)
    rate = max(min(round(1.25 * needed * SECOND_NS), ceiling), _SCRUB_BYTES_PER_S_MIN)
    return [now.task("scrub", due[volume_id], ROUTINE, rate) for volume_id in chosen]


def _costs_until_scrubbed(queue: list[VolumeState], stores_of: StoresOf) -> Iterator[int]:
    """A volume waits for those before it on each of its stores, and for a place among the scrubs that may run."""
    total, by_store = 0, defaultdict[int, int](int)
    for volume in queue:
        total += (cost := _cost(volume))
        waited = total // _SCRUBS_MAX
        for store in stores_of(volume.id):
            by_store[store] += cost
            waited += by_store[store]
        yield min(total, waited)


def _has_expired(now: Situation, volume: VolumeState) -> bool:
    return 0 < volume.totals.next_expiry_ns <= now.now_ns


def _cost(volume: VolumeState) -> int:
    return cost_of(volume.length, volume.totals.live_count)
