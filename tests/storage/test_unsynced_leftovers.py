"""What a dead process left in the page cache looks durable to the next one, which must not build on it unsynced."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from tests.storage.ledger import Ledger
from tests.support.fake_disk import Crash, Fault
from tests.support.machine import Machine


def check_after_power_cuts(machine: Machine, ledger: Ledger) -> None:
    for _ in range(8):
        with machine.rebooted_copy() as twin:
            ledger.check(twin.open(), settle=False)


def test_a_volume_whose_creator_died_before_syncing_its_name_is_not_lost(machine: Machine) -> None:
    ledger, doomed = Ledger(), machine.open()
    machine.drive.plan(Fault.DEATH_AFTER, kind="rename", suffix=".vol")
    with pytest.raises(Crash):
        ledger.put_blobs(doomed, b"never written")
    machine.kill(doomed)

    ledger.put_blobs(machine.open(), b"acknowledged")

    check_after_power_cuts(machine, ledger)


def test_a_data_folder_whose_creator_died_before_syncing_its_name_is_not_lost(machine: Machine) -> None:
    machine.drive.plan(Fault.DEATH_AFTER, kind="mkdir")
    with pytest.raises(Crash):
        machine.open()

    ledger = Ledger()
    ledger.put_blobs(machine.open(), b"acknowledged")

    check_after_power_cuts(machine, ledger)


def test_an_unsynced_commit_does_not_cost_the_old_version_its_needle(tmp_path: Path) -> None:
    """SQLite recovers such a commit from the cache. Were it lost later, the name would point at a tombstone."""
    for step in count():
        with Machine(tmp_path, seed=step) as machine:
            ledger, doomed = Ledger(), machine.open()
            ledger.ensure_bucket(doomed)
            ledger.put_objects(doomed, {"a": b"old"})
            machine.drive.plan(Fault.DEATH, kind="sync", suffix="-wal")
            with pytest.raises(Crash):
                ledger.put_objects(doomed, {"a": b"new"})
            machine.kill(doomed)

            machine.drive.plan(Fault.POWER_CUT, step)
            with suppress(Crash):
                machine.open().collector.empty_queue()

            if machine.drive.cancel_plans():
                break
            for _ in range(3):
                with machine.rebooted_copy() as twin:
                    ledger.check(twin.open(), settle=False)
