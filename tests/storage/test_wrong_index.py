"""A slot can pass its own check and still be wrong. What is kept or dropped is the log's to say."""

import pytest

from hayrick.objects.local_box import LocalBox
from hayrick.volume.index import DELETED, LOST
from hayrick.volume.needle import TOMBSTONE
from hayrick.volume.scan import scan
from hayrick.volume.superblock import LOG_START
from tests.storage.background import compact, finish_tasks, fsck
from tests.storage.harm import forge_slot, only_volume, zero
from tests.storage.ledger import Ledger
from tests.support.machine import Machine

VICTIMS = pytest.mark.parametrize("victim", ["plain", "replaced", "deleted"])
PLACES = pytest.mark.parametrize("place", ["nowhere", "first version", "another needle", "the end", "past the end"])
CODES = pytest.mark.parametrize("code", [DELETED, LOST, 128], ids=["deleted", "lost", "live"])


def forge(machine: Machine, box: LocalBox, victim: str, place: str, code: int) -> Ledger:
    ledger = Ledger()
    ledger.put_blobs(box, b"plain", b"old", b"deleted", b"other", b"garbage")
    *ids, other, garbage = ledger.live_blobs()
    blob_id = dict(zip(["plain", "replaced", "deleted"], ids, strict=True))[victim]
    offsets = {"nowhere": 0, "first version": box.blobs.open(blob_id).offset}
    ledger.replace_blob(box, ids[1], b"new")
    ledger.delete_blobs(box, ids[2], garbage)
    end = only_volume(machine).log.stat().st_size
    offsets |= {"another needle": box.blobs.open(other).offset, "the end": end, "past the end": 2 * end}
    forge_slot(box, blob_id, offsets[place], code)
    return ledger


@VICTIMS
@PLACES
@CODES
def test_a_compaction_drops_nothing_live_and_keeps_nothing_dead(
    machine: Machine, box: LocalBox, victim: str, place: str, code: int
) -> None:
    ledger = forge(machine, box, victim, place, code)

    compact(box)

    ledger.check(box)


@CODES
def test_a_slot_that_points_among_later_writes_drops_nothing(machine: Machine, box: LocalBox, code: int) -> None:
    ledger = Ledger()
    ledger.put_blobs(box, *[b"x"] * 100)
    ledger.delete_blobs(box, ledger.live_blobs()[0])
    box.request("compact")
    box.tasks.run_once()
    forge_slot(box, ledger.live_blobs()[-1], only_volume(machine).log.stat().st_size, code)
    ledger.put_blobs(box, b"later")

    finish_tasks(box)

    ledger.check(box)


@PLACES
@CODES
def test_fsck_names_the_index(machine: Machine, box: LocalBox, place: str, code: int) -> None:
    ledger = forge(machine, box, "replaced", place, code)

    assert [finding.kind for finding in fsck(box)] == ["wrong_index"]
    ledger.check(box)


def test_the_commit_keeps_a_blob_dead_when_its_tombstone_and_its_slot_both_fail(
    machine: Machine, box: LocalBox
) -> None:
    ledger = forge(machine, box, "deleted", "first version", 128)
    view, (position, _) = box.directory.volume((files := only_volume(machine)).volume_id).snapshot()
    (tombstone,) = (each for each in scan(view.log, LOG_START, position.length) if each.kind == TOMBSTONE)
    zero(machine.drive, files.log, tombstone.offset, 8)

    compact(box)

    ledger.check(box)
