"""Stores that die, hang, reboot or lose a disk."""

import os
import shutil
import signal

import pytest

import hayrick
from tests.cluster.load import Ledger
from tests.support.cluster import signal_all
from tests.support.server import wait_until

SMALL_VOLUMES = ("--volume-size", "128KiB")


def inodes(stores):
    return {path: path.stat().st_ino for store in stores for path in store.volumes().values()}


def test_a_reboot_under_load_fails_nothing_and_sets_off_no_copying(make_cluster):
    with make_cluster(*SMALL_VOLUMES, stores=4) as cluster:
        ledger, victim = Ledger(cluster), cluster.stores[0]
        ledger.fill(200)
        assert cluster.wait_until_whole()["failures_survivable"] == 2
        held = {name: {each.url for each in cluster.stores if name in each.volumes()} for name in victim.volumes()}
        before = inodes([victim])
        with ledger.under_load():
            victim.kill()
            ledger.let_work(writes=100)
            status = cluster.status()
            assert (cluster.state_of(victim), status["failures_survivable"]) == ("stale", 1)
            assert status["volumes_short_of_copies"] >= len(held) > 2
            victim.start()
            ledger.let_work()
        assert not ledger.failed_reads and not ledger.failed_writes
        volumes = {volume["id"]: set(volume["copies"]) for volume in cluster.wait_until_whole()["volumes"]}
        assert held.items() <= volumes.items() and before.items() <= inodes([victim]).items()
        ledger.check_intact()


def test_a_zone_dies_under_load_and_its_copies_are_made_anew_in_the_others(make_cluster):
    with make_cluster(*SMALL_VOLUMES, "--dead-after", "4s", stores=5, zones=["A", " a", "b", "b", "c"]) as cluster:
        ledger = Ledger(cluster)
        ledger.fill(200)

        def zones_of_volumes():
            status = cluster.wait_until_whole()
            zone = {store["url"]: store["zone"] for store in status["stores"]}
            return {"".join(sorted(zone[url] for url in volume["copies"])) for volume in status["volumes"]}

        wait_until(lambda: zones_of_volumes() == {"abc"}, "each volume has a copy in each zone")
        with ledger.under_load():
            for store in cluster.stores[:2]:
                store.kill()
            assert zones_of_volumes() == {"bbc"}
            wait_until(lambda: {cluster.state_of(store) for store in cluster.stores[:2]} == {"dead"}, "they are dead")
            ledger.let_work()
        assert not ledger.failed_reads
        cluster.stores[0].start()
        wait_until(lambda: zones_of_volumes() == {"abc"}, "the zone has its copies again")
        ledger.check_intact()


@pytest.mark.parametrize("is_frozen", [False, True], ids=["stopped", "frozen"])
def test_a_store_that_missed_a_delete_and_a_compaction_never_shows_the_blob(make_cluster, is_frozen):
    with make_cluster("--dead-after", "5s") as cluster, cluster.open() as store:
        ledger, late = Ledger(cluster), cluster.stores[2]
        x = ledger.fill()[0]
        late.pause() if is_frozen else late.stop()
        assert ledger.write(store, x, None)
        y = ledger.write(store, None, b"written while it was away")
        assert store.compact()
        with ledger.under_load(writers=1):
            late.resume() if is_frozen else late.start()
            while cluster.status()["volumes_short_of_copies"]:
                assert store.get_many([x]) == [None]
        cluster.assert_copies_equal()
        assert b"body 0." not in late.volumes()[x[:16]].read_bytes()
        for other in cluster.stores[:2]:
            other.kill()
        assert store.get_many([x, y]) == [None, b"written while it was away"]


def test_a_stale_copy_alone_serves_nothing_and_too_few_copies_take_no_writes(make_cluster):
    with make_cluster() as cluster, cluster.open(retries=0) as store:
        ledger, (first, second, stale) = Ledger(cluster), cluster.stores
        gone, kept = ledger.fill()[:2]
        stale.kill()
        assert ledger.write(store, gone, None)
        second.kill()
        assert store.get(kept) in ledger.possible[kept]
        for write in (lambda: store.put(b"new"), lambda: store.delete(kept)):
            with pytest.raises(hayrick.Unavailable, match="--min-copies"):
                write()
        first.kill()
        stale.start()
        wait_until(lambda: cluster.state_of(stale) == "live", "the leader has heard of it")
        for blob_id in (gone, kept):
            with pytest.raises(hayrick.Unavailable):
                store.get(blob_id)
        assert "cannot be read" in cluster.say("status")
        first.start(), second.start()
        ledger.check_intact()


def test_a_dead_disk_costs_only_that_disk(make_cluster):
    with make_cluster(*SMALL_VOLUMES, disks=2) as cluster:
        ledger, victim = Ledger(cluster), cluster.stores[0]
        ledger.fill(300)
        cluster.wait_until_whole()
        before = {path: inode for path, inode in inodes([victim]).items() if victim.folders[1] in path.parents}
        assert 0 < len(before) < len(victim.volumes())
        with ledger.under_load():
            victim.folders[0].rename(cluster.root / "unplugged")
            wait_until(lambda: "is dead" in cluster.say("status"), "the disk is found dead")
            ledger.let_work()
        assert not ledger.failed_reads
        cluster.wait_until_whole()  # Long before --dead-after, and with no other store to go to.
        assert cluster.state_of(victim) == "live" and before.items() <= inodes([victim]).items()
        ledger.check_intact()


def test_an_empty_disk_is_refused_until_resync_and_then_refilled(make_cluster):
    with make_cluster(*SMALL_VOLUMES) as cluster:
        ledger, replaced, suspect = Ledger(cluster), cluster.stores[0], cluster.stores[1]
        ledger.fill(200)
        cluster.wait_until_whole()
        replaced.kill()
        shutil.rmtree(replaced.folders[0])
        replaced.folders[0].mkdir()
        others = inodes(cluster.stores[1:])
        assert "is empty" in (refusal := replaced.refusal()) and f"hayrick resync {replaced.url}" in refusal
        assert not list(replaced.folders[0].iterdir()) and others.items() <= inodes(cluster.stores[1:]).items()

        assert "Start it" in cluster.say("resync", f"{replaced.url.upper()}/")
        replaced.start()
        cluster.assert_copies_equal()
        next(iter(suspect.volumes().values())).unlink()
        with ledger.under_load():
            listed = {volume["id"] for volume in cluster.status()["volumes"]}  # Not one that is still being made.
            before = {name: path.open("rb") for name, path in suspect.volumes().items() if name in listed}
            assert before and "Copied" in cluster.say("resync", suspect.url.removeprefix("http://"))
        for name, old in before.items():
            with old:
                assert suspect.volumes()[name].stat().st_ino != os.fstat(old.fileno()).st_ino
        assert not ledger.failed_reads
        ledger.check_intact()


def test_ids_do_not_repeat_when_a_store_is_away_and_every_gateway_restarts(make_cluster):
    with make_cluster(*SMALL_VOLUMES, "--copies", "1") as cluster:
        ledger = Ledger(cluster)
        ids = [blob_id for _ in range(8) for blob_id in ledger.fill(20)]
        assert "one copy" in cluster.status()["warnings"][0]
        away = next(store for store in cluster.stores if max(ids)[:16] in store.volumes())
        away.kill()
        signal_all(cluster.gateways[0].process, signal.SIGKILL)
        cluster.add_gateway(at=0)
        wait_until(lambda: "volumes have a current copy" in cluster.say("safemode", "status"), "it says why it waits")
        assert cluster.say("safemode", "leave") == "Safe mode is off.\n"
        new_ids = ledger.fill(200)
        assert not {blob_id[:24] for blob_id in ids} & {blob_id[:24] for blob_id in new_ids}
        with cluster.open(retries=0) as store, pytest.raises(hayrick.Unavailable):
            store.get(max(ids))
        away.start()
        ledger.check_intact()
