"""One large object in and out, in parts of 8 MiB as boto3 sends them, with each server on one core."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from bench import s3, samples
from bench.machine import CLIENT_CORE, SERVER_CORE
from bench.peaks import HEAP_TARGET, Watch
from bench.processes import pinned
from bench.run import Run, require
from bench.samples import MiB
from bench.table import MEBIBYTES, Row, Target, alone, alternate

T = TypeVar("T")

_PART_MIB = 8
_PART_BYTES = _PART_MIB * MiB
_LEVEL = Target("at least", 1)


def rows(run: Run) -> Iterator[Row]:
    parts = [samples.body(number, MiB) * _PART_MIB for number in range(run.pick(128, quick=4))]
    with s3.run_all(run, run.disk, SERVER_CORE) as servers, pinned(CLIENT_CORE):
        watches = {who: Watch(server.child) for who, server in servers.items()}
        contenders = {who: partial(_in_and_out, server, parts, watches[who]) for who, server in servers.items()}
        rates = alternate(contenders, run.pairs)
    what = f"{len(parts) * _PART_MIB:,} MiB in parts"
    for at, way in enumerate(("in", "out")):
        one_way = {who: [both[at] for both in rounds] for who, rounds in rates.items()}
        work = f"S3, {what}, {way}"
        yield from s3.against_peers(work, one_way, _LEVEL, "{:,.0f} MiB/s", writes=way == "in")
    yield alone(f"Peak heap, {what}: largest server process", watches[s3.OURS].peak_mib, HEAP_TARGET, MEBIBYTES)


def _in_and_out(server: s3.S3, parts: list[bytes], watch: Watch) -> tuple[float, float]:
    name = secrets.token_hex(4)

    def put(at: int) -> str:
        path = server.presign("PUT", name, {"partNumber": at + 1, "uploadId": upload})
        etag = server.answer("PUT", path, parts[at]).headers["etag"]
        return f"<Part><PartNumber>{at + 1}</PartNumber><ETag>{etag}</ETag></Part>"

    def get(at: int) -> None:
        wanted = {"Range": f"bytes={at * _PART_BYTES}-{(at + 1) * _PART_BYTES - 1}"}
        answer = server.answer("GET", server.presign("GET", name), status=206, headers=wanted)
        require(answer.data == parts[at], f"{server.url}: wrong bytes in part {at + 1}")

    os.sync()  # Or this round would pay for what the last one left unwritten.
    start_s = time.perf_counter()
    upload = re.findall(rb"<UploadId>([^<]+)<", server.call("POST", name, uploads=""))[0].decode()
    listed = f"<CompleteMultipartUpload>{''.join(_each(put, len(parts), watch))}</CompleteMultipartUpload>"
    require(b"<ETag>" in server.call("POST", name, listed.encode(), uploadId=upload), "the upload did not complete")
    in_s = time.perf_counter() - start_s

    os.sync()
    start_s = time.perf_counter()
    _each(get, len(parts), watch)
    out_s = time.perf_counter() - start_s
    return len(parts) * _PART_MIB / in_s, len(parts) * _PART_MIB / out_s


def _each(work: Callable[[int], T], count: int, watch: Watch) -> list[T]:
    with ThreadPoolExecutor(s3.THREADS) as pool:
        futures = [pool.submit(work, at) for at in range(count)]
        while wait(futures, 0.01).not_done:
            watch.sample()
    return [future.result() for future in futures]
