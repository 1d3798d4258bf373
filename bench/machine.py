"""What the kernel says about this machine, and the versions of what is measured."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from tests.support import postgres

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = {CORES[0]}, {CORES[-1]}
_VERSION_FLAGS = {
    "weed": "version",
    "minio": "--version",
    "rclone": "version",
    "nginx": "-v",
    "wrk": "-v",
    "fio": "--version",
}


def counter(path: str, name: str) -> int:
    """A number from one of the `name: value` files under /proc. Zero if the file does not have it."""
    found = re.search(rf"^{name}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def heap_mib(pid: int) -> float:
    """Anonymous memory: mapped indexes and cached logs are left out, because the kernel can take them back."""
    return counter(f"/proc/{pid}/status", "RssAnon") / 1024


def disk_reads(path: Path) -> int | None:
    """Reads completed for anyone by the device that holds `path`. None if no one block device does."""
    device = path.stat().st_dev
    statistics = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
    return int(statistics.read_text().split()[0]) if statistics.exists() else None


def bytes_from_disk(pid: int | str = "self") -> int:
    """What a process has had fetched so far, as opposed to found in the page cache."""
    return counter(f"/proc/{pid}/io", "read_bytes")


def evict(paths: Iterable[Path]) -> None:
    os.sync()  # Dirty pages would stay, and the next round would pay for what the last one left unwritten.
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def filesystem(path: Path) -> str:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    kinds = {Path(fields[1].replace(r"\040", " ")): fields[2] for fields in mounts}
    path = path.resolve()
    return next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "an unknown filesystem")


def describe(disk: Path) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = counter("/proc/meminfo", "MemTotal") / 2**20
    versions = [f"Hayrick {version('hayrick')}", f"Python {platform.python_version()}"]
    versions += [f"{tool} {_version_of(tool, flag)}" for tool, flag in _VERSION_FLAGS.items() if shutil.which(tool)]
    if programs := postgres.find_programs():
        versions.append(f"PostgreSQL {_version_of(programs / 'postgres', '--version')}")
    return (
        f"{len(CORES)} cores of {model[1] if model else platform.machine()}, {memory_gib:.0f} GiB of memory, "
        f"{filesystem(disk)}, Linux {platform.release()}. {', '.join(versions)}."
    )


def _version_of(tool: str | Path, flag: str) -> str:
    said = subprocess.run([tool, flag], capture_output=True, text=True, timeout=60)
    found = re.search(r"\d+(\.\d+)+|\d{4}-\d\d-\d\d", said.stdout + said.stderr)
    return found[0] if found else "(version unknown)"
