"""Whether the index, the time to open and the heap stay flat when the blobs or the names grow tenfold."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import apsw

import hayrick
from bench import samples
from bench.names_probe import BODY_BYTES, BUCKET
from bench.processes import output_of
from bench.run import Run, require
from bench.table import MEBIBYTES, MILLISECONDS, Row, Target, alone, alternate, compared

_BLOB_BYTES = 16
_BLOBS_PER_CALL = 10_000
_ONE_LEVEL_MORE = Target("at most", 1.5)  # The catalog is a B-tree, and less of it stays in SQLite's own cache.


def rows(run: Run) -> Iterator[Row]:
    few, many = run.pick((1_000_000, 10_000_000), quick=(10_000, 100_000))
    reads = run.pick(50_000, quick=1000)
    probes = {}
    for name, count in ("few", few), ("many", many):
        folder, listing = run.disk / name, run.memory / f"{name}.ids"
        listing.write_text("\n".join(samples.shuffled(_fill(folder, count, count // reads))))
        index_bytes = sum(path.stat().st_size for path in folder.rglob("*.idx"))
        require(index_bytes, f"{folder} has no index files")
        yield alone(f"Index bytes a blob, {count:,} blobs", index_bytes / count, Target("under", 10), "{:.2f}")
        probes[name] = partial(_probe, "bench.probe", folder, listing, run.memory / "scratch")

    costs = alternate(probes, run.pairs)
    # "The same" allows for noise; a cost that followed the count would show as 10x.
    for key, work, target, form in (
        ("open_ms", "Open and read one blob", Target("at most", 1.25), MILLISECONDS),
        ("heap_mib", f"Heap after {reads:,} random reads", Target("at most", 1.05), MEBIBYTES),
    ):
        with_many, with_few = ([cost[key] for cost in costs[name]] for name in ("many", "few"))
        yield compared(f"{work}, {many:,} blobs", with_many, f"{few:,} blobs", with_few, target, form)


def _fill(folder: Path, count: int, step: int) -> list[str]:
    """Returns the probe's line for every `step`th blob."""
    lines = []
    with hayrick.open(folder) as store:
        for first in range(0, count, _BLOBS_PER_CALL):
            bodies = [samples.body(number, _BLOB_BYTES) for number in range(first, min(first + _BLOBS_PER_CALL, count))]
            ids = store.put_many(bodies)
            lines += [f"{ids[at]} {bodies[at].hex()}" for at in range(-first % step, len(ids), step)]
    return lines


def name_rows(run: Run) -> Iterator[Row]:
    many, few = run.pick((5_000_000, 500_000), quick=(20_000, 2000))
    gets = run.pick(10_000, quick=400)
    folders = [run.disk / str(count) for count in (many, few)]
    probes = {}
    for folder, count in zip(folders, (many, few), strict=True):
        with hayrick.open(folder) as store:
            pairs = ((samples.name(number), samples.body(number, BODY_BYTES)) for number in range(count))
            store.bucket(BUCKET, create=True).put_many(pairs)
        probes[str(count)] = partial(_probe_warm, folder, str(count), str(gets), run.memory / "scratch")

    against = f"{few:,} names"
    for work, tables in ("Catalog bytes a name", "names%"), ("The same with the edit log", "%"):
        with_many, with_few = ([_catalog_bytes(folder, tables) / int(folder.name)] for folder in folders)
        yield compared(f"{work}, {many:,} names", with_many, against, with_few, Target("at most", 1.05), "{:.0f}")
    costs = alternate(probes, run.pairs).values()
    for key, work, target, form in (
        ("open_ms", "CPU time to open and get one name", _ONE_LEVEL_MORE, MILLISECONDS),
        ("get_ms", "CPU time, a get by name", _ONE_LEVEL_MORE, "{:.3f} ms"),
        ("put_ms", "CPU time, a durable put by name", _ONE_LEVEL_MORE, MILLISECONDS),
        ("page_ms", f"CPU time, a page of {samples.FILES_PER_FOLDER:,} names", _ONE_LEVEL_MORE, MILLISECONDS),
        ("heap_mib", "Heap after those", Target("at most", 1.05), MEBIBYTES),
    ):
        with_many, with_few = ([cost[key] for cost in rounds] for rounds in costs)
        yield compared(f"{work}, {many:,} names", with_many, against, with_few, target, form)


def _catalog_bytes(folder: Path, tables: str) -> int:
    """Of the tables and indexes whose names are like that."""
    with closing(apsw.Connection(str(folder / "catalog.db"))) as catalog:
        return int(catalog.execute("SELECT sum(pgsize) FROM dbstat('main', 1) WHERE name LIKE ?", (tables,)).get)


def _probe_warm(folder: Path, *arguments: str | Path) -> dict[str, float]:
    """Otherwise the figure would say how much of each folder the kernel had chosen to keep."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.read(samples.MiB):
                pass
    return _probe("bench.names_probe", folder, *arguments)


def _probe(module: str, *arguments: str | Path) -> dict[str, float]:
    return dict(json.loads(output_of([sys.executable, "-m", module, *arguments])))
