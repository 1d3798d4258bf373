import json
from contextlib import suppress

import pytest
from crc32c import crc32c

from hayrick import limits
from hayrick.limits import KiB, MiB
from tests.http.talk import Line, chunk, request

CHUNKED = {"transfer-encoding": "chunked"}


def assert_names_limit(answer, status, limit):
    assert answer.status == status and str(limit).encode() in answer.body, answer


def send_until_refused(line, data, times):
    with suppress(ConnectionError):
        for _ in range(times):
            line.send(data)
    return line.answer()


@pytest.mark.parametrize("where", ["header", "url"])
def test_head(server, where):
    def ask(size):
        def padded(text):
            return request("GET", f"/v1/health?{text * (where == 'url')}", None, {"pad": text * (where == "header")})

        with Line(server.port) as line:
            return line.ask(padded("x" * (size - len(padded("")))))

    assert ask(limits.REQUEST_HEAD_BYTES_MAX).status == 200
    assert_names_limit(ask(limits.REQUEST_HEAD_BYTES_MAX + 32), 431, limits.REQUEST_HEAD_BYTES_MAX)


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (b"GET /", b"x"),
        (b"GET / HTTP/1.1\r\nendless: ", b"x"),
        (b"GET / HTTP/1.1\r\n", b"a: b\r\n"),
        (b"", b"\r\n"),
        (request("POST", "/v1/blobs", None, CHUNKED) + chunk(b"x") + b"0\r\n", b"a: b\r\n"),
        (request("POST", "/v1/blobs", None, CHUNKED) + chunk(b"x") + b"0\r\nendless: ", b"x"),
        (request("POST", "/v1/blobs", None, CHUNKED) + b"1;extension=", b"x"),
    ],
    ids=["url", "header", "headers", "blank lines", "trailers", "trailer", "chunk extension"],
)
def test_endless_framing(client, line, start, more):
    count = client.needle_count()
    line.send(start)
    assert_names_limit(send_until_refused(line, more * 4 * KiB, 1000), 431, limits.REQUEST_HEAD_BYTES_MAX)
    assert (line.rest(), client.needle_count()) == (b"", count)


def test_many_heads_on_one_connection_do_not_add_up(client, line):
    one = request("GET", client.new_blob(b"x"), None, {"pad": "x" * 20 * KiB})
    line.send(one * 10)
    assert [line.answer().body for _ in range(10)] == [b"x"] * 10


def test_name(either, bucket):
    longest = f"{bucket}/{'%C3%A9' * (limits.NAME_BYTES_MAX // 2)}"
    either.put(longest, b"x")
    for method in ("PUT", "GET", "DELETE"):
        assert_names_limit(either.ask(method, longest + "x"), 400, limits.NAME_BYTES_MAX)


def test_metadata(either, bucket):
    most = "v" * (limits.METADATA_BYTES_MAX - 1)
    assert either.get(either.new_object(b"", {"x-amz-meta-k": most})).headers["x-amz-meta-k"] == most
    refusal = either.ask("PUT", f"{bucket}/a", b"", {"x-amz-meta-k": most, "x-amz-meta-l": ""})
    assert_names_limit(refusal, 400, limits.METADATA_BYTES_MAX)


@pytest.mark.parametrize("header", ["content-type", "content-disposition"])
def test_stored_header(either, store, header):
    most = "v" * limits.HEADER_VALUE_BYTES_MAX
    path = store(b"", {header: most})
    assert_names_limit(either.ask("PUT", path, b"", {header: most + "v"}), 400, limits.HEADER_VALUE_BYTES_MAX)
    assert either.get(path).headers[header] == most


def test_batch_items(client):
    most = ["x"] * limits.BATCH_ITEMS_MAX
    assert len(client.batch("get", ids=most)) == len(most)
    refusal = client.ask("POST", "/v1/batch/get", json.dumps({"ids": [*most, "x"]}))
    assert_names_limit(refusal, 400, limits.BATCH_ITEMS_MAX)


def test_batch_bytes(client):
    most = b'{"ids": []}'.ljust(limits.BATCH_BYTES_MAX)
    assert client.ask("POST", "/v1/batch/get", most).status == 200
    assert_names_limit(client.ask("POST", "/v1/batch/get", most + b" "), 413, "32 MiB")


def test_blob(client, line):
    most = bytes(limits.BLOB_BYTES_MAX)
    path = client.new_blob(most)
    assert_names_limit(client.ask("POST", "/v1/blobs", most + b"x"), 413, "64 MiB")
    line.send(request("PUT", path, None, CHUNKED))
    assert_names_limit(send_until_refused(line, chunk(bytes(MiB)), 65), 413, "64 MiB")
    assert client.get(path).body == most


def test_a_trailing_checksum_does_not_count_towards_a_blob(client):
    most = bytes(limits.BLOB_BYTES_MAX)
    trailer = {"x-hayrick-trailer": "crc32c"}
    assert client.ask("POST", "/v1/blobs", most + crc32c(most).to_bytes(4), trailer).status == 201
    assert_names_limit(client.ask("POST", "/v1/blobs", most + b"xcrc!", trailer), 413, "64 MiB")


@pytest.mark.parametrize("headers", [{}, {"connection": "close"}])
def test_a_length_of_thousands_of_digits(line, headers):
    assert line.ask(request("POST", "/v1/blobs", b"x", headers | {"content-length": "0" * 5000 + "1"})).status == 400
