"""Gateways and the catalog that die or hang, and the safe mode in which a cluster starts."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import hayrick
from tests.cluster.load import BUCKET, Ledger
from tests.http.talk import Client
from tests.support.cluster import refusal_to_serve, signal_all
from tests.support.postgres_proxy import PostgresProxy
from tests.support.server import wait_until


def leader_of(cluster, gateway=0):
    return cluster.status(gateway)["leader"]


def test_while_postgres_is_down_reads_by_id_go_on_and_the_rest_is_503(make_cluster, postgres):
    with make_cluster() as cluster, cluster.open() as store:
        ledger, http = Ledger(cluster), Client(cluster.port)
        kept, gone = ledger.fill()[:2]
        ledger.write(store, gone, None), ledger.write(store, "a/name", b"named")
        past_the_end, unknown_volume = kept[:16] + "00ffffff" + kept[24:], "1" * 16 + kept[16:]
        assert [http.get(f"/v1/blobs/{each}").status for each in (past_the_end, unknown_volume)] == [404, 404]
        with ledger.under_load(with_names=False):
            postgres.stop()
            try:
                wait_until(lambda: http.get("/v1/health").json() == {"status": "degraded"}, "the gateway knows")
                ledger.let_work(writes=0, reads=100)
                by_id = [http.get(f"/v1/blobs/{each}").status for each in (kept, gone, past_the_end, unknown_volume)]
                assert by_id == [200, 404, 503, 503]
                rest = [f"GET /{BUCKET}/a/name", f"GET /{BUCKET}/no/name", f"GET /{BUCKET}", "GET /v1/status"]
                rest += [f"PUT /{BUCKET}/b", "POST /v1/blobs", f"DELETE /v1/blobs/{kept}"]
                assert {http.ask(*each.split(), b"").status for each in rest} == {503}
            finally:
                postgres.start()
            ledger.let_work()
        assert not ledger.failed_reads
        ledger.check_intact()


def test_a_commit_whose_answer_is_lost_is_503_and_the_object_is_whole(make_cluster, postgres):
    with (
        PostgresProxy(postgres.new_database()) as proxy,
        make_cluster("--dead-after", "3s", catalog=proxy.url) as cluster,
    ):
        ledger, body = Ledger(cluster), random.Random(1).randbytes(100_000)
        proxy.drop_after_commit(containing=b"in/doubt")
        with cluster.open(retries=0) as store:
            assert ledger.write(store, "in/doubt", body) is None and proxy.dropped
        intents = "SELECT count(*) FROM hayrick.intents"
        assert postgres.sql(intents, proxy.url) != "0"
        wait_until(lambda: postgres.sql(intents, proxy.url) == "0", "the sweep for orphans has been")
        ledger.possible["in/doubt"] = [body]
        ledger.check_intact()


def test_a_leader_that_was_paused_past_its_lease_changes_nothing(make_cluster):
    with make_cluster("--dead-after", "6s", "--volume-size", "256KiB", stores=4) as cluster:
        ledger, first, second = Ledger(cluster), cluster.gateways[0], cluster.add_gateway()
        deleted = ledger.fill()[0]
        assert leader_of(cluster, 1) == first.url
        with ledger.under_load(writers=4, gateways=(0, 1)), cluster.open(1) as store:
            signal_all(first.process, signal.SIGSTOP)
            cluster.stores[0].pause()
            wait_until(lambda: leader_of(cluster, 1) == second.url, "the other gateway leads")
            wait_until(lambda: ledger.write(store, deleted, None), "a delete goes through")
            ledger.let_work()
            cluster.stores[0].resume()
            signal_all(first.process, signal.SIGCONT)
            assert Client(first.port).get(f"/v1/blobs/{deleted}").status in (404, 503)
            wait_until(lambda: "no longer leads" in first.log(), "the first gateway steps down")
            ledger.let_work()
        assert leader_of(cluster) == second.url
        ledger.check_intact()


def test_killing_the_leader_and_a_member_during_changes_of_stamp_loses_nothing(make_cluster):
    """tests/stamps strikes at each step. Here real processes die wherever they happen to be."""
    with make_cluster("--dead-after", "4s", "--volume-size", "64KiB") as cluster:
        ledger = Ledger(cluster)
        ledger.fill(200)
        with ledger.under_load(writers=3):
            for victim, other in (cluster.stores[:2], cluster.stores[1:]):
                changes = cluster.log().count("is now on")
                victim.kill()
                wait_until(lambda before=changes: cluster.log().count("is now on") > before, "the stamps change")
                signal_all(cluster.gateways[0].process, signal.SIGKILL)
                cluster.add_gateway(at=0)
                victim.start()
                wait_until(lambda: "is now on" in cluster.log(), "the store is being taken back")
                other.kill()
                other.start()
                ledger.let_work()
        ledger.check_intact()


def test_everything_is_killed_and_started_in_the_least_helpful_order(make_cluster, postgres):
    with make_cluster(stores=0, workers=2) as cluster:
        for store in [cluster.new_store().launch() for _ in range(2)]:
            store.joined()
        third = cluster.add_gateway(has_store=True)
        cluster.wait_until_whole()
        ledger = Ledger(cluster)
        ledger.fill()
        with ledger.under_load(gateways=(0, 1)):
            postgres.stop()
            for each in (*cluster.gateways, *cluster.stores):
                signal_all(each.process, signal.SIGKILL)
                each.process.wait()
        try:
            for store in cluster.stores:
                store.launch()
                wait_until(lambda store=store: "Waiting to join" in store.log(), "the store waits for a gateway")
            with ThreadPoolExecutor(1) as pool:
                starting = pool.submit(cluster.add_gateway, at=0)
                logs = cluster.root.glob
                wait_until(
                    lambda: any("Waiting for the catalog" in each.read_text() for each in logs("gateway0-*.log")),
                    "it waits",
                )
                postgres.start()
                starting.result()
        except BaseException:
            postgres.stop(), postgres.start()
            raise
        assert cluster.add_gateway(at=1, has_store=True).url == third.url
        for store in cluster.stores:
            store.joined()
        ledger.check_intact()


def test_safe_mode_at_the_start_and_by_hand(make_cluster):
    with make_cluster("--dead-after", "20s") as cluster, cluster.open(retries=0) as store:
        ledger, (first, second, third) = Ledger(cluster), cluster.stores
        blob_id, bucket = ledger.fill()[0], store.bucket(BUCKET)

        def assert_only_reads_work():
            assert store.get(blob_id) in ledger.possible[blob_id] and list(bucket.list())
            assert Client(cluster.port).get("/v1/health").status == 200

        assert cluster.say("safemode", "enter").startswith("Safe mode is on: an operator")
        writes = [lambda: store.put(b"x"), lambda: store.delete(blob_id), lambda: bucket.put("a", b"x"), store.compact]
        for write in (*writes, lambda: store.bucket("another", create=True), lambda: store.fsck(repair=True)):
            with pytest.raises(hayrick.Unavailable, match="safe mode"):
                write()
        assert_only_reads_work()
        assert cluster.say("safemode", "leave") == cluster.say("safemode", "status") == "Safe mode is off.\n"

        for each in (*cluster.stores, cluster.gateways[0]):
            each.stop()
        files = {path: path.read_bytes() for each in cluster.stores for path in each.volumes().values()}
        cluster.add_gateway(at=0)
        assert cluster.status()["safe_mode"]
        wait_until(lambda: "; 0 of " in cluster.status()["safe_mode_reason"], "it counts the volumes")
        with pytest.raises(hayrick.Unavailable):
            store.get(blob_id)
        with pytest.raises(hayrick.Unavailable, match="safe mode"):
            store.put(b"x")
        first.launch(), second.launch()
        wait_until(lambda: f"{third.url} to report, for 5 s" in cluster.status()["safe_mode_reason"], "it has enough")
        assert all(path.read_bytes() == content for path, content in files.items())
        wait_until(lambda: Client(cluster.port).get(f"/v1/blobs/{blob_id}").status == 200, "reads work")
        assert_only_reads_work()
        wait_until(lambda: not cluster.status()["safe_mode"], "the extension is over")
        ledger.fill()
        third.start()
        ledger.check_intact()


def test_a_leader_that_cannot_reach_the_stores_lets_another_lead_however_often_it_has_tried(make_cluster):
    with make_cluster("--dead-after", "3s", stores=0) as cluster:
        mistyped = {"HAYRICK_CLUSTER_SECRET": "mistyped"}
        stores, healthy = [cluster.new_store() for _ in range(3)], cluster.gateways[0]
        cut_off = cluster.add_gateway(env=mistyped)  # No store is there yet to give it away.
        for store in [store.launch() for store in stores]:
            store.joined()
        cluster.wait_until_whole()
        ledger = Ledger(cluster)
        ledger.fill()
        flags = "--no-store", "--catalog", cluster.catalog
        assert "SECRET is another" in refusal_to_serve(cluster.root / "third", *flags, **mistyped)
        healthy.stop()
        wait_until(lambda: cut_off.log().count("This gateway leads") == 2, "it has resigned, and come back")
        cluster.add_gateway(at=0)
        wait_until(lambda: leader_of(cluster) == healthy.url, "it has resigned again")
        assert "is dead" not in cut_off.log()  # For longer than --dead-after, but safe mode was waiting for them.
        cluster.wait_until_whole()
        ledger.fill()
        ledger.check()
