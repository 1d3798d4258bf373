"""A dataset's indexed form."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from operator import index
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, SupportsIndex, TypeVar

from hayrick.client.batching import BATCH_ITEMS
from hayrick.client.datasets.plan import BUFFER_BYTES_DEFAULT, Remainder, make_plan
from hayrick.client.datasets.pytorch import rank_and_world_size
from hayrick.client.datasets.stream import Stream

if TYPE_CHECKING:
    from hayrick.client.bucket import Bucket
    from hayrick.client.datasets.samples import Samples

T = TypeVar("T")


class Sample(NamedTuple):
    name: str
    data: bytes


class Dataset(Generic[T]):
    """The names that a prefix had when it was listed, in byte order. Safe across threads, fork and pickling.

    Samples are read by name: one that was deleted since raises NotFound, and one that was replaced has its new bytes.
    """

    def __init__(self, bucket: "Bucket", samples: "Samples", transform: Callable[[Sample], T] | None, /) -> None:
        self._bucket = bucket
        self._samples = samples
        self._transform = transform

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} samples under {self._bucket.name + '/' + self._samples.prefix!r}>"

    @property
    def fingerprint(self) -> str:
        """Two listings have the same one if they found the same versions of the same names."""
        return self._samples.fingerprint

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, number: SupportsIndex) -> T:
        return self._item(self.name(number), None)

    def __getitems__(self, numbers: Iterable[SupportsIndex]) -> list[T]:
        """In one batch of reads. A DataLoader calls it by itself."""
        names = self._samples.names([self._checked(number) for number in numbers])
        return list(map(self._item, names, self._bucket.get_many(names)))

    def __iter__(self) -> Iterator[T]:
        """All of it in order, in a DataLoader's worker too."""
        return self.stream(shuffle=False, rank=0, world_size=1, keep_cached=True)._begin(worker=0, workers=1)

    def name(self, number: SupportsIndex) -> str:
        return self._samples.names([self._checked(number)])[0]

    def names(self) -> Iterator[str]:
        """Lazily, in order. No data is read."""
        for first in range(0, len(self), BATCH_ITEMS):
            yield from self._samples.names(range(len(self))[first : first + BATCH_ITEMS])

    def stream(
        self,
        *,
        seed: int = 0,
        epoch: int | None = None,
        shuffle: bool = True,
        buffer_size: str | int = BUFFER_BYTES_DEFAULT,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Remainder | None = None,
        cursor: Mapping[str, Any] | None = None,
        keep_cached: bool = False,
    ) -> Stream[T]:
        """This rank's share of each epoch, read by regions of volumes and mixed in a buffer of `buffer_size` bytes.

        `batch_size` is the DataLoader's, so that its workers get whole batches. `rank` and `world_size` default to
        PyTorch's. Where the ranks do not divide the samples, `remainder` may "keep" each exactly once, or even the
        ranks out: "drop" a few or "pad" with repeats. `epoch` is by default the cursor's, or 0.

        What it reads of a folder stays in the page cache, for the next epoch, only with `keep_cached`.
        """
        is_rank_given = rank is not None
        rank, world_size = rank_and_world_size(rank, world_size)
        plan = make_plan(self.fingerprint, len(self), seed, shuffle, buffer_size, batch_size, world_size, remainder)
        get_many = partial(self._bucket._get_many, keep_cached=keep_cached)
        return Stream(self, plan, rank, epoch, cursor, get_many, is_rank_given)

    def _checked(self, number: SupportsIndex) -> int:
        if not -len(self) <= (at := index(number)) < len(self):
            raise IndexError(f"There is no sample number {at:,} among {len(self):,}.")
        return at % len(self)

    def _item(self, name: str, data: bytes | None) -> T:
        """What a batch did not bring is read by itself, which raises if it is missing."""
        sample: Any = Sample(name, self._bucket.get(name) if data is None else data)
        try:
            item: T = sample if self._transform is None else self._transform(sample)
        except StopIteration as error:  # It would pass for the end of the samples.
            raise RuntimeError(f"The transform raised StopIteration for {name!r}.") from error
        return item
