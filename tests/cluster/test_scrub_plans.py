"""Routine scrubs on made-up clusters, with each store a zone of its own."""

from random import Random

import pytest

from hayrick.cluster.planning import plan_upkeep, situation
from hayrick.directory.planner import scrubs_apart
from hayrick.limits import GiB
from hayrick.model import DAY_NS, SECOND_NS
from hayrick.policy import Policy
from tests.cluster.test_planners import survey_of

VOLUME_BYTES = 100 * GiB


def test_scrubs_share_no_store_and_the_first_that_waits_keeps_its_own():
    stores_of = {1: "ab", 2: "bc", 3: "cd", 4: "ef", 5: "fg", 6: "gh"}.__getitem__
    assert scrubs_apart([1, 2, 3, 4], stores_of) == [1, 3, 4]
    assert scrubs_apart([2, 3, 4, 5, 6], stores_of, begun=[1]) == [4, 6]
    assert len(scrubs_apart(range(10, 100), lambda volume: [volume], begun=[1, 2])) == 30


@pytest.mark.parametrize(("store_count", "used", "disk_share"), [(5, 5, 1), (30, 3, 1), (30, 30, 1 / 4)])
def test_a_pass_ends_within_its_period_however_the_volumes_are_spread(store_count, used, disk_share):
    """A scrub gets at most `disk_share` of the rate that taking one volume at a time would need."""
    dice, policy = Random(0), Policy(scrub_every_ns=30 * DAY_NS)
    volumes = [dice.sample(range(1, used + 1), 3) for _ in range(120)]
    survey = survey_of([""] * store_count, volumes, sizes=[VOLUME_BYTES] * len(volumes))
    rate_max = 1.25 * disk_share * len(volumes) * VOLUME_BYTES * SECOND_NS / (15 * DAY_NS)
    now_ns, verified_ns, ends_ns = 15 * DAY_NS, dict.fromkeys(survey.copies, 0), {}
    while 0 in verified_ns.values():
        for task in plan_upkeep(survey, situation(survey, now_ns, policy, verified_ns, list(ends_ns)))[0]:
            ends_ns[task] = now_ns + round(VOLUME_BYTES * SECOND_NS / min(task.bytes_per_s, rate_max))
        stores = [store for task in ends_ns for store in survey.cluster.stores_of(int(task.volume, 16))]
        assert len(stores) == len(set(stores))
        now_ns = ends_ns.pop(first := min(ends_ns, key=ends_ns.get))
        verified_ns[int(first.volume, 16)] = first.created_ns
    assert 20 * DAY_NS < now_ns <= 30 * DAY_NS
