"""Counts of requests. Only a worker's event loop writes them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from itertools import product
from time import monotonic
from typing import Literal, get_args

from hayrick.metrics.cells import Cells, Table
from hayrick.metrics.histogram import SECONDS, Histogram

Api = Literal["blobs", "photos", "batch", "buckets", "files", "s3", "webhdfs", "console", "admin", "unknown"]
Operation = Literal["read", "write", "delete"]
Kind = tuple[Api, Operation]
Answered = tuple[int, float, int, int]  # status, when the request's head ended, bytes received, bytes sent

_KINDS: list[Kind] = list(product(get_args(Api), get_args(Operation)))

# The cells of one kind. A 200 within the first bound counts only in _QUICK, which spares the fast lane two steps.
_QUICK, RECEIVED, SENT = range(3)
DURATION = Histogram(SECONDS, SENT + 1)
STATUS_AT = {int(status): at for at, status in enumerate(HTTPStatus, DURATION.stop)}
_WIDTH = DURATION.stop + len(STATUS_AT)
_QUICK_S, _SECONDS_AT = SECONDS[0], DURATION.sum_at

TABLE = Table(len(_KINDS) * _WIDTH)


class Meter:
    """For one kind of request."""

    __slots__ = ("_cells",)

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def answer(self, status: int, began_s: float, bytes_sent: int) -> None:
        """Call it before the answer goes out, so that a client which has that finds it counted."""
        cells, took_s = self._cells, monotonic() - began_s
        if status == 200 and took_s <= _QUICK_S:
            cells[_QUICK] += 1.0
            cells[_SECONDS_AT] += took_s
        else:
            cells[STATUS_AT[status]] += 1.0
            DURATION.observe(cells, took_s)
        cells[SENT] += bytes_sent

    def answer_batch(self, answers: Iterable[Answered]) -> None:
        """It stores the sums once, which costs far less than counting each."""
        cells, now_s, first_bucket = self._cells, monotonic(), DURATION.start
        all_s, all_received, all_sent = 0.0, 0, 0
        for status, began_s, received, sent in answers:
            all_s += (took_s := now_s - began_s)
            all_received += received
            all_sent += sent
            cells[STATUS_AT[status]] += 1.0
            cells[first_bucket + bisect_left(SECONDS, took_s)] += 1.0
        cells[_SECONDS_AT] += all_s
        cells[RECEIVED] += all_received
        cells[SENT] += all_sent

    def receive(self, byte_count: int) -> None:
        self._cells[RECEIVED] += byte_count

    def send(self, byte_count: int) -> None:
        self._cells[SENT] += byte_count


def meters() -> dict[Kind, Meter]:
    """This process's. There are none if it does not count requests."""
    if (row := TABLE.own) is None:
        return {}
    return {kind: Meter(row[at * _WIDTH : (at + 1) * _WIDTH]) for at, kind in enumerate(_KINDS)}


def by_kind(totals: Sequence[float]) -> Iterator[tuple[Kind, list[float]]]:
    """The cells of each kind, with the quick answers among the others."""
    for at, kind in enumerate(_KINDS):
        cells = list(totals[at * _WIDTH : (at + 1) * _WIDTH])
        cells[STATUS_AT[200]] += cells[_QUICK]
        cells[DURATION.start] += cells[_QUICK]
        yield kind, cells
