"""The crash tests prove only as much as the fake disk really loses."""

import errno
from pathlib import Path

import apsw
import pytest

from tests.support.fake_disk import Fault
from tests.support.machine import Machine
from tests.support.platter import BLOCK_BYTES, SECTOR_BYTES

OLD, A, B, ZEROS = (letter * SECTOR_BYTES for letter in (b"o", b"a", b"b", b"\0"))


def survivors(machine: Machine, name: str = "file", draws: int = 150) -> list[bytes | None]:
    found = []
    for _ in range(draws):
        with machine.rebooted_copy() as twin:
            path = twin.drive.folder / name
            found.append(path.read_bytes() if path.exists() else None)
    return found


def durable_file(machine: Machine, content: bytes):
    disk, path = machine.host().disk, machine.drive.folder / "file"
    disk.publish(path, [content])
    return disk.open(path)


def test_unsynced_writes_are_dropped_torn_and_reordered(machine: Machine) -> None:
    durable_file(machine, OLD).write([A, B], SECTOR_BYTES)

    tails = {b"", A, ZEROS, A + B, A + ZEROS, ZEROS + B, ZEROS + ZEROS}
    assert set(survivors(machine)) == {OLD + tail for tail in tails}


def test_stores_into_a_mapping_survive_in_any_subset(machine: Machine) -> None:
    durable_file(machine, OLD + OLD).map()[:] = A + B

    assert set(survivors(machine)) == {OLD + OLD, A + OLD, OLD + B, A + B}


def test_unsynced_names_survive_in_any_subset(machine: Machine) -> None:
    durable_file(machine, OLD)
    disk, folder = machine.host().disk, machine.drive.folder
    draft = disk.create(folder / "draft")
    draft.write([A], 0)
    draft.sync()
    disk.remove(folder / "file")
    disk.rename(folder / "draft", folder / "file")

    assert set(survivors(machine)) == {OLD, None, A}


def test_a_sync_after_a_failed_one_does_not_write_what_that_left(tmp_path: Path) -> None:
    found = set()
    for seed in range(10):
        with Machine(tmp_path, seed) as machine:
            file = durable_file(machine, OLD)
            file.write([A], 0)
            machine.drive.plan(Fault.IO_ERROR)
            with pytest.raises(OSError, match="Input/output"):
                file.sync()
            file.sync()
            assert file.read(SECTOR_BYTES, 0) == A
            found.update(survivors(machine, draws=1))
    assert found == {OLD, A}


def test_space_runs_out_and_returns_once_a_removed_file_is_closed(machine: Machine) -> None:
    machine.drive.capacity = 4 * BLOCK_BYTES
    disk, path = machine.host().disk, machine.drive.folder / "file"
    file = disk.create(path)
    file.reserve(3 * BLOCK_BYTES, 0)
    assert disk.space(path) == (4 * BLOCK_BYTES, BLOCK_BYTES)
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        file.write([bytes(5 * BLOCK_BYTES)], 0)
    assert file.size() == 4 * BLOCK_BYTES

    file.truncate(BLOCK_BYTES)
    disk.remove(path)
    assert machine.drive.free() == 3 * BLOCK_BYTES
    del file
    assert machine.drive.free() == 4 * BLOCK_BYTES


@pytest.mark.parametrize(("synchronous", "counts"), [("FULL", {1}), ("NORMAL", {0, 1})])
def test_sqlite_loses_the_commits_that_it_does_not_sync(machine: Machine, synchronous: str, counts: set[int]) -> None:
    def connect(machine: Machine) -> apsw.Connection:
        return apsw.Connection(str(machine.drive.folder / "db"), vfs=machine.host().disk.sqlite_vfs)

    db = connect(machine)
    db.execute("PRAGMA journal_mode = wal; CREATE TABLE t (x)").fetchall()
    db.execute(f"PRAGMA synchronous = {synchronous}; INSERT INTO t VALUES (1)")

    found = set()
    for _ in range(40):
        with machine.rebooted_copy() as twin:
            found.add(connect(twin).execute("SELECT count(*) FROM t").get)
    assert found == counts


def test_a_seed_gives_the_same_survivors_again(tmp_path: Path) -> None:
    def draw(seed: int) -> list[bytes | None]:
        with Machine(tmp_path, seed) as machine:
            durable_file(machine, OLD).write([A, B] * 10, 0)
            return survivors(machine, draws=5)

    assert draw(1) == draw(1) != draw(2)
