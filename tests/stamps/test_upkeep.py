"""Full disks, Pitchfork, orphans and expiry, on a cluster."""

import os
from pathlib import Path

import pytest

from hayrick.errors import Error, NoSpace, NotFound, unwrap
from hayrick.limits import KiB, MiB
from hayrick.model import SECOND_NS
from hayrick.objects.heads import Target
from hayrick.volume.needle import OWNED, Draft
from tests.stamps.cluster import Cluster
from tests.support.fake_disk import Fault


@pytest.mark.parametrize("position", [0, 2])
def test_a_full_disk_refuses_new_blobs_until_deletes_and_a_compaction_make_room(tmp_path: Path, position: int) -> None:
    with Cluster(tmp_path, min_copies=3) as cluster:
        ledger, drive = cluster.populate().ledger, cluster.stores[position].machine.drive
        cluster.after_each_step = lambda: None
        drive.capacity = drive.used() + 1 * MiB
        refusal = next(filter(lambda each: isinstance(each, Error), (ledger.put(16 * KiB) for _ in range(100))))
        assert isinstance(refusal, NoSpace)
        cluster.step()
        cluster.step(5)
        assert isinstance(ledger.put(16 * KiB), NoSpace)
        ledger.check(cluster.stores, all_served=True)
        for address in ledger.live()[3:]:
            assert ledger.delete(address) is None
        cluster.step_until(lambda: not isinstance(ledger.put(16 * KiB), Error))
        assert any(task.kind == "compact" for task in cluster.gateway.catalog.tasks())
        assert {len(each.members) for each in cluster.gateway.maps.refresh().placements.values()} == {3}
        cluster.check_healed()


@pytest.mark.parametrize("position", [0, 2])
def test_deletes_work_when_another_program_has_filled_a_disk(cluster: Cluster, position: int) -> None:
    drive = cluster.stores[position].machine.drive
    drive.capacity = drive.used()
    for address in cluster.ledger.live()[3:]:
        assert cluster.ledger.delete(address) is None
    assert len(cluster.placement().members) == 3
    drive.capacity += 64 * MiB
    cluster.check_healed()


def test_pitchfork_closes_a_store_whose_reads_fail_and_opens_it_again(cluster: Cluster) -> None:
    store = cluster.stores[1]
    drive, gateway = store.machine.drive, cluster.gateway
    drive.fails_reads = True

    def failing() -> list[str]:
        return [record.url for record in gateway.maps.refresh().stores.values() if record.failing]

    cluster.step_until(failing)
    assert failing() == [store.url]
    assert "is failing" in gateway.maps.refresh().why_disk_is_closed(store.disk)
    size = sum(map(len, store.logs().values()))
    unwrap(cluster.ledger.put(64 * KiB))
    assert sum(map(len, store.logs().values())) < size + 64 * KiB
    assert cluster.ledger.delete(cluster.ledger.live()[0]) is None
    cluster.ledger.check(cluster.stores, all_served=True)
    drive.fails_reads = False
    cluster.step_until(lambda: not failing())
    assert not gateway.maps.refresh().why_disk_is_closed(store.disk)
    cluster.check_healed()


def test_the_orphaned_head_of_a_failed_named_write_is_swept(cluster: Cluster) -> None:
    gateway, primary = cluster.gateway, cluster.stores[0]

    def heads() -> list[bytes]:
        keys = range(gateway.directory.key_count(cluster.volume))
        return [needle.address for needle in gateway.directory.fronts(cluster.volume, keys) if needle.flags & OWNED]

    gateway.buckets.create("photos")
    primary.machine.drive.plan(Fault.DEATH, kind="sync", suffix=".vol")  # The followers have the batch by then.
    unwrap(gateway.names.put_many([(Target("photos", b"cat"), b"whiskers")])[0])
    assert len(heads()) == 2
    for _ in range(12):
        cluster.step(5)
        gateway.upkeep.run_once()
        cluster.leader.gateway.upkeep.run_once()
    assert heads() == [gateway.names.row("photos", b"cat").head]
    assert gateway.names.get_many("photos", ["cat"]) == [b"whiskers"]
    assert not gateway.catalog.cluster.intents()


@pytest.mark.parametrize("loses_primary", [False, True])
def test_a_blob_expires_on_time_in_every_copy(cluster: Cluster, loses_primary: bool) -> None:
    blob = b"short-lived" * 100
    blob_id = unwrap(cluster.gateway.directory.add([Draft(blob, ttl_ns=60 * SECOND_NS)])[0]).address.hex()
    cluster.step(30)
    cluster.run("compact")
    assert cluster.gateway.blobs.open(blob_id).data() == blob
    if loses_primary:
        cluster.stores[0].kill()
    cluster.clock.advance(30)
    with pytest.raises(NotFound):
        cluster.gateway.blobs.open(blob_id)
    cluster.step_until(lambda: (task := cluster.task("expire")) and task.state == "done")
    assert cluster.task("expire").message == "Removed 1 expired blobs."
    if loses_primary:
        cluster.stores[0].start()
    cluster.check_healed()
    assert not any(blob in store.logs()[cluster.volume] for store in cluster.stores)


def test_a_store_outlives_a_forgotten_compaction_whose_drafts_cannot_be_removed(cluster: Cluster) -> None:
    primary = cluster.stores[0]
    cluster.queue("compact")
    cluster.step_until(lambda: list(primary.folder.glob("*.next")))
    cluster.leader.die()
    primary.machine.drive.plan(Fault.IO_ERROR, kind="remove")
    cluster.step(150)
    assert not primary.machine.drive.cancel_plans()
    assert list(primary.folder.glob("*.next"))
    cluster.restart_leader()
    cluster.check_healed()


def test_only_old_scraps_are_removed(cluster: Cluster) -> None:
    store, disk = cluster.stores[0], cluster.stores[0].machine.host().disk
    own = store.log(cluster.volume).stem
    old = [f"{own}.vol.incoming.tmp", f"{own}.idx.tmp", f"{1:016x}.lock", f"{1:016x}.idx"]
    kept, recent = [f"{own}.vol.backup", f"{own}.8192-1.torn"], f"{2:016x}.vol.incoming"
    before = {path.name for path in store.folder.iterdir()}
    for name in (*old, *kept, recent):
        disk.touch(store.folder / name)
    for name in (*before, *old, *kept):
        os.utime(store.folder / name, (0, 0))
    cluster.step(10)
    assert {path.name for path in store.folder.iterdir()} == {*before, *kept, recent}


@pytest.mark.parametrize(("copies", "at_once"), [(1, 3), (3, 1)])
def test_scrubs_run_together_unless_they_share_a_store(tmp_path: Path, copies: int, at_once: int) -> None:
    with Cluster(tmp_path, copies=copies, min_copies=min(copies, 2)) as cluster:
        gateway, counts = cluster.populate().gateway, []
        for _ in range(3):
            cluster.leader.gateway.leadership.leader.make_volume(cluster.random.getrandbits(60))
        for cluster.volume in gateway.maps.refresh().placements:
            cluster.queue("scrub")
        cluster.after_each_step = lambda: counts.append(
            sum(task.state == "running" for task in gateway.catalog.tasks())
        )
        cluster.settle()
        assert max(counts) == at_once
        assert [task.state for task in gateway.catalog.tasks()] == ["done"] * len(gateway.maps.last.placements)
