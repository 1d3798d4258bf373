"""What the objects need of the volumes, whether they lie in this folder or on a cluster's stores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from hayrick.catalog.edits import Edit
from hayrick.errors import Error
from hayrick.model import Bytes
from hayrick.volume.changes import Delete, Outcome, Replace
from hayrick.volume.needle import Draft, Needle

Pinned = Callable[[int, bool], Needle]  # Reads so many bytes of one needle, waiting or not, even after its delete.
Finish = Callable[[int, Needle, bool], Bytes]  # From a position in a batch, its needle, and whether it may wait.


class Directory(ABC):
    """A read that may not wait raises WouldBlock where it would have to."""

    doubts = 0  # Counts the writes that failed and may yet have left needles of the catalog's behind.

    @abstractmethod
    def volume_ids(self) -> list[int]:
        """Those that exist, and those that should, in order."""

    @abstractmethod
    def stray_volume_ids(self) -> list[int]:
        """Volumes with needles that the catalog knows nothing of: they were away when it was rebuilt."""

    @abstractmethod
    def key_count(self, volume_id: int) -> int: ...

    @abstractmethod
    def fronts(
        self, volume_id: int, keys: range, on_damage: Callable[[int], None] = lambda key: None
    ) -> Iterator[Needle]:
        """The live needles among `keys`, without their data. Damaged ones are left out."""

    @abstractmethod
    def read(self, address: bytes, bytes_max: int, wait: bool = True) -> Needle: ...

    @abstractmethod
    def read_many(
        self, addresses: Sequence[bytes | Error], bytes_max: int, finish: Finish, total_max: int
    ) -> list[Bytes | Error]:
        """The answer stops short once the needles add up to `total_max`, but always has at least one item."""

    @abstractmethod
    def pin(self, addresses: Sequence[bytes], wait: bool = True) -> list[Pinned]:
        """Raises if any of them cannot be found."""

    @abstractmethod
    def troubles(self, addresses: Sequence[bytes]) -> list[Error | None]:
        """What the index says against each needle. NotFound means that it is dead."""

    @abstractmethod
    def add(self, drafts: Sequence[Draft]) -> list[Outcome]:
        """Stores new needles, moving on to another volume when one fills."""

    @abstractmethod
    def commit_from_reserve(self, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
        """`Catalog.commit` for edits that a full disk must take: they free space, or claim what was admitted."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raises while nothing may be changed."""

    @abstractmethod
    def change(self, changes: Sequence[Replace | Delete]) -> list[Outcome]:
        """Replaces needles or deletes them, never both, with one batch for each volume."""
