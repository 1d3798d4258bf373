"""Each process keeps keys and buckets' settings in memory, and drops them when any process changes one."""

import pytest

from hayrick import orders
from hayrick.accounts import ADMINISTRATOR, NOBODY
from hayrick.buckets import BucketChange
from hayrick.errors import Denied, NotFound
from hayrick.objects.administration import administer
from hayrick.objects.local_box import LocalBox
from tests.storage.catalogs import put_catalog, stop
from tests.storage.ledger import BUCKET
from tests.support.machine import Machine


def test_a_change_holds_for_the_next_call_of_another_process(machine: Machine, box: LocalBox) -> None:
    def order(order: orders.Order) -> object:
        return administer(box, order, ADMINISTRATOR)

    def may_write() -> bool:
        try:
            access.authorise(access.credential(key).caller, "write", BUCKET)
        except Denied:
            return False
        return True

    access = machine.open().access
    order(orders.AddUser(name="ann"))
    key = order(orders.AddKey("ann")).access_key
    for change, expected in [
        (orders.ChangeBucket(BUCKET, grants={"ann": "write"}), True),
        (orders.ChangeBucket(BUCKET, grants={"ann": None}), False),
        (orders.ChangeUser(name="ann", is_admin=True), True),
        (orders.ChangeUser(name="ann", is_admin=False), False),
    ]:
        assert may_write() != expected
        order(change)
        assert may_write() == expected
    order(orders.RevokeKey(key))
    assert access.credential(key) is None
    access.settings(BUCKET)
    box.buckets.delete(BUCKET)
    with pytest.raises(NotFound):
        access.settings(BUCKET)


def test_a_change_that_nobody_announced_holds_after_the_next_chores(machine: Machine, box: LocalBox) -> None:
    """Its process died just after the commit."""
    doomed, word = machine.open(), box.catalog.watermark.settings_changes
    machine.do_chores(box)
    before, _ = word[0], box.access.settings(BUCKET)
    doomed.buckets.change(BUCKET, BucketChange(public=True))
    word[0] = before

    machine.do_chores(box, after_s=2)

    assert box.access.settings(BUCKET).public


def test_a_change_made_again_on_an_older_catalog_is_noticed(machine: Machine, box: LocalBox) -> None:
    """It gets the very number in the edit log that it had the first time."""
    box.buckets.change(BUCKET, BucketChange(public=True))
    older = stop(machine, box)
    (box := machine.open()).buckets.change(BUCKET, BucketChange(public=False))
    stop(machine, box)
    put_catalog(machine, older)
    (box := machine.open()).access.authorise(NOBODY, "read", BUCKET)

    box.buckets.change(BUCKET, BucketChange(public=False))

    with pytest.raises(Denied):
        box.access.authorise(NOBODY, "read", BUCKET)
