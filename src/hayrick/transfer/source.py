"""What an import needs from a folder or an archive."""

import stat
from collections.abc import Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from hayrick.transfer.tally import Refused

Handle = TypeVar("Handle")

_KINDS = {
    stat.S_IFLNK: "a symbolic link",
    stat.S_IFIFO: "a FIFO",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}


class File(Struct, Generic[Handle], gc=False):
    name: str  # Its path below the source.
    size: int
    modified_ns: int
    handle: Handle  # Whatever its source needs to read it.
    held_bytes: int = 0  # How much of it is in memory already.
    same_as: str | None = None  # For a hard link in a tar: the earlier file that has its bytes.


class Source(Protocol[Handle]):
    def files(self) -> Iterator[File[Handle]]:
        """Lazily. What cannot be imported goes to the tally instead. A name may come twice; the later one counts."""

    def read(self, files: Sequence[File[Handle]]) -> Sequence[bytes | Refused]:
        """The bytes of small files."""

    def stream(self, file: File[Handle]) -> Iterator[bytes]:
        """A large file's bytes: once, and before the next file is asked for. Raises Refused instead of ending badly."""


def not_a_file(mode: int) -> Refused:
    return Refused(f"It is {_KINDS.get(stat.S_IFMT(mode), 'not a regular file')}")
