"""The planners are pure, so months of their decisions take moments."""

from dataclasses import replace

import msgspec
import pytest

from hayrick.directory.planner import ROUTINE, Situation, plan, plan_request
from hayrick.limits import GiB, KiB, MiB
from hayrick.model import DAY_NS, SECOND_NS
from hayrick.policy import Policy
from hayrick.reports import Task
from hayrick.store.state import VolumeState
from hayrick.volume.address import volume_name
from hayrick.volume.audit import cost_of
from hayrick.volume.position import Totals

NOW_NS = 1000 * DAY_NS


def volume(number: int, garbage: float = 0, dead_for_s: float = 60, **fields: bool) -> VolumeState:
    dead = int(garbage * GiB)
    totals = Totals(1000, 1000, GiB - dead, dead, NOW_NS - int(dead_for_s * SECOND_NS) if dead else 0)
    return VolumeState(number, GiB, totals, **fields)


def task(kind: str, number: int, state: str, ago_s: float = 0, reason: str = "", **fields: bool) -> Task:
    changed_ns = NOW_NS - int(ago_s * SECOND_NS)
    return Task(kind, volume_name(number), reason, 0, GiB, 0, state, changed_ns=changed_ns, **fields)


def situation(*volumes: VolumeState, tasks: tuple[Task, ...] = (), **fields: object) -> Situation:
    by_key = {(each.kind, each.volume): each for each in tasks}
    return replace(Situation(NOW_NS, Policy(), list(volumes), {}, by_key, 100 * GiB, False), **fields)


def planned(now: Situation) -> list[tuple[str, int]]:
    return [(each.kind, int(each.volume, 16)) for each in plan(now)]


def test_compactions_go_by_urgency() -> None:
    volumes = [volume(1, 0.2), volume(2, 0.3), volume(3, 0.6), volume(4, 0.01, 2000), volume(5, failed=True)]
    policy, order = Policy(erase_within_ns=3600 * SECOND_NS), []
    assert planned(situation(*volumes, policy=policy, is_low_on_space=True)) == [("compact", 3)]

    while found := planned(situation(*(each for each in volumes if each.id not in order), policy=policy)):
        order += [number for _, number in found]

    assert order == [5, 4, 3, 2]


@pytest.mark.parametrize(
    "now",
    [
        situation(volume(1, 0.9, dead_for_s=2)),
        situation(volume(1, 0.9), policy=Policy(compact_at=0)),
        situation(volume(1, 0.5), free_bytes=100 * MiB, is_low_on_space=True),
        situation(volume(1, 0.9), volume(2), tasks=(task("compact", 2, "running"),)),
        situation(volume(1, 0.9), tasks=(task("compact", 1, "failed", ago_s=5),)),
        situation(volume(1, suspect=True), tasks=(task("scrub", 1, "done", 600, found_damage=True),)),
        situation(volume(1), verified_ns={1: 0}, policy=Policy(scrub_every_ns=0)),
    ],
    ids=["a burst of deletes", "turned off", "no room", "one at a time", "just failed", "known damage", "no scrubs"],
)
def test_work_waits(now: Situation) -> None:
    assert plan(now) == []


def test_a_failed_compaction_holds_up_no_other_and_is_tried_again() -> None:
    volumes = volume(1, 0.9), volume(2, 0.5)

    assert planned(situation(*volumes, tasks=(task("compact", 1, "failed", 5),))) == [("compact", 2)]
    assert planned(situation(*volumes, tasks=(task("compact", 1, "failed", 60),))) == [("compact", 1)]


@pytest.mark.parametrize(("deadline_s", "bytes_per_s"), [(3600, Policy().bytes_per_s), (20, 0)])
def test_the_throttle_gives_way_to_the_erase_deadline(deadline_s: int, bytes_per_s: int) -> None:
    now = situation(volume(1, 0.01, deadline_s / 2), policy=Policy(erase_within_ns=deadline_s * SECOND_NS))

    assert [each.bytes_per_s for each in plan(now)] == [bytes_per_s]


def test_a_suspect_volume_overtakes_its_routine_scrub() -> None:
    now = situation(volume(1, suspect=True), tasks=(task("scrub", 1, "running", reason=ROUTINE),))

    assert [(each.kind, each.bytes_per_s) for each in plan(now)] == [("scrub", Policy().bytes_per_s)]


def test_a_request_skips_clean_volumes_and_begins_with_the_smallest() -> None:
    tasks = plan_request(situation(volume(1, 0.1), volume(2), volume(3, 0.8)), "compact", None)

    assert [int(each.volume, 16) for each in tasks] == [3, 1]


@pytest.mark.parametrize(
    ("count", "length", "needle_bytes"),
    [(1, MiB, KiB), (60, 4 * GiB, 64 * KiB), (60, 100 * GiB, KiB), (40, 10_000 * GiB, MiB)],
)
@pytest.mark.parametrize("spread_days", [0, 14])
def test_scrubs_cover_all_the_data_in_every_period_without_rushing(
    count: int, length: int, needle_bytes: int, spread_days: int
) -> None:
    needles, period_ns = length // needle_bytes, Policy().scrub_every_ns
    volumes = [VolumeState(number, length, Totals(needles, needles, length)) for number in range(count)]
    verified_ns = {number: NOW_NS - spread_days * DAY_NS * number // count for number in range(count)}
    now, cost = situation(*volumes, verified_ns=verified_ns), cost_of(length, needles)

    while now.now_ns < NOW_NS + 180 * DAY_NS:
        if tasks := plan(now):
            (scrub,) = tasks
            assert scrub.bytes_per_s <= max(MiB, 5 * count * cost * SECOND_NS / period_ns)
            now = replace(now, now_ns=now.now_ns + cost * SECOND_NS // scrub.bytes_per_s)
        else:
            now = replace(now, now_ns=now.now_ns + DAY_NS // 4)
        assert now.now_ns - min(verified_ns.values()) <= period_ns
        for scrub in tasks:
            verified_ns[int(scrub.volume, 16)] = scrub.created_ns
            now.tasks["scrub", scrub.volume] = msgspec.structs.replace(scrub, state="done")
