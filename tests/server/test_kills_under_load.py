"""Processes die while clients write. All that was acknowledged must be there afterwards."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from hayrick.limits import KiB
from tests.http.talk import Client
from tests.support.server import Server, wait_until

ABSENT = None


class Writer:
    """Knows what each of its paths may hold: one value, or several after writes that got no answer."""

    def __init__(self, client, bucket, seed):
        self.client = client
        self.prefix = f"{bucket}/{seed}-"
        self.rng = random.Random(seed)
        self.possible = {}
        self.acknowledged = 0

    def run(self, stop):
        while not stop.is_set():
            try:
                self.write()
                self.acknowledged += 1
            except (ConnectionError, HTTPException):
                time.sleep(0.02)

    def write(self):
        rng = self.rng
        data = rng.randbytes(rng.choice([10, 4 * KiB, 4 * KiB, 70 * KiB] * 5 + [600 * KiB]))
        if rng.random() < 0.2:
            path = self.client.new_blob(data)
            assert path not in self.possible
            self.possible[path] = [data]
            return
        certain = [path for path, values in self.possible.items() if ABSENT not in values]
        path = rng.choice(certain) if certain and rng.random() < 0.7 else f"{self.prefix}{rng.randrange(1000)}"
        value = ABSENT if rng.random() < 0.3 else data
        self.possible.setdefault(path, [ABSENT]).append(value)
        answer = self.client.ask("DELETE" if value is ABSENT else "PUT", path, value)
        assert answer.status == (204 if value is ABSENT else 200), answer
        self.possible[path] = [value]

    def live_paths(self):
        found = {path: self.client.get(path) for path in self.possible}
        for path, answer in found.items():
            assert answer.status in (200, 404), (path, answer)
            assert (answer.body if answer.status == 200 else ABSENT) in self.possible[path], path
        return {path for path, answer in found.items() if answer.status == 200}


def test_nothing_acknowledged_is_lost(tmp_path):
    def start(port):
        servers.append(Server(tmp_path / "data", "--volume-size", "4MiB", workers=2, port=port))

    def let_them_write():
        goal = sum(writer.acknowledged for writer in writers) + 150
        wait_until(
            lambda: sum(writer.acknowledged for writer in writers) >= goal or any(each.done() for each in running),
            "more writes are acknowledged",
        )

    servers, stop = [], threading.Event()
    start(0)
    try:
        client = Client(servers[0].port)
        bucket = client.new_bucket()
        writers = [Writer(client, bucket, seed) for seed in range(8)]
        with ThreadPoolExecutor(len(writers)) as pool:
            running = [pool.submit(writer.run, stop) for writer in writers]
            try:
                for round_number in range(2):
                    let_them_write()
                    os.kill(servers[-1].worker_pids()[round_number % 2], signal.SIGKILL)
                    let_them_write()
                    servers[-1].kill()
                    start(client.port)
                let_them_write()
            finally:
                stop.set()
        for each in running:
            each.result()

        live = set().union(*(writer.live_paths() for writer in writers))
        page = client.get(f"/v1/buckets{bucket}").json()
        assert {f"{bucket}/{entry['name']}" for entry in page["entries"]} == {p for p in live if p.startswith(bucket)}
    finally:
        servers[-1].stop()
    for server in servers:
        assert "Traceback" not in server.log(), server.log()
