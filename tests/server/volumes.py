"""Looks at, and harms, the files of a data folder from outside."""

import os
import subprocess
from contextlib import contextmanager

import pytest


def volume_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.vol"))


def damage(folder, marker):
    """Flips a bit in the stored bytes that contain `marker`."""
    (volume,) = (path for path in folder.rglob("*.vol") if marker in path.read_bytes())
    with volume.open("r+b") as file:
        file.seek(file.read().index(marker))
        file.write(bytes([marker[0] ^ 1]))


@contextmanager
def small_disk(path, size_bytes):
    """A real filesystem of that size, mounted at `path`."""
    if os.geteuid() != 0:
        pytest.skip("only root can mount a tmpfs")
    path.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_bytes}", "tmpfs", path], capture_output=True)
    if mount.returncode:
        pytest.skip(f"cannot mount a tmpfs: {mount.stderr.decode().strip()}")
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
