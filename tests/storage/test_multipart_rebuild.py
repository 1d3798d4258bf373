"""Uploads in parts, when the catalog is lost or an older copy of it is put back."""

import pytest

from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.edits import RaiseKeyFloor
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from hayrick.objects.meta import decode_parts
from hayrick.volume.needle import HEAD
from tests.storage.background import compact, fsck
from tests.storage.catalogs import lose_catalog_and_rebuild, put_catalog, run_rebuild, stop
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_object, live_needles
from tests.storage.parts import (
    Parts,
    before_commit,
    begin,
    check_nothing_leaks,
    check_usage,
    complete,
    joined,
    put_part,
    unfinished,
)
from tests.support.fake_disk import Crash
from tests.support.machine import Machine


@pytest.fixture
def parts(machine: Machine, small_pieces: None) -> Parts:
    return {1: machine.random.randbytes(4 * PIECE_BYTES), 2: b"middle", 3: b"end"}


@pytest.mark.parametrize(("algorithm", "composite"), [("crc64nvme", False), ("sha256", True)])
def test_checksums_and_the_list_of_parts_return(
    machine: Machine, box: LocalBox, parts: Parts, algorithm: str, composite: bool
) -> None:
    multipart = box.multiparts.begin(Target(BUCKET, b"name"), ADMINISTRATOR, algorithm, composite=composite)
    stored = [put_part(box, multipart, number, data) for number, data in parts.items()]
    completion = complete(box, multipart, parts)
    compact(box)

    machine.do_chores(box := lose_catalog_and_rebuild(machine), after_s=7200)

    found = box.names.open(BUCKET, b"name")
    assert (found.row.etag, found.meta.checksum) == (completion.etag, completion.checksum)
    assert [(part.number, part.size, part.checksum) for part in decode_parts(found.meta.parts)] == [
        (part.number, part.size, part.checksum) for part in stored
    ]
    assert get_object(box, "name") == joined(parts)
    check_nothing_leaks(machine, box)


def test_unfinished_uploads_go_with_the_catalog_and_a_repair_frees_them(
    machine: Machine, box: LocalBox, parts: Parts
) -> None:
    begin(box, "unfinished", parts)
    complete(box, begin(box, "completed", parts), parts)

    box = lose_catalog_and_rebuild(machine)

    assert unfinished(box) == []
    assert [(each.kind, each.repaired) for each in fsck(box, "repair")] == [("orphans", True)]
    assert get_object(box, "completed") == joined(parts)
    check_nothing_leaks(machine, box)


def test_an_older_catalog_keeps_only_the_uploads_that_are_still_whole(
    machine: Machine, box: LocalBox, parts: Parts
) -> None:
    uploads = {
        name: begin(box, name, parts) for name in ("kept", "completed", "in part", "deleted", "aborted", "changed")
    }
    older = stop(machine, box)
    box = machine.open()
    complete(box, uploads["completed"], parts)
    complete(box, uploads["in part"], {2: parts[2]})
    complete(box, uploads["deleted"], parts)
    box.names.delete(BUCKET, b"deleted")
    box.multiparts.abort(uploads["aborted"], ADMINISTRATOR)
    put_part(box, uploads["changed"], 2, b"other")
    stop(machine, box)
    put_catalog(machine, older)

    machine.do_chores(box := machine.open(), after_s=7200)

    assert unfinished(box) == [uploads["kept"]]
    check_usage(box)
    assert all(each.kind == "orphans" for each in fsck(box, "repair"))
    complete(box, uploads["kept"], parts)
    whole = joined(parts)
    assert [get_object(box, name) for name in uploads] == [whole, whole, parts[2], None, None, None]
    check_nothing_leaks(machine, box)


@pytest.mark.parametrize("has_rival", [False, True])
def test_a_head_that_a_sweep_had_condemned_takes_no_pieces(
    machine: Machine, box: LocalBox, has_rival: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    """A completion dies before its commit, and then so does the sweep, between the key floor and the tombstone."""
    multipart, doomed = begin(box, parts=(parts := {1: b"data"})), machine.open()

    def die() -> None:
        raise Crash

    volume_id = doomed.directory.placement.volume_id()
    before_commit(monkeypatch, doomed, die)

    def die_before_the_commit() -> None:
        with pytest.raises(Crash):
            complete(doomed, multipart, parts)
        machine.kill(doomed)

    if has_rival:  # Its head is the older of the two.
        before_commit(monkeypatch, box, die_before_the_commit)
        complete(box, multipart, parts)
    else:
        die_before_the_commit()
    assert sum(bool(needle.flags & HEAD) for needle in live_needles(box)) == 1 + has_rival
    box.catalog.commit_one(RaiseKeyFloor(volume_id, 1))
    machine.reboot()

    run_rebuild(machine)

    machine.do_chores(box := machine.open(), after_s=7200)
    complete(box, multipart, parts)
    assert get_object(box, "name") == b"data"
    check_nothing_leaks(machine, box)
