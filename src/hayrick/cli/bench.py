"""`hayrick bench`."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter

from hayrick import Store
from hayrick.cli.at import DEFAULT_AT, At, has_store, open_store
from hayrick.cli.terminal import progress, say, say_json, say_table
from hayrick.errors import Invalid
from hayrick.limits import MiB
from hayrick.model import check_blob_size
from hayrick.units import format_size, parse_duration, parse_size

_BATCH_BLOBS_MAX = 256
_BATCH_BYTES_MAX = 8 * MiB
_WRITTEN_BYTES_MAX = 64 * MiB  # For each kind of put. A deleted blob takes its room until it is compacted away.
_WRITTEN_BLOBS_MAX = 50_000


def bench(
    *,
    size: Annotated[str, Parameter(metavar="SIZE")] = "4KiB",
    duration: Annotated[str, Parameter(metavar="DURATION")] = "1s",
    json: bool = False,
    at: At = DEFAULT_AT,
) -> None:
    """Measure puts and gets from one client, then delete what was written.

    When there is no store at `--at`, it uses a temporary folder.

    Example: `hayrick bench --size 64KiB`

    Args:
        size: The size of each blob.
        duration: The longest that each of the four measurements runs.
        json: As JSON.
    """
    blob_bytes, duration_s = parse_size(size), parse_duration(duration)
    check_blob_size(blob_bytes)
    if not (blob_bytes and duration_s):
        raise Invalid("The size and the duration must be more than zero.")
    with ExitStack() as stack:
        where = at if has_store(at) else stack.enter_context(TemporaryDirectory(prefix="hayrick-bench-"))
        store = stack.enter_context(open_store(where, create=True))
        with progress(lambda: "Measuring"):
            rates = _measure(store, os.urandom(blob_bytes), duration_s)
    if json:
        say_json({"at": where, "blob_bytes": blob_bytes, "blobs_per_s": rates})
        return
    place = at if where == at else f"a temporary folder, since there is no store in {at}"
    say(f"Blobs of {format_size(blob_bytes)}, one call at a time, at {place}:")
    say_table([(work, f"{rate:>9,.0f} blobs/s", f"{format_size(rate * blob_bytes)}/s") for work, rate in rates.items()])


def _measure(store: Store, body: bytes, duration_s: float) -> dict[str, float]:
    ids: list[str] = []
    batch = range(max(1, min(_BATCH_BLOBS_MAX, _BATCH_BYTES_MAX // len(body))))
    puts_max = min(_WRITTEN_BLOBS_MAX, _WRITTEN_BYTES_MAX // len(body))

    def rate(call: Callable[[], object], blobs_each: int, blobs_max: float = float("inf")) -> float:
        start_s, blobs, elapsed_s = time.perf_counter(), 0, 0.0
        while elapsed_s < duration_s and blobs < blobs_max:
            call()
            blobs, elapsed_s = blobs + blobs_each, time.perf_counter() - start_s
        return blobs / elapsed_s

    try:
        rates = {
            "put": rate(lambda: ids.append(store.put(body)), 1, puts_max),
            "put_many": rate(lambda: ids.extend(store.put_many(body for _ in batch)), len(batch), puts_max),
        }
        shuffled: Iterator[str] = cycle(random.sample(ids, len(ids)))
        rates["get"] = rate(lambda: store.get(next(shuffled)), 1)
        rates["get_many"] = rate(lambda: store.get_many(next(shuffled) for _ in batch), len(batch))
        return rates
    finally:
        store.delete_many(ids)
