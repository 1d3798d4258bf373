import socket
import ssl
from contextlib import ExitStack, suppress

import psutil

import hayrick
from hayrick.web.outbox import HELD_ANSWERS_MAX, HELD_BODY_BYTES_MAX
from tests.http.talk import TIMEOUT_S, Client, Line, request
from tests.support.server import Server


def test_requests_of_one_turn_each_get_their_answer_though_some_clients_have_left(tmp_path):
    with Server(tmp_path, workers=1) as server, ExitStack() as stack:
        bodies = [b"%d" % number for number in range(2 * HELD_ANSWERS_MAX + 5)]
        paths = [Client(server.port).new_blob(body) for body in bodies]
        lines = [stack.enter_context(Line(server.port)) for _ in bodies]
        assert [line.ask(request("GET", path)).body for line, path in zip(lines, paths, strict=True)] == bodies
        (worker,) = psutil.Process(server.process.pid).children()
        worker.suspend()
        try:
            for line, path in zip(lines, paths, strict=True):
                line.send(request("GET", path))
            for line in lines[::2]:
                line.reset()
        finally:
            worker.resume()
        assert [line.answer().body for line in lines[1::2]] == bodies[1::2]


def test_a_held_answer_goes_before_one_that_is_too_large_to_hold(client, line):
    bodies = b"small", bytes(HELD_BODY_BYTES_MAX + 1), b"last"
    line.send(b"".join(request("GET", client.new_blob(body)) for body in bodies))
    assert tuple(line.answer().body for _ in bodies) == bodies


def test_a_held_answer_goes_before_a_refusal(client, line):
    assert line.ask(request("GET", client.new_blob(b"data")) + b"\x00nonsense\r\n\r\n").body == b"data"
    assert line.answer().status == 400


def test_a_held_answer_goes_before_the_close_that_came_with_its_request(tmp_path):
    """Only TLS can deliver both in one turn."""
    with Server(tmp_path / "data", tls=True) as server, socket.create_connection(("127.0.0.1", server.port)) as raw:
        with hayrick.open(tmp_path / "data") as store:
            blob_id = store.put(b"the data")
        raw.settimeout(TIMEOUT_S)
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = ssl.create_default_context(cafile=server.ca_file).wrap_bio(incoming, outgoing, False, "127.0.0.1")

        def until_done(step):
            while True:
                with suppress(ssl.SSLWantReadError):
                    return step()
                raw.sendall(outgoing.read())
                assert incoming.write(raw.recv(1 << 16)), "the server closed without an answer"

        until_done(tls.do_handshake)
        get = request("GET", f"/v1/blobs/{blob_id}")
        tls.write(get)
        while not until_done(tls.read).endswith(b"the data"):  # Makes the volume warm.
            pass
        tls.write(get)
        with suppress(ssl.SSLWantReadError):
            tls.unwrap()
        assert until_done(tls.read).endswith(b"the data")
