"""The peak heap of the command and of the server's processes, under work that would not fit in it."""

import filecmp
from collections.abc import Iterator

from bench import samples
from bench.groups.imports import check_imported, import_command
from bench.peaks import HEAP_TARGET, Watch
from bench.processes import Command, started
from bench.run import Run, require
from bench.samples import MiB
from bench.servers import BUCKET, HAYRICK, HAYRICK_KEYS, Hayrick, run_hayrick
from bench.table import MEBIBYTES, Row, alone

_WORKERS = 2
_FILE_BYTES = 100


def rows(run: Run) -> Iterator[Row]:
    yield from _large_object(run)
    yield from _many_files(run)


def _large_object(run: Run) -> Iterator[Row]:
    size_mib = run.pick(2048, quick=32)
    original, copy, name = run.disk / "original", run.disk / "copy", f"{BUCKET}/large"
    with original.open("wb") as file:
        file.writelines(samples.bodies(size_mib, MiB))
    with run_hayrick(run.disk / "large", _WORKERS) as server:
        server.ask("PUT", f"/{BUCKET}")
        put = _peaks(server, [*HAYRICK, "put", original, name, "--at", server.url])
        get = _peaks(server, [*HAYRICK, "get", name, copy, "--at", server.url])
    require(filecmp.cmp(original, copy, shallow=False), "the large object came back changed")
    yield from _report(f"`put` of {size_mib:,} MiB", put)
    yield from _report(f"`get` of {size_mib:,} MiB", get)


def _many_files(run: Run) -> Iterator[Row]:
    count = run.pick(1_000_000, quick=2000)
    source = samples.write_files(run.disk / "files", count, _FILE_BYTES)
    with run_hayrick(run.disk / "many", _WORKERS) as server:
        peaks = _peaks(server, import_command(server, source, "files"))
        check_imported(server, "files", count, _FILE_BYTES)
    yield from _report(f"`import` of {count:,} files", peaks)


def _peaks(server: Hayrick, command: Command) -> dict[str, float]:
    require(len(server.child.family()) > _WORKERS, "the server's workers are outside its process group")
    with started(command, env=HAYRICK_KEYS) as client:
        watches = {"the command": Watch(client), "largest server process": Watch(server.child)}
        client.finish(*(watch.sample for watch in watches.values()))
    return {who: watch.peak_mib for who, watch in watches.items()}


def _report(work: str, peaks: dict[str, float]) -> Iterator[Row]:
    for who, peak_mib in peaks.items():
        require(peak_mib, f"no heap was sampled for {who}")
        yield alone(f"Peak heap, {work}: {who}", peak_mib, HEAP_TARGET, MEBIBYTES)
