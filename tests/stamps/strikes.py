"""Finds every point at which a scene can be struck, and plays it with a fault there."""

import os
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

from tests.stamps.cluster import FIRST_SEED, Cluster
from tests.stamps.scenes import Scene
from tests.support.fake_disk import Fault

T = TypeVar("T")

LEADER = -1
DISK_FAULTS = (Fault.POWER_CUT, Fault.DEATH, Fault.IO_ERROR)
_STRIKES = os.environ.get("HAYRICK_TEST_STRIKES")  # How many points each test tries, or "all".


class Strike(NamedTuple):
    victim: int  # A store's position, or LEADER.
    skip: int
    fault: Fault
    what: str = ""


_found: dict[Scene, list[Strike]] = {}


def sample(points: Sequence[T], count: int) -> Sequence[T]:
    assert points
    return points if _STRIKES == "all" else Random(FIRST_SEED).sample(points, min(len(points), int(_STRIKES or count)))


def find_strikes(scratch: Path, scene: Scene) -> list[Strike]:
    if scene not in _found:
        _found[scene] = _rehearse(scratch, scene)
    return _found[scene]


def _rehearse(scratch: Path, scene: Scene) -> list[Strike]:
    """Plays the scene without a fault, after which nothing at all may be left over."""
    with Cluster(scratch) as cluster:
        next(parts := scene(cluster))
        operations = [store.machine.drive.operations for store in cluster.stores]
        for each in (*operations, cluster.leader.moments):
            each.clear()
        next(parts, None)
        cluster.settle()
        strikes = [Strike(LEADER, at, Fault.DEATH, moment) for at, moment in enumerate(cluster.leader.moments)]
        for victim, done in enumerate(operations):
            strikes += [Strike(victim, at, fault, " ".join(op)) for at, op in enumerate(done) for fault in DISK_FAULTS]
        assert not cluster.leftovers()
        assert all(task.state == "done" for task in cluster.gateway.catalog.tasks())
        cluster.check_copies_are_equal()
        return strikes


class Striker:
    """Brings back whoever is struck, at once or a few steps later, and plans the next strike as it does."""

    def __init__(self, cluster: Cluster, strikes: Sequence[Strike], random: Random) -> None:
        self._cluster = cluster
        self._waiting = list(strikes)
        self._random = random
        self._planned: Strike | None = None
        self._steps_down = 0
        self.landed = 0
        self._plan_next()
        cluster.after_each_step = self._after_step

    def finish(self) -> None:
        cluster = self._cluster
        cluster.step_until(lambda: not (self._is_due or cluster.unsettled()))
        cluster.leader.cancel_plans()
        for store in cluster.stores:
            store.machine.drive.cancel_plans()

    def _plan_next(self) -> None:
        self._planned = strike = self._waiting.pop(0) if self._waiting else None
        self._is_due, self._steps_down = False, self._random.choice((0, 0, 2, 5))
        if strike and strike.victim == LEADER:
            self._cluster.leader.plan(self._note_landing, strike.skip)
        elif strike:
            drive = self._cluster.stores[strike.victim].machine.drive
            drive.plan(strike.fault, strike.skip)
            drive.plan(self._note_landing, strike.skip)

    def _note_landing(self) -> None:
        self._is_due = True
        self.landed += 1
        if self._planned.victim == LEADER:
            self._cluster.leader.die()

    def _after_step(self) -> None:
        cluster, strike = self._cluster, self._planned
        cluster.check()
        if not self._is_due:
            return
        if self._steps_down and strike.fault != Fault.IO_ERROR:
            self._steps_down -= 1
            return
        if strike.victim == LEADER:
            cluster.restart_leader()
            self._plan_next()
            return
        store = cluster.stores[strike.victim]
        if strike.fault == Fault.POWER_CUT:
            store.cut_power()
        elif not store.is_up:
            store.kill()
        self._plan_next()
        if not store.is_up:
            store.start()
        cluster.check()


def play(scratch: Path, scene: Scene, strikes: Sequence[Strike]) -> int:
    """Gives how many of the strikes landed."""
    try:
        with Cluster(scratch) as cluster:
            next(parts := scene(cluster))
            random = Random(f"{FIRST_SEED} {[each[:2] for each in strikes]}")
            striker = Striker(cluster, strikes, random)
            next(parts, None)
            striker.finish()
            cluster.check_healed()
            return striker.landed
    except Exception as error:
        error.add_note(f"The strikes were {strikes}.")
        raise
