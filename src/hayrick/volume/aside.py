"""Keeps copies of bytes that are about to be cut off or left behind, for whoever wants to try their luck on them."""

from pathlib import Path

from hayrick.host.disk import Disk, File
from hayrick.limits import MiB
from hayrick.volume.files import VolumeFiles
from hayrick.volume.needle import Needle
from hayrick.volume.superblock import BLOCK_BYTES

TORN, DAMAGED = "torn", "damaged"
_COPY_BYTES = 1 * MiB


def salvage(file: File, start: int, stop: int) -> bytes:
    """Those bytes, unverified, with zeros for each block that the disk refuses."""
    try:
        return file.read(stop - start, start).ljust(stop - start, b"\0")
    except OSError:
        edges = [start, *range(start - start % BLOCK_BYTES + BLOCK_BYTES, stop, BLOCK_BYTES), stop]
        if len(edges) == 2:
            return bytes(stop - start)
        return b"".join(map(salvage, [file] * len(edges), edges, edges[1:]))


def set_aside(disk: Disk, file: File, start: int, stop: int, path: Path) -> None:
    if not path.exists():
        spans = ((at, min(at + _COPY_BYTES, stop)) for at in range(start, stop, _COPY_BYTES))
        disk.publish(path, (salvage(file, *span) for span in spans))


def set_needle_aside(disk: Disk, files: VolumeFiles, needle: Needle) -> Path:
    path = files.path(f"{needle.key}-{needle.time_ns}.{DAMAGED}")
    set_aside(disk, needle.log.file, needle.offset, needle.end, path)
    return path
