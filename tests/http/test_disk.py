"""Reads when the bytes are not in the page cache, or not as they were written."""

import mmap
import os
import random
from base64 import b64decode
from http.client import IncompleteRead
from urllib.parse import quote

import pytest

from hayrick.limits import KiB, MiB
from tests.http.talk import Client, request
from tests.support.server import Server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One of its own, which may be damaged."""
    with Server(tmp_path_factory.mktemp("disk") / "data") as server:
        yield server


def evict(server):
    for path in server.folder.rglob("*.vol"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def flip(server, data, at):
    """Damages the stored copy of `data[at]`; a negative `at` reaches into what lies before it."""
    start = max(at, 0)
    for path in server.folder.rglob("*.vol"):
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as volume:
            if (found := volume.find(data[start : start + 32])) >= 0:
                volume[found + at - start] ^= 1
                return
    raise AssertionError("the bytes are in no volume")


@pytest.mark.parametrize("size", [100, 300 * KiB, 9 * MiB])
def test_cold_reads(server, either, store, size):
    data = random.randbytes(size)
    path = store(data)
    for headers, expected in [({}, data), ({"range": "bytes=-50"}, data[-50:])]:
        evict(server)
        assert either.get(path, headers).body == expected


def test_cold_reads_keep_their_place_among_warm_ones(server, client, line):
    values = [random.randbytes(70 * KiB) for _ in range(10)]
    paths = [client.new_blob(value) for value in values]
    evict(server)
    assert [client.get(path).body for path in paths[::2]] == values[::2]
    line.send(b"".join(request("GET", path) for path in paths))
    assert [line.answer().body for _ in paths] == values
    evict(server)
    results = client.batch("get", ids=[path.rpartition("/")[2] for path in paths])
    assert [b64decode(result["data"]) for result in results] == values


@pytest.mark.parametrize(("size", "at"), [(100, 50), (100, -10), (300 * KiB, 200 * KiB)])
def test_damage_is_an_error(server, either, store, size, at):
    data = random.randbytes(size)
    path = store(data)
    flip(server, data, at)
    for headers in ({}, {"range": f"bytes={max(at, 0)}-{max(at, 0)}"}):
        answer = either.get(path, headers)
        assert (answer.error, answer.headers["cache-control"]) == ((500, "Corrupt"), "no-store")


@pytest.mark.parametrize("kind", ["new_blob", "new_object"])
def test_damage_in_a_later_piece_cuts_the_answer_short(server, client, kind):
    data = random.randbytes(17 * MiB)
    path = getattr(client, kind)(data)
    flip(server, data, len(data) - 100)
    for headers, start in [({}, 0), ({"connection": "close"}, 0), ({"range": f"bytes={15 * MiB}-"}, 15 * MiB)]:
        with pytest.raises(IncompleteRead) as cut:
            client.get(path, headers)
        assert data[start:].startswith(cut.value.partial)
    assert client.get(path, {"range": "bytes=-200"}).error == (500, "Corrupt")
    assert client.get(path, {"range": "bytes=0-99"}).body == data[:100]


def test_damage_fails_only_its_own_item_of_a_batch(server, client):
    values = [random.randbytes(100) for _ in range(3)]
    ids = [client.new_blob(value).rpartition("/")[2] for value in values]
    flip(server, values[1], 0)
    assert [result["status"] for result in client.batch("get", ids=ids)] == [200, 500, 200]


def test_damage_is_logged_and_a_name_cannot_forge_a_line(tmp_path):
    with Server(tmp_path / "data") as server:  # The shared one may be scrubbing, and logging the other tests' damage.
        client, data = Client(server.port), random.randbytes(100)
        path = client.new_bucket() + quote("/a\nforged\x1b[2J")
        client.put(path, data)
        flip(server, data, 0)
        before = len(server.log())
        assert client.get(path).status == 500
        logged = server.log()[before:]
        assert client.get("/v1/health").status == 200 and "Traceback" not in server.log()
    assert "is damaged" in logged and "\x1b" not in logged
    assert not any(line.startswith("forged") for line in logged.splitlines())
