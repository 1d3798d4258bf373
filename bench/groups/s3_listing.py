"""One client pages through a million names with ListObjectsV2, with each server on one core."""

import html
import os
import re
from collections.abc import Iterator
from functools import partial

import hayrick
from bench import s3, samples
from bench.machine import CLIENT_CORE, SERVER_CORE
from bench.processes import pinned
from bench.run import Run, require
from bench.servers import BUCKET
from bench.table import Row, Target, alternate, seconds

_TOKEN = re.compile(rb"<NextContinuationToken>([^<]+)<")
_PUT_AT_ONCE = 10_000


def rows(run: Run) -> Iterator[Row]:
    count, pairs = run.pick(1_000_000, quick=3000), run.pick(2, quick=1)
    with s3.run_all(run, run.disk, SERVER_CORE) as servers, pinned(CLIENT_CORE):
        for who, server in servers.items():
            _fill(who, server, count)
        os.sync()
        rates = alternate({who: partial(_list, each, count) for who, each in servers.items()}, pairs, warm_up=False)
    yield from s3.against_peers(f"S3 listing of {count:,} names (pairs: only {pairs})", rates, Target("at least", 3))


def _fill(who: str, server: s3.S3, count: int) -> None:
    """With empty objects, each by the quickest way in."""
    if who == s3.OURS:
        with hayrick.open(server.folder) as store:
            store.bucket(BUCKET).put_many((samples.name(number), b"") for number in range(count))
    elif who == s3.MINIO:  # An object is a folder with one file, which does not hold its name.
        server.call("PUT", samples.name(0), b"")
        record = (server.folder / BUCKET / samples.name(0) / "xl.meta").read_bytes()
        for number in range(1, count):
            (folder := server.folder / BUCKET / samples.name(number)).mkdir(parents=True)
            (folder / "xl.meta").write_bytes(record)
    else:
        for first in range(0, count, _PUT_AT_ONCE):
            server.put_all((samples.name(number), b"") for number in range(first, min(first + _PUT_AT_ONCE, count)))


def _list(server: s3.S3, count: int) -> float:
    def walk() -> None:
        found, paging = 0, {}
        while True:
            page = server.call("GET", list_type=2, encoding_type="url", **paging)
            found += page.count(b"<Key>")
            if not (token := _TOKEN.search(page)):
                break
            paging = {"continuation_token": html.unescape(token[1].decode())}
        require(found == count, f"{server.url} listed {found:,} of {count:,} names")

    return count / seconds(walk)
