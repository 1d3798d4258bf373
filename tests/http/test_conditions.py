from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.http.talk import Client, Line, request
from tests.support.server import Server

PAST, FUTURE = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"
PART = {"range": "bytes=0-1"}

READS = [
    ({"if-none-match": "{etag}"}, 304),
    ({"if-none-match": '"a", W/{etag}'}, 304),
    ({"if-none-match": "*"}, 304),
    ({"if-none-match": '"a"'}, 200),
    ({"if-match": '"a", {etag}'}, 200),
    ({"if-match": "*"}, 200),
    ({"if-match": '"a"'}, 412),
    ({"if-match": "W/{etag}"}, 412),
    ({"if-modified-since": "{date}"}, 304),
    ({"if-modified-since": "Fri Jan  1 00:00:00 2100"}, 304),
    ({"if-modified-since": PAST}, 200),
    ({"if-modified-since": "yesterday"}, 200),
    ({"if-modified-since": "1 Jan 99999999999999999999 00:00 GMT"}, 200),
    ({"if-unmodified-since": "{date}"}, 200),
    ({"if-unmodified-since": PAST}, 412),
    ({"if-unmodified-since": "Sunday, 06-Nov-94 08:49:37 GMT"}, 412),
    ({"if-unmodified-since": ", , , , ,"}, 200),
    ({"if-match": "{etag}", "if-unmodified-since": PAST}, 200),
    ({"if-none-match": "{etag}", "if-modified-since": PAST}, 304),
    ({"if-none-match": '"a"', "if-modified-since": FUTURE}, 200),
    ({"if-match": '"a"', "if-none-match": "{etag}"}, 412),
    ({"if-none-match": "{etag}", "range": "bytes=99-"}, 304),
    (PART | {"if-range": "{etag}"}, 206),
    (PART | {"if-range": "{date}"}, 206),
    (PART | {"if-range": "W/{etag}"}, 200),
    (PART | {"if-range": '"a"'}, 200),
    (PART | {"if-range": FUTURE}, 200),
]
WRITES = [
    ({"if-match": "{etag}"}, True),
    ({"if-match": "*"}, True),
    ({"if-match": '"a"'}, False),
    ({"if-match": "W/{etag}"}, False),
    ({"if-match": ""}, False),
    ({"if-none-match": "*"}, False),
    ({"if-none-match": "W/{etag}"}, False),
    ({"if-none-match": '"a"'}, True),
    ({"if-unmodified-since": "{date}"}, True),
    ({"if-unmodified-since": PAST}, False),
    ({"if-match": "{etag}", "if-unmodified-since": PAST}, True),
    ({"if-modified-since": FUTURE}, True),
]


def filled(conditions, found):
    version = {"etag": found.headers["etag"], "date": found.headers["last-modified"]}
    return {name: value.format(**version) for name, value in conditions.items()}


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_conditional_reads(either, store, method):
    path = store(b"data")
    found = either.get(path)
    assert [(each, either.ask(method, path, None, filled(each, found)).status) for each, _ in READS] == READS


@pytest.mark.parametrize(("method", "body", "success"), [("PUT", b"new", 200), ("DELETE", None, 204)])
def test_conditional_writes(either, store, method, body, success):
    for conditions, holds in WRITES:
        path = store(b"old")
        answer = either.ask(method, path, body, filled(conditions, either.get(path)))
        assert answer.status == (success if holds else 412), conditions
        assert (either.get(path).body == b"old") is not holds, conditions


def test_conditions_on_a_free_name(either, bucket):
    assert either.ask("PUT", f"{bucket}/a", b"x", {"if-match": "*"}).error == (404, "NoSuchKey")
    assert either.ask("DELETE", f"{bucket}/a", None, {"if-match": "*"}).error == (404, "NoSuchKey")
    assert either.get(f"{bucket}/a", {"if-match": "*"}).status == 404
    assert either.ask("PUT", f"{bucket}/a", b"x", {"if-none-match": "*"}).status == 200


def test_a_condition_must_still_hold_when_the_body_has_come(client, bucket, line):
    line.send(
        request("PUT", f"{bucket}/a", None, {"if-none-match": "*", "content-length": 4, "expect": "100-continue"})
    )
    assert line.head().status == 100
    client.put(f"{bucket}/a", b"first")
    assert line.ask(b"late").status == 412
    assert client.get(f"{bucket}/a").body == b"first"


def race(port, path, conditions, count=20):
    """Returns the winner's body. Half the racers take the fast lane."""
    start = Barrier(count)

    def put(number):
        body = b"%d for %r" % (number, conditions)
        with Line(port) as line:
            start.wait()
            headers = conditions | ({"connection": "close"} if number % 2 else {})
            return line.ask(request("PUT", path, body, headers)).status, body

    with ThreadPoolExecutor(count) as pool:
        outcomes = sorted(pool.map(put, range(count)))
    assert [status for status, _ in outcomes] == [200] + [412] * (count - 1)
    return outcomes[0][1]


def test_one_of_many_racing_writers_wins_across_workers(tmp_path):
    with Server(tmp_path / "data", workers=2) as server:
        client = Client(server.port)
        bucket = client.new_bucket()
        for number in range(5):
            name = f"{bucket}/{number}"
            assert race(server.port, name, {"if-none-match": "*"}) == client.get(name).body
            for path in (name, client.new_blob(b"old")):
                assert race(server.port, path, {"if-match": client.get(path).headers["etag"]}) == client.get(path).body
