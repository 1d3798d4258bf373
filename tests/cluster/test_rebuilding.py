"""A catalog that is lost, or put back from an old backup."""

import subprocess
from contextlib import closing

import pytest

import hayrick
from hayrick.catalog.edits import WithdrawIntent
from hayrick.catalog.postgres import connect_postgres
from hayrick.host import Host
from tests.cluster.load import BUCKET, Ledger
from tests.support.cluster import SECRET_ENV, Cluster, refusal_to_serve
from tests.support.server import HAYRICK, clean_environment, wait_until


def test_rebuild_goes_by_the_highest_stamps_and_waits_until_it_is_sure_of_them(make_cluster, postgres):
    with make_cluster("--dead-after", "4s") as cluster, cluster.open(retries=0) as store:
        ledger, (stale, *current) = Ledger(cluster), cluster.stores
        gone = ledger.fill()[0]
        ledger.write(store, "gone/name", b"deleted later"), ledger.write(store, "large/name", bytes(9 << 20))
        cluster_id = cluster.status()["cluster_id"]
        stale.stop()
        assert ledger.write(store, gone, None) and ledger.write(store, "gone/name", None)
        for each in (cluster.gateways[0], *current):
            each.stop()

        cluster.catalog, folder = postgres.new_database(), cluster.gateways[0].folder
        assert "hayrick rebuild" in refusal_to_serve(folder, "--no-store", "--catalog", cluster.catalog, **SECRET_ENV)
        command = [*HAYRICK, "rebuild", folder, "--catalog", cluster.catalog]
        assert b"prepared" in subprocess.run(command, env=clean_environment(), capture_output=True, check=True).stdout
        cluster.flags = "--dead-after", "4s"  # Without --copies, which the stamps must tell.
        cluster.add_gateway(at=0)
        stale.start()
        wait_until(lambda: "1 of 1 volumes lack" in cluster.status()["safe_mode_reason"], "it knows that others exist")
        assert "not known yet" in cluster.say("status")
        for read in (lambda: store.get(gone), lambda: store.bucket(BUCKET), store.buckets):
            with pytest.raises(hayrick.Unavailable):
                read()
        for each in current:
            each.start()
        status = cluster.wait_until_whole()
        assert (status["cluster_id"], status["copies"], status["failures_survivable"]) == (cluster_id, 3, 2)
        ledger.fill()
        ledger.check_intact()


def test_an_old_backup_is_noticed_however_far_it_has_counted_and_waits_for_its_volumes(make_cluster, postgres):
    with make_cluster("--dead-after", "4s", "--copies", "1", stores=2) as cluster, cluster.open() as store:
        ledger, (early, late) = Ledger(cluster), cluster.stores
        ledger.write(store, "gone/name", b"deleted later")
        cluster.gateways[0].stop()
        backup = postgres.new_database(f"TEMPLATE {cluster.catalog.rpartition('/')[2]}")
        cluster.add_gateway(at=0)
        cluster.wait_until_whole()
        assert all(ledger.write(store, f"new/{number}", b"not in the backup") for number in range(20))
        assert ledger.write(store, "gone/name", None)
        heard = [(each.folders[0] / "current" / "HEARD") for each in cluster.stores]
        last = int(postgres.sql("SELECT max(number) FROM hayrick.edits", cluster.catalog))
        wait_until(
            lambda: all(int.from_bytes(each.read_bytes()[8:16], "little") >= last for each in heard), "they hear"
        )
        for each in (cluster.gateways[0], *cluster.stores):
            each.stop()

        with closing(connect_postgres(Host(), backup)) as catalog:  # As a leader's bookkeeping would, in time.
            catalog.commit([WithdrawIntent(0)] * 2 * last)
        cluster.catalog = backup
        cluster.add_gateway(at=0)
        early.start()
        wait_until(lambda: "1 of 2 volumes lack" in cluster.status()["safe_mode_reason"], "it misses the other volume")
        cluster.say("safemode", "leave")
        wait_until(lambda: not cluster.status()["safe_mode"], "it has gone on without")
        assert "rebuilt without 1" in " ".join(cluster.status()["warnings"])
        assert "damaged_catalog" in [each.kind for each in store.fsck(repair=True).findings]
        with pytest.raises(hayrick.Conflict, match="Stop every gateway"):
            hayrick.rebuild(late.folders[0], catalog=backup)
        late.start()
        wait_until(lambda: cluster.log().count("was brought up to date") == 2, "it has rebuilt again")
        ledger.check_intact()


def test_a_store_that_comes_after_the_rebuild_brings_its_names_back(tmp_path):
    with Cluster(tmp_path, None, "--dead-after", "2s", stores=2) as cluster, cluster.open() as store:
        ledger, late = Ledger(cluster), cluster.stores[1]
        assert all(ledger.write(store, f"name/{number}", b"bytes") for number in range(30))
        for each in (cluster.gateways[0], late):
            each.stop()
        (cluster.gateways[0].folder / "catalog.db").unlink()
        assert hayrick.rebuild(cluster.gateways[0].folder).is_pending
        cluster.add_gateway(at=0)
        wait_until(lambda: not cluster.status()["safe_mode"], "it has rebuilt from one store")
        assert 0 < len(list(store.bucket(BUCKET).list())) < 30
        late.start()
        wait_until(lambda: cluster.log().count("was brought up to date") == 2, "it has rebuilt again")
        ledger.check_intact()
