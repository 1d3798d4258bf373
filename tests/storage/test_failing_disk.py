"""The disk refuses an operation, or fills up, and the process lives on."""

from pathlib import Path

import pytest

from hayrick.errors import NoSpace, Unavailable
from hayrick.objects.local_box import LocalBox
from hayrick.volume.needle import Draft
from tests.storage.ledger import Ledger, get_blob, put_blobs
from tests.storage.workload import Workload, struck_workloads
from tests.support.fake_disk import UNLIMITED, Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


def check_in_place_and_after_a_power_cut(workload: Workload) -> None:
    workload.ledger.check(workload.box, settle=False)  # A commit that failed may still turn up after the cut.
    workload.recover()
    workload.check_no_orphans()
    workload.reboot()
    workload.ledger.check(workload.box)


def test_an_error_at_any_operation_keeps_all_that_was_acknowledged(tmp_path: Path) -> None:
    for struck in struck_workloads(tmp_path, Fault.IO_ERROR):
        with struck as workload:
            check_in_place_and_after_a_power_cut(workload)


def test_running_out_of_space_at_any_operation_is_survived_and_writes_resume(tmp_path: Path) -> None:
    for struck in struck_workloads(tmp_path, Fault.NO_SPACE):
        with struck as workload:
            assert all(isinstance(error, NoSpace) for error in workload.errors), workload.errors
            workload.machine.drive.capacity = UNLIMITED
            check_in_place_and_after_a_power_cut(workload)


def test_a_failed_sync_fails_its_whole_batch_and_later_writes_go_elsewhere(machine: Machine, box: LocalBox) -> None:
    (before,) = put_blobs(box, b"before")
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol")

    outcomes = box.blobs.put_many([Draft(b"one"), Draft(b"two")])

    assert [type(outcome) for outcome in outcomes] == [Unavailable, Unavailable]
    (after,) = put_blobs(box, b"after")
    assert after[:16] != before[:16]

    def check(box: LocalBox) -> None:
        assert {each: get_blob(box, each) for each in box.blobs.ids(None, 10)} == {before: b"before", after: b"after"}
        assert sorted(volume["state"] for volume in box.status()["volumes"]) == ["failed", "writable"]

    check(box)
    check(machine.open())
    machine.reboot()
    machine.open().host.disk.remove(machine.root / "current" / f"{before[:16]}.idx")
    check(machine.open())


def test_a_volume_whose_sync_failed_is_never_written_again(machine: Machine, box: LocalBox) -> None:
    (blob_id,) = put_blobs(box, b"stays")
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol")
    with pytest.raises(Unavailable):
        box.blobs.replace(blob_id, Draft(b"refused"))
    machine.drive.operations.clear()

    with pytest.raises(Unavailable, match="takes no writes"):
        machine.open().blobs.delete(blob_id)

    assert not [operation for operation in machine.drive.operations if operation.name.endswith(".vol")]
    assert get_blob(box, blob_id) == b"stays"


def test_a_failed_sync_of_the_index_undoes_no_delete(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    ledger.put_blobs(box, *[b"x"] * 200)
    machine.do_chores(box)
    ledger.delete_blobs(box, ledger.live_blobs()[-1])
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".idx")
    machine.do_chores(box)
    ledger.delete_blobs(box, ledger.live_blobs()[0])
    machine.do_chores(box)
    box.directory.volume(box.folder.volume_ids()[0]).checkpoint()

    for _ in range(4):
        with machine.rebooted_copy() as twin:
            ledger.check(twin.open())


def test_a_write_that_does_not_fit_leaves_the_volume_readable_and_writable(machine: Machine, box: LocalBox) -> None:
    (before,) = put_blobs(box, b"before")
    machine.drive.capacity = machine.drive.used() + 100_000

    with pytest.raises(NoSpace):
        put_blobs(box, bytes(1_000_000))

    (after,) = put_blobs(box, b"after")
    assert box.blobs.ids(None, 10) == [before, after]
    assert get_blob(box, before) == b"before"


def test_a_put_goes_elsewhere_when_someone_else_saw_its_volume_fail(machine: Machine, box: LocalBox) -> None:
    (before,) = put_blobs(box, b"before")
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol")
    with pytest.raises(Unavailable):
        machine.open().blobs.delete(before)

    (after,) = put_blobs(box, b"after")

    assert get_blob(box, after) == b"after"
