"""A folder of one cluster's checkpoints, each a private file `checkpoint-SERIAL-CLUSTER.image`.

The serial gives their order, which neither clocks nor edits' numbers can after a store has gone back. The cluster's id
is in the name, so that even a damaged image is known to be another's. An image gets its name only when it is durable
and has been read back, and an old one goes only after that.
"""

import re
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from hayrick.catalog.image import Image
from hayrick.errors import Conflict, Corrupt, Unavailable
from hayrick.host.disk import Disk
from hayrick.limits import MiB
from hayrick.model import Bytes

OF_ANOTHER_CLUSTER = "AnotherCluster"

_NAME = re.compile(r"checkpoint-([0-9]+)-([0-9a-f]{32})\.image")
_WRITEBACK_BYTES = 1 * MiB  # Or the sync at the end would hold up the other writers of that disk.


class Saved(NamedTuple):
    serial: int
    cluster_id: bytes
    path: Path


def images_in(folder: Path) -> list[Saved]:
    """Newest first."""
    found = ((_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted((Saved(int(name[1]), bytes.fromhex(name[2]), path) for name, path in found if name), reverse=True)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, MiB), b"")


@contextmanager
def read_image(path: Path, what: str = "") -> Iterator[Image]:
    """A file that cannot be read counts as damaged."""
    what = what or str(path)

    def chunks() -> Generator[bytes, None, None]:
        try:
            with path.open("rb") as file:
                yield from chunks_of(file)
        except OSError as error:
            if isinstance(error, PermissionError):  # It may be sound, and whoever may read it must get the chance.
                raise
            raise Corrupt(f"{what} cannot be read: {error.strerror}.", "UnreadableImage") from error

    with closing(chunks()) as opened:
        yield Image(opened, what)


def of_another_cluster(what: Path, theirs: bytes, ours: bytes, advice: str) -> Conflict:
    message = f"{what} belongs to another cluster ({theirs.hex()}) than this one ({ours.hex()}). {advice}"
    return Conflict(message, OF_ANOTHER_CLUSTER)


class Draft:
    """An image that is being written."""

    def __init__(self, disk: Disk, path: Path) -> None:
        self.path = path
        self.size = self._sent = 0
        self._file = disk.create(path, private=True)

    def write(self, chunk: Bytes) -> None:
        self._file.write([chunk], self.size)
        self.size += len(chunk)
        if self.size - self._sent >= _WRITEBACK_BYTES:
            self._file.start_writeback(self.size - self._sent, self._sent)
            self._sent = self.size

    def sync(self) -> None:
        """What is read after this comes from the disk."""
        self._file.sync()
        self._file.forget(self.size, 0)


class ImageFolder:
    """For its one writer, until it is closed."""

    def __init__(self, disk: Disk, path: Path, cluster_id: bytes) -> None:
        self._disk = disk
        self._path = path
        self._cluster_id = cluster_id
        self._draft = path / "checkpoint.draft"
        self.scratch = path / "checkpoint.scratch"
        disk.make_folder(path)
        self._lock = disk.lock(path / "checkpoint.lock")
        if not self._lock.acquire(wait=False):
            raise Unavailable(f"Another checkpoint is being written to {path}.", "FolderInUse")

    def images(self) -> list[Path]:
        """Newest first. Raises if any is another cluster's."""
        found = images_in(self._path)
        for each in found:
            if each.cluster_id != self._cluster_id:
                advice = "Give each store a folder of its own."
                raise of_another_cluster(each.path, each.cluster_id, self._cluster_id, advice)
        return [each.path for each in found]

    def new_draft(self) -> Draft:
        return Draft(self._disk, self._draft)

    def publish(self, draft: Draft, check: Callable[[Image], None], what: str) -> Path:
        """`check` must read the image to its end."""
        draft.sync()
        with read_image(draft.path, what) as image:
            check(image)
        serial = max((each.serial for each in images_in(self._path)), default=0) + 1
        path = self._path / f"checkpoint-{serial:06}-{self._cluster_id.hex()}.image"
        self._disk.rename(draft.path, path)
        self._disk.sync_folder(self._path)
        return path

    def prune(self, keep: int, damaged: Collection[Path] = ()) -> None:
        """One that is known to be damaged must not take a sound one's place."""
        own = [each.path for each in images_in(self._path) if each.cluster_id == self._cluster_id]
        for path in (*damaged, *[each for each in own if each not in damaged][keep:]):
            self._disk.remove(path)

    def close(self) -> None:
        try:
            with suppress(OSError):  # The next one takes their places.
                self._disk.remove(self._draft)
                self._disk.remove(self.scratch)
        finally:
            self._lock.close()
