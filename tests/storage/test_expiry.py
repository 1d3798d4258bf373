"""What has a time to live is gone on time from every view, and its space returns unaided."""

import pytest

from hayrick.buckets import BucketChange
from hayrick.catalog.edits import ABSENT
from hayrick.errors import Conflict, NotFound, PreconditionFailed, unwrap
from hayrick.limits import KiB
from hayrick.model import SECOND_NS, Attributes
from hayrick.objects.heads import Target
from hayrick.objects.listing import list_page
from hayrick.objects.local_box import LocalBox
from hayrick.volume.needle import Draft
from tests.storage.background import check_totals, compact, finish_tasks, pass_time, task_of
from tests.storage.harm import only_volume
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_blob, get_object, put_blobs, put_brief_blob, put_object
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")

A_MINUTE = Attributes(ttl_ns=60 * SECOND_NS)


def test_a_blob_goes_on_time_through_a_compaction_and_a_restart(machine: Machine, box: LocalBox) -> None:
    before, garbage = put_blobs(box, b"before", b"garbage")
    brief = put_brief_blob(box, b"brief", 60)
    (after,) = put_blobs(box, b"after")
    box.blobs.delete(garbage)
    machine.clock.advance(40)
    compact(box)
    machine.reboot()
    box = machine.open()
    machine.clock.advance(19.9)
    assert get_blob(box, brief) == b"brief"

    machine.clock.advance(0.1)

    assert get_blob(box, brief) is None
    assert box.blobs.ids(None, 10) == [before, after]
    assert [isinstance(each, NotFound) for each in box.blobs.get_many([before, brief, after])] == [False, True, False]
    with pytest.raises(NotFound):
        box.blobs.replace(brief, Draft(b"back", ttl_ns=0))
    with pytest.raises(NotFound):
        box.blobs.delete(brief)
    finish_tasks(box)
    assert box.status()["needles"] == 2


@pytest.mark.parametrize(("ttl_ns", "alive"), [(None, []), (0, [61, 151]), (120 * SECOND_NS, [61])])
def test_a_replacement_keeps_the_expiry_unless_given_one(
    machine: Machine, box: LocalBox, ttl_ns: int | None, alive: list[int]
) -> None:
    blob_id = put_brief_blob(box, b"old", 60)
    pass_time(machine, box, 30, tick_s=30)

    box.blobs.replace(blob_id, Draft(b"new", ttl_ns=ttl_ns))

    for seconds, age_s in (31, 61), (90, 151):
        pass_time(machine, box, seconds, tick_s=seconds)
        assert get_blob(box, blob_id) == (b"new" if age_s in alive else None)
        assert box.status()["needles"] == (age_s in alive)


def test_a_blob_written_during_a_pass_expires_in_its_turn(machine: Machine, box: LocalBox) -> None:
    put_brief_blob(box, b"first", 1)
    machine.clock.advance(2)
    box.tasks.run_once()
    put_brief_blob(box, b"second", 60)
    finish_tasks(box)
    assert box.status()["needles"] == 1

    pass_time(machine, box, 70, tick_s=10)
    assert box.status()["needles"] == 0
    last = task_of(box, "expire")
    pass_time(machine, box, 70, tick_s=10)
    assert task_of(box, "expire") == last


@pytest.mark.parametrize("size", [0, 10, 5 * PIECE_BYTES])
def test_an_object_goes_on_time_from_every_view(machine: Machine, box: LocalBox, size: int) -> None:
    put_object(box, "folder/brief", bytes(size), A_MINUTE)
    head = box.catalog.head_of(BUCKET, b"folder/brief")
    machine.clock.advance(59.9)
    assert get_object(box, "folder/brief") == bytes(size)
    with pytest.raises(Conflict):
        box.buckets.delete(BUCKET)

    machine.clock.advance(0.1)

    assert get_object(box, "folder/brief") is None
    assert list_page(box.catalog, BUCKET).entries == list_page(box.catalog, BUCKET, delimiter="/").entries == []
    assert isinstance(box.names.get_many(BUCKET, ["folder/brief"])[0], NotFound)
    assert isinstance(box.names.find_many(BUCKET, ["folder/brief"])[0], NotFound)
    (refusal,) = box.names.put_many([(Target(BUCKET, b"folder/brief", only_head=head), b"new")])
    assert isinstance(refusal, PreconditionFailed)
    box.buckets.delete(BUCKET)
    assert box.status()["needles"] == 0


def test_an_expired_name_is_free_and_its_next_holder_stays(machine: Machine, box: LocalBox) -> None:
    put_object(box, "name", bytes(5 * PIECE_BYTES), A_MINUTE)
    machine.clock.advance(60)

    unwrap(*box.names.put_many([(Target(BUCKET, b"name", only_head=ABSENT), b"new")]))

    pass_time(machine, box, 120, tick_s=60)
    assert get_object(box, "name") == b"new"
    assert box.status()["needles"] == 1


def test_a_buckets_default_covers_later_objects_that_have_no_time_of_their_own(machine: Machine, box: LocalBox) -> None:
    put_object(box, "earlier", b"x")
    box.buckets.change(BUCKET, BucketChange(ttl_ns=30 * SECOND_NS))
    put_object(box, "large", bytes(5 * PIECE_BYTES))
    box.names.put_many([(Target(BUCKET, b"batched"), b"x")])
    put_object(box, "longer", b"x", A_MINUTE)
    put_object(box, "never", b"x", Attributes(ttl_ns=0))
    box.buckets.change(BUCKET, BucketChange(ttl_ns=0))
    put_object(box, "undone", b"x")

    for expected in ["earlier", "longer", "never", "undone"], ["earlier", "never", "undone"]:
        machine.clock.advance(30)
        assert [entry.name for entry in list_page(box.catalog, BUCKET).entries] == expected


def test_the_space_returns_unaided(machine: Machine, box: LocalBox) -> None:
    (kept,) = put_blobs(box, b"kept")
    put_brief_blob(box, bytes(200 * KiB), 60)
    put_object(box, "large", bytes(40 * PIECE_BYTES), A_MINUTE)

    pass_time(machine, box, 90, tick_s=5)

    assert only_volume(machine).log.stat().st_size < 16 * KiB
    assert get_blob(box, kept) == b"kept"
    check_totals(box)
