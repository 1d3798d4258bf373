"""Objects of many pieces."""

import hashlib

import pytest

from hayrick.catalog.edits import ABSENT
from hayrick.errors import Corrupt, PreconditionFailed
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_object, live_needles, put_object
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


@pytest.mark.parametrize("pieces", [1, 2, 3, 4, 8, 9, 10, 27, 29])
@pytest.mark.parametrize("short_by", [0, PIECE_BYTES - 1])
def test_nested_manifests_give_back_every_range_and_free_every_needle(
    machine: Machine, box: LocalBox, pieces: int, short_by: int
) -> None:
    data = machine.random.randbytes(pieces * PIECE_BYTES - short_by)
    upload = box.names.begin_upload(Target(BUCKET, b"large"))
    for start in range(0, len(data), 777):
        upload.write(data[start : start + 777])
    entry = upload.finish()

    assert (entry.size, entry.etag) == (len(data), hashlib.md5(data).hexdigest())
    found = box.names.open(BUCKET, b"large")
    ranges = [sorted(machine.random.choices(range(len(data) + 1), k=2)) for _ in range(20)]
    for start, stop in (0, len(data)), (len(data) - 1, len(data)), *ranges:
        assert b"".join(found.chunks(start, stop)) == data[start:stop]
    box.names.delete(BUCKET, b"large")
    assert list(live_needles(box)) == []


@pytest.mark.parametrize("size", [10, 2 * PIECE_BYTES])
def test_a_read_in_progress_outlives_an_overwrite(machine: Machine, box: LocalBox, size: int) -> None:
    old = machine.random.randbytes(size)
    put_object(box, "name", old)
    found = box.names.open(BUCKET, b"name", bytes_max=64)
    start = b"".join(found.chunks(0, 5))

    put_object(machine.open(), "name", b"new")
    machine.do_chores(box)

    assert start + b"".join(found.chunks(5, size)) == old
    assert get_object(box, "name") == b"new"


def test_a_read_of_nested_manifests_fails_rather_than_come_out_short_after_a_delete(box: LocalBox) -> None:
    """Only the pieces that the head itself lists are located up front."""
    put_object(box, "name", bytes(4 * PIECE_BYTES))
    found = box.names.open(BUCKET, b"name")

    box.names.delete(BUCKET, b"name")

    with pytest.raises(Corrupt, match="deleted during the read"):
        list(found.chunks(0, found.row.size))


def test_one_of_several_conditional_puts_wins_and_the_others_leave_nothing(box: LocalBox) -> None:
    target = Target(BUCKET, b"name", only_head=ABSENT)

    winner, *losers = box.names.put_many([(target, b"body %d" % number) for number in range(3)])

    assert winner.name == "name"
    assert [type(loser) for loser in losers] == [PreconditionFailed] * 2
    assert get_object(box, "name") == b"body 0"
    assert len(list(live_needles(box))) == 1
