"""The folder that an export writes into.

Nothing is written outside it: each step down is taken from an open folder and follows no link. No two names share a
path: a name is used exactly as it is, or refused.
"""

import fcntl
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from hayrick.transfer.source import not_a_file
from hayrick.transfer.tally import Refused
from hayrick.transfer.whole_file import write_whole

_DRAFT = ".hayrick-export.part"  # Always the same, so that the next run clears what a killed one left.
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY
_UNFIT_PARTS = frozenset({"", ".", "..", _DRAFT})


def _path_parts(name: str) -> list[str]:
    parts = name.split("/")
    if "\0" in name:
        raise Refused("A path cannot contain NUL")
    if not _UNFIT_PARTS.isdisjoint(parts):
        unfit = next(part for part in parts if part in _UNFIT_PARTS)
        raise Refused(f"A path cannot have {repr(unfit) if unfit else 'nothing'} as a part")
    return parts


class Target:
    """Keeps the last folder open, since names come in order. Methods raise Refused or OSError for one name."""

    def __init__(self, root: Path, is_data_folder: Callable[[str], bool]) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._path = root
        self._is_data_folder = is_data_folder
        self._root = os.open(root, _FOLDER_FLAGS)
        with suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(self._root, fcntl.LOCK_EX)  # Two exports would use each other's drafts.
        self._parts: list[str] = []
        self._folder = os.dup(self._root)
        self._listed: set[str] = set()

    def close(self) -> None:
        os.close(self._folder)
        os.close(self._root)

    def make_folder(self, name: str) -> None:
        self._enter(_path_parts(name))

    def existing(self, name: str) -> os.stat_result | None:
        """The file that is there now. Makes the folders above it."""
        *above, last = _path_parts(name)
        self._enter(above)
        found = self._look(last)
        if found and not stat.S_ISREG(found.st_mode):
            raise Refused("A folder is in its place") if stat.S_ISDIR(found.st_mode) else _in_the_way(name, found)
        return found

    def write(self, name: str, chunks: Iterable[bytes], modified_ns: int) -> None:
        old = self.existing(name)
        write_whole(self._folder, name.rpartition("/")[2], _DRAFT, chunks, old, modified_ns)

    def _enter(self, parts: list[str]) -> None:
        if parts[: len(self._parts)] != self._parts:
            self._move(os.dup(self._root), [])
        for part in parts[len(self._parts) :]:
            below = [*self._parts, part]
            if not (found := self._look(part)):
                os.mkdir(part, dir_fd=self._folder)
            elif not stat.S_ISDIR(found.st_mode):
                raise _in_the_way("/".join(below), found)
            elif self._is_data_folder(os.path.join(self._path, *below)):
                raise Refused("Its path is inside the store's own data folder")
            self._move(os.open(part, _FOLDER_FLAGS | os.O_NOFOLLOW, dir_fd=self._folder), below)

    def _move(self, folder: int, parts: list[str]) -> None:
        left, self._folder, self._parts, self._listed = self._folder, folder, parts, set()
        os.close(left)

    def _look(self, part: str) -> os.stat_result | None:
        found = self._lstat(part)
        if found and self._ignores_case(part, found) and part not in self._listed:
            self._listed = set(os.listdir(self._folder))
            if part not in self._listed:
                raise Refused(f"This filesystem takes {part} for another name that is there already")
        return found

    def _ignores_case(self, part: str, found: os.stat_result) -> bool:
        other = self._lstat(part.swapcase()) if part.swapcase() != part else None
        return other is not None and os.path.samestat(found, other)

    def _lstat(self, part: str) -> os.stat_result | None:
        try:
            return os.lstat(part, dir_fd=self._folder)
        except FileNotFoundError:
            return None


def _in_the_way(path: str, found: os.stat_result) -> Refused:
    kind = "It is a file" if stat.S_ISREG(found.st_mode) else not_a_file(found.st_mode)
    return Refused(f"{path} is in the way. {kind}")
