"""Bad bytes in one copy, and in all."""

import http.client
import random
from contextlib import closing

import pytest

import hayrick
from tests.cluster.load import flip
from tests.http.talk import SIGNED, Client
from tests.support.cluster import Cluster
from tests.support.server import wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    with Cluster(tmp_path_factory.mktemp("damage"), postgres.new_database(), "--copies", "3") as running:
        yield running


@pytest.fixture
def store(cluster):
    with cluster.open() as opened:
        yield opened


def marked(size, seed):
    data = random.Random(seed).randbytes(size)
    return data, data[size // 2 :][:16]


def damage(stores, marker):
    assert all(any(flip(path, marker) for path in each.volumes().values()) for each in stores)


@pytest.mark.parametrize("size", [1000, 300_000, 20_000_000])
def test_one_bad_copy_gives_the_right_bytes_and_is_mended(cluster, store, size):
    data, marker = marked(size, size)
    store.bucket("damage", create=True).put(name := str(size), data)
    damage(cluster.stores[:1], marker)
    client, middle = Client(cluster.port), slice(size // 2 - 10, size // 2 + 10)

    def is_mended():
        assert client.get(f"/damage/{name}").body == data
        assert client.get(f"/damage/{name}", {"range": f"bytes={middle.start}-{middle.stop - 1}"}).body == data[middle]
        return any(marker in path.read_bytes() for path in cluster.stores[0].volumes().values())

    wait_until(is_mended, "a read has met the damage, and the copy is mended")
    cluster.assert_copies_equal()


def test_fsck_names_a_bad_copy_and_a_scrub_finds_damage_even_among_the_dead(cluster, store):
    (live, live_marker), (dead, dead_marker) = marked(1000, 1), marked(1000, 2)
    live_id, dead_id = store.put_many([live, dead])
    store.delete(dead_id)
    damage(cluster.stores[1:2], dead_marker)
    (finding,) = store.fsck().findings
    assert finding.kind == "damaged_copy" and cluster.stores[1].url in finding.message and not finding.repaired
    assert any("mended" in task.message for task in store.scrub())
    cluster.assert_copies_equal()

    damage(cluster.stores[:2], live_marker)
    assert store.fsck(repair=True).ok and store.get(live_id) == live
    cluster.assert_copies_equal()


def test_a_compaction_fetches_a_damaged_needle_from_another_copy(cluster, store):
    bodies = [marked(1000, seed) for seed in range(10, 20)]
    ids = store.put_many(data for data, _ in bodies)
    store.delete_many(ids[5:])
    for each, (_, marker) in zip(cluster.stores, bodies, strict=False):
        damage([each], marker)  # Whichever is the primary has one.
    store.compact()
    cluster.assert_copies_equal()
    assert store.get_many(ids) == [data for data, _ in bodies[:5]] + [None] * 5
    assert store.fsck().ok and not cluster.status()["bytes_set_aside"]


@pytest.mark.parametrize("size", [1000, 20_000_000])
def test_damage_in_every_copy_is_never_a_completed_answer(cluster, store, size):
    data, marker = marked(size, size + 1)
    (bucket := store.bucket("damage", create=True)).put("lost", data)
    damage(cluster.stores, marker)
    for headers in ({}, {"range": f"bytes={size // 2}-{size // 2 + 9}"}):
        with closing(http.client.HTTPConnection("127.0.0.1", cluster.port, timeout=30)) as connection:
            connection.request("GET", "/damage/lost", headers=SIGNED | headers)
            if (answer := connection.getresponse()).status != 500:
                with pytest.raises((http.client.IncompleteRead, ConnectionError)):
                    answer.read()
    assert [(each.kind, each.name) for each in store.fsck().findings] == [("damaged_object", "lost")]
    assert store.fsck(forget=True).ok
    with pytest.raises(hayrick.NotFound):
        bucket.get("lost")
    store.compact()
    assert store.fsck().ok
