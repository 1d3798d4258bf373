"""Compaction under a running server with two workers."""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import hayrick
from hayrick.limits import KiB, MiB
from tests.api.helpers import KEYS, same
from tests.http.talk import Client, Line, request
from tests.server.volumes import volume_bytes
from tests.support.server import Server, wait_until


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data", "--volume-size", "16MiB", workers=2) as running:
        yield running


@pytest.fixture
def store(server):
    with hayrick.open(server.url, **KEYS) as opened:
        yield opened


def files_held(pid):
    """All that a process has open or mapped."""
    held = Path(f"/proc/{pid}/maps").read_text().splitlines()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            held.append(os.readlink(link))
    return held


def volume_files(folder):
    return {path: path.stat().st_ino for path in folder.rglob("*.vol")}


@pytest.mark.parametrize("kind", ["blob", "object"])
def test_a_large_read_survives_the_compaction_of_its_volumes(server, store, kind):
    client, data = Client(server.port), random.randbytes(40 * MiB)
    garbage = [client.new_blob(b"garbage")]

    def chunks_among_garbage():
        for at in range(0, len(data), MiB):
            garbage.append(client.new_blob(b"garbage"))
            yield data[at : at + MiB]

    if kind == "blob":
        path = client.new_blob(data)
    else:
        path = "/box/" + store.bucket("box", create=True).put("large", chunks_among_garbage()).name
    for each in garbage:
        client.ask("DELETE", each)
    before = volume_files(server.folder)
    with Line(server.port, buffer_bytes=64 * KiB) as line:
        line.send(request("GET", path))
        assert line.head().status == 200
        start = line.reader.read(MiB)
        assert store.compact(rate="unlimited")
        assert volume_files(server.folder) != before
        assert same(start + line.reader.read(len(data) - MiB), data)


class User:
    """Alone with its own paths, so it knows exactly what each must answer."""

    def __init__(self, client, bucket, seed):
        self.client, self.prefix, self.rng = client, f"{bucket}/{seed}-", random.Random(seed)
        self.answers = {}
        self.steps = 0

    def look(self, path):
        answer = self.client.get(path)
        kept = ("etag", "last-modified", "x-hayrick-modified-ns")
        return answer.status, answer.status == 200 and answer.body, [answer.headers.get(name) for name in kept]

    def run(self, stop):
        while not stop.is_set():
            self.write()
            for path in self.rng.choices(list(self.answers), k=3):
                assert self.look(path) == self.answers[path], path
            self.steps += 1

    def write(self):
        rng, client = self.rng, self.client
        data = rng.randbytes(rng.choice([0, 100, 4 * KiB, 70 * KiB]))
        live, choice = [path for path, answer in self.answers.items() if answer[0] == 200], rng.random()
        if choice < 0.2 or not live:
            path = client.new_blob(data)
        elif choice < 0.75:
            path = rng.choice(live) if choice < 0.5 else f"{self.prefix}{rng.randrange(100)}"
            client.put(path, data)
        else:
            path, data = rng.choice(live), False
            assert client.ask("DELETE", path).status == 204
        self.answers[path] = self.look(path)
        assert self.answers[path][:2] == (404 if data is False else 200, data)


def test_nobody_notices_compactions(server, store):
    client, stop, compactions = Client(server.port), threading.Event(), 0
    bucket = client.new_bucket()
    users = [User(client, bucket, seed) for seed in range(6)]
    with ThreadPoolExecutor(len(users)) as pool:
        running = [pool.submit(user.run, stop) for user in users]
        try:
            while (compactions < 12 or min(user.steps for user in users) < 40) and not any(e.done() for e in running):
                compactions += len(store.compact(rate="unlimited"))
        finally:
            stop.set()
    for each in running:
        each.result()
    store.compact()
    for user in users:
        assert {path: user.look(path) for path in user.answers} == user.answers
    assert store.fsck().findings == []


def test_idle_workers_let_go_of_the_old_file(server, store):
    def holders(ending):
        return [pid for pid in server.worker_pids() if any(file.endswith(ending) for file in files_held(pid))]

    ids = store.put_many([bytes(64 * KiB)] * 100)
    client = Client(server.port)
    wait_until(lambda: client.get(f"/v1/blobs/{ids[0]}") and len(holders(".vol")) == 2, "both workers have read")
    store.delete_many(ids[1:])
    store.compact()
    wait_until(lambda: not holders((".vol (deleted)", ".idx (deleted)", ".next (deleted)")), "the old files are closed")
    assert volume_bytes(server.folder) < 1 * MiB and store.get(ids[0]) == bytes(64 * KiB)


def test_a_killed_server_finishes_the_compaction_when_it_is_back(tmp_path):
    folder, bodies = tmp_path / "data", [random.randbytes(16 * KiB) for _ in range(400)]
    with Server(folder, workers=2) as first, hayrick.open(first.url, **KEYS) as store:
        ids = store.put_many(bodies)
        store.delete_many(ids[::2])
        (queued,) = Client(first.port).ask("POST", "/v1/compact", '{"rate": "3MiB"}').json()["tasks"]
        wait_until(lambda: any(path.stat().st_size > MiB for path in folder.rglob("*.vol.next")), "it is copying")
        for pid in [*first.worker_pids(), first.process.pid]:
            os.kill(pid, signal.SIGKILL)
    assert list(folder.rglob("*.next"))

    with Server(folder, workers=2) as second, hayrick.open(second.url, **KEYS) as store:
        (task,) = wait_until(lambda: [task for task in store.tasks() if task.is_finished], "the task ends")
        assert (task.state, task.created_ns) == ("done", queued["created_ns"])
        assert not list(folder.rglob("*.next")) and store.status()["bytes_reclaimable"] == 0
        assert same(store.get_many(ids), [body if at % 2 else None for at, body in enumerate(bodies)])
        assert store.fsck().findings == []
