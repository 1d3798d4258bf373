"""The fast lane and the ASGI app must be indistinguishable."""

import random

import pytest

from hayrick.limits import KiB
from tests.http.talk import Line, request

ASGI = {"connection": "close"}


def both(port, method, path, body=None, headers=None):
    answers = []
    for extra in ({}, {"connection": "keep-alive"}, ASGI):
        with Line(port) as line:
            answers.append(line.ask(request(method, path, body, (headers or {}) | extra)))
            assert "date" in answers[-1].headers
    return [answer.essence() for answer in answers]


@pytest.mark.parametrize("kind", ["new_blob", "new_object"])
@pytest.mark.parametrize("size", [0, 10, 200 * KiB, 2000 * KiB])
def test_gets(client, kind, size):
    path = getattr(client, kind)(random.randbytes(size), {"content-type": "a/b", "expires": ""})
    for headers in [
        {},
        {"range": "bytes=3-70000"},
        {"range": "bytes=-1"},
        {"range": "bytes=9999999-"},
        {"Range": "bytes=0-1", "range": "bytes=3-4"},
        {"if-none-match": "*"},
        {"if-match": '"a"'},
        {"authorization": "Basic"},
    ]:
        first, *others = both(client.port, "GET", path, None, headers)
        assert others == [first] * 2, headers


@pytest.mark.parametrize(
    "headers",
    [{}, {"content-md5": "x"}, {"if-match": '"a"'}, {"x-amz-acl": "x"}, {"x-amz-meta-": "x"}, {"authorization": ""}],
)
def test_puts_by_name(client, bucket, headers):
    for path in (f"{bucket}/a", f"{bucket}/%ff", "/absent/a"):
        first, *others = both(client.port, "PUT", path, b"data", headers | {"x-hayrick-modified-ns": 7})
        if headers and path != f"{bucket}/a":  # With two faults, either may be the one that is named.
            assert all(answer.status >= 400 for answer in (first, *others))
        else:
            assert others == [first] * 2, path


def test_puts_by_id(client):
    created = both(client.port, "POST", "/v1/blobs", b"data", {"content-type": "a/b"})
    shapes = [(each.status, each.headers | {"location": "", "etag": ""}, list(each.json())) for each in created]
    assert shapes[1:] == [shapes[0]] * 2
    first, *others = both(client.port, "POST", "/v1/blobs", b"data", {"x-amz-checksum-crc32c": "AAAAAA=="})
    assert (first.status, others) == (400, [first] * 2)


def test_every_byte_in_a_url(client, bucket):
    for byte in range(256):
        path = f"{bucket}/a{chr(byte)}b"
        for method, body in [("PUT", b"%d" % byte), ("GET", None)]:
            first, *others = both(client.port, method, path, body, {"x-hayrick-modified-ns": 7})
            assert others == [first] * 2, (method, byte)
            assert first.status == 200 or not chr(byte).isalnum() or byte > 127
