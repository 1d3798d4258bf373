"""Each request has a connection of its own, so requests and scrapes fall to either worker."""

import gzip
import json
import os
import signal

import pytest

import hayrick
from hayrick.limits import MiB
from hayrick.web.outbox import HELD_BODY_BYTES_MAX
from tests.http.talk import Client, Line, basic, request
from tests.metrics.scrapes import Gain, Scrape, promtool
from tests.support.cluster import KEYS
from tests.support.memcached import Memcached
from tests.support.server import wait_until

THROUGH_ASGI = {"connection": "close"}


def test_every_path_counts_each_request_and_its_bytes_once(server):
    client = Client(server.port)
    bucket, gain = client.new_bucket(), Gain(server)
    for headers in [None] * 7 + [THROUGH_ASGI] * 3:
        assert len(client.get(client.new_blob(bytes(100), headers), headers).body) == 100
        client.put(f"{bucket}/name", bytes(30), headers)
        assert len(client.get(f"{bucket}/name", headers).body) == 30
    large = client.new_blob(bytes(9 * MiB))
    assert len(client.get(large).body) == 9 * MiB
    assert client.ask("HEAD", large).status == 200
    assert client.get(large, {"range": "bytes=0-9"}).status == 206
    assert client.ask("DELETE", large).status == 204
    refusal = client.get(large)

    assert [gain("requests_total", api="blobs", code=code) for code in "200 201 204 206 404".split()] == [
        12,
        11,
        1,
        1,
        1,
    ]
    assert gain("request_duration_seconds_count", api="blobs", operation="read") == 14
    assert gain("request_duration_seconds_count", api="blobs", operation="delete") == 1
    assert 0 < gain("request_duration_seconds_sum", api="blobs", operation="read") < 60
    assert gain("received_bytes_total", api="blobs") == 1000 + 9 * MiB
    assert gain("sent_bytes_total", api="blobs", operation="read") == 1010 + 9 * MiB + len(refusal.body)
    assert [gain("requests_total", api="s3", operation=each, code="200") for each in ("read", "write")] == [10, 10]
    assert gain("received_bytes_total", api="s3") == gain("sent_bytes_total", api="s3") == 300


@pytest.mark.parametrize("size", [1, HELD_BODY_BYTES_MAX + 1])
def test_a_client_that_has_its_answer_finds_it_counted(server, size):
    path, gain = Client(server.port).new_blob(bytes(size)), Gain(server)
    with Line(server.port) as line:
        for _ in range(3):  # The first may find the volume closed, and leave the lane.
            assert len(line.ask(request("GET", path)).body) == size
        assert gain("sent_bytes_total", api="blobs", operation="read") == 3 * size


def test_pipelined_and_refused_requests_count_as_they_were_answered(server):
    path, gain = Client(server.port).new_blob(b"x"), Gain(server)
    with Line(server.port) as line:
        line.send((request("POST", "/v1/blobs", b"abc") + request("GET", path)) * 3)
        assert [line.answer().status for _ in range(6)] == [201, 200] * 3
        assert line.ask(b"not HTTP\r\n\r\n").status == 400
    with Line(server.port) as line:
        line.send(request("POST", "/v1/blobs", headers={"transfer-encoding": "chunked"}))
        assert line.ask(b"no chunk\r\n").status == 400
    wait_until(lambda: gain("requests_total", api="blobs", code="400"), "the broken upload is counted")

    assert [gain("requests_total", api="blobs", code=code) for code in ("200", "201", "400")] == [3, 3, 1]
    assert gain("requests_total", api="unknown") == 1


def test_labels_follow_the_front_and_hold_nothing_that_a_user_wrote(server):
    client = Client(server.port)
    bucket, gain = client.new_bucket(), Gain(server)
    client.get("/v1/blobs/marker", {"host": f"{bucket[1:]}.s3.localhost"})
    client.ask("PURGE", "/marker/marker")
    client.get("/v1/marker")
    client.get("/v1/photos/marker")
    client.get("/v1/buckets/marker")
    client.get("/v1/files/marker")
    client.get("/webhdfs/v1/marker?op=marker")
    with hayrick.open(server.url, **KEYS) as store:
        store.get_many(ids := store.put_many([b"a", b"b"]))
        store.delete_many(ids)

    apis = {api: gain("requests_total", api=api) for api in ("blobs", "s3", "photos", "buckets", "files", "webhdfs")}
    assert apis == {"blobs": 0, "s3": 2, "photos": 1, "buckets": 1, "files": 1, "webhdfs": 1}
    assert [gain("requests_total", api="batch", operation=each) for each in ("read", "write", "delete")] == [1, 1, 1]
    assert not [word for word in ("marker", "PURGE", bucket[1:]) if word in Scrape(server).text]


def test_syncs_space_and_upkeep(server, tmp_path):
    with hayrick.open(server.url, **KEYS) as store:
        store.put(b"so that there is a volume")
        gain = Gain(server)
        ids = store.put_many([bytes(1000)] * 50)
        assert gain("sync_duration_seconds_count", store=server.url) == gain("batch_size_count") == 1
        assert gain("batch_size_sum") == gain("needles") == 50
        assert (gain("batch_size_bucket", le="32.0"), gain("batch_size_bucket", le="64.0")) == (0, 1)
        assert gain("sync_duration_seconds_sum") > 0
        assert 50_000 < gain("live_bytes") < gain("written_bytes_total") < 60_000
        store.delete_many(ids)
        assert gain("batch_size_sum") == 100
        assert gain("reclaimable_bytes") > 50_000

        tasks = store.scrub(rate="unlimited")
        assert gain("tasks_finished_total", kind="scrub", state="done") == len(tasks) > 0
        assert gain("task_bytes_total", kind="scrub") >= sum(task.bytes_total for task in tasks) > 0

        assert Scrape(server).values("checkpoint_age_seconds") == []
        hayrick.checkpoint(store, tmp_path)
        assert [age < 60 for age in Scrape(server).values("checkpoint_age_seconds")] == [True]

        store.admin.set_safe_mode(True)
        assert Scrape(server)("safe_mode") == 1
        store.admin.set_safe_mode(False)
        assert Scrape(server).values("safe_mode") == [0]


def test_each_read_by_id_is_one_hit_or_one_miss(server):
    client = Client(server.port)
    with hayrick.open(server.url, **KEYS) as store, Memcached() as cache:
        path = client.new_blob(b"cached")
        store.admin.change_delivery(cache=[cache.address], cache_admit="neither")
        try:
            with Line(server.port) as line:
                wait_until(lambda: "x-hayrick-cache" in line.ask(request("GET", path)).headers, "it is cached")
                gain = Gain(server)
                cache.client.flush_all()
                assert [line.ask(request("GET", path)).status for _ in range(4)] == [200] * 4
                assert line.ask(request("GET", f"/v1/blobs/{'0' * 40}")).status == 404
            assert (gain("cache_hits_total"), gain("cache_misses_total")) == (3, 2)
            assert [gain("requests_total", api="blobs", code=code) for code in ("200", "404")] == [4, 1]
            assert Scrape(server)("cache_up", cache=cache.address) == 1
        finally:
            store.admin.change_delivery(cache=[])


def test_only_an_observer_may_scrape(server):
    with hayrick.open(server.url, **KEYS) as store:
        store.admin.add_user("ordinary")
        key = store.admin.add_key("ordinary")
    assert Client(server.port, {}).get("/v1/metrics").status == 401
    assert (
        Client(server.port, {"authorization": basic(key.access_key, key.secret_key)}).get("/v1/metrics").status == 403
    )


def test_promtool_takes_a_compressed_scrape(server):
    Client(server.port).new_blob(b"x")
    answer = Client(server.port).get("/v1/metrics", {"accept-encoding": "gzip"})
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
    text = gzip.decompress(answer.body).decode()
    assert "hayrick_requests_total{" in text
    promtool("check", "metrics", text=text)


def test_all_workers_have_the_traffic(server, probes):
    def samples_in(pid):
        (path := probes / str(pid)).unlink(missing_ok=True)
        os.kill(pid, signal.SIGUSR1)
        wait_until(path.exists, "the worker has answered")
        return json.loads(path.read_text())

    Client(server.port).new_blob(b"x")
    one, other = server.worker_pids()
    wait_until(lambda: any(sample["writes_per_s"] for sample in samples_in(one)), "a sample has a write")
    first = samples_in(one)
    assert samples_in(other)[: len(first)] == first


def test_counters_outlive_the_workers(server):
    client = Client(server.port)
    for _ in range(20):
        client.get(client.new_blob(b"x"))
    before, workers = Scrape(server), server.worker_pids()
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: len(set(server.worker_pids()) - set(workers)) == 2, "both are replaced")

    after = Scrape(server)
    assert not [series for series, value in before.counters().items() if after.counters()[series] < value]
    assert after("worker_restarts_total") == before("worker_restarts_total") + 2
    client.new_blob(b"x")
    assert Scrape(server)("requests_total", code="201") == before("requests_total", code="201") + 1
