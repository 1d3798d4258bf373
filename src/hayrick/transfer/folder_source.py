"""Imports from a folder, or from one plain file."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence

from hayrick.transfer.batches import CHUNK_BYTES, in_batches
from hayrick.transfer.overlap import Readers
from hayrick.transfer.source import File, not_a_file
from hayrick.transfer.tally import Refused, Tally, reason_of

# The file may have become a link or a FIFO since it was listed.
_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_OPEN_FOLDERS_MAX = 64

Found = tuple[str, str]  # A name, and the path that it is read from.


def walk(root: str, is_data_folder: Callable[[str], bool], tally: Tally) -> Iterator[Found]:
    """Everything but folders. It holds an open listing for each level, so a folder's size costs no memory."""
    levels: list[tuple[str, Iterator[os.DirEntry[str]]]] = [("", _listing(root))]
    while levels:
        above, entries = levels[-1]
        try:
            for entry in entries:
                name = above + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    yield name, entry.path
                elif is_data_folder(entry.path):
                    tally.on_note(f"Leaving out {name}, which is the store's own data folder.")
                else:
                    levels.append((f"{name}/", _listing(entry.path, at_once=len(levels) > _OPEN_FOLDERS_MAX)))
                    break
            else:
                levels.pop()
        except OSError as error:
            tally.fail(above or root, error)
            levels.pop()


def _listing(path: str, *, at_once: bool = False) -> Iterator[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        yield from list(entries) if at_once else entries


class FolderSource:
    def __init__(self, found: Iterator[Found], readers: Readers, tally: Tally) -> None:
        self._found = found
        self._readers = readers
        self._tally = tally

    def files(self) -> Iterator[File[str]]:
        for batch in in_batches(self._found, lambda _: 0):
            for (name, _), file in zip(batch, self._readers.map(_describe, batch), strict=True):
                if isinstance(file, Refused):
                    self._tally.fail(name, file)
                else:
                    yield file

    def read(self, files: Sequence[File[str]]) -> list[bytes | Refused]:
        return self._readers.map(_read, files)

    def stream(self, file: File[str]) -> Iterator[bytes]:
        try:
            with open(os.open(file.handle, _OPEN_FLAGS), "rb", buffering=0) as opened:
                size = 0
                while size <= file.size and (chunk := opened.read(CHUNK_BYTES)):
                    size += len(chunk)
                    yield chunk
                _check_steady(file, opened.fileno(), size)
        except OSError as error:
            raise Refused(reason_of(error)) from None


def _describe(found: Found) -> File[str] | Refused:
    name, path = found
    try:
        status = os.lstat(path)
    except OSError as error:
        return Refused(reason_of(error))
    if not stat.S_ISREG(status.st_mode):
        return not_a_file(status.st_mode)
    return File(name, status.st_size, status.st_mtime_ns, path)


def _read(file: File[str]) -> bytes | Refused:
    """Four system calls; `open().read()` makes seven."""
    try:
        descriptor = os.open(file.handle, _OPEN_FLAGS)
        try:
            data = os.read(descriptor, file.size + 1)
            while len(data) < file.size and (more := os.read(descriptor, file.size - len(data))):
                data += more
            _check_steady(file, descriptor, len(data))
            return data
        finally:
            os.close(descriptor)
    except (OSError, Refused) as error:
        return Refused(reason_of(error))


def _check_steady(file: File[str], descriptor: int, bytes_read: int) -> None:
    now = os.fstat(descriptor)
    if not (bytes_read == now.st_size == file.size and now.st_mtime_ns == file.modified_ns):
        raise Refused("It changed while it was being read")
