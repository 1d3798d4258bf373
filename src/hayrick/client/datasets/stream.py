"""A dataset's streaming form."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from hayrick.client.datasets import pytorch
from hayrick.client.datasets.cursor import Cursor, read_cursor
from hayrick.client.datasets.plan import Plan, whole_number
from hayrick.client.datasets.reading_ahead import GetMany, read_ahead
from hayrick.errors import Invalid

if TYPE_CHECKING:
    from hayrick.client.datasets.dataset import Dataset

T = TypeVar("T")

Found = tuple[str, bytes | None]


class _Tally:
    """Apart from its pass, so that a stream does not keep the buffers of one that was dropped."""

    taken = 0


class _Pass(Iterator[T]):
    """After an error it is still at the same sample. A generator would end there, and so skip all the rest."""

    def __init__(
        self, read_from: Callable[[int], Iterator[Found]], item_of: Callable[[str, bytes | None], T], tally: _Tally
    ) -> None:
        self._read_from = read_from  # Later: a persistent worker dies of an error in `iter`, and reports one in `next`.
        self._item_of = item_of
        self._tally = tally
        self._found: Iterator[Found] | None = None
        self._due: Found | None = None

    def __next__(self) -> T:
        if self._due is None:
            found, self._found = self._found or self._read_from(self._tally.taken), None  # Ctrl-C would end it.
            self._due = next(found)
            self._found = found
        item = self._item_of(*self._due)
        self._due = None
        self._tally.taken += 1
        return item


class Stream(Generic[T]):
    """One rank's share of an epoch. A DataLoader takes it for an IterableDataset, and its workers split it.

    Each pass begins at the start of the current epoch or, in the epoch of the cursor that it was given, at that cursor.
    """

    def __init__(
        self,
        dataset: "Dataset[T]",
        plan: Plan,
        rank: int,
        epoch: int | None,
        cursor: Mapping[str, Any] | None,
        get_many: GetMany,
        is_rank_given: bool,
        /,
    ) -> None:
        from hayrick.client.datasets.board import Board  # These load multiprocessing and numpy.
        from hayrick.client.datasets.shuffling import Shuffler

        self._dataset = dataset
        self._plan = plan
        self._rank = rank
        self._is_rank_given = is_rank_given
        self._get_many = get_many
        self._resumed = Cursor.at_the_start(plan, 0) if cursor is None else read_cursor(cursor, plan)
        self._board = Board(whole_number("epoch", self._resumed.epoch if epoch is None else epoch))
        self._shuffler = Shuffler(dataset._samples, plan)
        self._tally = _Tally()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` looks here first, so PyTorch may be imported before the stream is made, or after."""
        pytorch.register_as_iterable(Stream)
        return type(self)

    def __repr__(self) -> str:
        return f"<Stream of {self._dataset!r}, epoch {self.epoch}, rank {self._rank} of {self._plan.world_size}>"

    def __getstate__(self) -> dict[str, Any]:
        self._check_rank()  # A spawned worker cannot see the process group.
        return vars(self)

    def __len__(self) -> int:
        """The samples that this rank has in a whole epoch."""
        return len(self._plan.share(self._rank))

    def __iter__(self) -> Iterator[T]:
        in_a_worker = pytorch.worker_and_workers()
        self._board.is_read_by_workers = in_a_worker is not None
        return self._begin(*in_a_worker or (0, 1))

    @property
    def epoch(self) -> int:
        return self._board.epoch

    def set_epoch(self, epoch: int) -> None:
        """For the passes that begin from now on, those of persistent workers too."""
        if (epoch := whole_number("epoch", epoch)) != self.epoch:
            self._board.epoch, self._board.is_read_by_workers, self._tally = epoch, False, _Tally()

    def cursor(self, loader: Any = None, batches: int | None = None) -> dict[str, Any]:
        """Where the latest pass stands, as a small dict for JSON. `Dataset.stream` resumes from it, on any rank.

        A DataLoader's workers run ahead in other processes, so give the `loader` and how many `batches` of this pass
        have been used.
        """
        start = self._start()
        if loader is None and batches is None:
            if self._board.is_read_by_workers:
                raise Invalid("A DataLoader's workers are reading this stream, so call cursor(loader, batches).")
            cursor = start.after(self._plan.lanes(self._rank, 1), self._tally.taken, 1)
        else:
            if getattr(loader, "dataset", None) is not self:
                raise Invalid("loader must be a DataLoader whose dataset is this very stream.")
            if loader.num_workers > 1 and not getattr(loader, "in_order", True):
                raise Invalid(
                    "With in_order=False nothing tells which workers the batches came from, so no cursor can."
                )
            lanes, batches = self._plan.lanes(self._rank, loader.num_workers or 1), whole_number("batches", batches)
            cursor = start.after(lanes, batches, loader.batch_size or 1, drop_last=loader.drop_last)
        plain: dict[str, Any] = msgspec.to_builtins(cursor)
        return plain

    def _check_rank(self) -> None:
        if not self._is_rank_given:
            pytorch.check_against_the_group(self._rank, self._plan.world_size)

    def _start(self) -> Cursor:
        epoch = self.epoch
        return self._resumed if self._resumed.epoch == epoch else Cursor.at_the_start(self._plan, epoch)

    def _begin(self, worker: int, workers: int) -> Iterator[T]:
        start, lanes = self._start(), self._plan.lanes(self._rank, workers)
        at = (start.turn + worker) % workers  # A DataLoader always asks its first worker first.

        def read_from(taken: int) -> Iterator[Found]:
            self._check_rank()
            buffers = self._shuffler.buffers(start.epoch, lanes[at], start.taken_from(lanes)[at] + taken)
            return read_ahead(buffers, self._get_many)

        self._tally = _Tally()
        return _Pass(read_from, self._dataset._item, self._tally)
