"""Counts of requests. Only a worker's event loop writes them."""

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

# The cells of one kind.
RECEIVED, SENT = range(2)
DURATION = Histogram(SECONDS, SENT + 1)
STATUS_AT = {int(status): at for at, status in enumerate(HTTPStatus, DURATION.stop)}
_WIDTH = DURATION.stop + len(STATUS_AT)

TABLE = Table(len(_KINDS) * _WIDTH)


class Meter:
    """For one kind of request."""

    __slots__ = ("_cells",)

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def answer(self, status: int, began_s: float, bytes_sent: int) -> None:
        """Call it before the answer goes out, so that a client which has that finds it counted."""
        cells = self._cells
        cells[STATUS_AT[status]] += 1.0
        DURATION.observe(cells, monotonic() - began_s)
        cells[SENT] += bytes_sent

    def answer_batch(self, answers: Iterable[Answered]) -> None:
        """It stores each sum once, which costs far less than counting each answer."""
        if not (columns := list(zip(*answers, strict=True))):
            return
        statuses, beginnings_s, received, sent = columns
        cells, now_s = self._cells, monotonic()
        for status in set(statuses):
            cells[STATUS_AT[status]] += statuses.count(status)
        DURATION.observe_all(cells, [now_s - began_s for began_s in beginnings_s])
        cells[RECEIVED] += sum(received)
        cells[SENT] += sum(sent)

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
    for at, kind in enumerate(_KINDS):
        yield kind, list(totals[at * _WIDTH : (at + 1) * _WIDTH])
