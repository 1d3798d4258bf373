"""Copying a folder of small files from tmpfs into a server on the disk. Nothing is pinned."""

import json
import os
import secrets
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import machine, samples
from bench.processes import Command, output_of
from bench.run import Run, require
from bench.samples import SMALL
from bench.servers import (
    ACCESS_KEY,
    BUCKET,
    HAYRICK,
    HAYRICK_KEYS,
    SECRET_KEY,
    Hayrick,
    Seaweed,
    run_hayrick,
    run_seaweed,
)
from bench.table import Row, Target, alternate, compared, seconds

_TRANSFERS = 32
# rclone at its fastest: one request a file, with no look before or after it.
_RCLONE_COPY = ["copy", f"--transfers={_TRANSFERS}", "--no-check-dest", "--s3-no-head", "--s3-no-check-bucket"]


def rows(run: Run) -> Iterator[Row]:
    if not run.has("weed", "rclone"):
        return
    count, pairs = run.pick(100_000, quick=500), run.pick(2, quick=1)
    source = samples.write_files(run.memory / "files", count, SMALL)
    with (
        run_hayrick(run.disk / "hayrick", len(machine.CORES)) as ours,
        run_seaweed(run.disk / "seaweed", with_s3=True) as peer,
    ):
        # SeaweedFS's S3 port can stall or answer 500 while it grows its first volumes.
        few = samples.write_files(run.memory / "few", run.pick(3000, quick=100), SMALL)
        peer.child.wait_until(lambda: _rclone(peer, "mkdir", f":s3:{BUCKET}") is not None)
        _rclone(peer, *_RCLONE_COPY, few, f":s3:{BUCKET}/warm")
        output_of(import_command(ours, few, "warm"), env=HAYRICK_KEYS)
        contenders = {"ours": partial(_import, ours, source, count), "peer": partial(_copy, peer, source, count)}
        rates = alternate(contenders, pairs, warm_up=False)
    work = f"`import` of {count:,} files of 4 KiB (pairs: only {pairs}, as rclone is slow)"
    against = f"rclone with {_TRANSFERS} transfers into SeaweedFS, which does not sync"
    yield compared(work, rates["ours"], against, rates["peer"], Target("at least", 5))


def import_command(server: Hayrick, source: Path, prefix: str) -> Command:
    return [*HAYRICK, "import", source, f"{BUCKET}/{prefix}", "--at", server.url]


def check_imported(server: Hayrick, prefix: str, count: int, size: int) -> None:
    with server.connect() as store:
        found = sum(entry.size == size for entry in store.bucket(BUCKET).list(f"{prefix}/"))
    require(found == count, f"import stored {found:,} of {count:,} files")


def _import(server: Hayrick, source: Path, count: int) -> float:
    prefix = secrets.token_hex(4)
    os.sync()  # Or this round would pay for what the peer left unwritten.
    elapsed_s = seconds(lambda: output_of(import_command(server, source, prefix), env=HAYRICK_KEYS))
    check_imported(server, prefix, count, SMALL)
    return count / elapsed_s


def _copy(server: Seaweed, source: Path, count: int) -> float:
    target = f":s3:{BUCKET}/{secrets.token_hex(4)}"
    os.sync()
    # No retries, so that an error fails the row instead of slowing the peer.
    elapsed_s = seconds(lambda: _rclone(server, *_RCLONE_COPY, "--retries=1", "--low-level-retries=1", source, target))
    found = json.loads(_rclone(server, "size", "--json", "--fast-list", target))
    require((found["count"], found["bytes"]) == (count, count * SMALL), f"rclone stored {found}, not {count:,} files")
    return count / elapsed_s


def _rclone(server: Seaweed, *arguments: str | Path) -> str:
    settings = {
        "RCLONE_CONFIG": os.devnull,
        "RCLONE_S3_PROVIDER": "SeaweedFS",
        "RCLONE_S3_ENDPOINT": server.s3_url,
        "RCLONE_S3_ACCESS_KEY_ID": ACCESS_KEY,
        "RCLONE_S3_SECRET_ACCESS_KEY": SECRET_KEY,
    }
    return output_of(["rclone", "--quiet", *arguments], env=settings)
