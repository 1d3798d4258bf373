"""What one Python client gains by sending its durable puts in batches."""

import time
from collections.abc import Callable, Iterator, Sequence

import hayrick
from bench import samples
from bench.machine import CLIENT_CORE, SERVER_CORE
from bench.processes import pinned
from bench.run import Run, require
from bench.servers import run_hayrick
from bench.table import Row, Target, alternate, compared
from hayrick.client.store import Store

_BATCH = 16


def rows(run: Run) -> Iterator[Row]:
    with run_hayrick(run.disk / "served", 1, SERVER_CORE) as server, pinned(CLIENT_CORE), server.connect() as store:
        remote = _compare(run, store, "One remote client", Target("at least", 3))
    yield remote
    with hayrick.open(run.disk / "embedded") as store:
        yield _compare(run, store, "One embedded client", None)


def _compare(run: Run, store: Store, client: str, target: Target | None) -> Row:
    bodies = list(samples.bodies(_BATCH, samples.SMALL))

    def rate(put: Callable[[Sequence[bytes]], list[str]]) -> float:
        count, start = 0, time.perf_counter()
        while (elapsed_s := time.perf_counter() - start) < run.pick(1, quick=0.1):
            ids = put(bodies)
            count += len(ids)
        require(store.get_many(ids) == bodies, "the blobs that were put came back changed")
        return count / elapsed_s

    contenders = {"many": lambda: rate(store.put_many), "one": lambda: rate(lambda each: list(map(store.put, each)))}
    rates = alternate(contenders, run.pairs)
    return compared(f"{client}, 4 KiB puts in batches of {_BATCH}", rates["many"], "single puts", rates["one"], target)
