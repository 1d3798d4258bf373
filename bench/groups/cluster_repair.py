"""Unthrottled copying of volumes from store to store, from a cold disk, against `cp`.

A resync runs the code of a repair, without the wait for a store to be declared dead.
"""

import itertools
import shutil
import time
from collections.abc import Iterator

from bench import machine, plain_tools, samples
from bench.cluster import Cluster, StoreProcess, has_postgres, run_cluster
from bench.run import Run, require
from bench.samples import LARGE, SMALL, KiB, MiB
from bench.table import MIB_PER_SECOND, Row, Target, alternate, compared
from hayrick import Task
from hayrick.volume.files import INCOMING

_COLD_SHARE_MIN = 0.99  # A running store may read a page or two back in at once.


def rows(run: Run) -> Iterator[Row]:
    if not has_postgres(run):
        return
    counts = run.pick({LARGE: 16_384, SMALL: 40_000}, quick={LARGE: 500, SMALL: 2000})
    for size, count in counts.items():
        rates = _measure(run, count, size)
        work = f"Cluster: repair (a `resync`, from its first file to its last task's end), cold, {size // KiB} KiB"
        target = Target("at least", 0.5)
        yield compared(work, rates["ours"], "synced `cp` of the same files", rates["cp"], target, MIB_PER_SECOND)


def _measure(run: Run, count: int, size: int) -> dict[str, list[float]]:
    folder = run.disk / str(size)
    with run_cluster(folder, "--task-rate", "unlimited") as cluster:
        cluster.client.put_many(samples.bodies(count, size))
        targets = itertools.cycle(cluster.stores)

        def resync() -> float:
            cluster.wait_until_whole()
            return _resync_bytes_per_s(cluster, next(targets)) / MiB

        def cp() -> float:
            return plain_tools.cp_bytes_per_s(cluster.stores[0].logs(), folder / "copied") / MiB

        rates = alternate({"ours": resync, "cp": cp}, run.pairs, warm_up=False)
        cluster.check_copies(count)
    shutil.rmtree(folder)
    return rates


def _resync_bytes_per_s(cluster: Cluster, target: StoreProcess) -> float:
    before = {log: log.stat() for log in target.logs()}
    log_bytes = sum(stat.st_size for stat in before.values())
    machine.evict(log for store in cluster.stores for log in store.logs())
    sources = [store.child.process.pid for store in cluster.stores if store is not target]
    fetched_before = sum(map(machine.bytes_from_disk, sources))
    elapsed_s = _resync_seconds(cluster, target)
    fetched = sum(map(machine.bytes_from_disk, sources)) - fetched_before
    require(fetched >= log_bytes * _COLD_SHARE_MIN, f"only {fetched:,} of {log_bytes:,} bytes came from the disk")
    require(all(log.stat().st_ino != old.st_ino for log, old in before.items()), "a log was not made anew")
    return log_bytes / elapsed_s


def _resync_seconds(cluster: Cluster, target: StoreProcess) -> float:
    """The wait for the leader's next look at its queue is left out: it does not grow with the data."""
    start, has_begun = time.perf_counter(), False

    def restart_until_begun(tasks: list[Task]) -> None:
        nonlocal start, has_begun
        # A task still counts as queued during its first step, so the files are asked as well.
        now = time.perf_counter()
        has_begun = has_begun or any(task.state != "queued" for task in tasks)
        has_begun = has_begun or any(target.folder.rglob(f"*{INCOMING}"))
        if not has_begun:
            start = now

    refill = cluster.client.admin.resync(target.url, rate="unlimited")
    cluster.client.wait_for(refill.tasks, restart_until_begun)
    return time.perf_counter() - start
