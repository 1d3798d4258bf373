"""What clients without retries see when a store is killed, and when it comes back. The timings are the defaults."""

import itertools
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from bench import samples
from bench.cluster import Cluster, StoreProcess, has_postgres, run_cluster
from bench.processes import kill
from bench.run import Run, require
from bench.samples import SMALL
from bench.table import Row, Target, alone
from bench.traffic import Traffic

_SECONDS = "{:.2f} s"
_CALM_S = 2


class Outage(NamedTuple):
    killed_at: float
    restarted_at: float
    over_at: float


def rows(run: Run) -> Iterator[Row]:
    if not has_postgres(run):
        return
    kills = run.pick(6, quick=1)
    down_s = run.pick(10, quick=3)  # Well past the 6 s after which a silent store is passed over.
    with run_cluster(run.disk / "hayrick") as cluster:
        traffic = Traffic(cluster.gateway, cluster.client.put_many(samples.bodies(run.pick(5000, quick=200), SMALL)))
        with traffic.running():
            time.sleep(_CALM_S)
            victims = itertools.islice(itertools.cycle(cluster.stores), kills)
            outages = [_outage(cluster, store, down_s) for store in victims]
        yield from _report(traffic, outages)
        cluster.check_copies(len(traffic.blobs))
        found = cluster.client.get_many(blob_id for _, blob_id in traffic.blobs)
        require(found == [samples.body(number, SMALL) for number, _ in traffic.blobs], "an acknowledged blob is lost")


def _outage(cluster: Cluster, store: StoreProcess, down_s: float) -> Outage:
    killed_at = time.monotonic()
    kill(store.child)
    time.sleep(down_s)
    restarted_at = time.monotonic()
    store.start()
    cluster.wait_until_whole()
    time.sleep(_CALM_S)
    return Outage(killed_at, restarted_at, time.monotonic())


def _report(traffic: Traffic, outages: list[Outage]) -> Iterator[Row]:
    for failure, times in Counter(traffic.bad_reads + traffic.failed_puts).most_common(5):
        print(f"({times} times: {failure})", file=sys.stderr)

    read_wait_s = max(_longest_gap_s(traffic.read_at, each.killed_at, each.over_at) for each in outages)
    work = (
        f"Cluster: failed or wrong reads, of {len(traffic.read_at):,} through {len(outages)} kills of a store "
        f"(at most {_SECONDS.format(read_wait_s)} without an answer)"
    )
    yield alone(work, len(traffic.bad_reads), Target("at most", 0), "{:,}")

    waits_s = [_longest_gap_s(traffic.put_at, each.killed_at, each.restarted_at) for each in outages]
    work = (
        f"Cluster: longest wait for a put to succeed after a kill (median kill {_SECONDS.format(median(waits_s))}; "
        f"{len(traffic.failed_puts):,} puts failed and {len(traffic.put_at):,} succeeded in all)"
    )
    yield alone(work, max(waits_s), Target("under", 2), _SECONDS)

    wait_s = max(_longest_gap_s(traffic.put_at, each.restarted_at, each.over_at) for each in outages)
    yield Row("The same, while the store comes back", _SECONDS.format(wait_s))


def _longest_gap_s(times: Sequence[float], start: float, end: float) -> float:
    """The longest stretch from `start` to `end` that has none of `times` in it."""
    edges = [start, *sorted(at for at in times if start < at < end), end]
    return max(later - earlier for earlier, later in itertools.pairwise(edges))
