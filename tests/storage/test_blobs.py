"""Blobs by id."""

from pathlib import Path

import pytest

from hayrick.errors import NotFound, PreconditionFailed
from hayrick.host import Host
from hayrick.host.disk import Disk
from hayrick.limits import VOLUME_BYTES_MAX
from hayrick.objects.local_box import LocalBox
from hayrick.objects.settings import Settings
from hayrick.volume.address import pack_address, parse_id
from hayrick.volume.changes import Delete, Receipt, Replace
from hayrick.volume.mark import Note
from hayrick.volume.needle import Draft
from tests.storage.ledger import PIECE_BYTES, Ledger, get_blob, get_object, live_needles, put_blobs, put_object
from tests.support.machine import Machine


def assert_out_of_reach(box: LocalBox, blob_id: str) -> None:
    for attempt in box.blobs.open, box.blobs.delete, lambda each: box.blobs.replace(each, Draft(b"new")):
        with pytest.raises(NotFound, match=r"^There is no such blob\.$"):
            attempt(blob_id)
    assert [type(outcome) for outcome in box.blobs.get_many([blob_id])] == [NotFound]


def test_a_wrong_or_malformed_id_is_the_same_as_no_blob(box: LocalBox) -> None:
    (blob_id,) = put_blobs(box, b"mine")
    volume, key, cookie = blob_id[:16], blob_id[16:24], blob_id[24:]
    wrong = [volume + key + "0" * 16, volume + "f" * 8 + cookie, "0" * 16 + key + cookie, "f" * 16 + key + cookie]

    for each in *wrong, "", "é" * 40, blob_id.upper(), blob_id[:-2], blob_id + "00":
        assert_out_of_reach(box, each)

    assert get_blob(box, blob_id) == b"mine"


@pytest.mark.usefixtures("small_pieces")
def test_ids_do_not_reach_the_catalogs_needles(box: LocalBox) -> None:
    data = bytes(4 * PIECE_BYTES)
    put_object(box, "large", data)
    needles = list(live_needles(box))
    assert len(needles) == 6  # Four pieces, a manifest and the head.

    for needle in needles:
        assert_out_of_reach(box, pack_address(needle.log.superblock.volume_id, needle.key, needle.cookie).hex())

    assert box.blobs.ids(None, 10) == []
    assert get_object(box, "large") == data


def test_changes_to_one_key_in_one_call_apply_in_order(machine: Machine, box: LocalBox) -> None:
    first, second = put_blobs(box, b"first", b"second")
    one, two = parse_id(first), parse_id(second)

    outcomes = box.directory.change(
        [Replace(one, Draft(b"1")), Replace(one, Draft(b"2")), Delete(two), Replace(two, Draft(b"3")), Delete(two)]
    )

    assert [type(outcome) for outcome in outcomes] == [Receipt, Receipt, Receipt, NotFound, NotFound]
    machine.reboot()
    box = machine.open()
    assert (get_blob(box, first), get_blob(box, second)) == (b"2", None)


def test_a_conditional_change_tells_versions_apart_when_the_clock_goes_back(machine: Machine, box: LocalBox) -> None:
    (blob_id,) = put_blobs(box, b"old")
    old_ns = box.blobs.open(blob_id).time_ns
    machine.clock.advance(-3600)

    assert box.blobs.replace(blob_id, Draft(b"new"), old_ns).time_ns > old_ns

    with pytest.raises(PreconditionFailed):
        box.blobs.delete(blob_id, old_ns)
    assert get_blob(box, blob_id) == b"new"


def test_a_reader_follows_an_index_that_another_process_has_grown(machine: Machine, box: LocalBox) -> None:
    reader = machine.open()
    assert get_blob(reader, put_blobs(box, b"first")[0]) == b"first"

    blob_ids = put_blobs(box, *[b"%d" % number for number in range(3000)])

    assert get_blob(reader, blob_ids[-1]) == b"2999"


class _VastDisk(Disk):
    def space(self, path: Path) -> tuple[int, int]:
        return 1 << 50, 1 << 50


@pytest.mark.parametrize("length", [(1 << 32) - 64, 100 * 10**9])
def test_needles_work_far_into_a_volume(tmp_path: Path, length: int) -> None:
    """On the real disk, with a hole standing in for the needles before them."""
    settings, ledger = Settings(volume_bytes=VOLUME_BYTES_MAX), Ledger()
    box = LocalBox(tmp_path, settings, Host(_VastDisk()))
    ledger.put_blobs(box, b"early", b"replaced")
    volume = box.directory.volume(box.folder.volume_ids()[0])
    with volume.locked() as (view, note):
        far = note.durable._replace(length=length)
        view.log.file.truncate(length)
        volume.mark.write(view.file_id, Note(far))
        view.index.note_applied(far)
        view.checkpoint(far)

    ledger.put_blobs(box, b"late" * 100, b"deleted")
    _, replaced, late, deleted = ledger.live_blobs()
    ledger.replace_blob(box, replaced, b"far away")
    ledger.delete_blobs(box, deleted)
    with volume.locked() as (view, _):
        view.index.note_applied(far)  # So that the next to open it replays those batches.

    reopened = LocalBox(tmp_path, settings, Host(_VastDisk()))
    ledger.check(reopened)
    assert reopened.blobs.open(late).offset == length
    for each in box, reopened:
        each.close()
    box.folder.volume(volume.id).log.unlink()  # Pytest keeps its folders, and backup tools may not know of holes.
