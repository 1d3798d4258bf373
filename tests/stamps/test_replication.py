"""Who may serve, who may write, and what a failed sync costs."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from hayrick.errors import Error, NotFound, Unavailable, unwrap
from hayrick.node.messages import Append, Confirm, Erase, Fence, Follow, Grant, Heartbeat, Pull, Read, Refused, Want
from tests.stamps.cluster import DEAD_AFTER_S, FIRST_SEED, Cluster
from tests.stamps.ledger import volume_of
from tests.stamps.scenes import leave_unacknowledged_delete
from tests.stamps.store import Store
from tests.stamps.strikes import sample
from tests.support.fake_disk import Fault


def refuses_to_read(cluster: Cluster, store: Store, address: bytes) -> bool:
    (answer,) = store.ask(Read([Want(store.disk, cluster.placement().stamp, address)], 1 << 20, 1 << 20, True))
    return getattr(answer, "kind", "") == "Refused"


@pytest.mark.parametrize("survivor", range(3))
def test_an_acknowledged_write_is_durable_on_every_member(cluster: Cluster, survivor: int) -> None:
    assert not cluster.ledger.write_each_kind()
    for store in cluster.stores:
        store.cut_power()
    cluster.stores[survivor].start()
    cluster.step()
    cluster.step()
    cluster.ledger.check(cluster.stores, all_served=True)


def test_a_write_that_misses_a_follower_is_acknowledged_only_once_that_is_dropped(cluster: Cluster) -> None:
    (missed := cluster.stores[2]).is_cut_off = True
    assert cluster.ledger.delete(cluster.ledger.live()[0]) is None
    assert missed.disk not in cluster.placement().members
    cluster.check()
    missed.is_cut_off = False
    cluster.check_healed()


def test_no_gateway_reads_a_deleted_blob_from_a_member_that_was_just_dropped(cluster: Cluster) -> None:
    cluster.stores[2].ignores = (Follow, Fence, Heartbeat)
    other, address = cluster.new_leader("idle").gateway, cluster.ledger.live()[0]
    cluster.gateway.directory.writes.pause = lambda _: cluster.step(0.05)
    assert cluster.ledger.delete(address) is None
    for _ in range(20):
        with pytest.raises(NotFound):
            other.blobs.open(address.hex())


@pytest.mark.parametrize("position", range(3))
def test_a_restarted_store_serves_nothing_until_it_is_confirmed(cluster: Cluster, position: int) -> None:
    store, address, stamp = cluster.stores[position], cluster.ledger.live()[0], cluster.placement().stamp
    late_word = Confirm(store.node._run, [Grant(store.disk, cluster.volume, stamp, None)])
    store.kill()
    store.start()
    assert isinstance(store.ask(late_word), Refused)
    assert refuses_to_read(cluster, store, address)
    assert isinstance(
        store.ask(Append(store.disk, cluster.volume, stamp, [Erase(address, False, None, False)])), Refused
    )
    cluster.settle()
    assert not refuses_to_read(cluster, store, address)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_stale_copy_neither_serves_nor_seeds(cluster: Cluster, restarts: bool) -> None:
    *current, stale = cluster.stores
    stale.is_cut_off = True
    deleted = cluster.ledger.live()[0]
    assert not cluster.ledger.write_each_kind()
    for store in current:
        store.kill()
    stale.is_cut_off = False
    if restarts:
        stale.kill()
        stale.start()
    empty, placement = cluster.add_store(), cluster.placement()
    for _ in range(6):
        cluster.step(DEAD_AFTER_S / 2)
        assert refuses_to_read(cluster, stale, deleted)
        with pytest.raises(Unavailable):
            cluster.gateway.blobs.open(deleted.hex())
    assert cluster.placement() == placement
    assert not list(empty.folder.glob(f"{stale.log(cluster.volume).stem}*"))
    for store in current:
        store.start()
    cluster.check_healed()


def test_a_store_that_missed_a_compaction_never_shows_what_was_deleted(cluster: Cluster) -> None:
    (absent := cluster.stores[2]).kill()
    assert not cluster.ledger.write_each_kind()
    cluster.run("compact")
    cluster.step(2 * DEAD_AFTER_S)
    absent.start()
    cluster.check()
    cluster.check_healed()
    assert absent.disk in cluster.placement().members


def test_an_unacknowledged_tail_is_cut_back_in_place(cluster: Cluster) -> None:
    address, former = leave_unacknowledged_delete(cluster), cluster.stores[0]
    cluster.settle()
    assert not cluster.ledger.write_each_kind()
    inode = former.log(cluster.volume).stat().st_ino
    former.start()
    cluster.settle()
    assert former.log(cluster.volume).stat().st_ino == inode
    assert not refuses_to_read(cluster, former, address)
    cluster.check_healed()


def test_below_min_copies_nothing_is_written_and_all_is_read(cluster: Cluster) -> None:
    last, *lost = cluster.stores
    for store in lost:
        store.kill()
    cluster.step()
    before = last.logs()
    failures = cluster.ledger.write_each_kind()
    assert [type(failure) for failure in failures] == [Unavailable] * 3
    assert all("--min-copies" in str(failure) for failure in failures)
    assert last.logs() == before
    cluster.ledger.check(cluster.stores, all_served=True)
    lost[0].start()
    assert not cluster.ledger.write_each_kind()


def test_a_delete_that_only_the_primary_has_is_not_reported_as_done(cluster: Cluster) -> None:
    for store in cluster.stores[1:]:
        store.kill()
    address = cluster.ledger.live()[0]
    for _ in range(2):
        assert not isinstance(cluster.ledger.delete(address), NotFound | None)


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("kind", ["write", "sync"])
def test_a_copy_whose_disk_fails_a_write_is_replaced(cluster: Cluster, position: int, kind: str) -> None:
    drive = cluster.stores[position].machine.drive
    drive.plan(Fault.IO_ERROR, kind=kind, suffix=".vol")
    assert not cluster.ledger.write_each_kind()
    assert not drive.cancel_plans()
    cluster.check_healed()


def test_the_only_copy_is_rewritten_after_a_failed_sync(tmp_path: Path) -> None:
    with Cluster(tmp_path, copies=1, min_copies=1) as cluster:
        cluster.populate(1).stores[0].machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol")
        assert not cluster.ledger.write_each_kind()
        cluster.check_healed()


def test_blobs_of_a_failed_batch_do_not_stay_behind(cluster: Cluster) -> None:
    cluster.stores[2].kill()
    unwrap(cluster.ledger.put())
    cluster.step()
    assert set(cluster.gateway.blobs.ids(None, 100)) == {address.hex() for address in cluster.ledger.live()}


@pytest.mark.parametrize("position", range(3))
def test_a_disk_that_takes_no_writes_does_not_stop_new_volumes(cluster: Cluster, position: int) -> None:
    drive = cluster.stores[position].machine.drive
    for skip in range(1000):
        drive.plan(Fault.IO_ERROR, skip)
    cluster.set_mode(volume_bytes=64 << 10)
    addresses = [cluster.ledger.put(20_000) for _ in range(8)]
    assert not [each for each in addresses if isinstance(each, Error)]
    for _ in range(5):
        cluster.step()
    assert 1 < len(set(map(volume_of, addresses))) <= len(cluster.gateway.maps.refresh().placements) <= 5
    drive.cancel_plans()
    cluster.check_healed()


@pytest.mark.parametrize("kind", ["sync", "rename"])
def test_a_power_cut_during_a_cut_back_leaves_no_slot_of_the_dropped_tail(cluster: Cluster, kind: str) -> None:
    former = cluster.stores[0]
    drive, index = former.machine.drive, former.log(cluster.volume).with_suffix(".idx")
    leave_unacknowledged_delete(cluster)
    cluster.settle()
    assert not cluster.ledger.write_each_kind()
    former.start()
    former.machine.host().disk.open(index).sync()  # As the kernel may at any time.
    drive.plan(Fault.POWER_CUT, kind=kind, suffix=".idx" if kind == "rename" else ".idx.tmp")
    cluster.step_until(lambda: not former.is_up)
    former.cut_power()
    former.start()
    cluster.check_healed()


@pytest.mark.timeout(0)
def test_a_power_cut_while_a_divergent_copy_is_replaced_mixes_nothing_of_the_two(tmp_path: Path) -> None:
    """The two logs have one file id, so the old one's note and the new one's index could pass for the other's."""
    points = [(seed, kind, skip) for seed in range(8) for kind in ("rename", "sync_folder") for skip in (1, 2)]
    for seed, kind, skip in sample(points, 6):
        with Cluster(tmp_path, FIRST_SEED + seed) as cluster:
            former, address = cluster.populate().stores[0], cluster.ledger.live()[-1]
            leave_unacknowledged_delete(cluster)
            cluster.settle()
            former.start()
            peer = cluster.gateway.maps.refresh().peer(cluster.stores[1].disk)
            pull = Pull(former.disk, cluster.volume, cluster.placement().fence, [peer], 1 << 20, anew=True)
            former.ask(pull)
            logs = {store.logs()[cluster.volume] for store in cluster.stores}
            former.machine.drive.plan(Fault.POWER_CUT, skip, kind=kind)
            former.ask(replace(pull, finishes=True))
            former.cut_power()
            former.start()
            assert former.logs()[cluster.volume] in logs
            assert not former.node.shelves[former.disk].replica(cluster.volume).state.gap_bytes
            cluster.settle()
            assert not refuses_to_read(cluster, former, address)
