"""The edits alone give the catalog back."""

from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from hayrick import orders
from hayrick.accounts import ADMINISTRATOR
from hayrick.buckets import BucketChange, CorsRule, Lifecycle, LifecycleRule
from hayrick.catalog import edits
from hayrick.errors import Conflict, Unavailable
from hayrick.mirroring import Following, Tail
from hayrick.model import SECOND_NS, Attributes
from hayrick.objects.administration import administer
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from hayrick.topology import Lease, Placement
from tests.storage.background import compact, finish_tasks, set_policy
from tests.storage.catalogs import put_catalog, stop
from tests.storage.ledger import BUCKET, PIECE_BYTES, put_blobs, put_object
from tests.storage.parts import abort_all, begin, complete, put_part, table_rows
from tests.storage.writers import OpenFile, rename
from tests.support.fake_disk import Fault
from tests.support.machine import Machine
from tests.support.pictures import jpeg


def change_users_and_buckets(box: LocalBox) -> None:
    def order(order: orders.Order) -> object:
        return administer(box, order, ADMINISTRATOR)

    order(orders.AddUser(name="ann", quota_objects=50))
    order(orders.AddUser(name="bob"))
    order(orders.ChangeUser(name="ann", quota_bytes=1 << 40, quota_objects=None, uses_blobs=True))
    order(orders.RotateKey(order(orders.AddKey("ann", read_only=True)).access_key, grace=60))
    order(orders.RevokeKey(order(orders.AddKey("bob")).access_key))
    order(orders.ChangeBucket(BUCKET, owner="ann", grants={"bob": "write", "ann": None}, quota_bytes=None))
    order(orders.RemoveUser("bob"))
    with pytest.raises(Conflict):
        order(orders.RemoveUser("ann"))
    rules = [LifecycleRule("old", "tmp/", {"a": "b"}, expire_days=1), LifecycleRule("slow", "tmp/", abort_days=1)]
    cors = [CorsRule(["*"], ["GET"], max_age_s=5)]
    box.buckets.change(BUCKET, BucketChange(tags={"é": ""}, cors=cors, lifecycle=Lifecycle(rules, "<Rule/>")))
    box.buckets.create("brief")
    begin(box, parts={1: b"data"}, bucket="brief")
    box.buckets.delete("brief")


def change_objects(box: LocalBox) -> None:
    attributes = Attributes("image/png", {"by": "me"}, {"cache-control": "no-store"}, 10**6 * SECOND_NS)
    target = Target(BUCKET, b"whole", attributes, 5, acl="public-read", tags={"a": "b"})
    multipart = box.multiparts.begin(target, ADMINISTRATOR, "sha1", composite=True)
    parts = {1: bytes(4 * PIECE_BYTES), 2: b"middle", 3: b"end"}
    for number, data in [(2, b"replaced"), (4, b"unused"), *parts.items()]:
        put_part(box, multipart, number, data)
    complete(box, multipart, parts)
    begin(box, "aborted", parts)
    abort_all(box)
    begin(box, "tmp/abandoned", parts)
    begin(box, "unfinished", parts)
    put_object(box, "tmp/expired", b"data")
    box.names.label(BUCKET, b"tmp/expired", ADMINISTRATOR, acl="private", tags={"a": "b"})
    put_object(box, "photo", jpeg(9, 6))
    box.sizes.make_ahead(BUCKET, ["photo"])
    put_object(box, "deleted", bytes(2 * PIECE_BYTES))
    box.names.delete(BUCKET, b"deleted")
    box.blobs.delete_many(put_blobs(box, b"blob"))
    (upload := box.names.begin_upload(Target(BUCKET, b"given up"))).write(bytes(2 * PIECE_BYTES))
    upload.abort()


def change_files(box: LocalBox) -> None:
    log = OpenFile(box).write(b"flushed")
    log.renew()
    box.catalog.commit_one(edits.PauseLeases([log.fence], 1))
    rename(box, "log", "rotated")
    log.close()
    OpenFile(box, opening="replace").write(b"staged").finish()
    OpenFile(box, "open")
    box.tokens.cancel(box.tokens.issue(ADMINISTRATOR, "ann"), ADMINISTRATOR)
    box.tokens.issue(ADMINISTRATOR, "bob")


def change_cluster(box: LocalBox) -> None:
    for edit in [
        edits.BeginRestore(),
        edits.RecordCheckpoint(box.catalog.cover().mark),
        edits.SwapLease(Lease(), Lease("gateway", epoch=1)),
        edits.Led(1, edits.PutRecord(Placement(7, 1, (1, 2), fence=1))),
        edits.PutRecord(Placement(8, 1, (2,))),
        edits.ChangeRecord(7, {"is_full": True}),
        edits.RaiseFence(7, 2),
        edits.ChangeMembers(7, 2, (2, 3), (1,)),
        edits.DropRecord(8),
        edits.DeclareIntent(1, 5),
        edits.DeclareIntent(2, 6),
        edits.WithdrawIntent(1),
        edits.SwapFollowing(None, Following(b"source"), {7: Tail(1, 2)}),
        edits.DeferDeletes(7, [1]),
        edits.DeferDeletes(7, [2, 3]),
        edits.ForgetDeferred(1),
        edits.InheritPhotoSizes(box.catalog.cluster.mode().delivery.photo_sizes, {"tile": 64}),
    ]:
        box.catalog.commit_one(edit)


@pytest.mark.usefixtures("small_pieces")
def test_edits_of_every_kind_replay_to_an_equal_catalog(machine: Machine, box: LocalBox, tmp_path: Path) -> None:
    older = stop(machine, box)
    put_object(box := machine.open(), "adopted", bytes(2 * PIECE_BYTES))
    stop(machine, box)
    put_catalog(machine, older)
    change_users_and_buckets(box := machine.open())
    change_objects(box)
    for _ in range(4):
        machine.do_chores(box, after_s=86_400)
    complete(box, begin(box, "recent", {1: b"data"}), {1: b"data"})
    set_policy(box, compact_at=0.5)
    compact(box)
    box.request("scrub")
    finish_tasks(box)
    change_files(box)
    change_cluster(box)
    box.catalog.commit([edits.RaiseKeyFloor(1, 5), edits.DropVolume(1), edits.ReleaseRival(BUCKET, b"", bytes(20), [])])

    numbers, logged = zip(*box.catalog.edits_after(0, 1000), strict=True)
    assert numbers == tuple(range(1, len(logged) + 1))
    inner = [edit.edit for edit in logged if isinstance(edit, edits.Audited) and edit.edit]
    assert set(map(type, [*logged, *inner])) == set(get_args(edits.Edit))
    tables = {name for kind, name, *_ in table_rows(box, "sqlite_schema") if kind == "table"} - {"cluster"}
    for size in 1, 7, len(logged):  # How they were grouped into commits must not matter.
        with Machine(tmp_path) as other, closing(other.open()) as copy:
            for start in range(0, len(logged), size):
                copy.catalog.commit(logged[start : start + size])
            assert {each: table_rows(copy, each) for each in tables} == {each: table_rows(box, each) for each in tables}
            assert copy.catalog.policy() == box.catalog.policy()
            assert copy.catalog.cluster.lease() == box.catalog.cluster.lease()


def test_neither_a_failed_commit_nor_a_refusal_leaves_a_gap(machine: Machine, box: LocalBox) -> None:
    last = box.catalog.last_edit_number()
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix="-wal")
    with pytest.raises(Unavailable):
        box.catalog.commit([edits.CreateBucket("failed", 1)])

    refused, _ = box.catalog.commit([edits.CreateBucket(BUCKET, 2), accepted := edits.CreateBucket("second", 3)])

    assert isinstance(refused, Conflict)
    assert box.catalog.edits_after(last, 10) == [(last + 1, accepted)]
