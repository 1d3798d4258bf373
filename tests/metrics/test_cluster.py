"""One cluster with two copies: a gateway that has a store of its own, and two more stores."""

import json
import re

import pytest

import hayrick
from tests.http.talk import Client, basic
from tests.metrics.scrapes import ALERTS, PAGE, Gain, Scrape, promtool
from tests.support.cluster import SECRET_ENV, Cluster
from tests.support.memcached import Memcached
from tests.support.server import Server, wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    flags, root = ("--copies", "2", "--dead-after", "4s"), tmp_path_factory.mktemp("metrics")
    with Cluster(root, postgres.new_database(), *flags, stores=0, workers=2, has_store=True) as cluster:
        for store in [cluster.new_store(None, 1, "--log-format", "json").launch() for _ in range(2)]:
            store.joined()
        cluster.wait_until_whole()
        yield cluster


def test_a_gateway_has_its_requests_and_the_syncs_of_every_store(cluster):
    gateway = cluster.gateways[0]
    client = Client(gateway.port)
    client.new_blob(b"so that writes are under way")
    gain = Gain(gateway)
    with cluster.open() as store:
        ids = store.put_many([bytes(1000)] * 20)
    for blob_id in [*ids[:5], "0" * 40]:
        client.get(f"/v1/blobs/{blob_id}")

    status = cluster.status()
    changes = {store["url"]: gain("batch_size_sum", store=store["url"]) for store in status["stores"]}
    holders = next(volume["copies"] for volume in status["volumes"] if volume["id"] == ids[0][:16])
    assert changes == {url: 20 * (url in holders) for url in changes}
    assert all(gain("sync_duration_seconds_sum", store=url) > 0 for url in holders)
    assert [gain("requests_total", api="blobs", code=code) for code in ("200", "404")] == [5, 1]
    scrape = Scrape(gateway)
    assert scrape.values("store_up") == [1, 1, 1] and len(scrape.values("written_bytes_total")) == 3
    assert (scrape("stores", state="live"), scrape("failures_survivable")) == (3, 1)
    assert "/v1/blobs" not in gateway.log(), "the access log is off unless it is asked for"
    assert all(json.loads(line)["pid"] for line in cluster.stores[0].log().splitlines())


def test_the_alerts_and_the_page_name_what_is_exported(cluster, tmp_path):
    with cluster.open() as store, Memcached() as cache:
        store.get(store.put(b"x"))
        hayrick.checkpoint(store, tmp_path / "checkpoints")
        store.admin.change_delivery(cache=[cache.address])
        scrapes = [wait_until(lambda: (it := Scrape(cluster.gateways[0])).values("cache_up") and it, "it has a cache")]
        store.admin.change_delivery(cache=[])
    with Server(tmp_path / "mirror", "--mirror-of", cluster.url, "--no-request-metrics", env=SECRET_ENV) as mirror:
        scrapes.append(wait_until(lambda: (it := Scrape(mirror)).values("mirror_lag_seconds") and it, "it is level"))
    assert scrapes[1]("mirror_lag_seconds") < 60 and scrapes[1]("needles") > 0
    assert scrapes[1].values("requests_total") == []

    samples = [sample for scrape in scrapes for sample in scrape.samples]
    selectors = re.findall(r"(hayrick_\w+)(?:{(.*?)})?", ALERTS.read_text())
    assert len(selectors) > 20
    for name, matchers in selectors:
        labels = [sample.labels for sample in samples if sample.name == name]
        assert labels, name
        for label, operator, wanted in re.findall(r'(\w+)(=~?|!=)"(.*?)"', matchers):
            seen = {each[label] for each in labels}
            assert label == "code" or operator == "!=" or seen >= set(wanted.split("|")), (name, label)
    exported = {name for scrape in scrapes for name in re.findall(r"# TYPE (\w+)", scrape.text)}
    rows = re.findall(r"^\| (`hayrick_.*?) \|", PAGE.read_text(), re.MULTILINE)
    assert set(re.findall(r"hayrick_\w+", " ".join(rows))) == exported
    for scrape in scrapes:
        promtool("check", "metrics", text=scrape.text)


def test_a_lost_store_shows_and_so_does_its_repair(cluster):
    gateway = cluster.gateways[0]
    victim, gain = max(cluster.stores, key=lambda store: len(store.volumes())), Gain(gateway)
    victim.kill()
    scrape = Scrape(gateway)
    assert scrape.values("store_up", store=victim.url) == [0]
    assert scrape.values("store_free_bytes", store=victim.url) == []
    assert scrape("volumes_short_of_copies") > 0 and scrape.values("failures_survivable") == [0]

    wait_until(lambda: cluster.state_of(victim) == "dead", "it counts as dead")
    cluster.wait_until_whole()
    scrape = Scrape(gateway)
    assert scrape("stores", state="dead") == 1 and scrape.values("volumes_short_of_copies") == [0]
    assert gain("tasks_finished_total", kind="repair", state="done") > 0
    assert gain("task_bytes_total", kind="repair") > 0
    victim.start()
    cluster.wait_until_whole()
    wait_until(lambda: Scrape(gateway).values("store_up") == [1, 1, 1], "the gateway's map has the store back")


def test_a_scraper_is_answered_while_the_catalog_is_down(cluster, postgres):
    gateway = cluster.gateways[0]
    with cluster.open() as store:
        store.admin.add_user("prometheus", is_admin=True)
        keys = [store.admin.add_key("prometheus", read_only=True) for _ in range(3)]
        regular, revoked, unseen = ({"authorization": basic(key.access_key, key.secret_key)} for key in keys)
        Scrape(gateway, revoked)
        store.admin.revoke_key(keys[1].access_key)
    assert Client(gateway.port, revoked).get("/v1/metrics").status == 401
    before = Scrape(gateway, regular)
    assert before("catalog_up") == 1

    postgres.stop()
    try:
        for headers in revoked, unseen, {"authorization": basic(keys[0].access_key, "wrong")}:
            wait_until(lambda h=headers: Client(gateway.port, h).get("/v1/metrics").status == 503, "it is refused")
        for scrape in [Scrape(gateway), *(Scrape(gateway, regular) for _ in range(6))]:
            assert scrape.values("catalog_up") == [0]
            assert scrape.values("volumes") == before.values("volumes")
            assert scrape("status_age_seconds") > before("status_age_seconds")
            assert scrape("batch_size_count") >= before("batch_size_count") > 0
    finally:
        postgres.start()
    wait_until(lambda: Scrape(gateway, regular)("catalog_up"), "the catalog is back")
