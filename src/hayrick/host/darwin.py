"""The system calls that differ between platforms, as macOS has them. It lacks the hints, so they do nothing."""

import fcntl
import os
import subprocess
from pathlib import Path

_F_FULLFSYNC = 51

READ_NOWAIT: int | None = None


def sync(fd: int) -> None:
    os.fsync(fd)
    fcntl.fcntl(fd, _F_FULLFSYNC)  # fsync alone leaves the bytes in the drive's cache.


def start_writeback(fd: int, offset: int, length: int) -> None:
    pass


def reserve(fd: int, offset: int, length: int) -> None:
    pass


def announce(fd: int, offset: int, length: int) -> None:
    pass


def is_cold(fd: int, offset: int, length: int) -> bool:
    return False


def forget(fd: int, offset: int, length: int) -> None:
    pass


def boot_name() -> str:
    return subprocess.check_output(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True)


def network_filesystem(path: Path) -> str | None:
    matching = subprocess.run(["/bin/df", "-T", "nfs,smbfs,afpfs", path], capture_output=True, check=False)
    return "NFS or SMB" if len(matching.stdout.splitlines()) > 1 else None


def is_in_memory(path: Path) -> bool:
    return False


def core_count() -> int:
    return os.cpu_count() or 1


def reuse_heap_blocks(up_to_bytes: int) -> None:
    pass


def return_free_heap() -> None:
    pass
