import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import psutil
import pytest

from hayrick.limits import KiB, MiB
from tests.http.talk import Client, Line, chunk, request
from tests.support.server import Server

CHUNKED = {"transfer-encoding": "chunked"}
UPGRADE = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABkAAQAAP__"}


def conversation(rng, bucket, blob, length):
    """Requests for both paths, each with the status and body that it must get if all are run in order."""
    value = b"start"
    yield request("PUT", f"{bucket}/a", value), 200, b""
    for number in range(length):
        new = b"%d" % number * rng.choice([1, 1, 1, 20 * KiB])
        match rng.randrange(9):
            case 0:
                yield request("PUT", f"{bucket}/a", value := new), 200, b""
            case 1:
                yield request("PUT", f"{bucket}/a", None, CHUNKED) + chunk(value := new) + chunk(b""), 200, b""
            case 2:
                yield request("PUT", f"{bucket}/a", value := new, UPGRADE), 200, b""
            case 3:
                yield request("PUT", f"{bucket}/a", new, {"authorization": "Basic"}), 403, None
            case 4:
                yield request("GET", f"{bucket}/a?x-id=GetObject"), 200, value
            case 5:
                yield request("GET", f"{bucket}/a"), 200, value
            case 6:
                yield request("GET", blob), 200, b"blob"
            case 7:
                yield request("GET", blob, b"a body that nobody reads"), 200, b"blob"
            case 8:
                yield request("POST", "/v1/blobs", new), 201, None


@pytest.mark.parametrize("seed", range(8))
def test_pipelined_requests_run_and_answer_in_order(client, bucket, line, seed):
    rng = random.Random(seed)
    steps = list(conversation(rng, bucket, client.new_blob(b"blob"), 80))
    data = b"".join(step[0] for step in steps)
    cuts = [0, *sorted(rng.sample(range(len(data)), seed * 10)), len(data)]

    def send():
        for start, stop in pairwise(cuts):
            line.send(data[start:stop])
            time.sleep(0.001)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        for sent, status, body in steps:
            answer = line.answer()
            assert answer.status == status and body in (None, answer.body), sent[:200]
        sending.result()


def test_requests_fed_a_byte_at_a_time(client, bucket, line):
    path = f"{bucket}/a"
    for sent, value in [
        (request("PUT", path, b"lane"), b"lane"),
        (request("PUT", path, None, CHUNKED) + chunk(b"as") + b"2;a=b\r\ngi\r\n0\r\nexpires: 1\r\n\r\n", b"asgi"),
        (request("PUT", path, b"upgrade", UPGRADE), b"upgrade"),
    ]:
        for byte in sent + request("GET", path):
            line.send(bytes([byte]))
            time.sleep(0.0002)
        stored, found = line.answer(), line.answer()
        assert (stored.status, found.body) == (200, value)
        assert "expires" not in found.headers, "a trailer is not a header"


def test_answers_without_a_body_keep_the_framing(client, line):
    path = client.new_blob(b"data")
    line.send(
        request("HEAD", path) + request("HEAD", "/v1/blobs/x") + request("GET", path, None, {"if-none-match": "*"})
    )
    assert [line.head().status for _ in range(3)] == [200, 404, 304]
    assert line.ask(request("GET", path)).body == b"data"


@pytest.mark.parametrize("headers", [{}, {"connection": "keep-alive"}])
def test_http_1_0(client, line, headers):
    answer = line.ask(request("GET", client.new_blob(b"data"), None, headers, version="1.0"))
    assert (answer.body, answer.headers["connection"], line.rest()) == (b"data", "close", b"")


def test_nothing_runs_after_connection_close(client, line):
    path = client.new_blob(b"kept")
    assert line.ask(request("GET", path, None, {"connection": "close"}) + request("DELETE", path)).body == b"kept"
    assert (line.rest(), client.get(path).body) == (b"", b"kept")


def test_a_large_chunked_body(either, store):
    parts = [random.randbytes(size) for size in (1, 70 * KiB, 9 * MiB, 3)]
    assert either.get(store(iter(parts))).body == b"".join(parts)


@pytest.mark.parametrize("body", [b"", b"data"])
def test_expect_100_continue(client, store, line, body):
    path = store(b"old")
    line.send(request("PUT", path, None, {"expect": "100-continue", "content-length": len(body)}))
    assert line.head().status == 100
    assert line.ask(body).status == 200
    assert line.ask(request("GET", path)).body == body


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("POST", "/v1/blobs", {"authorization": "Basic"}, 401),
        ("POST", "/v1/blobs", {"content-length": 1 << 40}, 413),
        ("PUT", "/absent/a", {}, 404),
    ],
)
def test_a_refusal_comes_instead_of_100_continue(line, method, path, headers, status):
    answer = line.ask(request(method, path, None, {"expect": "100-continue", "content-length": 5} | headers))
    assert (answer.status, answer.headers["connection"], line.rest()) == (status, "close", b"")


def test_an_upgrade_is_declined_and_its_body_is_never_a_request(client, line):
    kept = client.new_blob(b"kept")
    body = request("DELETE", kept)
    created = line.ask(request("POST", "/v1/blobs", body, UPGRADE))
    assert line.ask(request("GET", created.headers["location"], None, UPGRADE)).body == body
    assert client.get(kept).body == b"kept"


def test_a_long_run_of_upgrades(client, line):
    one = f"GET {client.new_blob(b'x')} HTTP/1.1\r\nconnection:upgrade\r\nupgrade:a\r\n\r\n".encode()
    assert line.ask(request("POST", "/v1/blobs", bytes(4 * MiB))).status == 201  # Widens the window, for large reads.
    line.send(one * 2000)
    assert [line.answer().body for _ in range(2000)] == [b"x"] * 2000


def test_absolute_form(client, line):
    for path in (client.new_blob(b"data"), client.new_object(b"data")):
        assert line.ask(request("GET", f"http://127.0.0.1:{client.port}{path}")).body == b"data"


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00\x01\x00",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        request("GET", "no-slash"),
        request("GET", "http://"),
        request("GET", "http://test:99999/"),
        request("GET", "/bucket/\xe9"),
        request("GET", "/bucket/%ff"),
        request("GET", "/bucket?prefix=\xff"),
        request("GET", "/", None, {"a b": "c"}),
        request("GET", "/", None, {"a": "b\r\n folded"}),
        request("GET", "/", None, {"a": "b\0"}),
        request("POST", "/v1/blobs", b"x", {"Content-Length": 2}),
        request("POST", "/v1/blobs", b"x", {"content-length": -1}),
        request("POST", "/v1/blobs", b"x", {"content-length": 1 << 64}),
        request("POST", "/v1/blobs", chunk(b""), CHUNKED),
        request("POST", "/v1/blobs", None, CHUNKED) + b"zz\r\n",
    ],
    ids=lambda sent: repr(sent[:24]),
)
def test_what_is_not_valid_gets_a_400(line, sent):
    assert line.ask(sent).error in [(400, "InvalidArgument"), (400, "InvalidURI")]


@pytest.mark.parametrize("headers", [{}, UPGRADE])
def test_connect_is_refused(server, headers):
    for target in ("/", f"127.0.0.1:{server.port}"):
        with Line(server.port) as line:
            assert (line.ask(request("CONNECT", target, None, headers)).status, line.rest()) == (400, b"")


def test_an_asterisk_is_no_slash(client, line):
    path = client.new_object(b"kept")
    assert line.ask(request("DELETE", f"*{path[1:]}")).status == 400
    assert client.get(path).body == b"kept"


@pytest.mark.parametrize("size", [10, MiB, 9 * MiB])
@pytest.mark.parametrize("kind", ["new_blob", "new_object"])
def test_a_cut_off_upload_leaves_the_old_value(client, kind, size):
    path = getattr(client, kind)(b"old")
    for sent in [
        request("PUT", path, bytes(size))[:-1],
        request("PUT", path, None, CHUNKED) + chunk(bytes(size)),
        request("PUT", path, None, CHUNKED) + chunk(bytes(size)) + b"0\r\n",
    ]:
        with Line(client.port) as line:
            line.send(sent)
            line.socket.shutdown(socket.SHUT_WR)
            assert line.rest() == b""
        client.new_blob(b"gives a commit the time to show")
        assert client.get(path).body == b"old"


def test_clients_that_leave_at_any_moment_do_no_harm(client, bucket):
    data = random.randbytes(17 * MiB)
    large, medium = client.new_object(data), client.new_blob(data[: 100 * KiB])
    for _ in range(3):
        with Line(client.port) as line:
            line.send(request("GET", large) * 2)
            assert line.head().status == 200
    rng = random.Random(0)
    choices = [request("GET", medium), request("GET", "/v1/blobs/x"), request("PUT", f"{bucket}/a", b"x"), b"junk\r\n"]
    for _ in range(600):
        line = Line(client.port)
        line.send(b"".join(rng.choices(choices, [5, 5, 2, 1], k=rng.randint(1, 5))))
        time.sleep(rng.choice([0, 0.0001, 0.0005]))
        rng.choice([line.reset, line.close])()
    assert client.get(large).body == data


def test_requests_that_outrun_their_answers_wait_in_the_socket_not_in_memory(tmp_path):
    with Server(tmp_path / "data") as server, Line(server.port) as line:
        assert Client(server.port).get("/v1/health").status == 200
        worker = psutil.Process(server.worker_pids()[0])
        before = worker.memory_info().rss
        line.socket.settimeout(1)
        with suppress(TimeoutError):
            line.send(b"GET /v1/blobs/x HTTP/1.1\r\nhost: test\r\n\r\n" * 300_000)
        assert line.answer().status == 404
        assert worker.memory_info().rss - before < 64 * MiB
        line.reset()
