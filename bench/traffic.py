"""Readers and a writer that keep at a server, never retry, and note how each request went."""

import itertools
import json
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench import samples
from bench.run import Failed
from bench.samples import SMALL
from bench.servers import BLOBS, Hayrick

READERS = 4
_PAUSE_AFTER_FAILURE_S = 0.01


class Traffic:
    """Times are those of `time.monotonic`."""

    def __init__(self, server: Hayrick, ids: list[str]) -> None:
        """`ids` are those of the first samples."""
        self.blobs = list(enumerate(ids))  # Each acknowledged sample's number and id.
        self.put_at: list[float] = []
        self.read_at: list[float] = []
        self.failed_puts: list[str] = []
        self.bad_reads: list[str] = []
        self._server = server
        self._stop = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(READERS + 1) as pool:
            loops = [pool.submit(loop) for loop in (self._write, *[self._read] * READERS)]
            try:
                yield
            finally:
                self._stop.set()
        for loop in loops:
            loop.result()

    def _write(self) -> None:
        numbers = itertools.count(len(self.blobs))
        while not self._stop.is_set():
            number = next(numbers)
            try:
                answer = self._server.ask("POST", BLOBS, samples.body(number, SMALL), status=201)
            except Failed as failure:
                self.failed_puts.append(str(failure))
                time.sleep(_PAUSE_AFTER_FAILURE_S)
            else:
                self.put_at.append(time.monotonic())
                self.blobs.append((number, json.loads(answer)["id"]))

    def _read(self) -> None:
        while not self._stop.is_set():
            # The newest blob is the one that a lagging copy would lack.
            for number, blob_id in random.choice(self.blobs), self.blobs[-1]:
                try:
                    if self._server.ask("GET", f"{BLOBS}/{blob_id}") != samples.body(number, SMALL):
                        self.bad_reads.append(f"{blob_id} came back changed")
                except Failed as failure:
                    self.bad_reads.append(str(failure))
                self.read_at.append(time.monotonic())
