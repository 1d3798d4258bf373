"""Haystack's mixed workload, on the disk: of 50 operations, 49 read a file by id and one durably writes 16 files."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import msgspec

from bench import samples, wrk
from bench.machine import CLIENT_CORE, SERVER_CORE
from bench.run import Run, require
from bench.samples import LARGE, SMALL, KiB
from bench.servers import BLOBS, Hayrick, Seaweed, Server, run_hayrick, run_seaweed
from bench.table import Row, alternate, compared
from hayrick import wire

_READS, _BATCH = 49, 16
_PEER = "SeaweedFS with `fsync=true`"


def rows(run: Run) -> Iterator[Row]:
    if not run.has("wrk", "weed"):
        return
    with (
        run_hayrick(run.disk / "hayrick", 1, SERVER_CORE) as ours,
        run_seaweed(run.disk / "seaweed", SERVER_CORE) as peer,
    ):
        for size in SMALL, LARGE:
            bodies = list(samples.bodies(run.pick(2000, quick=200), size))
            loads = alternate({"ours": _ours(run, ours, bodies), "peer": _peers(run, peer, bodies)}, run.pairs)
            rates, work = wrk.rates_of(loads), f"98% reads and 2% durable batches of 16, {size // KiB} KiB"
            yield compared(f"{work}: operations", rates["ours"], _PEER, rates["peer"])
            yield wrk.latency_row(f"{work}, all requests", loads["ours"], _PEER, loads["peer"])


def _ours(run: Run, server: Hayrick, bodies: Sequence[bytes]) -> Callable[[], wrk.Load]:
    batch = msgspec.msgpack.encode(wire.PutBlobs([wire.BlobItem(os.urandom(len(bodies[0]))) for _ in range(_BATCH)]))
    with server.connect() as store:
        paths = _checked(server, [f"{BLOBS}/{blob_id}" for blob_id in store.put_many(bodies)], bodies)

    def stored() -> int:
        with server.connect() as store:
            return int(store.status()["needles"])

    mix = wrk.Mix(_READS, 1, "POST", batch, wire.MSGPACK)
    return partial(_round, run, server, mix, paths, lambda count: ["/v1/batch/put"] * count, stored)


def _peers(run: Run, server: Seaweed, bodies: Sequence[bytes]) -> Callable[[], wrk.Load]:
    """It has no batches, so it gets 16 puts at once, on as many connections."""

    def new_paths(count: int) -> list[str]:
        return [f"{path}?fsync=true" for path in server.new_paths(count)]

    def stored() -> int:
        return sum(volume["FileCount"] for volume in json.loads(server.ask("GET", "/status"))["Volumes"])

    mix = wrk.Mix(_READS, _BATCH, "PUT", os.urandom(len(bodies[0])), "application/octet-stream")
    return partial(_round, run, server, mix, _checked(server, server.put_all(bodies), bodies), new_paths, stored)


def _checked(server: Server, paths: list[str], bodies: Sequence[bytes]) -> list[str]:
    require([server.ask("GET", path) for path in paths] == bodies, f"{server.url} sent wrong bytes")
    return samples.shuffled(paths)


def _round(
    run: Run,
    server: Server,
    mix: wrk.Mix,
    paths: list[str],
    new_paths: Callable[[int], list[str]],
    stored: Callable[[], int],
) -> wrk.Load:
    """Its rate counts a batch as one operation, however many requests that took."""
    before = stored()
    load = wrk.read_and_write(run, server, mix, paths, new_paths(wrk.paths_per_round(run) // 4), CLIENT_CORE)
    turns_per_s = load.per_s / (mix.reads + mix.writes)
    # wrk hangs up on a request on each connection, and those can all be writes, which are the slow ones.
    answered = int(turns_per_s * run.round_s) * mix.writes - wrk.CONNECTIONS
    due, made = answered * _BATCH // mix.writes, stored() - before
    require(made >= due, f"{server.url} stored {made} files, not {due}")
    return load._replace(per_s=turns_per_s * (_READS + 1))
