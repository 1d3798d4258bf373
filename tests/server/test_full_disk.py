"""A filesystem that is really full, under a server with two workers."""

import errno
import os
import random
from itertools import count

import pytest

import hayrick
from hayrick.limits import KiB, MiB
from tests.api.helpers import KEYS
from tests.http.talk import Client
from tests.server.volumes import small_disk
from tests.support.server import Server, wait_until

BODY_BYTES = 60 * KiB


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 32 * MiB) as path:
        (tmp_path / "data").symlink_to(path)  # The server's log goes beside the link, where there is room.
        yield path


class Writer:
    """Writes by id and by name in turn, and remembers what was acknowledged."""

    def __init__(self, port):
        self.client = Client(port)
        self.bucket = self.client.new_bucket()
        self.stored = {}
        self._numbers = count()

    def write(self):
        number, data = next(self._numbers), random.randbytes(BODY_BYTES)
        method, path = ("PUT", f"{self.bucket}/{number}") if number % 2 else ("POST", "/v1/blobs")
        answer = self.client.ask(method, path, data)
        assert answer.status in (200, 201, 507), answer
        if answer.status != 507:
            self.stored[answer.headers.get("location", path)] = data
        return answer

    def write_until_refused(self):
        """Returns the refusals of both kinds of write."""
        while True:
            answers = self.write(), self.write()
            if all(answer.status == 507 for answer in answers):
                return answers

    def write_more(self, files):
        for _ in range(files):
            wait_until(lambda: self.write().status != 507, "writes are taken again")

    def check(self, paths=None):
        assert self.client.get("/v1/health").status == 200
        for path in paths or self.stored:
            answer = self.client.get(path)
            assert (answer.status, answer.body == self.stored[path]) == (200, True), path

    def delete(self, share):
        paths = random.Random(1).sample(list(self.stored), int(share * len(self.stored)))
        for path in paths:
            answer = self.client.ask("DELETE", path)
            assert answer.status == 204, answer
            del self.stored[path]
            assert self.client.get(path).status == 404
            self.check([random.choice(list(self.stored))])


def fill_to_the_last_byte(path):
    with path.open("ab", buffering=0) as file, pytest.raises(OSError) as full:
        while True:
            file.write(bytes(MiB))
    assert full.value.errno == errno.ENOSPC and os.statvfs(path).f_bavail == 0


def test_a_disk_that_the_store_filled_recovers_by_itself(disk, tmp_path):
    with Server(tmp_path / "data", workers=2) as server:
        writer = Writer(server.port)
        for refusal in writer.write_until_refused():
            assert refusal.error == (507, "InsufficientStorage")
            assert b"live" in refusal.body and b"reclaimable" in refusal.body
        held = len(writer.stored)
        assert held * BODY_BYTES > 20 * MiB
        writer.check()
        writer.delete(0.9)
        writer.write_more(held // 2)
        writer.check()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_disk_that_another_program_filled(disk, tmp_path, restarts):
    server, foreign = Server(tmp_path / "data", workers=2), disk / "foreign"
    try:
        writer = Writer(server.port)
        writer.write_more(150)
        fill_to_the_last_byte(foreign)
        writer.write_until_refused()
        writer.check()
        if restarts:
            assert server.stop() == 0 and "Traceback" not in server.log(), server.log()
            fill_to_the_last_byte(foreign)
            server = Server(tmp_path / "data", workers=2, port=server.port)
            writer.check()
            writer.write_until_refused()
        writer.delete(0.9)
        writer.write_more(20)
        foreign.unlink()
        writer.write_more(150)
        writer.check()
        with hayrick.open(server.url, **KEYS) as store:
            assert store.fsck().ok
    finally:
        server.stop()
    assert "Traceback" not in server.log(), server.log()
