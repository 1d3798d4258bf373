"""A crash between a commit and its tombstone leaves two heads of one name. The newer wins, and for good."""

import pytest

from hayrick.model import PLAIN, SECOND_NS, Attributes
from hayrick.objects.local_box import LocalBox
from tests.storage.catalogs import lose_catalog_and_rebuild
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_object, put_blobs, put_object
from tests.support.fake_disk import Crash, Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


@pytest.fixture(params=["older first", "newer first"])
def writers(request: pytest.FixtureRequest, machine: Machine, box: LocalBox) -> list[LocalBox]:
    """Each has a volume of its own, and a rebuild goes by the order of the volumes."""
    boxes = sorted([box, machine.open()], key=lambda each: put_blobs(each, b""))
    return boxes if request.param == "older first" else boxes[::-1]


def leave_two_heads(machine: Machine, writers: list[LocalBox], old: bytes, attributes: Attributes = PLAIN) -> None:
    put_object(writers[0], "name", old)
    machine.do_chores(writers[0])  # Now it is too old for the sweep that follows a crash.
    machine.drive.plan(Fault.DEATH, kind="write", suffix=f"{writers[0].directory.placement.current:x}.vol")
    with pytest.raises(Crash):
        put_object(writers[1], "name", b"new", attributes)


@pytest.mark.parametrize("size", [10, 5 * PIECE_BYTES])
def test_the_older_head_does_not_outlive_the_name(machine: Machine, writers: list[LocalBox], size: int) -> None:
    leave_two_heads(machine, writers, bytes(size))

    machine.do_chores(box := lose_catalog_and_rebuild(machine))
    assert get_object(box, "name") == b"new"
    box.names.delete(BUCKET, b"name")

    box = lose_catalog_and_rebuild(machine)
    assert get_object(box, "name") is None
    assert box.status()["needles"] == len(writers)


def test_the_older_head_stays_gone_when_the_newer_has_expired(machine: Machine, writers: list[LocalBox]) -> None:
    leave_two_heads(machine, writers, b"old", Attributes(ttl_ns=SECOND_NS))
    machine.clock.advance(2)

    assert get_object(lose_catalog_and_rebuild(machine), "name") is None
