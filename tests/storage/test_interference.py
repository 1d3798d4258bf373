"""Upkeep that meets other work, or a volume that is away, destroys nothing and is not held up."""

import gc
import threading
import time
from contextlib import contextmanager

import psutil
import pytest

import hayrick
from hayrick.errors import NoSpace
from hayrick.limits import KiB, MiB
from hayrick.model import SECOND_NS
from hayrick.objects.fsck import Fsck
from hayrick.objects.rebuild import rebuild
from hayrick.reports import Finding
from hayrick.store.local import LocalStore
from hayrick.volume.needle import Draft
from tests.api.helpers import Child
from tests.storage.background import files_holding, fsck, pass_time, remove_catalog, set_policy
from tests.storage.harm import die_before_committing, only_volume, spoil_data, zero
from tests.storage.ledger import BUCKET, get_blob, get_object, put_blobs, put_object


@contextmanager
def moved_away(machine, log):
    disk = machine.host().disk
    disk.rename(log, log.with_suffix(".away"))
    yield
    disk.rename(log.with_suffix(".away"), log)
    disk.sync_folder(log.parent)


def test_forgetting_spares_a_blob_that_was_written_again_meanwhile(machine, box):
    (blob_id,) = put_blobs(box, b"damaged")
    spoil_data(machine, box.blobs.open(blob_id))
    events = Fsck(box, "forget").run()
    next(events)

    box.blobs.replace(blob_id, Draft(b"mended"))

    assert [event for event in events if isinstance(event, Finding)] == []
    assert get_blob(box, blob_id) == b"mended"


def test_forgetting_spares_the_names_in_a_volume_that_only_failed_to_open(machine, box):
    put_object(box, "name", b"sound")
    box.close()
    lock = only_volume(machine).lock
    lock.unlink()
    lock.mkdir()

    findings = fsck(machine.open(), "forget")

    assert {(each.kind, each.repaired) for each in findings} == {("damaged_object", False), ("missing_volume", False)}
    assert machine.open().catalog.head_of(BUCKET, b"name")


@pytest.mark.parametrize("crash_after_the_rebuild", [False, True])
def test_no_sweep_takes_the_names_in_a_volume_that_was_away_during_a_rebuild(machine, box, crash_after_the_rebuild):
    put_object(box, "precious", b"sound")
    machine.reboot()
    remove_catalog(machine)
    with moved_away(machine, only_volume(machine).log):
        rebuild(machine.root, host=machine.host())
    if crash_after_the_rebuild:
        machine.open().buckets.create(BUCKET)
        die_before_committing(machine)

    machine.do_chores(box := machine.open())

    box.close()
    machine.reboot()
    rebuild(machine.root, host=machine.host())
    assert get_object(machine.open(), "precious") == b"sound"


def test_a_short_lived_handle_sweeps_before_it_deletes(machine, box):
    put_object(box, "name", b"acknowledged")
    die_before_committing(machine)
    box.close()

    brief = machine.open()
    brief.start()
    brief.upkeep.stop()
    brief.names.delete(BUCKET, b"name")
    brief.close()

    remove_catalog(machine)
    rebuild(machine.root, host=machine.host())
    assert get_object(machine.open(), "name") is None


def test_a_volume_that_cannot_be_swept_does_not_make_the_others_be_swept_again(machine, box):
    put_object(box, "first", b"")
    log = only_volume(machine).log
    die_before_committing(machine)
    box.close()
    zero(machine.drive, log, 0, 8192)
    box = machine.open()
    put_object(box, "second", b"")
    machine.do_chores(box)
    machine.drive.reads.clear()

    machine.do_chores(box)

    assert {read.name for read in machine.drive.reads if read.name.endswith(".vol")} == {log.name}
    assert len(list(machine.root.glob("intents/*"))) == 1


def test_a_write_in_flight_counts_against_the_room_for_another(machine):
    machine.drive.capacity = 16 * MiB
    room, large = machine.open().directory.room, [Draft(bytes(5 * MiB))]

    def admit(write):
        return room.if_they_fit(None, large, write, rolls_over=False)

    assert [type(outcome) for outcome in admit(lambda: admit(lambda: ["written"]))] == [NoSpace]
    assert admit(lambda: ["written"]) == ["written"]


def test_a_slow_compaction_does_not_hold_up_the_erase_deadline(machine, box):
    secret = machine.random.randbytes(100)
    set_policy(box, erase_within_ns=8 * SECOND_NS)
    *_, doomed = put_blobs(box, *[b"stays"] * 1000, secret)
    box.blobs.delete(doomed)
    box.request("compact", 64 * KiB)
    pass_time(machine, box, 2)
    assert files_holding(machine, secret)

    pass_time(machine, box, 6)

    assert not files_holding(machine, secret)


def test_a_forked_child_keeps_none_of_its_parents_volumes_open(tmp_path, monkeypatch):
    is_holding = threading.Event()

    def slow_chore(store):
        if volumes := list(store.open_volumes.values()):
            is_holding.set()
            time.sleep(0.1)
            volumes.clear()

    monkeypatch.setattr(LocalStore, "close_retired", slow_chore)

    def logs_open():
        gc.collect()
        return [file.path for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]

    with hayrick.open(tmp_path) as store:
        store.put(b"opens a volume")
        assert any(path.endswith(".vol") for path in logs_open())
        is_holding.clear()
        assert is_holding.wait(30)
        assert not any(path.endswith(".vol") for path in Child("fork", logs_open).result())
