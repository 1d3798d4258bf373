"""fsck names what is wrong, and mends only what it is told to."""

from collections.abc import Callable

import pytest

from hayrick.errors import Corrupt, Unavailable
from hayrick.objects.heads import Target, small_head
from hayrick.objects.local_box import LocalBox
from hayrick.volume.address import COOKIE_DIGITS
from hayrick.volume.needle import OWNED, Draft
from tests.storage.background import check_totals, compact, files_holding, fsck
from tests.storage.harm import damaged_blobs, only_volume, spoil_data, spoil_front, zero
from tests.storage.ledger import BUCKET, PIECE_BYTES, Ledger, get_blob, get_object, orphans, put_blobs, put_object
from tests.support.fake_disk import Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


class Wreck:
    """One of each kind of damage, among sound neighbours."""

    def __init__(self, machine: Machine, box: LocalBox) -> None:
        self.ledger, self.data = Ledger(), machine.random.randbytes(500)
        self.ledger.put_blobs(box, self.data, b"lost", b"sound")
        self.damaged, self.lost, _ = self.ledger.live_blobs()
        for name in "sound", "bad piece", "lost piece":
            put_object(box, name, bytes(5 * PIECE_BYTES))
        for name in "bad head", "lost head", "dead":
            put_object(box, name, b"small")
        spoil_data(machine, box.blobs.open(self.damaged))
        spoil_front(machine, box.blobs.open(self.lost))
        for word, spoil in ("bad", spoil_data), ("lost", spoil_front):
            piece = box.catalog.pieces_of(box.catalog.find(BUCKET, f"{word} piece".encode()).upload)[0]
            for address in piece, box.catalog.head_of(BUCKET, f"{word} head".encode()):
                spoil(machine, box.directory.read(address, 4096))
        box.committer.bury([box.catalog.head_of(BUCKET, b"dead")])
        box.directory.add([Draft(b"piece", flags=OWNED), small_head(Target(BUCKET, b"orphan"), b"x").draft])

    def unmendable(self) -> set[tuple[str, str]]:
        objects = {("damaged_object", name) for name in ("bad piece", "lost piece", "bad head", "lost head")}
        return {("damaged_blob", self.damaged), ("lost_key", self.lost[:-COOKIE_DIGITS]), *objects}


def named(findings: list) -> set[tuple[str, str | None]]:
    return {(each.kind, each.id or each.name) for each in findings}


MENDABLE = {("dead_name", "dead"), ("orphans", None), ("damaged_log", None)}


def test_a_check_names_all_the_damage_and_changes_nothing(machine: Machine, box: LocalBox) -> None:
    wreck = Wreck(machine, box)
    machine.drive.operations.clear()

    findings = fsck(box)

    assert named(findings) == wreck.unmendable() | MENDABLE
    assert not any(each.repaired for each in findings)
    assert machine.drive.operations == []


def test_a_repair_sets_damage_aside_and_leaves_it_named(machine: Machine, box: LocalBox) -> None:
    wreck = Wreck(machine, box)

    findings = fsck(box, "repair")

    assert named([each for each in findings if each.repaired]) == MENDABLE
    assert named([each for each in findings if not each.repaired]) == named(fsck(box)) == wreck.unmendable()
    assert {path.suffix for path in files_holding(machine, wreck.data[1:])} == {".vol", ".damaged"}
    assert damaged_blobs(box, wreck.ledger) == [wreck.damaged, wreck.lost]
    assert get_object(box, "sound") == bytes(5 * PIECE_BYTES)
    with pytest.raises(Corrupt):
        get_object(box, "lost head")


def test_forgetting_deletes_what_cannot_be_mended_but_keeps_the_copies(machine: Machine, box: LocalBox) -> None:
    wreck = Wreck(machine, box)

    assert all(each.repaired for each in fsck(box, "forget"))

    assert fsck(box) == []
    assert get_blob(box, wreck.damaged) is get_blob(box, wreck.lost) is get_object(box, "lost piece") is None
    assert get_object(box, "sound") == bytes(5 * PIECE_BYTES)
    compact(box)
    check_totals(box)
    assert [path.suffix for path in files_holding(machine, wreck.data[1:])] == [".damaged"]


def test_a_repair_spares_an_open_upload(machine: Machine, box: LocalBox) -> None:
    data = machine.random.randbytes(9 * PIECE_BYTES)
    upload = box.names.begin_upload(Target(BUCKET, b"open"))
    upload.write(data[: 5 * PIECE_BYTES])
    box.directory.add([Draft(b"orphan", flags=OWNED)])

    assert [(each.kind, each.repaired) for each in fsck(machine.open(), "forget")] == [("orphans", True)]

    upload.write(data[5 * PIECE_BYTES :])
    upload.finish()
    assert get_object(box, "open") == data


@pytest.mark.parametrize("size", [10, 3 * PIECE_BYTES])
def test_a_write_that_a_repair_overtakes_is_stored_whole(
    machine: Machine, box: LocalBox, size: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    put_object(box, "first", b"x")
    other, commit, findings = machine.open(), box.catalog.commit, []

    def commit_late(edits: list) -> list:  # No disk operation lies between the volume's lock and the catalog's.
        if not findings:
            findings.extend(fsck(other, "repair"))
        return commit(edits)

    monkeypatch.setattr(box.catalog, "commit", commit_late)
    put_object(box, "raced", bytes(size))

    assert [each.kind for each in findings] == ["orphans"]
    assert get_object(other, "raced") == bytes(size)
    assert orphans(box) == []


def test_a_missing_volume_stays_an_outage_until_it_is_forgotten(machine: Machine, box: LocalBox) -> None:
    (blob_id,) = put_blobs(box, b"blob")
    put_object(box, "name", b"x")
    machine.reboot()
    machine.host().disk.remove(only_volume(machine).log)
    box = machine.open()

    assert named(fsck(box, "repair")) == named(fsck(box)) == {("missing_volume", None), ("damaged_object", "name")}
    with pytest.raises(Unavailable):
        get_blob(box, blob_id)

    assert all(each.repaired for each in fsck(box, "forget"))
    assert fsck(box) == []
    assert get_blob(box, blob_id) is get_object(box, "name") is None


def fail_a_sync(machine: Machine, box: LocalBox) -> None:
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol")
    box.blobs.put_many([Draft(b"refused")])


def lose_a_superblock(machine: Machine, box: LocalBox) -> None:
    zero(machine.drive, only_volume(machine).log, 0, 512)


@pytest.mark.parametrize(("mishap", "kind"), [(fail_a_sync, "failed_volume"), (lose_a_superblock, "damaged_log")])
def test_a_repair_rewrites_a_flawed_volume(machine: Machine, box: LocalBox, mishap: Callable, kind: str) -> None:
    (blob_id,) = put_blobs(box, b"kept")
    mishap(machine, box)

    assert [(each.kind, each.repaired) for each in fsck(box, "repair")] == [(kind, True)]

    assert fsck(box) == []
    assert get_blob(box, blob_id) == b"kept"
