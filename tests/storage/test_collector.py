"""The catalog's needles die when nothing points to them, and never before."""

import pytest

from hayrick.errors import LeaseLost, Unavailable
from hayrick.limits import UPLOAD_SILENCE_S_MAX
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from hayrick.objects.uploads import Upload
from tests.storage.harm import die_before_committing
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_blob, get_object, live_needles, orphans, put_blobs, put_object
from tests.support.fake_disk import Crash, Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")

UPLOADED = bytes(range(250)) * 10


def live_data(box: LocalBox) -> list[bytes]:
    return sorted(bytes(needle.data()) for needle in live_needles(box))


def begin_upload(box: LocalBox) -> Upload:
    upload = box.names.begin_upload(Target(BUCKET, b"large"))
    upload.write(UPLOADED)
    assert sum(needle.size == PIECE_BYTES for needle in live_needles(box)) == 2
    return upload


def test_the_sweep_after_a_crash_takes_the_orphan_and_nothing_else(machine: Machine, box: LocalBox) -> None:
    put_object(box, "name", b"named")
    die_before_committing(machine)
    assert live_data(box) == [b"blob", b"named", b"orphan"]

    machine.do_chores(box)

    assert live_data(box) == [b"blob", b"named"]
    assert list(machine.root.glob("intents/*")) == []


def test_a_commit_of_unknown_outcome_tombstones_nothing_until_the_sweep(machine: Machine, box: LocalBox) -> None:
    put_object(box, "name", b"old")
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix="-wal")
    with pytest.raises(Unavailable):
        put_object(box, "name", b"new")
    assert live_data(box) == [b"new", b"old"]

    machine.do_chores(box)

    assert live_data(box) == [b"old"]
    machine.reboot()
    assert get_object(machine.open(), "name") == b"old"


def test_the_sweep_spares_an_open_upload(machine: Machine, box: LocalBox) -> None:
    upload = begin_upload(box)
    die_before_committing(machine)

    machine.do_chores(box)
    assert box.collector.sweep(box.directory.placement.volume_id())

    assert orphans(box) == []
    upload.finish()
    assert get_object(box, "large") == UPLOADED


def test_a_write_that_a_sweep_overtakes_is_written_again(
    machine: Machine, box: LocalBox, monkeypatch: pytest.MonkeyPatch
) -> None:
    volume_id, sweeper, commit = box.directory.placement.volume_id(), machine.open(), box.catalog.commit

    def sweep_first(edits: list) -> list:
        """No disk operation lies between the needle's lock and the catalog's, so the pause has to be here."""
        monkeypatch.setattr(box.catalog, "commit", commit)
        assert sweeper.collector.sweep(volume_id)
        assert live_data(sweeper) == []
        return commit(edits)

    monkeypatch.setattr(box.catalog, "commit", sweep_first)

    put_object(box, "name", b"data")

    assert get_object(box, "name") == b"data"
    assert [needle.key for needle in live_needles(box)] == [1]


def test_a_catalog_older_than_the_volumes_is_brought_up_to_date_before_any_sweep(
    machine: Machine, box: LocalBox
) -> None:
    (blob_id,) = put_blobs(box, b"blob")
    box.close()
    backup = box.folder.catalog.read_bytes()
    box = machine.open()
    put_object(box, "name", b"unknown to the backup")
    machine.do_chores(box, after_s=1)
    put_object(box, "other", b"so is this")
    machine.reboot()
    machine.host().disk.remove(machine.root / "catalog.db-wal")
    machine.host().disk.publish(machine.root / "catalog.db", [backup])

    box = machine.open()
    machine.do_chores(box)

    assert [get_object(box, "name"), get_object(box, "other")] == [b"unknown to the backup", b"so is this"]
    assert orphans(box) == []
    assert get_blob(box, blob_id) == b"blob"


def test_the_queue_buries_what_a_dead_writer_had_released(machine: Machine, box: LocalBox) -> None:
    doomed = machine.open()
    put_object(doomed, "large", UPLOADED)
    machine.drive.plan(Fault.DEATH, kind="write", suffix=".vol")
    with pytest.raises(Crash):
        doomed.names.delete(BUCKET, b"large")
    machine.kill(doomed)
    assert get_object(box, "large") is None
    assert len(box.catalog.released(b"", 100)) == len(live_data(box)) == 5

    box.collector.empty_queue()

    assert live_data(box) == box.catalog.released(b"", 100) == []


def test_the_queue_keeps_a_needle_whose_volume_is_out_of_reach(machine: Machine, box: LocalBox) -> None:
    put_object(box, "name", b"data")
    box.close()
    (log,) = machine.root.glob("current/*.vol")
    box, away = machine.open(), log.with_suffix(".away")
    box.host.disk.rename(log, away)
    box.names.delete(BUCKET, b"name")
    machine.do_chores(box)
    assert len(box.catalog.released(b"", 100)) == 1

    box.host.disk.rename(away, log)
    machine.do_chores(box)

    assert live_data(box) == box.catalog.released(b"", 100) == []


def test_a_silent_upload_is_abandoned_and_cannot_finish(machine: Machine, box: LocalBox) -> None:
    upload = begin_upload(machine.open())
    machine.do_chores(box, after_s=UPLOAD_SILENCE_S_MAX - 1)
    assert len(live_data(box)) == 2

    machine.do_chores(box, after_s=2)

    assert live_data(box) == []
    with pytest.raises(LeaseLost):
        upload.finish()
    assert live_data(box) == []
    assert get_object(box, "large") is None


def test_a_slow_upload_lasts_as_long_as_its_process(machine: Machine, box: LocalBox) -> None:
    upload = begin_upload(box)

    for _ in range(6):
        machine.do_chores(box, after_s=UPLOAD_SILENCE_S_MAX / 2)

    upload.finish()
    assert get_object(box, "large") == UPLOADED


def test_an_abort_frees_the_pieces_unless_a_name_has_them(box: LocalBox) -> None:
    begin_upload(box).abort()
    assert live_data(box) == []

    upload = begin_upload(box)
    upload.finish()
    upload.abort()
    assert get_object(box, "large") == UPLOADED
