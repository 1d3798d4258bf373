"""/v1/services, on one box and on a cluster."""

import socket
from contextlib import closing

import pytest

import hayrick
from hayrick.catalog.edits import SwapLease
from hayrick.catalog.postgres import connect_postgres
from hayrick.host import Host
from hayrick.server.addresses import advertised_gateway, parse_gateway_url
from hayrick.upgrade.any_postgres import AnyPostgres
from tests.discovery.helpers import listed, on_the_roll, states, wait_until_all_are_live
from tests.http.talk import Client, basic
from tests.support.cluster import KEYS
from tests.support.memcached import Memcached
from tests.support.server import Server, wait_until


def essentials(services):
    return [(each["url"], each["state"], *each["roles"]) for each in services]


def test_one_box_is_wherever_the_asker_found_it(box):
    found = listed(box)
    assert essentials(found["gateways"]) == [(box.url, "live", "leader")]
    assert (essentials(found["stores"]), found["caches"]) == ([(box.url, "live", "writable")], [])
    proxied = {"x-forwarded-host": "hay.example", "x-forwarded-proto": "https"}
    assert listed(box, headers=proxied)["gateways"][0]["url"] == "https://hay.example"
    (group,) = listed(box, "?format=prometheus", proxied)
    assert (group["targets"], group["labels"]["__scheme__"]) == (["hay.example"], "https")
    assert listed(box, "?format=prometheus", {"host": "[no host"})[0]["targets"] == [f"127.0.0.1:{box.port}"]


def test_any_key_learns_the_gateways_and_only_an_observer_the_rest(box):
    with hayrick.open(box.url, **KEYS) as store:
        store.admin.add_user("plain"), store.admin.add_user("watcher", is_admin=True)
        plain, watcher = (store.admin.add_key(name, read_only=True) for name in ("plain", "watcher"))

    def fields(key, query=""):
        return listed(box, query, {"authorization": basic(key.access_key, key.secret_key)}).keys() - {"age_s"}

    assert fields(plain) == fields(watcher, "?only_gateways=true") == {"cluster_id", "gateways"}
    assert fields(watcher) == {"cluster_id", "gateways", "stores", "caches"}
    for route in ("services", "services?format=prometheus", "openapi.json"):
        assert Client(box.port, {}).get(f"/v1/{route}").status == 401
    for query, word in [("format=consul", b"$.format"), ("fromat=json", b"fromat")]:
        answer = Client(box.port).get(f"/v1/services?{query}")
        assert answer.status == 400 and word in answer.body


def test_a_cache_is_seen_to_die(box):
    with Memcached() as cache, hayrick.open(box.url, **KEYS) as store:
        store.admin.change_delivery(cache=cache.address)
        try:
            assert essentials(listed(box)["caches"]) == [(f"memcached://{cache.address}", "live")]
            cache.kill()
            assert listed(box)["caches"][0]["state"] == "dead"
        finally:
            store.admin.change_delivery(cache="off")


def test_a_mirror_lists_only_itself(cluster, tmp_path):
    with Server(tmp_path / "mirror", "--mirror-of", cluster.url) as mirror:
        wait_until(lambda: states(mirror) == {mirror.url: "live"}, "the mirror has its first copy")
        found = listed(mirror)
    assert essentials(found["gateways"]) == [(mirror.url, "live", "leader", "mirror")]
    assert essentials(found["stores"]) == [(mirror.url, "live", "read-only", "mirror")]
    assert found["cluster_id"] != listed(cluster.gateways[0])["cluster_id"]


def test_every_gateway_lists_the_cluster(cluster):
    wait_until_all_are_live(cluster)
    leader = cluster.status()["leader"]
    expected = [(each.url, "live", "leader" if each.url == leader else "follower") for each in cluster.gateways]
    for gateway in cluster.gateways:
        assert sorted(essentials(listed(gateway)["gateways"])) == sorted(expected)
        assert essentials(listed(gateway)["stores"]) == [(cluster.stores[0].url, "live", "writable")]
    groups = {group["targets"][0]: group["labels"] for group in listed(gateway, "?format=prometheus")}
    assert groups.keys() == {f"127.0.0.1:{each.port}" for each in cluster.gateways}
    labels = groups[f"127.0.0.1:{cluster.gateways[1].port}"]
    assert [labels[f"__{each}"] for each in ("scheme__", "metrics_path__", "meta_hayrick_zone")] == [
        "http",
        "/v1/metrics",
        "east",
    ]


def test_a_gateway_comes_and_goes_without_a_trace_in_the_catalogs_history(cluster):
    url = "https://fourth.example"
    with closing(connect_postgres(Host(), cluster.catalog)) as catalog, closing(AnyPostgres(cluster.catalog)) as same:
        fourth = cluster.add_gateway("--advertise-gateway", "HTTPS://Fourth.example:443/")
        cluster.gateways.pop()
        started = catalog.last_edit_number()
        with fourth:
            wait_until(lambda: states(cluster.gateways[0]).get(url) == "live", "the first gateway sees the fourth")
            images = b"".join([*catalog.image(), *same.image(0)])
        wait_until_all_are_live(cluster)
        assert b"fourth" not in images
        assert {type(edit) for _, edit in catalog.edits_after(started, 1000) if "weight" not in str(edit)} <= {
            SwapLease
        }


def test_loopback_is_given_only_to_those_who_are_on_it(cluster, postgres):
    first, afar = cluster.gateways[0], {"x-forwarded-host": "hay.example"}
    with on_the_roll(cluster, postgres, "http://localhost:1"):
        assert states(first).keys() == {None, *(each.url for each in cluster.gateways)}
        assert [each["url"] for each in listed(first, headers=afar)["gateways"]] == [None] * 4
        assert listed(first, "?format=prometheus", afar) == []


def test_while_the_catalog_is_down_it_says_what_it_last_knew(cluster, postgres):
    wait_until_all_are_live(cluster)
    first, before = cluster.gateways[0], listed(cluster.gateways[0])
    postgres.stop()
    try:
        wait_until(lambda: listed(first)["age_s"] > 2, "a silent gateway would be stale by now")
        assert states(first) == {each.url: "degraded" if each is first else "live" for each in cluster.gateways}
        assert listed(first)["stores"] == before["stores"]
    finally:
        postgres.start()
    wait_until_all_are_live(cluster)
    cluster.wait_until_whole()


def test_a_gateway_on_all_interfaces_goes_by_its_machines_name():
    for wildcard in ("0.0.0.0", "::"):
        assert advertised_gateway(wildcard, "https://127.0.0.1:8420", None) == f"https://{socket.gethostname()}:8420"
        assert advertised_gateway(wildcard, "http://[::1]:8420", "node7:8421") == "http://node7:8420"
    assert advertised_gateway("g1.example", "https://10.0.0.1:8420", "node7:8421") == "https://g1.example:8420"


@pytest.mark.parametrize("text", ["g1.example", "http://0.0.0.0:1", "http://a/b", "ftp://a", "http://me:hunter2@a"])
def test_what_a_gateway_cannot_advertise(text):
    with pytest.raises(hayrick.Invalid) as caught:
        parse_gateway_url(text)
    assert "hunter2" not in str(caught.value)
