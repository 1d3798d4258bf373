"""The routes for tasks, fsck and times to live."""

import json
from base64 import b64encode

import pytest

from tests.http.talk import Client, basic
from tests.support.server import Server, wait_until

HOUR_NS = 3600 * 10**9


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One of its own, so that there is little to compact and to check."""
    with Server(tmp_path_factory.mktemp("upkeep") / "data") as server:
        yield server


@pytest.mark.parametrize("headers", [{}, {"authorization": basic("tester", "wrong")}])
def test_each_route_needs_the_keys(server, client, bucket, headers):
    ttl, before = f"/v1/buckets{bucket}/ttl", client.get("/v1/tasks").json()
    routes = [("POST", f"/v1/{what}", b"{}") for what in ("compact", "scrub", "fsck")]
    for route in (*routes, ("GET", "/v1/tasks"), ("GET", ttl), ("PUT", ttl, b'{"ttl": 1}')):
        assert Client(server.port, headers).ask(*route).error == (401, "Unauthorized")
    assert client.get(ttl).json() == {"ttl_ns": 0} and client.get("/v1/tasks").json() == before


def test_wrong_methods(client, bucket):
    routes = dict.fromkeys(["compact", "scrub", "fsck"], "POST")
    for route, allowed in (routes | {"tasks": "GET, HEAD", f"buckets{bucket}/ttl": "GET, HEAD, PUT"}).items():
        answer = client.ask("DELETE", f"/v1/{route}")
        assert (answer.status, answer.headers["allow"]) == (405, allowed)


def test_bad_bodies(client, bucket):
    client.new_blob(b"so that there is a volume")
    malformed = ["{", "[]", "null", '{"unknown": 1}', "[" * 2000, b'{"\xff": 1}']
    rates = [json.dumps({"rate": rate}) for rate in ("fast", -1, 1, True, [])]
    ttls = [json.dumps({"ttl": ttl}) for ttl in (0, -1, None, "soon", True, 1e300, 1 << 70)]
    routes = {
        ("POST", "/v1/compact"): rates,
        ("POST", "/v1/scrub"): rates,
        ("POST", "/v1/fsck"): ['{"mode": "destroy"}', '{"mode": null}', '{"repair": true}'],
        ("PUT", f"/v1/buckets{bucket}/ttl"): ["", *ttls],
    }
    for route, bodies in routes.items():
        for body in malformed + bodies:
            assert client.ask(*route, body).error == (400, "InvalidArgument"), (route, body)
        assert client.ask(*route, b" " * 70_000).error == (413, "EntityTooLarge")


def test_an_absurd_rate_is_refused(client):
    client.new_blob(b"so that there is a volume")
    for rate in (1 << 70, "9" * 400):
        assert client.ask("POST", "/v1/scrub", json.dumps({"rate": rate})).error == (400, "InvalidArgument")


@pytest.mark.parametrize("kind", ["compact", "scrub"])
@pytest.mark.parametrize(("body", "bytes_per_s"), [(None, 64 << 20), ('{"rate": "unlimited"}', 0)])
def test_tasks_are_queued_and_then_done(client, kind, body, bytes_per_s):
    def states():
        tasks = client.get("/v1/tasks").json()["tasks"]
        return {task["state"] for task in tasks if (task["kind"], task["created_ns"]) == (kind, queued["created_ns"])}

    client.ask("DELETE", client.new_blob(b"garbage"))
    answer = client.ask("POST", f"/v1/{kind}", body)
    queued = answer.json()["tasks"][0]
    assert (answer.status, queued["kind"], queued["state"], queued["bytes_per_s"]) == (202, kind, "queued", bytes_per_s)
    wait_until(lambda: states() == {"done"}, "the tasks are done")


@pytest.mark.parametrize("body", [None, '{"mode": "repair"}', '{"mode": "forget"}'])
def test_fsck_answers_in_lines(client, body):
    client.new_object(b"x")
    answer = client.ask("POST", "/v1/fsck", body)
    assert (answer.status, answer.headers["content-type"]) == (200, "application/x-ndjson")
    events = [json.loads(line)["checked"] for line in answer.body.splitlines()]
    assert [event["finished"] for event in events] == [False] * (len(events) - 1) + [True]
    assert events[-1]["names"] > 0 and events[-1]["needles"] > 0


def test_no_cache_keeps_an_answer_past_its_expiry(either, store):
    def max_age(answer):
        return int(answer.headers["cache-control"].removeprefix("public, max-age="))

    cached = {"cache-control": "public, max-age=7200"}
    soon, late = (store(b"x", cached | {"x-hayrick-ttl": ttl}) for ttl in ("10m", "7d"))
    etag = either.get(soon).headers["etag"]
    for method, headers in [
        ("GET", {}),
        ("HEAD", {}),
        ("GET", {"range": "bytes=0-0"}),
        ("GET", {"if-none-match": etag}),
    ]:
        answer = either.ask(method, soon, headers=headers)
        assert 0 < max_age(answer) <= 600 and int(answer.headers["x-hayrick-expires-ns"]) > 0
    assert max_age(either.get(late)) == 7200
    forever = either.get(store(b"x", cached | {"x-hayrick-ttl": "never"}))
    assert max_age(forever) == 7200 and "x-hayrick-expires-ns" not in forever.headers


def test_what_has_expired_is_a_404(either, store):
    path = store(b"x", {"x-hayrick-ttl": "50ms"})
    assert wait_until(lambda: (answer := either.get(path)).status != 200 and answer, "it expires").status == 404


def test_a_replaced_blob_keeps_its_expiry_unless_told_otherwise(either):
    def expiry():
        return either.get(path).headers.get("x-hayrick-expires-ns")

    path = either.new_blob(b"1", {"x-hayrick-ttl": "1h"})
    first = expiry()
    either.put(path, b"2")
    assert expiry() == first is not None
    either.put(path, b"3", {"x-hayrick-ttl": "2h"})
    assert int(expiry()) >= int(first) + HOUR_NS
    either.put(path, b"4", {"x-hayrick-ttl": "never"})
    assert expiry() is None


@pytest.mark.parametrize("ttl", ["0", "-5", "soon", "", "1000y", "\xe9"])
def test_a_bad_time_to_live_stores_nothing(either, bucket, ttl):
    for method, path in [("POST", "/v1/blobs"), ("PUT", f"{bucket}/a")]:
        assert either.ask(method, path, b"x", {"x-hayrick-ttl": ttl}).error == (400, "InvalidArgument")
    assert either.get(f"{bucket}/a").status == 404


def test_times_to_live_in_batches_and_by_default(client, bucket):
    route, data = f"/v1/buckets{bucket}/ttl", b64encode(b"x").decode()
    assert client.put(route, '{"ttl": "1h"}').json() == client.get(route).json() == {"ttl_ns": HOUR_NS}
    ttls = {"default": None, "number": 7200, "never": "never", "bad": "soon"}
    results = client.batch(f"{bucket}/put", items=[{"name": name, "data": data, "ttl": ttls[name]} for name in ttls])
    assert [result["status"] for result in results] == [200, 200, 200, 400]
    for name, life_ns in [("default", HOUR_NS), ("number", 2 * HOUR_NS)]:
        headers = client.get(f"{bucket}/{name}").headers
        assert int(headers["x-hayrick-expires-ns"]) - int(headers["x-hayrick-modified-ns"]) == life_ns
    assert "x-hayrick-expires-ns" not in client.get(f"{bucket}/never").headers

    stored, refused = client.batch("put", items=[{"data": data, "ttl": "1h"}, {"data": data, "ttl": 0}])
    assert "x-hayrick-expires-ns" in client.get(f"/v1/blobs/{stored['id']}").headers and refused["status"] == 400
    assert client.put(route, '{"ttl": "never"}').json() == {"ttl_ns": 0}
    for method, body in [("GET", None), ("PUT", '{"ttl": 1}')]:
        assert client.ask(method, "/v1/buckets/absent/ttl", body).error == (404, "NoSuchBucket")
