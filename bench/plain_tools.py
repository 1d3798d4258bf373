"""What `cat` and `cp` get out of the disk, from a cold page cache."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from bench import machine
from bench.processes import output_of


def cat_bytes_per_s(files: Sequence[Path]) -> float:
    machine.evict(files)
    return sum(file.stat().st_size for file in files) / _command_seconds('cat "$@" > /dev/null', *files)


def cp_bytes_per_s(files: Sequence[Path], scratch: Path) -> float:
    """Until the copies are synced. The folder `scratch` is made for them, and removed."""
    scratch.mkdir()
    machine.evict(files)
    # Where a filesystem can share blocks, cp would otherwise copy nothing.
    elapsed_s = _command_seconds('cp --reflink=never -t "$@" && sync "$1"/*', scratch, *files)
    copied_bytes = sum(copy.stat().st_size for copy in scratch.iterdir())
    shutil.rmtree(scratch)
    return copied_bytes / elapsed_s


def _command_seconds(script: str, *paths: Path) -> float:
    """The shell keeps the time, since this process sees a child end only every 10 ms."""
    timed = f"start=$(date +%s%N) && {script} && echo $(($(date +%s%N) - start))"
    return int(output_of(["sh", "-c", timed, "sh", *paths])) / 1e9
