"""A compacted file's space returns only when every process has let go of it."""

import gc

import pytest

from hayrick.errors import NotFound
from hayrick.limits import KiB, MiB
from hayrick.objects.local_box import LocalBox
from hayrick.reports import TaskKind
from hayrick.volume.needle import Draft
from tests.storage.background import pass_time, set_policy, task_of
from tests.storage.harm import spoil_data
from tests.storage.ledger import get_blob, put_blobs, put_brief_blob
from tests.support.machine import Machine


def test_an_idle_process_lets_go_and_a_busy_one_moves_over(machine: Machine, box: LocalBox) -> None:
    large, kept = put_blobs(box, bytes(2 * MiB), b"kept")
    idle, busy = machine.open(), machine.open()
    assert get_blob(idle, kept) == get_blob(busy, kept) == b"kept"
    box.blobs.delete(large)
    pass_time(machine, box, 12)
    (later,) = put_blobs(box, b"later")
    assert [get_blob(busy, each) for each in (later, kept, large)] == [b"later", b"kept", None]
    used = machine.drive.used()

    machine.do_chores(idle, after_s=1)

    assert machine.drive.used() <= used - 2 * MiB


@pytest.mark.parametrize("kind", ["scrub", "expire"])
def test_a_slow_task_does_not_hold_on_to_the_old_file(machine: Machine, box: LocalBox, kind: TaskKind) -> None:
    set_policy(box, bytes_per_s=1 * MiB)
    *_, large = put_blobs(box, *[b"x"] * 4000, bytes(3 * MiB))
    put_brief_blob(box, b"brief", 1) if kind == "expire" else box.request("scrub")
    pass_time(machine, box, 2)
    assert task_of(box, kind).state == "running"
    box.blobs.delete(large)
    used = machine.drive.used()

    box.request("compact", 0)
    pass_time(machine, box, 10)

    assert task_of(box, "compact").state == "done"
    assert machine.drive.used() < used - 2 * MiB


def test_a_scrub_that_was_cut_short_does_not_hide_damage(machine: Machine, box: LocalBox) -> None:
    *_, damaged, garbage = put_blobs(box, *[b"x"] * 500)
    spoil_data(machine, box.blobs.open(damaged))
    box.request("scrub", 512 * KiB)
    box.blobs.replace(garbage, Draft(b"y"))
    pass_time(machine, box, 1)

    box.request("compact", 0)
    pass_time(machine, box, 30)

    assert box.status()["tasks_unfinished"] == 0
    assert [volume["state"] for volume in box.status()["volumes"]] == ["damaged"]


def test_an_error_that_was_handled_does_not_hold_on_to_the_old_file(machine: Machine, box: LocalBox) -> None:
    """Its traceback makes a reference cycle, and an idle process never runs the garbage collector."""
    (large,) = put_blobs(box, bytes(2 * MiB))
    box.blobs.delete(large)
    idle = machine.open()
    gc.disable()
    try:
        for each in box, idle:
            assert isinstance(each.blobs.delete_many([large])[0], NotFound)
            assert isinstance(each.blobs.get_many([large])[0], NotFound)
        used = machine.drive.used()

        pass_time(machine, box, 12)
        machine.do_chores(idle, after_s=1)

        assert machine.drive.used() < used - 1 * MiB
    finally:
        gc.enable()
