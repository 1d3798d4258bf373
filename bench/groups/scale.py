"""Whether the index, the time to open and the heap stay flat when the blobs grow tenfold."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hayrick
from bench import samples
from bench.processes import output_of
from bench.run import Run, require
from bench.table import MEBIBYTES, MILLISECONDS, Row, Target, alone, alternate, compared

_BLOB_BYTES = 16
_BLOBS_PER_CALL = 10_000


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
        probes[name] = partial(_probe, folder, listing, run.memory / "scratch")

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


def _probe(folder: Path, listing: Path, scratch: Path) -> dict[str, float]:
    return dict(json.loads(output_of([sys.executable, "-m", "bench.probe", folder, listing, scratch])))
