"""One run: starts a server, fills its logs, and samples it under the load."""

import csv
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench.run import require
from bench.servers import Hayrick, run_hayrick
from hayrick.catalog.catalog import EDITS_KEPT
from soak.actors import ACTORS
from soak.gauges import Sample, take_sample, workers_of
from soak.load import Load

_WORKERS = 2
_SAMPLE_EVERY_S = 1
_SAMPLES_PER_LINE = 60
_FILLED_AT_ONCE = 10_000
_CROWD = 64


def soak(out: Path, data: Path, seconds: int) -> list[Sample]:
    """Raises `Failed` unless the server did all that was asked of it, and did it right."""
    with run_hayrick(data, _WORKERS) as server, ExitStack() as stack:
        stack.callback(lambda: (out / "server.log").write_text(server.child.output()))
        _fill_logs(server)
        _fill_pools(server)
        workers = workers_of(server.child)
        actors = [make(server) for make in ACTORS]
        for actor in actors:
            stack.enter_context(actor.store)
        load, cpu_s = Load(actors), (server.child.cpu_s(), time.process_time())
        with load.running():
            samples = _watch(server, load, data, out / "samples.csv", seconds)
        print(
            f"{load.steps():,} steps and {_compactions(server):,} compactions. Of one core, the server took "
            f"{(server.child.cpu_s() - cpu_s[0]) / seconds:.0%} and the clients "
            f"{(time.process_time() - cpu_s[1]) / seconds:.0%}."
        )
        require(not (starved := load.starved(seconds)), f"these steps fell behind their pace: {', '.join(starved)}")
        require(workers_of(server.child) == workers, "a worker was replaced, which would hide its leaks")
        require("Traceback" not in server.child.output(), "the server logged a traceback")
        require((report := actors[0].store.fsck()).ok, f"fsck found {report.findings[:3]}")
    return samples


def _fill_logs(server: Hayrick) -> None:
    """The load alone would take hours to reach the length at which the edit log and the audit log are trimmed."""
    print(f"Filling the edit log and the audit log with {EDITS_KEPT:,} rows each.", flush=True)
    with server.connect() as store:
        bucket = store.bucket("filling", create=True)
        for start in range(0, EDITS_KEPT, _FILLED_AT_ONCE):
            names = [f"00/{number:09}.bin" for number in range(start, start + _FILLED_AT_ONCE)]
            bucket.put_many((name, b"") for name in names)  # Only the delete of what exists is audited.
            bucket.delete_many(names)


def _fill_pools(server: Hayrick) -> None:
    """Threads and SQLite's connections are made as needed, up to a bound, and kept.

    Under the load alone they would go on growing by a step whenever more requests overlapped than ever before.
    """
    with server.connect() as store, ThreadPoolExecutor(_CROWD) as crowd:
        store.bucket("crowded", create=True).put_many((str(number), b"") for number in range(1000))
        list(crowd.map(lambda _: server.ask("GET", "/v1/buckets/crowded"), range(20 * _CROWD)))


def _watch(server: Hayrick, load: Load, data: Path, path: Path, seconds: int) -> list[Sample]:
    samples, start_s = [], time.monotonic()
    with path.open("w", newline="", buffering=1) as file:
        rows = csv.writer(file)
        rows.writerow(Sample._fields)
        for number in range(seconds // _SAMPLE_EVERY_S):
            load.wait(start_s + (number + 1) * _SAMPLE_EVERY_S - time.monotonic())
            samples.append(sample := take_sample(server.child, data, time.monotonic() - start_s))
            rows.writerow(round(each, 2) for each in sample)
            if number % _SAMPLES_PER_LINE == 0:
                print(
                    f"{sample.at_s / 60:4.0f} min: heap {sample.heap_mib:.0f} MiB, {sample.descriptors} descriptors, "
                    f"{sample.threads} threads, disk {sample.disk_mib:.0f} MiB, {sample.edit_rows:,} edits",
                    flush=True,
                )
    return samples


def _compactions(server: Hayrick) -> int:
    metrics = server.ask("GET", "/v1/metrics").decode()
    found = re.search(r'^hayrick_tasks_finished_total\{kind="compact",state="done"\} (\S+)', metrics, re.MULTILINE)
    return round(float(found[1])) if found else 0
