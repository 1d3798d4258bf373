"""A leader stands still past its lease at some moment of its work, and then goes on as if nothing had happened."""

from contextlib import suppress
from pathlib import Path

import pytest

from hayrick.node.messages import Create
from tests.stamps import scenes
from tests.stamps.cluster import Cluster
from tests.stamps.strikes import LEADER, find_strikes, sample


class _Resumed(BaseException):
    """Ends a scene from within."""


def _standing(cluster: Cluster) -> object:
    """All but a volume that is not in the map, which is the most that a call already on its way can leave."""
    placements = cluster.gateway.maps.refresh().placements
    copies = {
        (store.disk, volume_id): (replica.confirmed, replica.role, store.log(volume_id).read_bytes())
        for store in cluster.stores
        if store.is_up
        for volume_id, replica in store.node.shelves[store.disk].replicas.items()
        if volume_id in placements
    }
    return placements, copies, cluster.gateway.catalog.tasks()


def _take_over(cluster: Cluster) -> None:
    cluster.leader = cluster.new_leader("successor")
    cluster.step()
    cluster.step(10)
    cluster.settle()
    assert cluster.leader.gateway.leadership.leader


def _play(cluster: Cluster, scene: scenes.Scene, skip: int) -> None:
    next(parts := scene(cluster))
    old, before = cluster.leader, []

    def stand_still() -> None:
        _take_over(cluster)
        assert not cluster.ledger.write_each_kind()
        cluster.step()
        before.append(_standing(cluster))

    def stop_once_resumed() -> None:
        cluster.check()
        if before:
            raise _Resumed

    old.plan(stand_still, skip)
    cluster.after_each_step = stop_once_resumed
    with suppress(_Resumed):
        next(parts, None)
        cluster.step_until(lambda: False)
    for _ in range(4):
        cluster.clock.advance(0.6)
        old.crew.step(watching=False)
    old.step()
    assert old.gateway.leadership.leader is None
    assert [_standing(cluster)] == before
    cluster.check_healed()


@pytest.mark.timeout(0)
@pytest.mark.parametrize(
    "scene",
    [
        scenes.losing_the_primary_between_its_followers,
        scenes.cutting_back,
        scenes.moving_the_primary,
        scenes.resyncing,
        scenes.compacting,
        scenes.creating_a_volume,
    ],
)
def test_a_deposed_leader_changes_nothing(tmp_path: Path, scene: scenes.Scene) -> None:
    for strike in sample([each for each in find_strikes(tmp_path, scene) if each.victim == LEADER], 2):
        try:
            with Cluster(tmp_path) as cluster:
                _play(cluster, scene, strike.skip)
        except Exception as error:
            error.add_note(f"It stood still at {strike}.")
            raise


def test_a_deposed_leader_does_not_go_on_copying(cluster: Cluster) -> None:
    target, old = cluster.add_store(), cluster.leader
    cluster.settle()
    cluster.queue_copy(target, cluster.stores[0])
    cluster.step_until(lambda: "after Pull" in old.moments[-4:] and list(target.folder.glob("*.incoming")))
    _take_over(cluster)
    assert target.disk in cluster.placement().members
    for _ in range(4):
        old.crew.step(watching=False)
    assert not cluster.leftovers()


def test_a_volume_that_a_deposed_leader_began_is_removed(cluster: Cluster) -> None:
    store = cluster.stores[0]
    cluster.step()
    store.ask(Create(store.disk, 7, cluster.clock.now_ns() // 1000))
    assert store.log(7).exists()
    cluster.step_until(lambda: not store.log(7).exists())
