"""Cold batch reads in this process, against what fio gets from the same file."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import hayrick
from bench import machine, samples
from bench.processes import output_of
from bench.run import Run, require
from bench.samples import LARGE
from bench.table import Row, Target, alone, alternate, compared
from hayrick.client.store import Store

_IDS_PER_CALL = 256
_DEPTHS = (1, 32)
_ONE_READ = Target("at most", 1.05)  # The device also counts the filesystem's own reads, and other programs'.


def rows(run: Run) -> Iterator[Row]:
    count, folder = run.pick(16_384, quick=1024), run.disk / "hayrick"
    asked = count // 4
    reads_per_blob: list[float] = []
    with hayrick.open(folder) as store:
        ids = store.put_many(samples.bodies(count, LARGE))
        volumes = samples.logs_in(folder)

        def ours() -> float:
            machine.evict(volumes)
            before = machine.disk_reads(folder)
            # Never two neighbours: the kernel could merge their reads into one.
            rate = _get_many(store, ids, random.sample(range(0, count, 2), asked))
            if before is not None and (after := machine.disk_reads(folder)):
                reads_per_blob.append((after - before) / asked)
            return rate

        largest = max(volumes, key=lambda volume: volume.stat().st_size)
        peers: dict[str, Callable[[], float]] = {}
        if run.has("fio"):
            peers = {f"fio at queue depth {depth}": partial(_fio, largest, asked, depth) for depth in _DEPTHS}
        rates = alternate({"ours": ours, **peers}, run.pairs)
    work = "Embedded `get_many`, cold, 64 KiB"
    for peer in peers:
        yield compared(work, rates["ours"], peer, rates[peer], Target("at least", 0.85))
    if reads_per_blob:
        yield alone(f"{work}: disk reads a blob", median(reads_per_blob), _ONE_READ, "{:.2f}")
    else:
        yield Row(f"{work}: disk reads a blob", "this filesystem has no device to count them")


def _get_many(store: Store, ids: list[str], numbers: list[int]) -> float:
    elapsed_s, fetched_before = 0.0, machine.bytes_from_disk()
    for first in range(0, len(numbers), _IDS_PER_CALL):
        batch = numbers[first : first + _IDS_PER_CALL]
        start = time.perf_counter()
        found = store.get_many([ids[number] for number in batch])
        elapsed_s += time.perf_counter() - start
        for number, data in zip(batch, found, strict=True):
            require(data == samples.body(number, LARGE), f"{ids[number]} came back changed")
    require(
        machine.bytes_from_disk() - fetched_before >= len(numbers) * LARGE, "some blobs were still in the page cache"
    )
    return len(numbers) / elapsed_s


def _fio(path: Path, count: int, depth: int) -> float:
    escaped = str(path).replace(":", r"\:")  # To fio a colon separates two files.
    command = ["fio", "--readonly", "--output-format=json", "--name=cold", f"--filename={escaped}", "--rw=randread"]
    command += [f"--bs={LARGE}", f"--io_size={count * LARGE}", "--direct=1", "--randrepeat=0"]
    output = output_of([*command, "--ioengine=libaio", f"--iodepth={depth}"])
    [job] = json.JSONDecoder().raw_decode(output, output.index("{"))[0]["jobs"]  # Notes may come first.
    require(not job["error"] and job["read"]["total_ios"] >= count, f"fio did not do its reads:\n{output}")
    return float(job["read"]["iops"])
