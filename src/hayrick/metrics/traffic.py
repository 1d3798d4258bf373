"""The recent past of one server's requests, for the console's charts."""

from collections import deque
from operator import sub
from typing import NamedTuple

from msgspec import msgpack

from hayrick.limits import KiB
from hayrick.metrics import requests
from hayrick.metrics.cells import Notice, added
from hayrick.metrics.requests import DURATION, RECEIVED, SENT, STATUS_AT

_INTERVAL_S = 10
_HISTORY_S = 3600
_FIRST_INTERVAL_S = 1  # Until one whole interval has passed, so that a new server has something to show.
_NOT_TRAFFIC = ("console", "admin")
_HISTORY = Notice(64 * KiB)  # A sample takes 73 bytes.


class Sample(NamedTuple):
    """Of one interval, over all workers. The latencies are None if nothing was asked."""

    end_s: float  # Steady time, so that setting the clock bends no chart.
    reads_per_s: float
    writes_per_s: float
    errors_per_s: float  # Answers from 500 up.
    bytes_in_per_s: float
    bytes_out_per_s: float
    p50_s: float | None
    p99_s: float | None


def is_counted() -> bool:
    """For a worker to ask."""
    return requests.TABLE.own is not None


def recent() -> list[Sample]:
    """Oldest first, every 10 seconds, for the last hour at most. Any worker gives the same. It may block briefly.

    The server's first 10 seconds have a sample each. The console's requests, scrapes and the like are left out.
    """
    packed = _HISTORY.read()
    return msgpack.decode(packed, type=list[Sample]) if packed else []


class Sampler:
    """For the server's parent. It takes the steady time as an argument."""

    def __init__(self, now_s: float) -> None:
        self._began_s = self._last_s = now_s
        self._totals = requests.TABLE.totals()
        self._samples: deque[Sample] = deque()

    def step(self, now_s: float) -> None:
        span_s = now_s - self._last_s
        if span_s < (_INTERVAL_S if self._last_s - self._began_s >= _INTERVAL_S else _FIRST_INTERVAL_S):
            return
        before, self._totals, self._last_s = self._totals, requests.TABLE.totals(), now_s
        self._samples.append(_sample(list(map(sub, self._totals, before)), now_s, span_s))
        while self._samples[0].end_s <= now_s - _HISTORY_S:
            self._samples.popleft()
        _HISTORY.post(msgpack.encode(list(self._samples)))


def _sample(gains: list[float], end_s: float, span_s: float) -> Sample:
    kinds = [(operation, cells) for (api, operation), cells in requests.by_kind(gains) if api not in _NOT_TRAFFIC]
    whole = added([cells for _, cells in kinds])
    reads = sum(sum(DURATION.counts(cells)) for operation, cells in kinds if operation == "read")
    writes = sum(DURATION.counts(whole)) - reads
    errors = sum(whole[at] for status, at in STATUS_AT.items() if status >= 500)
    return Sample(
        end_s,
        reads / span_s,
        writes / span_s,
        errors / span_s,
        whole[RECEIVED] / span_s,
        whole[SENT] / span_s,
        DURATION.quantile(whole, 0.5),
        DURATION.quantile(whole, 0.99),
    )
