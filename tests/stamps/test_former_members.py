"""A copy that is no member any more may be the last with a needle that is damaged in all the others."""

import pytest

from hayrick.catalog.edits import ChangeRecord
from hayrick.node import sources
from hayrick.objects.cluster_checks import ClusterChecks
from hayrick.objects.volume_checks import Seen
from tests.stamps.cluster import DEAD_AFTER_S, Cluster
from tests.stamps.harms import check_all_copies_are_sound, data
from tests.stamps.store import Store
from tests.support.fake_disk import Fault


def _allow_damage(cluster: Cluster) -> None:
    cluster.settle()
    cluster.after_each_step = lambda: None


def _wait(cluster: Cluster, steps: int = 10) -> None:
    for _ in range(steps):
        cluster.step()


def _drain(cluster: Cluster, store: Store) -> None:
    record = cluster.gateway.maps.refresh().store_of[store.disk]
    cluster.gateway.catalog.commit_one(ChangeRecord(record.id, {"is_draining": True}))


def _send_away(cluster: Cluster, store: Store) -> None:
    store.kill()
    cluster.step_until(lambda: store.disk in cluster.placement().away)


def _leave_behind(cluster: Cluster, store: Store) -> None:
    """It is up, but is not caught up since it is being drained."""
    _send_away(cluster, store)
    _drain(cluster, store)
    store.start()
    _wait(cluster)


def _damage_members(cluster: Cluster, but: Store | None = None, nth: int = 3) -> None:
    for store in cluster.stores:
        if store is not but and store.disk in cluster.placement().members:
            data(cluster, store, nth)


def _check_nothing_is_lost(cluster: Cluster) -> None:
    cluster.settle()
    cluster.run("scrub")
    check_all_copies_are_sound(cluster)


def _repair_damage_beside_a_stale_copy(cluster: Cluster, stamps_missed: int) -> Store:
    """It misses the stamp that drops it, too. Gives its store."""
    target, (restarted, _, drained) = cluster.add_store(), cluster.stores[:3]
    _allow_damage(cluster)
    target.kill()
    _leave_behind(cluster, drained)
    for _ in range(stamps_missed):
        stamp = cluster.placement().stamp
        restarted.kill()
        restarted.start()
        cluster.step_until(lambda stamp=stamp: cluster.placement().stamp > stamp)
    _damage_members(cluster)
    target.start()
    return drained


@pytest.mark.parametrize("stamps_missed", [0, 20])
def test_the_stale_copy_of_a_drained_store_stays_and_mends_the_new_one(cluster: Cluster, stamps_missed: int) -> None:
    drained = _repair_damage_beside_a_stale_copy(cluster, stamps_missed)
    _check_nothing_is_lost(cluster)
    assert not drained.logs()


@pytest.mark.parametrize(("stamps_missed", "is_lost"), [(3, False), (4, True)])
def test_a_repair_looks_only_so_far_back_for_a_stale_copy(cluster: Cluster, monkeypatch, stamps_missed, is_lost):
    monkeypatch.setattr(sources, "_REIGNS_SHOWN_TO_DONORS", 5)
    _repair_damage_beside_a_stale_copy(cluster, stamps_missed)
    cluster.settle()
    assert cluster.run("scrub").found_damage == is_lost


@pytest.mark.parametrize("copies", [2, 3])
def test_a_copy_whose_sync_failed_mends_the_one_that_replaces_it(tmp_path, copies: int) -> None:
    with Cluster(tmp_path, copies=copies, min_copies=copies - 1) as cluster:
        failing = cluster.populate(copies, 40).stores[-1]
        _allow_damage(cluster)
        _damage_members(cluster, but=failing, nth=35)  # So far in that it is reached after the copy has been dropped.
        failing.machine.drive.plan(Fault.IO_ERROR, 0, kind="sync", suffix=".vol")
        cluster.ledger.delete(cluster.ledger.live()[-1])
        _check_nothing_is_lost(cluster)


def test_damage_is_not_passed_on_while_a_draining_store_is_silent(cluster: Cluster) -> None:
    _, drained = cluster.add_store(), cluster.stores[2]
    _allow_damage(cluster)
    _damage_members(cluster, but=drained)
    _drain(cluster, drained)
    _send_away(cluster, drained)
    cluster.step_until(lambda: (task := cluster.task("repair")) and task.is_finished)
    assert cluster.task("repair").state == "failed"
    drained.start()
    _check_nothing_is_lost(cluster)


def test_the_copy_that_a_move_left_mends_a_later_repair(cluster: Cluster) -> None:
    _, _, (_, drained, gone) = cluster.add_store(), cluster.add_store(), cluster.stores[:3]
    _allow_damage(cluster)
    _send_away(cluster, gone)
    _drain(cluster, drained)
    cluster.step_until(lambda: drained.disk not in cluster.placement().members)
    _wait(cluster)
    _damage_members(cluster)
    cluster.step(DEAD_AFTER_S)
    cluster.step_until(lambda: len(cluster.placement().members) == 3)
    cluster.ledger.check_gateway()


@pytest.mark.parametrize("by", ["scrub", "fsck"])
def test_members_are_mended_from_a_stale_copy(cluster: Cluster, by: str) -> None:
    _allow_damage(cluster)
    _leave_behind(cluster, cluster.stores[2])
    _damage_members(cluster)
    if by == "scrub":
        assert not cluster.run("scrub").found_damage
    else:
        list(ClusterChecks(cluster.gateway, repairs=True).check(cluster.volume, Seen(), with_names=False))
    cluster.ledger.check_gateway()


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_dead_store_that_returns_is_asked_once_before_its_copy_goes(cluster: Cluster, is_sound: bool) -> None:
    target, gone = cluster.add_store(), cluster.stores[2]
    _allow_damage(cluster)
    _damage_members(cluster, but=gone if is_sound else None)
    _send_away(cluster, gone)
    cluster.step(DEAD_AFTER_S)
    cluster.step_until(lambda: target.disk in cluster.placement().members)
    assert cluster.run("scrub").found_damage
    gone.start()
    cluster.step_until(lambda: cluster.volume not in gone.logs())
    scrub = cluster.task("scrub")
    assert (scrub.reason, scrub.state, scrub.found_damage) == ("a stale copy may mend it", "done", not is_sound)
    _wait(cluster)
    assert cluster.task("scrub") == scrub
    if is_sound:
        check_all_copies_are_sound(cluster)


def test_a_volume_is_not_gone_while_its_draining_store_is_silent(tmp_path) -> None:
    with Cluster(tmp_path, copies=1, min_copies=1) as cluster:
        (store,) = cluster.populate(1).stores
        _allow_damage(cluster)
        _drain(cluster, store)
        store.kill()
        _wait(cluster)
        assert not ClusterChecks(cluster.gateway, repairs=False).is_gone(cluster.volume)


def test_a_stale_copy_that_takes_no_sync_holds_up_nothing(cluster: Cluster) -> None:
    spare, broken = cluster.add_store(), cluster.stores[2]
    _allow_damage(cluster)
    _send_away(cluster, broken)
    assert not cluster.ledger.write_each_kind()
    broken.start()
    for skip in range(1000):
        broken.machine.drive.plan(Fault.IO_ERROR, skip, kind="sync", suffix=broken.log(cluster.volume).name)
    cluster.step_until(lambda: spare.disk in cluster.placement().members)
    _damage_members(cluster)
    assert cluster.volume in broken.logs() and cluster.run("scrub").found_damage
    cluster.run("compact")
