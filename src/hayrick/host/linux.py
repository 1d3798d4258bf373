"""The system calls that differ between platforms, as Linux has them. `darwin` has the same names."""

import ctypes
import errno
import mmap
import os
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
_fallocate = getattr(_libc, "fallocate64", None) or _libc.fallocate
_fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
_FALLOC_FL_KEEP_SIZE = 1
_sync_file_range = _libc.sync_file_range
_sync_file_range.argtypes = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint)
_SYNC_FILE_RANGE_WRITE = 2
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_STATFS_BYTES = 256
_TMPFS, _RAMFS = 0x01021994, 0x858458F6
_NETWORK_FILESYSTEMS = {0x6969: "NFS", 0x517B: "SMB", 0xFF534D42: "SMB", 0xFE534D42: "SMB"}

READ_NOWAIT: int | None = os.RWF_NOWAIT


def sync(fd: int) -> None:
    os.fdatasync(fd)


def start_writeback(fd: int, offset: int, length: int) -> None:
    # No flag that waits: such a call would take a write's error for itself, and the next sync would succeed.
    _sync_file_range(fd, offset, length, _SYNC_FILE_RANGE_WRITE)


def reserve(fd: int, offset: int, length: int) -> None:
    if _fallocate(fd, _FALLOC_FL_KEEP_SIZE, offset, length):
        code = ctypes.get_errno()
        if code not in (errno.EOPNOTSUPP, errno.ENOSYS, errno.EINTR):
            raise OSError(code, os.strerror(code))


def announce(fd: int, offset: int, length: int) -> None:
    os.posix_fadvise(fd, offset, length, os.POSIX_FADV_WILLNEED)


def is_cold(fd: int, offset: int, length: int) -> bool:
    pages = ctypes.create_string_buffer(-(-length // mmap.PAGESIZE))
    try:
        with mmap.mmap(fd, length, offset=offset) as mapping:
            address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
            failed = _libc.mincore(ctypes.c_void_p(address), ctypes.c_size_t(length), pages)
    except (OSError, ValueError):  # The second, if the file ends before the range does.
        return False
    return not failed and pages.raw == bytes(len(pages))


def forget(fd: int, offset: int, length: int) -> None:
    os.posix_fadvise(fd, offset, length, os.POSIX_FADV_DONTNEED)


def boot_name() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def network_filesystem(path: Path) -> str | None:
    return _NETWORK_FILESYSTEMS.get(_filesystem_type(path))


def is_in_memory(path: Path) -> bool:
    return _filesystem_type(path) in (_TMPFS, _RAMFS)


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def _filesystem_type(path: Path) -> int:
    answer = ctypes.create_string_buffer(_STATFS_BYTES)
    if _libc.statfs(os.fsencode(path), answer):
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return ctypes.c_long.from_buffer(answer).value & 0xFFFFFFFF


def reuse_heap_blocks(up_to_bytes: int) -> None:
    """Left alone, glibc keeps freed blocks apart for each thread, and yet faults most large ones in afresh."""
    if mallopt := getattr(_libc, "mallopt", None):  # musl has none.
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, up_to_bytes)
        mallopt(_M_TRIM_THRESHOLD, 2 * up_to_bytes)


def return_free_heap() -> None:
    """Otherwise the heap stays as large as it was at its busiest moment."""
    if malloc_trim := getattr(_libc, "malloc_trim", None):
        malloc_trim(ctypes.c_size_t(0))
