"""A catalog that is lost, or put back from an old backup."""

import subprocess

import pytest

import hayrick
from tests.cluster.load import BUCKET, Ledger
from tests.support.cluster import SECRET_ENV, refusal_to_serve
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
        cluster.add_gateway(at=0)
        stale.start()
        wait_until(lambda: "1 of 1 volumes lack" in cluster.status()["safe_mode_reason"], "it knows that others exist")
        for read in (lambda: store.get(gone), lambda: store.bucket(BUCKET), store.buckets):
            with pytest.raises(hayrick.Unavailable):
                read()
        for each in current:
            each.start()
        assert cluster.wait_until_whole()["cluster_id"] == cluster_id
        ledger.fill()
        ledger.check_intact()


def test_an_old_backup_of_the_catalog_is_noticed_and_brought_up_to_date(make_cluster, postgres):
    with make_cluster("--dead-after", "4s", "--volume-size", "64KiB") as cluster, cluster.open() as store:
        ledger = Ledger(cluster)
        ledger.fill()
        ledger.write(store, "gone/name", b"deleted later")
        cluster.gateways[0].stop()
        backup = postgres.new_database(f"TEMPLATE {cluster.catalog.rpartition('/')[2]}")
        cluster.add_gateway(at=0)
        ledger.fill(100)
        assert ledger.write(store, "gone/name", None) and ledger.write(store, "new/name", b"not in the backup")
        cluster.gateways[0].stop()

        cluster.catalog = backup
        cluster.add_gateway(at=0)
        wait_until(lambda: "was brought up to date" in cluster.log(), "it has reconciled")
        ledger.check_intact()
