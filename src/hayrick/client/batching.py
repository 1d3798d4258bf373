"""How the `*_many` calls split their items and put the answers together. No I/O, so both API forms share it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar, cast

from hayrick.errors import Error, Invalid, NotFound
from hayrick.limits import PIECE_BYTES_MAX, MiB
from hayrick.model import NewObject

T = TypeVar("T")

BATCH_ITEMS = 1000
_BATCH_BYTES = 8 * MiB


def split(items: Iterable[T], size_of: Callable[[T], int] | None = None) -> Iterator[list[T]]:
    """An item that is too large for a batch comes in a list of its own; see `goes_alone`."""
    if isinstance(items, str | bytes):
        raise Invalid(f"Expected many items, not one {type(items).__name__}; put it in a list.")
    batch: list[T] = []
    batch_bytes = 0
    for item in items:
        size = size_of(item) if size_of else 0
        if batch and (len(batch) == BATCH_ITEMS or batch_bytes + size > _BATCH_BYTES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(item)
        batch_bytes += size
    if batch:
        yield batch


def goes_alone(size: int) -> bool:
    return size > PIECE_BYTES_MAX


def must_be_fetched_alone(outcome: object) -> bool:
    return isinstance(outcome, Error) and outcome.code == "TooLargeForBatch"


def object_size(new: NewObject) -> int:
    return len(new.data)


def extend(results: list[T], outcomes: Sequence[T | Error]) -> None:
    """Adds a batch's results, or raises its first error with all outcomes so far attached."""
    for outcome in outcomes:
        if isinstance(outcome, Error):
            outcome.results = [*results, *outcomes]
            raise outcome
    results += cast(Sequence[T], outcomes)


def none_where_missing(outcomes: Sequence[T | Error]) -> list[T | Error | None]:
    return [None if isinstance(each, NotFound) and each.code != "NoSuchBucket" else each for each in outcomes]
