"""Presigned S3 GETs and PUTs of 4 KiB, with each server on one core and wrk on another."""

import secrets
from collections.abc import Iterator
from functools import partial

from bench import s3, samples, wrk
from bench.machine import CLIENT_CORE, SERVER_CORE
from bench.run import Run, require
from bench.samples import SMALL
from bench.table import Row, Target, alternate, compared

_TARGET = Target("at least", 4)
_PUTS_PER_S_MAX = {s3.OURS: 30_000, s3.SEAWEED: 10_000, s3.MINIO: 10_000}  # Only sizes the lists of new URLs.
_APART = "signed apart"


def get_rows(run: Run) -> Iterator[Row]:
    if not run.has("wrk"):
        return
    names = [samples.name(number) for number in range(run.pick(5000, quick=200))]
    with s3.run_all(run, run.memory, SERVER_CORE) as servers:
        contenders = {}
        for who, server in servers.items():
            server.put_all(zip(names, samples.bodies(len(names), SMALL), strict=True))
            for number, name in enumerate(names):
                require(server.call("GET", name) == samples.body(number, SMALL), f"{who}: wrong bytes in {name}")
            contenders[who] = partial(_read, run, server, [server.presign("GET", name) for name in names])
        ours = servers[s3.OURS]
        apart = [ours.presign("GET", name, age_s=number) for number, name in enumerate(names)]
        rates = alternate(contenders | {_APART: partial(_read, run, ours, apart)}, run.pairs)
    yield from s3.against_peers("S3 GET, presigned, warm, 4 KiB", rates, _TARGET)
    yield compared("The same, with no two URLs signed in one second", rates[_APART], "signed together", rates[s3.OURS])


def put_rows(run: Run) -> Iterator[Row]:
    if not run.has("wrk"):
        return
    with s3.run_all(run, run.disk, SERVER_CORE) as servers:
        contenders = {who: partial(_write, run, server, _PUTS_PER_S_MAX[who]) for who, server in servers.items()}
        rates = alternate(contenders, run.pairs)
    yield from s3.against_peers("S3 PUT, presigned, durable, 4 KiB", rates, _TARGET, writes=True)


def _read(run: Run, server: s3.S3, paths: list[str]) -> float:
    return wrk.read(run, server, samples.shuffled(paths), SMALL, CLIENT_CORE, run.round_s).per_s


def _write(run: Run, server: s3.S3, per_s_max: int) -> float:
    prefix = secrets.token_hex(4)
    paths = [server.presign("PUT", f"{prefix}/{samples.name(number)}") for number in range(per_s_max * run.round_s)]
    return wrk.write(run, server, "PUT", paths, SMALL, 200, CLIENT_CORE).per_s
