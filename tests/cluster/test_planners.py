"""The planners on made-up clusters. Disk N is the only one of store N."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from hayrick.cluster import tending
from hayrick.cluster.balancing import is_in_window, plan_balance
from hayrick.cluster.cluster_map import ClusterMap
from hayrick.cluster.lineup import Lineup
from hayrick.cluster.placing import Room, plan_moves, plan_new_volumes, plan_repairs
from hayrick.cluster.planning import plan_last_scrubs, situation
from hayrick.cluster.safe_mode import SafeMode
from hayrick.cluster.survey import Survey
from hayrick.directory.planner import REQUESTED, ROUTINE
from hayrick.errors import Invalid
from hayrick.limits import GiB
from hayrick.model import SECOND_NS
from hayrick.node.messages import Copy, DiskReport, Report
from hayrick.policy import Policy
from hayrick.reports import Task
from hayrick.server.options import parse_window
from hayrick.store.state import VolumeState
from hayrick.topology import DiskRecord, Mode, Placement, StoreRecord
from hayrick.volume.address import volume_name
from hayrick.volume.position import Totals

CAPACITY = 1000 * GiB


def survey_of(zones, volumes, *, states=None, draining=(), sizes=None, is_full=True, was_led=False):
    """`zones` has a letter for each store, from 1 on; `volumes` the members of each, from 100 on."""
    states, numbers = states or {}, range(1, len(zones) + 1)
    stores = {
        at: StoreRecord(at, f"http://{at}", "m", zones[at - 1], states.get(at, "live"), is_draining=at in draining)
        for at in numbers
    }
    placements = {at: Placement(at, 7, tuple(members), 7, is_full=is_full) for at, members in enumerate(volumes, 100)}
    copies, held = {at: {} for at in placements}, Counter()
    for at, placement in placements.items():
        state = VolumeState(at, sizes[at - 100] if sizes else GiB, Totals(1, stamp=7))
        for disk in set(placement.members) - states.keys():
            copies[at][disk] = Copy(
                disk, state, 1, placement.members, 7, "follows", "full" if is_full else "open", False, 1
            )
            held[disk] += state.length
    disks = {at: DiskRecord(at, at, "/d", weight=CAPACITY - held[at]) for at in numbers}
    reports = {
        at: Report(0, 1, [DiskReport(at, "", CAPACITY, CAPACITY - held[at])], [], [], 0, was_led, (0, 0, 0))
        for at in numbers
        if at not in states
    }
    return Survey(ClusterMap(1, Mode(0, copies=3, min_copies=2), stores, disks, placements), reports, copies)


def repairs(survey):
    return [(each.volume_id, each.target) for each in plan_repairs(survey, Room(survey), (), {})]


def test_the_most_endangered_are_repaired_first_and_in_a_zone_that_lacks_them():
    survey = survey_of("abcabc", [(1, 2, 3), (1, 5, 3), (4, 2, 6)], states={1: "dead", 5: "dead"})
    assert [volume for volume, _ in repairs(survey)] == [101, 100]
    assert dict(repairs(survey))[100] == 4 and dict(repairs(survey))[101] in (2, 4)


def test_a_store_that_is_only_silent_causes_no_repair_and_no_stamp_for_full_volumes():
    survey = survey_of("abcd", [(1, 2, 3)] * 5, states={1: "stale"})
    assert not repairs(survey)
    assert not any(tending.needs_stamp(survey, each) for each in survey.cluster.placements.values())
    survey.copies[100][2].is_wanted = True
    assert tending.needs_stamp(survey, survey.cluster.placements[100])


def test_repair_begins_only_a_few_copies_on_each_store():
    targets = Counter(target for _, target in repairs(survey_of("abcde", [(1, 2, 3)] * 50, states={1: "dead"})))
    assert targets == {4: 4, 5: 4}


def test_repair_passes_over_emptier_disks_that_are_in_the_wrong_zone_or_lack_the_room():
    def target(zones, small=()):
        survey = survey_of(zones, [(1, 2, 3), (7,)], states={1: "dead"})
        for disk in small:
            survey.disks[disk].bytes_free = GiB // 2
        return Room(survey).best_for(survey.cluster.placements[100], (2, 3), GiB)

    assert target("abcbcaa") == 6
    assert target("abcbcaa", small=[6]) == 7
    assert target("abcbcaa", small=[4, 6, 7]) == 5
    assert target("abcbcaa", small=[4, 5, 6, 7]) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_lineup_stays_sorted_as_keys_change(seed):
    dice = Random(seed)
    survey = survey_of([dice.choice(["a", "b", "c", ""]) for _ in range(20)], [])
    keys = {disk: (dice.randrange(5),) for disk in survey.disks}
    lineup = Lineup(survey, keys, keys.get)
    for disk in dice.choices(list(keys), k=50):
        keys[disk] = (dice.randrange(5),)
        lineup.update(disk)
        zones = {survey.zone(each) for each in dice.sample(list(keys), dice.randrange(3))}
        assert list(lineup.outside(zones)) == sorted((at for at in keys if survey.zone(at) not in zones), key=keys.get)


def test_a_drain_keeps_the_zones_and_copies_that_share_one_are_parted():
    survey = survey_of("abcab", [(1, 2, 3), (2, 5, 3), (4, 2, 3)], draining=[1])
    moves = {each.volume_id: (each.source, each.target) for each in plan_moves(survey, Room(survey), (), {})}
    assert moves in ({100: (1, 4), 101: (2, 4)}, {100: (1, 4), 101: (5, 4)})


def test_new_volumes_cover_every_open_disk_in_different_zones():
    survey = survey_of("aabbcc", [], states={6: "stale"})
    made = list(plan_new_volumes(survey, []))
    assert {disk for members in made for disk in members} == {1, 2, 3, 4, 5}
    assert all(sorted(map(survey.zone, members)) == ["a", "b", "c"] for members in made)
    assert not list(plan_new_volumes(survey_of("aabbcc", made, states={6: "stale"}, is_full=False), []))
    assert not list(plan_new_volumes(survey_of("abc", [], states={1: "stale", 2: "dead"}), []))


def test_writes_are_spread_by_weight():
    cluster = survey_of("aaaaaa", [(1, 2, 3), (4, 5, 6)], is_full=False).cluster
    cluster.disks[5] = replace(cluster.disks[5], weight=cluster.disks[1].weight // 4)
    (first, _), (up_to_first, total) = cluster.open_volumes
    assert first.id == 100 and up_to_first / total == pytest.approx(0.8)


@pytest.mark.parametrize("seed", range(10))
def test_balance_evens_the_disks_out_and_keeps_stores_and_zones_apart(seed):
    dice, zones = Random(seed), "abcabcabc"
    volumes = [[dice.choice([zone, zone, zone + 3]) for zone in (1, 2, 3)] for _ in range(150)]
    sizes = [dice.randrange(GiB // 2, 2 * GiB) for _ in volumes]
    before = survey_of(zones, volumes, sizes=sizes)
    for _ in range(3):  # A volume moves once in a plan, and may need two.
        for move in plan_balance(survey_of(zones, volumes, sizes=sizes)):
            members = volumes[move.volume_id - 100]
            members[members.index(move.source)] = move.target
    after = survey_of(zones, volumes, sizes=sizes)
    assert all(sorted(map(after.zone, members)) == ["a", "b", "c"] for members in volumes)
    mean = 3 * sum(sizes) / len(zones)
    assert max(before.bytes_held.values()) > 1.5 * mean
    assert all(0.9 * mean <= after.bytes_held[disk] <= 1.1 * mean for disk in after.disks)
    assert not plan_balance(after)


def test_safe_mode_ends_at_once_with_every_store_and_after_the_extension_with_enough():
    def waits(survey, times_s, takes_over=False):
        mode, listed = SafeMode(takes_over=takes_over), list(survey.cluster.placements)
        return [bool(mode.waits_for(survey, listed, {1}, time_s * SECOND_NS)) for time_s in times_s]

    volumes = [(1, 2, 3)] * 999
    assert waits(survey_of("abc", volumes), [0]) == [False]
    assert waits(survey_of("abc", [*volumes, (1,)], states={1: "stale"}), [0, 29, 30]) == [True, True, False]
    assert waits(survey_of("abc", [*volumes, (1,), (1,)], states={1: "stale"}), [0, 1000]) == [True, True]
    assert waits(survey_of("abc", volumes, states={1: "stale"}, was_led=True), [0], takes_over=True) == [False]
    assert waits(survey_of("abc", volumes, states={1: "stale"}), [0], takes_over=True) == [True]


def test_a_window_may_span_midnight():
    window = parse_window(" 22:30\u20135 ")
    assert [is_in_window(window, 60 * hour) for hour in (22, 23, 0, 4, 5)] == [False, True, True, True, False]
    assert parse_window("Never") is None and not is_in_window(None, 0)
    for wrong in ("2", "25-3", "2:60-3", "2-"):
        with pytest.raises(Invalid):
            parse_window(wrong)


MAY_MEND = "a stale copy may mend it"


@pytest.mark.parametrize(
    ("reason", "state", "found_damage", "age_s", "is_spared", "is_scrubbed"),
    [
        (ROUTINE, "done", False, 5, False, False),
        (ROUTINE, "running", False, 5, False, False),
        (ROUTINE, "done", True, 5, True, True),
        (REQUESTED, "queued", False, 5, False, False),
        (REQUESTED, "running", False, 5, True, False),
        (REQUESTED, "failed", False, 5, True, False),
        (REQUESTED, "failed", False, 60, True, True),
        (MAY_MEND, "queued", False, 5, True, False),
        (MAY_MEND, "done", True, 5, False, False),
        (MAY_MEND, "done", True, 900, True, False),
        (MAY_MEND, "done", True, 3600, True, True),
        (MAY_MEND, "done", False, 900, False, False),
    ],
)
def test_leftovers_wait_for_a_scrub_if_damage_is_likely(reason, state, found_damage, age_s, is_spared, is_scrubbed):
    survey = survey_of("abc", [(1, 2, 3)])
    last = Task("scrub", volume_name(100), reason, 0, 0, 0, state=state, found_damage=found_damage)
    spared, scrubs = plan_last_scrubs(survey, situation(survey, age_s * SECOND_NS, Policy(), {}, [last]), [100])
    assert (spared, [each.reason for each in scrubs]) == ({100} if is_spared else set(), [MAY_MEND] * is_scrubbed)
