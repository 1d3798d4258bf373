"""Clients without retries that write, delete and read, and the record of what they were told."""

import itertools
import random
import threading
from contextlib import contextmanager

import hayrick
from tests.support.server import wait_until

BUCKET = "load"


class Ledger:
    """Ids, and names with a slash, with what each may hold. None is absence."""

    def __init__(self, cluster, gateway=0):
        self._cluster = cluster
        self.possible = {}
        self.failed_reads, self.failed_writes, self.wrong = [], [], []
        self.reads = self.writes = 0
        self._numbers = itertools.count()
        with cluster.open(gateway) as store:
            store.bucket(BUCKET, create=True)

    def fill(self, count=30, size=3000, gateway=0):
        with self._cluster.open(gateway) as store:
            bodies = [self._body(size) for _ in range(count)]
            ids = store.put_many(bodies)
            self.possible |= {blob_id: [body] for blob_id, body in zip(ids, bodies, strict=True)}
            self.write(store, f"filled/{next(self._numbers)}", self._body(size))
        assert not self.failed_writes
        return ids

    def write(self, store, key, data):
        """Without a key it stores a new blob, and without data it deletes. Gives the key, unless it failed."""
        bucket = store.bucket(BUCKET) if key and "/" in key else None
        if key:
            self.possible[key] = [*self.possible.get(key, [None]), data]
        try:
            if key is None:
                key = store.put(data)
            elif data is None:
                (bucket or store).delete(key)
            else:
                bucket.put(key, data) if bucket else store.replace(key, data)
        except hayrick.Unavailable as error:
            self.failed_writes.append(error)
            return None
        self.possible[key] = [data]
        self.writes += 1
        return key

    @contextmanager
    def under_load(self, writers=2, gateways=(0,), with_names=True):
        stopping, threads = threading.Event(), []

        def keep(step, number):
            with self._cluster.open(gateways[number % len(gateways)], retries=0) as store:
                dice, own = random.Random(number), []
                while not stopping.wait(0.002):
                    try:
                        step(store, dice, own, with_names)
                    except hayrick.Unavailable as error:  # Looking up the bucket.
                        self.failed_writes.append(error)
                    except Exception as error:
                        self.wrong.append(repr(error))

        for number, step in enumerate([self._write_one] * writers + [self._read_one] * len(gateways)):
            threads.append(threading.Thread(target=keep, args=(step, number)))
            threads[-1].start()
        try:
            self.let_work()
            yield
        finally:
            stopping.set()
            for thread in threads:
                thread.join()
        assert not self.wrong

    def let_work(self, *, writes=30, reads=30):
        goal = self.writes + writes, self.reads + reads
        wait_until(lambda: self.wrong or (self.writes >= goal[0] and self.reads >= goal[1]), "the clients get on", 60)

    def check(self, gateway=0):
        with self._cluster.open(gateway) as store:
            bucket = store.bucket(BUCKET)
            names, ids = [key for key in self.possible if "/" in key], [key for key in self.possible if "/" not in key]
            found = dict(zip(names + ids, bucket.get_many(names) + store.get_many(ids), strict=True))
            assert not [key for key, data in found.items() if data not in self.possible[key]]
            listed = {*store.ids(), *(entry.name for entry in bucket.list())}
            assert listed & found.keys() == {key for key, data in found.items() if data is not None}

    def check_intact(self, gateway=0):
        """Also on every copy, after a compaction, and by fsck."""
        self._cluster.assert_copies_equal(gateway)
        self.check(gateway)
        with self._cluster.open(gateway) as store:
            store.compact(rate="unlimited")
            self._cluster.assert_copies_equal(gateway)
            report = store.fsck()
        assert report.ok, report.findings
        self.check(gateway)

    def _body(self, size):
        number = next(self._numbers)
        return b"body %d." % number + random.Random(number).randbytes(size)

    def _write_one(self, store, dice, own, with_names):
        if own and dice.random() < 0.4:
            self.write(store, own.pop(dice.randrange(len(own))), dice.choice([None, self._body(500)]))
        else:
            name = f"new/{next(self._numbers)}" if with_names and dice.random() < 0.3 else None
            own += filter(None, [self.write(store, name, self._body(dice.choice([10, 5000])))])

    def _read_one(self, store, dice, _, with_names):
        key = dice.choice([key for key in list(self.possible) if with_names or "/" not in key])
        before = self.possible[key]
        try:
            found = store.bucket(BUCKET).get(key) if "/" in key else store.get(key)
        except hayrick.NotFound:
            found = None
        except hayrick.Error as error:
            self.failed_reads.append(error)
            return
        self.reads += 1
        if self.possible[key] is before and found not in before:
            self.wrong.append(f"{key} read as {found and found[:20]}")


def flip(path, marker):
    """Damages the marker, if the file has it."""
    if (at := path.read_bytes().find(marker)) >= 0:
        with path.open("r+b") as file:
            file.seek(at)
            byte = file.read(1)[0]
            file.seek(at)
            file.write(bytes([byte ^ 0x10]))
    return at >= 0
