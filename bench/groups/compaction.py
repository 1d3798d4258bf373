"""Unthrottled compaction and scrub in this process, from a cold disk, against plain tools and SeaweedFS."""

import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import hayrick
from bench import machine, plain_tools, samples
from bench.halved import Halved
from bench.run import Run, require
from bench.samples import LARGE, SMALL, KiB, MiB
from bench.servers import Seaweed, run_seaweed
from bench.table import MIB_PER_SECOND, Row, Target, alternate, compared
from bench.tasks import unthrottled_seconds
from bench.vacuum import Vacuum
from hayrick.model import batched

_HALF = Target("at least", 0.5)
_IDS_PER_CALL = 256


def rows(run: Run) -> Iterator[Row]:
    # Each set fits one SeaweedFS volume, which is limited to 1 GiB.
    counts = run.pick({LARGE: 15_000, SMALL: 40_000}, quick={LARGE: 500, SMALL: 2000})
    with run_seaweed(run.disk / "seaweed") if run.has("weed") else nullcontext() as seaweed:
        for size, count in counts.items():
            folder, data = run.disk / str(size), Halved(count, size)
            target = _HALF if size == LARGE else None
            with hayrick.open(folder / "template", compact_at="never") as store:
                ids = store.put_many(samples.bodies(count, size))
                yield _scrub_row(run, store, folder / "template", size, target)
                require(all(store.delete_many(ids[number] for number in data.deleted)), "a blob was missing")
            yield from _compaction_rows(run, folder, data, ids, seaweed, target)
            shutil.rmtree(folder)


def _scrub_row(run: Run, store: hayrick.Store, folder: Path, size: int, target: Target | None) -> Row:
    logs = samples.logs_in(folder)
    log_bytes = sum(log.stat().st_size for log in logs)

    def scrub() -> float:
        machine.evict(logs)
        fetched_before = machine.bytes_from_disk()
        elapsed_s = unthrottled_seconds(store.scrub)
        require(machine.bytes_from_disk() - fetched_before >= log_bytes, "the scrub did not read it all from the disk")
        return log_bytes / MiB / elapsed_s

    def cat() -> float:
        return plain_tools.cat_bytes_per_s(logs) / MiB

    rates = alternate({"ours": scrub, "cat": cat}, run.pairs, warm_up=False)
    work = f"Scrub, cold, {size // KiB} KiB"
    return compared(work, rates["ours"], "cold `cat` of the same file", rates["cat"], target, MIB_PER_SECOND)


def _compaction_rows(
    run: Run, folder: Path, data: Halved, ids: list[str], seaweed: Seaweed | None, target: Target | None
) -> Iterator[Row]:
    original = folder / "original"
    with original.open("wb") as file:
        file.writelines(samples.body(number, data.size) for number in data.survivors)
    contenders = {
        "cp": partial(plain_tools.cp_bytes_per_s, [original], folder / "copied"),
        "ours": partial(_compact, folder / "template", data, ids),
    }
    if seaweed:
        contenders["vacuum"] = Vacuum(seaweed, data, folder / "seaweed").live_bytes_per_s
    results = alternate(contenders, run.pairs, warm_up=False)
    rates = {name: [rate / MiB for rate in each] for name, each in results.items()}
    work = f"Compaction, cold, {data.size // KiB} KiB, half deleted: live bytes"
    yield compared(work, rates["ours"], "synced `cp` of as many bytes", rates["cp"], target, MIB_PER_SECOND)
    if seaweed:
        peer = "SeaweedFS's vacuum"
        yield compared(work, rates["ours"], peer, rates["vacuum"], Target("above", 1), MIB_PER_SECOND)


def _compact(template: Path, data: Halved, ids: list[str]) -> float:
    folder = shutil.copytree(template, template.with_name("copy"))
    with hayrick.open(folder) as store:
        machine.evict(samples.logs_in(folder))
        fetched_before = machine.bytes_from_disk()
        elapsed_s = unthrottled_seconds(store.compact)
        require(machine.bytes_from_disk() - fetched_before >= data.live_bytes, "the log was still in the page cache")
        data.check_space_came_back(samples.logs_in(folder))
        survivors = set(data.survivors)
        for numbers in batched(range(data.count), _IDS_PER_CALL):
            expected = [samples.body(number, data.size) if number in survivors else None for number in numbers]
            require(store.get_many(ids[number] for number in numbers) == expected, "compaction changed the blobs")
    shutil.rmtree(folder)
    return data.live_bytes / elapsed_s
