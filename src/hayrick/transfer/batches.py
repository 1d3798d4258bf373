"""What import and export share: the size of a batch, the test for "unchanged", and going on past a failed item."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar, cast

from hayrick.errors import Denied, Error, NoSpace
from hayrick.limits import PIECE_BYTES_MAX, MiB
from hayrick.model import Entry

Item = TypeVar("Item")
Result = TypeVar("Result")

SMALL_BYTES_MAX = PIECE_BYTES_MAX  # A larger file is streamed, by itself.
CHUNK_BYTES = 1 * MiB
_BATCH_FILES = 1000
_BATCH_BYTES = 6 * MiB  # Three are alive at once, each with its copies for the wire and for --verify.


def in_batches(
    items: Iterable[Item], bytes_of: Callable[[Item], int], ends_batch: Callable[[Item], bool] = lambda _: False
) -> Iterator[list[Item]]:
    """Never looks ahead: a batch is given out before the item after it is asked for."""
    batch: list[Item] = []
    batch_bytes = 0
    for item in items:
        batch.append(item)
        batch_bytes += bytes_of(item)
        if len(batch) == _BATCH_FILES or batch_bytes >= _BATCH_BYTES or ends_batch(item):
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def is_unchanged(entry: Entry | None, size: int, modified_ns: int) -> bool:
    return entry is not None and entry.size == size and entry.modified_ns == modified_ns


def outcomes_of(call: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]) -> list[Result | Error]:
    """Runs a `*_many` call to the end, with each failed item's error in its place.

    Raises an error that is not one item's own, since everything after it would fail too.
    """
    outcomes: list[Result | Error] = []
    while rest := items[len(outcomes) :]:
        try:
            outcomes += call(rest)
        except Error as error:
            if isinstance(error, NoSpace | Denied) or error.code == "NoSuchBucket" or error not in error.results:
                raise
            outcomes += cast(Sequence[Result | Error], error.results)
    return outcomes
