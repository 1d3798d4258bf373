"""What holds for stored bytes whether they have an id or a name."""

import hashlib
import random
from base64 import b64encode

import pytest
from crc32c import crc32c

from hayrick.limits import KiB, MiB

TEN = b"0123456789"


def test_stored_headers_come_back_and_pages_are_confined(either, store):
    sent = {
        "content-type": "text/html; charset=utf-8",
        "cache-control": "private, max-age=5",
        "content-disposition": 'attachment; filename="é: a.html"'.encode().decode("latin-1"),
        "content-encoding": "gzip",
        "content-language": "fr",
        "expires": "Thu, 01 Jan 2037 00:00:00 GMT",
    }
    path = store(b"<script>alert(1)</script>", sent)
    for asked in ({}, {"range": "bytes=0-9"}, {"if-none-match": "*"}):
        headers = either.get(path, asked).headers
        assert sent.items() <= headers.items()
        assert headers["x-content-type-options"] == "nosniff"
        assert headers["content-security-policy"].startswith("sandbox;")


@pytest.mark.parametrize("headers", [{}, {"range": "bytes=2-4"}, {"range": "bytes=10-"}, {"if-none-match": "*"}])
def test_head_is_get_without_the_body(either, store, headers):
    path = store(TEN)
    assert either.ask("HEAD", path, None, headers).essence() == either.get(path, headers).essence()._replace(body=b"")


def test_delete(either, store):
    path = store(TEN)
    assert either.ask("DELETE", path).status == 204
    assert either.get(path).status == 404


def test_ranges(either, store):
    path = store(TEN)
    for wanted in ("10-", "10-20", "-0", "9" * 25 + "-"):
        answer = either.get(path, {"range": f"bytes={wanted}"})
        assert (answer.error, answer.headers["content-range"]) == ((416, "InvalidRange"), "bytes */10")
    for wanted, first, last in [("9-", 9, 9), ("-3", 7, 9), ("-99", 0, 9), ("5-99", 5, 9), ("0-0", 0, 0), ("0-", 0, 9)]:
        answer = either.get(path, {"range": f"bytes={wanted}"})
        assert (answer.status, answer.body) == (206, TEN[first : last + 1])
        assert answer.headers["content-range"] == f"bytes {first}-{last}/10"
    for malformed in ("bytes=5-2", "bytes=-", "bytes=a-b", "bytes=0-1,3-4", "lines=0-1", "", "bytes=1-" + "9" * 5000):
        answer = either.get(path, {"range": malformed})
        assert (answer.status, answer.body) == (200, TEN)


def test_no_range_of_nothing_can_be_satisfied(either, store):
    path = store(b"")
    assert [either.get(path, {"range": f"bytes={wanted}"}).status for wanted in ("0-", "-1")] == [416, 416]


@pytest.mark.parametrize("kind", ["new_blob", "new_object"])
def test_ranges_across_chunks_and_pieces(client, kind):
    data = random.randbytes(17 * MiB)
    path = getattr(client, kind)(data)
    assert client.get(path).body == data
    spans = [(edge + a, edge + b) for edge in (64 * KiB, 8 * MiB, 16 * MiB) for a, b in [(-1, 0), (-1, 1), (0, 1)]]
    for start, stop in [*spans, (5, len(data) - 5), (len(data) - 1, len(data))]:
        answer = client.get(path, {"range": f"bytes={start}-{stop - 1}"})
        assert (answer.status, answer.body) == (206, data[start:stop])


CHECKSUMS = {
    "crc32c": lambda data: ({"x-amz-checksum-crc32c": b64encode(crc32c(data).to_bytes(4)).decode()}, b""),
    "md5": lambda data: ({"content-md5": b64encode(hashlib.md5(data).digest()).decode()}, b""),
    "trailer": lambda data: ({"x-hayrick-trailer": "crc32c"}, crc32c(data).to_bytes(4)),
}


@pytest.mark.parametrize("checksum", CHECKSUMS)
@pytest.mark.parametrize("size", [0, 10, 600 * KiB])
def test_a_mismatched_checksum_stores_nothing(either, store, checksum, size):
    data = random.randbytes(size)
    path = store(b"old")
    count = either.needle_count()
    headers, trailer = CHECKSUMS[checksum](data + b"!")
    assert either.ask("PUT", path, data + trailer, headers).error == (400, "BadDigest")
    assert either.ask("POST", "/v1/blobs", data + trailer, headers).error == (400, "BadDigest")
    assert (either.get(path).body, either.needle_count()) == (b"old", count)

    headers, trailer = CHECKSUMS[checksum](data)
    assert either.get(store(data + trailer, headers)).body == data


@pytest.mark.parametrize(
    ("headers", "error"),
    [
        ({"content-md5": "AAAA"}, (400, "InvalidDigest")),
        ({"x-amz-checksum-crc32c": "\xe9!"}, (400, "InvalidRequest")),
        ({"x-hayrick-trailer": "crc32c"}, (400, "BadDigest")),
        ({"x-hayrick-trailer": "sha1"}, (501, "NotImplemented")),
        ({"content-range": "bytes 0-2/9"}, (400, "InvalidArgument")),
        ({"content-type": "text/\xff"}, (400, "InvalidArgument")),
    ],
)
def test_an_upload_with_a_bad_header_changes_nothing(either, store, headers, error):
    path = store(b"old")
    assert either.ask("PUT", path, b"new", headers).error == error
    assert either.get(path).body == b"old"
