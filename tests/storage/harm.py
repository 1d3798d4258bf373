"""Ways to damage a folder, and to see what that cost."""

from collections.abc import Callable
from pathlib import Path

import pytest

from hayrick.errors import Corrupt
from hayrick.objects.local_box import LocalBox
from hayrick.volume.address import unpack_address
from hayrick.volume.files import VolumeFiles
from hayrick.volume.needle import Needle
from hayrick.volume.superblock import BLOCK_BYTES
from tests.storage.ledger import Ledger, get_blob, put_blobs, put_object
from tests.support.fake_disk import Crash, Drive, Fault
from tests.support.machine import Machine

Harm = Callable[[Drive, Path, int, int], None]


def zero(drive: Drive, path: Path, offset: int, length: int) -> None:
    drive.damage(path, offset, bytes(min(length, path.stat().st_size - offset)))


def invert(drive: Drive, path: Path, offset: int, length: int) -> None:
    drive.damage(path, offset, bytes(byte ^ 0xFF for byte in path.read_bytes()[offset : offset + length]))


def flip(drive: Drive, path: Path, bit: int) -> None:
    drive.damage(path, bit // 8, bytes([path.read_bytes()[bit // 8] ^ 1 << bit % 8]))


def only_volume(machine: Machine) -> VolumeFiles:
    (log,) = (machine.root / "current").glob("*.vol")
    return VolumeFiles(log.parent, int(log.stem, 16))


def lose_index(machine: Machine) -> None:
    machine.host().disk.remove(only_volume(machine).index)


def damaged_blobs(box: LocalBox, ledger: Ledger) -> list[str]:
    """Asserts that all the others are right."""
    damaged = []
    for blob_id, possible in ledger.blobs.items():
        try:
            assert get_blob(box, blob_id) in possible
        except Corrupt:
            damaged.append(blob_id)
    return damaged


def write_history(machine: Machine, box: LocalBox) -> Ledger:
    ledger, random = Ledger(), machine.random
    for _ in range(6):
        ledger.put_blobs(box, *[random.randbytes(random.choice((0, 100, 1500, 5000))) for _ in range(4)])
        ledger.replace_blob(box, random.choice(ledger.live_blobs()), random.randbytes(random.randrange(5000)))
        ledger.put_blobs(box, random.randbytes(random.randrange(BLOCK_BYTES)))
        ledger.delete_blobs(box, *random.sample(ledger.live_blobs(), 2))
    return ledger


def spoil_data(machine: Machine, needle: Needle) -> None:
    invert(machine.drive, _log_of(machine, needle), needle.offset + needle.data_start, 1)


def spoil_front(machine: Machine, needle: Needle) -> None:
    invert(machine.drive, _log_of(machine, needle), needle.offset, 16)


def forge_slot(box: LocalBox, blob_id: str, offset: int, length: int) -> None:
    """The slot passes its own check, as one that a bug had stored would."""
    volume_id, key, _ = unpack_address(bytes.fromhex(blob_id))
    box.directory.volume(volume_id).snapshot()[0].index.store(key, offset, length)


def die_before_committing(machine: Machine) -> None:
    doomed = machine.open()
    put_blobs(doomed, b"blob")
    machine.drive.plan(Fault.DEATH_AFTER, kind="sync", suffix=".vol")
    with pytest.raises(Crash):
        put_object(doomed, "name", b"orphan")
    machine.kill(doomed)


def _log_of(machine: Machine, needle: Needle) -> Path:
    return VolumeFiles(machine.root / "current", needle.log.superblock.volume_id).log
