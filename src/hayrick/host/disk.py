"""Everything that Hayrick asks of a filesystem.

Nothing is durable until it is synced: a file's bytes by `File.sync`, its name by `Disk.sync_folder`.
"""

import ctypes
import errno
import hashlib
import mmap
import os
import resource
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hayrick.errors import WouldBlock
from hayrick.host.lock import Lock
from hayrick.host.system import system
from hayrick.model import Bytes

_WRITE_PARTS_MAX = 1024  # IOV_MAX
CACHED_READ_BYTES_MAX = 1 << 20  # Merely copying more than this would stall an event loop.
_SLICED_BYTES_MAX = 16 << 10  # Up to here, copying a slice costs less than making a view of it.
_TRUSTED_READ_BYTES_MAX = 16 << 20  # A length may come from damage, and pread allocates all of it first.
_ZEROS = bytes(1 << 16)


class File:
    """An open file. It closes with its last reference, so a read in progress outlives a cache that lets go of it."""

    def __init__(self, fd: int, path: Path) -> None:
        self.fd = fd
        self._in_memory = system.is_in_memory(path.parent)
        self._nowait_flag = system.READ_NOWAIT

    def __del__(self) -> None:
        os.close(self.fd)

    def size(self) -> int:
        return os.lseek(self.fd, 0, os.SEEK_END)

    def read(self, length: int, offset: int) -> bytes:
        if length > _TRUSTED_READ_BYTES_MAX:
            length = max(0, min(length, self.size() - offset))
        return os.pread(self.fd, length, offset)

    def read_cached(self, length: int, offset: int) -> Bytes:
        """What the page cache has of that range, from its start. A short answer does not mean the file's end."""
        if length > CACHED_READ_BYTES_MAX:
            raise WouldBlock
        if self._in_memory:
            found = os.pread(self.fd, length, offset)
            return found if length <= _SLICED_BYTES_MAX else memoryview(found)
        if self._nowait_flag is None:
            raise WouldBlock
        buffer = bytearray(length)
        try:
            count = os.preadv(self.fd, (buffer,), offset, self._nowait_flag)
        except OSError as error:
            if error.errno == errno.EOPNOTSUPP:
                self._nowait_flag = None
            raise WouldBlock from None
        return memoryview(buffer) if count == length else memoryview(buffer)[:count]

    def announce(self, length: int, offset: int) -> None:
        """Starts reading that range without waiting for it."""
        system.announce(self.fd, offset, length)

    def is_cold(self, length: int, offset: int) -> bool:
        """Whether the page cache is known to have none of that range, which must start a page. It reads nothing."""
        return system.is_cold(self.fd, offset, length)

    def forget(self, length: int, offset: int) -> None:
        """Drops that range from the page cache, so that the next read of it comes from the disk."""
        system.forget(self.fd, offset, length)

    def write(self, parts: Sequence[Bytes], offset: int) -> None:
        if len(parts) > _WRITE_PARTS_MAX:
            parts = [b"".join(parts)]
        written = os.pwritev(self.fd, parts, offset)
        if written < sum(map(len, parts)):
            self.write([memoryview(b"".join(parts))[written:]], offset + written)

    def start_writeback(self, length: int, offset: int) -> None:
        """Sends that range on its way to the disk. Only `sync` makes it durable, or reports that it failed."""
        system.start_writeback(self.fd, offset, length)

    def sync(self) -> None:
        system.sync(self.fd)

    def truncate(self, size: int) -> None:
        os.ftruncate(self.fd, size)

    def reserve(self, length: int, offset: int) -> None:
        """Takes disk space for that range and leaves the size alone, so that the size still marks a log's end."""
        system.reserve(self.fd, offset, length)

    def map(self, size_min: int = 0) -> mmap.mmap:
        """Maps the whole file, first growing it with real zeros: a store into a hole on a full disk is a SIGBUS."""
        for offset in range(self.size(), size_min, len(_ZEROS)):
            self.write([_ZEROS[: size_min - offset]], offset)
        return mmap.mmap(self.fd, 0)


class Disk:
    sqlite_vfs: str | None = None

    @cached_property
    def boot_id(self) -> int:
        """Changes whenever the page cache may have been lost."""
        return int.from_bytes(hashlib.sha256(system.boot_name().encode()).digest()[:8])

    def open(self, path: Path, *, create: bool = False, private: bool = False) -> File:
        return File(os.open(path, os.O_RDWR | (os.O_CREAT if create else 0), 0o600 if private else 0o666), path)

    def create(self, path: Path, *, private: bool = False) -> File:
        """A new, empty file. Whoever has an older one of that name open keeps the older one."""
        self.remove(path)
        return self.open(path, create=True, private=private)

    def publish(self, path: Path, parts: Iterable[Bytes], *, private: bool = False) -> None:
        """Writes a file durably, whole or not at all."""
        draft = path.with_name(path.name + ".tmp")
        try:
            file = self.create(draft, private=private)
            for part in parts:
                file.write([part], file.size())
            file.sync()
            self.rename(draft, path)
        except Exception:
            self.remove(draft)
            raise
        self.sync_folder(path.parent)

    def rename(self, source: Path, target: Path) -> None:
        os.replace(source, target)

    def link(self, source: Path, target: Path) -> None:
        os.link(source, target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def remove_folder(self, path: Path) -> None:
        path.rmdir()

    def make_folder(self, path: Path) -> None:
        """Makes a folder that only its owner can enter, and any missing parents, durably."""
        if not path.parent.is_dir():
            self.make_folder(path.parent)
        elif not path.is_dir() and not os.path.ismount(path.parent):
            with suppress(PermissionError):  # Whoever made the parent may not have synced its name.
                self.sync_folder(path.parent.parent)
        if not path.is_dir():
            self.make_one_folder(path)
            self.sync_folder(path.parent)

    def make_one_folder(self, path: Path) -> None:
        path.mkdir(0o700, exist_ok=True)

    def sync_folder(self, path: Path) -> None:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    def lock(self, path: Path) -> Lock:
        return Lock(path)

    def space(self, path: Path) -> tuple[int, int]:
        """The filesystem's (total, free) bytes."""
        usage = shutil.disk_usage(path)
        return usage.total, usage.free

    def network_filesystem(self, path: Path) -> str | None:
        return system.network_filesystem(path)

    def descriptor_limit(self) -> int:
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        return 1 << 20 if limit == resource.RLIM_INFINITY else limit

    def keep_resident(self, mapping: mmap.mmap) -> None:
        """Pins a mapping in memory or, past the process's allowance for that, reads it in."""
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        if ctypes.CDLL(None).mlock(ctypes.c_void_p(address), ctypes.c_size_t(len(mapping))):
            mapping.madvise(mmap.MADV_WILLNEED)
