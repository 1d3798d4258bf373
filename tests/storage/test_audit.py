"""The audit log has each delete and each change of rights that happened, and no other."""

import pytest

from hayrick import orders
from hayrick.accounts import ADMINISTRATOR, Caller, User
from hayrick.buckets import BucketChange
from hayrick.catalog import sqlite, transaction
from hayrick.errors import Conflict, PreconditionFailed
from hayrick.objects.administration import administer
from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import BUCKET, get_object, put_blobs, put_object
from tests.storage.parts import begin, table_rows
from tests.storage.test_multipart_crashes import struck
from tests.support.fake_disk import Fault
from tests.support.machine import Machine

ANN = Caller(User("ann"), "ANNSKEY")


def log(box: LocalBox) -> list[tuple[str, str]]:
    """Oldest first, and without the creation of the bucket."""
    return [(entry.action, entry.target) for entry in box.catalog.accounts.audit(None, 1000)][-2::-1]


def test_it_says_who_did_what_and_when(machine: Machine, box: LocalBox) -> None:
    put_object(box, "name", b"")
    (blob_id,), multipart, start_ns = put_blobs(box, b""), begin(box, "upload"), machine.clock.now_ns()

    box.names.label(BUCKET, b"name", ANN, acl="public-read")
    box.names.delete(BUCKET, b"name", by=ANN)
    box.blobs.delete(blob_id, by=ANN)
    box.multiparts.abort(multipart, ANN)
    box.buckets.change(BUCKET, BucketChange(public=True), ANN)
    box.buckets.delete(BUCKET, ANN)

    assert log(box) == [
        ("change-acl", "photos/name"),
        ("delete-object", "photos/name"),
        ("delete-blob", blob_id),
        ("abort-upload", "photos/upload"),
        ("change-bucket", BUCKET),
        ("delete-bucket", BUCKET),
    ]
    for entry in box.catalog.accounts.audit(None, 6):
        assert (entry.user, entry.access_key) == ("ann", "ANNSKEY")
        assert start_ns < entry.time_ns < machine.clock.now_ns()


def test_what_was_refused_or_changed_nothing_is_left_out(box: LocalBox) -> None:
    put_object(box, "name", b"")

    box.names.delete(BUCKET, b"never there")
    with pytest.raises(PreconditionFailed):
        box.names.delete(BUCKET, b"name", only_head=bytes(20))
    with pytest.raises(Conflict):
        box.buckets.delete(BUCKET)

    assert log(box) == []


def test_it_holds_no_secret(box: LocalBox) -> None:
    administer(box, orders.AddUser(name="ann"), ADMINISTRATOR)
    first = administer(box, orders.AddKey("ann"), ADMINISTRATOR)
    second = administer(box, orders.RotateKey(first.access_key), ADMINISTRATOR)

    assert log(box) == [("add-user", "ann"), ("add-key", first.access_key), ("rotate-key", first.access_key)]
    assert not any(key.secret_key in repr(table_rows(box, "audit")) for key in (first, second))


def test_a_delete_and_its_entry_survive_a_power_cut_together(machine: Machine, box: LocalBox) -> None:
    put_object(box, "name", b"data")

    for twin, _ in struck(machine, box, Fault.POWER_CUT, lambda box: box.names.delete(BUCKET, b"name")):
        box = twin.open()
        assert (get_object(box, "name"), log(box)) in [(b"data", []), (None, [("delete-object", "photos/name")])]


def test_a_flood_of_deletes_pushes_out_only_deletes(box: LocalBox, monkeypatch: pytest.MonkeyPatch) -> None:
    for module in sqlite, transaction:
        monkeypatch.setattr(module, "TRIM_EVERY", 10)
    box.catalog.fit_to_disk(0)
    administer(box, orders.AddUser(name="mallory", is_admin=True), ADMINISTRATOR)

    box.blobs.delete_many(blob_ids := put_blobs(box, *[b""] * 50))

    assert log(box) == [("add-user", "mallory"), *[("delete-blob", blob_id) for blob_id in blob_ids[-10:]]]
    newer = box.catalog.accounts.audit(None, 7)
    assert newer + box.catalog.accounts.audit(newer[-1].number, 100) == box.catalog.accounts.audit(None, 100)
