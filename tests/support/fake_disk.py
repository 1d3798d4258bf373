"""A disk that fails in every way that a real one may, and the same way again for the same seed.

A real folder plays the page cache, so mappings and locks are real. Syncs do no I/O: they move bytes into a shadow of
what is durable, and `Drive.reboot` builds a new folder from that. SQLite gets the same treatment through `fake_vfs`.

The fault model:

- A power cut keeps what was synced. Each other 512-byte sector holds any one of the versions that it has had since, so
  writes are dropped, torn and reordered. A sector is atomic. A file's size is any that it has had since, or a sector
  boundary between them, whatever became of the data; bytes that never arrived read as zeros.
- Starting writeback promises nothing: the sectors stay dirty, and a failure to write them is the next sync's.
- Stores into a mapping dirty sectors like any write. Their versions are sampled at each operation.
- Creates, links, renames and removes survive in any subset until their folder is synced. Syncing a file does not keep
  its name. A rename is atomic within one folder; between two, each half survives by itself.
- A failed sync writes some, all or none of the dirty sectors and marks them all clean. The cache goes on showing them,
  and the next sync succeeds without writing them.
- A process that dies loses its locks and does nothing more. The cache and the boot id stay.
- Space is counted in 4 KiB blocks against `capacity`. A write that does not fit stores what fits and then fails. Space
  returns on a truncation, or once a removed file is closed and unmapped by everyone.
- A read that touches an unreadable sector fails, after a reboot too. With `fails_reads`, every read does.

An *operation* is a call that changes the disk: create, write, truncate, reserve, sync, rename, link, remove, mkdir,
rmdir and sync_folder. Faults are planned by counting those. Reads and hints are only tallied.
"""

import errno
import mmap
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from random import Random
from typing import NamedTuple
from weakref import WeakSet

from hayrick.errors import WouldBlock
from hayrick.host.disk import CACHED_READ_BYTES_MAX, Disk, File
from hayrick.host.lock import Lock
from hayrick.model import Bytes
from tests.support.fake_vfs import FakeVfs
from tests.support.platter import BLOCK_BYTES, SECTOR_BYTES, Inode, Listing, round_up

UNLIMITED = 1 << 40  # A capacity at which nobody counts.


class Crash(BaseException):
    """The process is gone. It is no `Exception`, so that nothing under test can handle it."""


class Fault(Enum):
    POWER_CUT = auto()  # Before the operation.
    DEATH = auto()  # Before the operation.
    DEATH_AFTER = auto()  # As the operation returns, so before any store into a mapping that follows it.
    IO_ERROR = auto()  # The operation fails, once.
    NO_SPACE = auto()  # The disk is full from here until `capacity` is raised.


class Operation(NamedTuple):
    kind: str
    name: str

    def is_a(self, kind: str | None, suffix: str = "") -> bool:
        return kind in (None, self.kind) and self.name.endswith(suffix)


@dataclass
class _Plan:
    action: Fault | Callable[[], object]
    skip: int
    kind: str | None
    suffix: str


def _os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class Drive:
    """The disk and its page cache from one boot to the next. Whatever `folder` holds at first is durable."""

    def __init__(self, folder: Path, random: Random) -> None:
        self.folder = folder
        self.boot_id = random.getrandbits(63) + 1
        self.capacity = UNLIMITED
        self.descriptor_limit = 1024
        self.network_filesystem: str | None = None
        self.cold = False  # Whether reads that must not wait find nothing cached.
        self.fails_reads = False
        self.is_off = False
        self.operations: list[Operation] = []
        self.reads: list[Operation] = []
        self.mutex = threading.RLock()
        self._random = random
        self._plans: list[_Plan] = []
        self._disks: list[FakeDisk] = []
        self.mapped: set[Inode] = set()
        self._inodes: list[Inode] = []
        self._top = self._adopt(folder, {})

    def attach(self) -> "FakeDisk":
        """The disk as one more process has it."""
        self._disks.append(disk := FakeDisk(self))
        return disk

    def plan(
        self, action: Fault | Callable[[], object], skip: int = 0, *, kind: str | None = None, suffix: str = ""
    ) -> None:
        """Lets `skip` matching operations pass. The next meets the fault, or waits while the function runs."""
        self._plans.append(_Plan(action, skip, kind, suffix))

    def cancel_plans(self) -> int:
        """Returns how many had not come to pass."""
        plans, self._plans = self._plans, []
        return len(plans)

    def reboot(self, folder: Path) -> "Drive":
        """Cuts the power if it is still on, and puts what survives into a new folder. Each call draws anew."""
        self._cut_power()
        for disk in self._disks:
            disk.kill()
        self._top.write_survivors(folder, self._random, {})
        drive = Drive(folder, self._random)
        drive.capacity, drive.descriptor_limit = self.capacity, self.descriptor_limit
        for path, inode in self._unreadable_files(folder, self._top):
            if twin := drive.find(path):
                twin.unreadable = set(inode.unreadable)
        return drive

    def discard(self) -> None:
        for disk in self._disks:
            disk.kill()
        for inode in self._inodes:
            os.close(inode.fd)
        self._disks, self._inodes, self.mapped = [], [], set()
        shutil.rmtree(self.folder)

    def damage(self, path: Path, offset: int, data: bytes) -> None:
        """Changes bytes behind everyone's back, on the disk and in the cache."""
        self.find(path).damage(data, offset)

    def make_unreadable(self, path: Path, offset: int, length: int) -> None:
        self.find(path).unreadable.update(_sectors(offset, length))

    def used(self) -> int:
        named = self._top.inodes()
        return sum(inode.allocated for inode in self._inodes if inode in named or inode.users)

    def free(self) -> int:
        return max(0, self.capacity - self.used())

    def find(self, path: Path) -> Inode | Listing | None:
        node = self._top
        for name in path.parts[len(self.folder.parts) :]:
            node = node.names.get(name) if node else None
        return node

    def new_file(self, path: Path, mode: int) -> None:
        self._inodes.append(inode := Inode(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)))
        self.find(path.parent).change({path.name: inode})

    @contextmanager
    def operation(self, disk: "FakeDisk", kind: str, path: Path, inode: Inode | None = None) -> Iterator[None]:
        disk.check_alive()
        operation = Operation(kind, path.name)
        due = self._due(operation) if self._plans else ()
        for action in due:
            if not isinstance(action, Fault):
                action()
        with self.mutex:
            self.operations.append(operation)
            self._notice_stores()
            if Fault.POWER_CUT in due:
                self._cut_power()
            disk.alive &= Fault.DEATH not in due
            disk.check_alive()
            if Fault.NO_SPACE in due:
                self.capacity = self.used()
            try:
                if Fault.IO_ERROR in due:
                    if kind == "sync":
                        inode.fail_sync(self._random)
                    raise _os_error(errno.EIO)
                yield
            finally:
                disk.alive &= Fault.DEATH_AFTER not in due
                disk.check_alive()

    def _due(self, operation: Operation) -> list[Fault | Callable[[], object]]:
        with self.mutex:
            due = []
            for plan in self._plans:
                plan.skip -= operation.is_a(plan.kind, plan.suffix)
                if plan.skip < 0:
                    due.append(plan.action)
            if due:
                self._plans = [plan for plan in self._plans if plan.skip >= 0]
            return due

    def _cut_power(self) -> None:
        self.is_off = True
        if any(disk.alive for disk in self._disks):
            self._notice_stores()
        for disk in self._disks:
            disk.alive = False

    def _notice_stores(self) -> None:
        for inode in self.mapped:
            inode.notice_stores()

    def _adopt(self, folder: Path | str, by_number: dict[int, Inode]) -> Listing:
        names: dict[str, Inode | Listing] = {}
        for entry in list(os.scandir(folder)):
            if entry.is_dir():
                names[entry.name] = self._adopt(entry.path, by_number)
                continue
            if (number := entry.inode()) not in by_number:
                by_number[number] = Inode(os.open(entry.path, os.O_RDWR))
                self._inodes.append(by_number[number])
            names[entry.name] = by_number[number]
        return Listing(names)

    def _unreadable_files(self, folder: Path, listing: Listing) -> Iterator[tuple[Path, Inode]]:
        for name, node in listing.names.items():
            if isinstance(node, Listing):
                yield from self._unreadable_files(folder / name, node)
            elif node.unreadable:
                yield folder / name, node


class FakeDisk(Disk):
    """One process's way to the drive."""

    def __init__(self, drive: Drive) -> None:
        self.drive = drive
        self.alive = True
        self.boot_id = drive.boot_id
        self._locks: WeakSet[Lock] = WeakSet()
        self._vfs = FakeVfs(self)
        self.sqlite_vfs = self._vfs.name

    def kill(self) -> None:
        """Does what the kernel does for a dead process. Call it after a `Crash` too."""
        self.alive = False
        self._vfs.shut()
        for lock in self._locks:
            lock.close()

    def check_alive(self) -> None:
        if not self.alive:
            raise Crash

    def open(self, path: Path, *, create: bool = False, private: bool = False) -> "FakeFile":
        self.check_alive()
        if create:
            self.touch(path, 0o600 if private else 0o666)
        return FakeFile(self, path)

    def touch(self, path: Path, mode: int = 0o666) -> None:
        if not self.drive.find(path):
            with self.drive.operation(self, "create", path):
                self._need_room()
                if not self.drive.find(path):
                    self.drive.new_file(path, mode)

    def rename(self, source: Path, target: Path) -> None:
        with self.drive.operation(self, "rename", target):
            node = self.drive.find(source)
            os.replace(source, target)
            if source.parent == target.parent:
                self.drive.find(source.parent).change({source.name: None, target.name: node})
            else:
                self.drive.find(source.parent).change({source.name: None})
                self.drive.find(target.parent).change({target.name: node})

    def remove(self, path: Path) -> None:
        self.check_alive()
        if self.drive.find(path):
            with self.drive.operation(self, "remove", path):
                path.unlink(missing_ok=True)
                self.drive.find(path.parent).change({path.name: None})

    def link(self, source: Path, target: Path) -> None:
        with self.drive.operation(self, "link", target):
            os.link(source, target)
            self.drive.find(target.parent).change({target.name: self.drive.find(source)})

    def remove_folder(self, path: Path) -> None:
        with self.drive.operation(self, "rmdir", path):
            path.rmdir()
            self.drive.find(path.parent).change({path.name: None})

    def make_one_folder(self, path: Path) -> None:
        with self.drive.operation(self, "mkdir", path):
            self._need_room()
            if not self.drive.find(path):
                path.mkdir(0o700)
                self.drive.find(path.parent).change({path.name: Listing({})})

    def sync_folder(self, path: Path) -> None:
        if path.is_relative_to(self.drive.folder):
            with self.drive.operation(self, "sync_folder", path):
                self.drive.find(path).sync()

    def lock(self, path: Path) -> Lock:
        self._locks.add(lock := _FakeLock(self, path))
        return lock

    def space(self, path: Path) -> tuple[int, int]:
        return self.drive.capacity, self.drive.free()

    def network_filesystem(self, path: Path) -> str | None:
        return self.drive.network_filesystem

    def descriptor_limit(self) -> int:
        return self.drive.descriptor_limit

    def _need_room(self) -> None:
        if self.drive.capacity < UNLIMITED and not self.drive.free():
            raise _os_error(errno.ENOSPC)


class FakeFile(File):
    def __init__(self, disk: FakeDisk, path: Path) -> None:
        self._disk, self._drive, self._path = disk, disk.drive, path
        self._inode = disk.drive.find(path)
        if self._inode is None:
            raise _os_error(errno.ENOENT)
        self._read = Operation("read", path.name)
        self._inode.users.add(self)
        self.fd = self._inode.fd

    def __del__(self) -> None:
        """The descriptor is the drive's."""

    def size(self) -> int:
        return self._inode.size

    def read(self, length: int, offset: int) -> bytes:
        self._disk.check_alive()
        self._drive.reads.append(self._read)
        unreadable = self._inode.unreadable
        if self._drive.fails_reads or (unreadable and not unreadable.isdisjoint(_sectors(offset, length))):
            raise _os_error(errno.EIO)
        return os.pread(self.fd, length, offset)

    def read_cached(self, length: int, offset: int) -> memoryview:
        if self._drive.cold or length > CACHED_READ_BYTES_MAX:
            raise WouldBlock
        try:
            return memoryview(self.read(length, offset))
        except OSError:
            raise WouldBlock from None

    def announce(self, length: int, offset: int) -> None:
        self._drive.reads.append(Operation("announce", self._path.name))

    def is_cold(self, length: int, offset: int) -> bool:
        return self._drive.cold

    def forget(self, length: int, offset: int) -> None:
        self._drive.reads.append(Operation("forget", self._path.name))

    def write(self, parts: Sequence[Bytes], offset: int) -> None:
        data = b"".join(parts)
        with self._operation("write"):
            fitting = data[: max(0, self._size_max(offset + len(data)) - offset)]
            self._inode.write(fitting, offset)
            if len(fitting) < len(data):
                raise _os_error(errno.ENOSPC)

    def start_writeback(self, length: int, offset: int) -> None:
        self._disk.check_alive()
        self._drive.reads.append(Operation("start_writeback", self._path.name))

    def sync(self) -> None:
        with self._operation("sync"):
            self._inode.sync()

    def truncate(self, size: int) -> None:
        with self._operation("truncate"):
            self._inode.truncate(size)

    def reserve(self, length: int, offset: int) -> None:
        with self._operation("reserve"):
            if self._size_max(offset + length) < offset + length:
                raise _os_error(errno.ENOSPC)
            self._inode.reserved = max(self._inode.reserved, offset + length)

    def map(self, size_min: int = 0) -> mmap.mmap:
        mapping = super().map(size_min)
        with self._drive.mutex:
            self._inode.watch_stores()
            self._drive.mapped.add(self._inode)
        self._inode.users.add(mapping)
        return mapping

    def _size_max(self, wanted: int) -> int:
        if self._drive.capacity >= UNLIMITED or round_up(wanted, BLOCK_BYTES) <= self._inode.allocated:
            return wanted
        return self._inode.allocated + self._drive.free() // BLOCK_BYTES * BLOCK_BYTES

    def _operation(self, kind: str):
        return self._drive.operation(self._disk, kind, self._path, self._inode)


class _FakeLock(Lock):
    def __init__(self, disk: FakeDisk, path: Path) -> None:
        super().__init__(path)
        self._disk = disk

    def acquire(self, *, wait: bool = True) -> bool:
        self._disk.check_alive()
        if self._fd is None:
            self._disk.touch(self._path)
        return super().acquire(wait=wait)


def _sectors(offset: int, length: int) -> range:
    return range(offset // SECTOR_BYTES, round_up(offset + length, SECTOR_BYTES) // SECTOR_BYTES)
