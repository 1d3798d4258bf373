"""Warm reads in this process, on tmpfs, against the same bytes in plain files."""

from collections.abc import Iterator
from functools import partial

import hayrick
from bench import samples
from bench.run import Run, require
from bench.samples import SMALL
from bench.table import Row, Target, alternate, compared, seconds
from hayrick.client.store import Store


def rows(run: Run) -> Iterator[Row]:
    count = run.pick(100_000, quick=2000)
    root = samples.write_files(run.memory / "files", count, SMALL)
    paths = samples.shuffled([str(root / samples.name(number)) for number in range(count)])
    with hayrick.open(run.memory / "hayrick") as store:
        ids = store.put_many(samples.bodies(count, SMALL))
        for number, blob_id in enumerate(ids):
            require(store.get(blob_id) == samples.body(number, SMALL), f"{blob_id} came back changed")
        ours, plain = partial(_get_blobs, store, samples.shuffled(ids)), partial(_read_files, paths)
        rates = alternate({"ours": lambda: count / seconds(ours), "plain": lambda: count / seconds(plain)}, run.pairs)
    yield compared(
        "Embedded `get`, warm, 4 KiB", rates["ours"], "`open().read()`", rates["plain"], Target("at least", 2)
    )


def _get_blobs(store: Store, ids: list[str]) -> None:
    for blob_id in ids:
        store.get(blob_id)


def _read_files(paths: list[str]) -> None:
    for path in paths:
        with open(path, "rb") as file:
            file.read()
