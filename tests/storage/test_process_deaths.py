"""A process dies at every disk operation in turn. The page cache outlives it, unsynced writes and all."""

from contextlib import suppress
from pathlib import Path

import pytest

from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import Ledger, get_blob, put_blobs
from tests.storage.workload import Workload, struck_workloads
from tests.support.fake_disk import Crash, Fault, Operation
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


def is_not_within_sqlite(operation: Operation) -> bool:
    return not (operation.kind == "write" and operation.name.startswith("catalog"))


def check_now_and_after_a_power_cut(workload: Workload) -> None:
    workload.check_recovery()
    workload.reboot()
    workload.ledger.check(workload.box)


def test_a_death_before_any_operation_keeps_all_that_was_acknowledged(tmp_path: Path) -> None:
    for struck in struck_workloads(tmp_path, Fault.DEATH):
        with struck as workload:
            check_now_and_after_a_power_cut(workload)


def test_a_death_just_after_an_operation_keeps_all_that_was_acknowledged(tmp_path: Path) -> None:
    """This differs from a death before the next one only in the stores into mappings, of which SQLite makes none."""
    for struck in struck_workloads(tmp_path, Fault.DEATH_AFTER, only=is_not_within_sqlite):
        with struck as workload:
            check_now_and_after_a_power_cut(workload)


def test_dying_of_a_failed_sync_keeps_all_that_was_acknowledged(tmp_path: Path) -> None:
    for struck in struck_workloads(tmp_path, Fault.IO_ERROR, Fault.DEATH_AFTER, only=lambda op: op.kind == "sync"):
        with struck as workload:
            check_now_and_after_a_power_cut(workload)


def test_a_worker_finishes_the_batch_of_one_that_died_before_its_index_update(machine: Machine, box: LocalBox) -> None:
    ledger, doomed = Ledger(), machine.open()
    ledger.put_blobs(doomed, b"kept", b"deleted")
    kept, deleted = ledger.live_blobs()
    assert get_blob(box, kept) == b"kept"
    machine.drive.plan(Fault.DEATH_AFTER, kind="sync", suffix=".vol")
    with suppress(Crash):
        ledger.put_blobs(doomed, b"synced, but in no slot")
    machine.kill(doomed)

    ledger.delete_blobs(box, deleted)
    ledger.put_blobs(box, b"later")

    ledger.check(box)
    expected = [b"kept", b"synced, but in no slot", b"later"]
    assert [get_blob(box, blob_id) for blob_id in box.blobs.ids(None, 10)] == expected
    machine.reboot()
    ledger.check(machine.open())


def test_a_dead_workers_batch_is_synced_before_it_is_served(machine: Machine, box: LocalBox) -> None:
    (blob_id,) = put_blobs(box, b"old")
    ledger, doomed = Ledger(), machine.open()
    ledger.blobs[blob_id] = {b"old"}
    machine.drive.plan(Fault.DEATH, kind="sync", suffix=".vol")
    with pytest.raises(Crash):
        ledger.replace_blob(doomed, blob_id, b"new")
    machine.kill(doomed)

    box.status()

    assert get_blob(box, blob_id) == b"new"
    for _ in range(8):
        with machine.rebooted_copy() as twin:
            assert get_blob(twin.open(), blob_id) == b"new"
