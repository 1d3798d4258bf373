"""Usage is the sum of what is there, and a quota refuses only what would grow past it."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import pytest

from hayrick import orders
from hayrick.accounts import ADMINISTRATOR, Usage
from hayrick.buckets import BucketChange
from hayrick.errors import Denied, Error
from hayrick.model import SECOND_NS, Attributes
from hayrick.objects.administration import administer
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from tests.storage.catalogs import put_catalog, stop
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_object, live_needles, put_object
from tests.storage.parts import abort_all, before_commit, begin, check_nothing_leaks, check_usage, complete, put_part
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")

Limit = Callable[..., None]


def add_owner(box: LocalBox, name: str, *buckets: str, **quotas: int) -> None:
    administer(box, orders.AddUser(name=name, **quotas), ADMINISTRATOR)
    for bucket in buckets:
        box.buckets.change(bucket, BucketChange(owner=name))


def usage_by_user(box: LocalBox) -> dict[str, Usage]:
    return {user.name: user.usage for user in administer(box, orders.ListUsers(), ADMINISTRATOR)}


def refused() -> AbstractContextManager:
    return pytest.raises(Denied, match="exceed the quota")


def accepted(box: LocalBox, *objects: tuple[str, str, int]) -> list[bool]:
    """In one commit."""
    smalls = [(Target(bucket, name.encode()), bytes(size)) for bucket, name, size in objects]
    return [not isinstance(outcome, Error) for outcome in box.names.put_many(smalls)]


@pytest.fixture(params=["bucket", "user"])
def limit(request: pytest.FixtureRequest, box: LocalBox) -> Limit:
    """Sets quotas on the bucket, or on its owner."""
    add_owner(box, "ann", BUCKET)
    order, name = (orders.ChangeBucket, BUCKET) if request.param == "bucket" else (orders.ChangeUser, "ann")
    return lambda **quotas: administer(box, order(name=name, **quotas), ADMINISTRATOR)


def test_bytes_fit_exactly_and_an_overwrite_counts_its_growth(machine: Machine, box: LocalBox, limit: Limit) -> None:
    limit(quota_bytes=100)

    sizes = [("a", 60), ("b", 41), ("b", 40), ("a", 61), ("a", 60), ("empty", 0), ("b", 10), ("a", 90)]
    assert accepted(box, *[(BUCKET, *each) for each in sizes]) == [True, False, True, False, True, True, True, True]

    assert box.catalog.buckets()[BUCKET].usage == usage_by_user(box)["ann"] == Usage(100, 3)
    check_nothing_leaks(machine, box)


def test_objects_are_counted_by_name(machine: Machine, box: LocalBox, limit: Limit) -> None:
    limit(quota_objects=2)
    assert accepted(box, *[(BUCKET, name, 1) for name in "abca"]) == [True, True, False, True]
    multipart = begin(box, "c", {1: b"data"})

    with refused():
        complete(box, multipart, {1: b"data"})
    box.names.delete_many(BUCKET, ["a", "a", "never there"])
    complete(box, multipart, {1: b"data"})

    assert usage_by_user(box)["ann"] == Usage(5, 2)
    check_nothing_leaks(machine, box)


def test_a_large_upload_is_stopped_early_and_leaves_the_old_value(box: LocalBox, limit: Limit) -> None:
    limit(quota_bytes=3 * PIECE_BYTES)
    put_object(box, "name", b"old")

    with refused():
        put_object(box, "name", bytes(100 * PIECE_BYTES))

    assert box.status()["bytes_reclaimable"] < 20 * PIECE_BYTES
    assert [bytes(needle.data()) for needle in live_needles(box)] == [b"old"]


def test_parts_count_until_they_are_dropped_and_only_once(machine: Machine, box: LocalBox, limit: Limit) -> None:
    limit(quota_bytes=100)
    multipart = begin(box, parts={1: bytes(60), 2: bytes(40)})
    with refused():
        put_part(box, multipart, 3, b"x")
    with refused():
        put_object(box, "other", b"x")

    put_part(box, multipart, 2, b"y" * 40)
    complete(box, multipart, {1: bytes(60)})
    assert usage_by_user(box)["ann"] == Usage(60, 1)

    begin(box, parts={1: bytes(40)})
    abort_all(box)
    assert usage_by_user(box)["ann"] == Usage(60, 1)
    check_nothing_leaks(machine, box)


@pytest.mark.parametrize("is_part", [False, True])
def test_of_two_processes_only_one_gets_the_last_room(
    machine: Machine, box: LocalBox, limit: Limit, is_part: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    limit(quota_bytes=3 * PIECE_BYTES)
    multipart, other, data = begin(box), machine.open(), bytes(2 * PIECE_BYTES)
    before_commit(monkeypatch, box, lambda: put_object(other, "first", data))

    with refused():
        put_part(box, multipart, 1, data) if is_part else put_object(box, "second", data)

    assert usage_by_user(box)["ann"] == Usage(len(data), 1)
    check_nothing_leaks(machine, box)


def test_above_a_quota_all_that_does_not_grow_goes_on(machine: Machine, box: LocalBox, limit: Limit) -> None:
    put_object(box, "large", bytes(3 * PIECE_BYTES))
    put_object(box, "small", b"data")
    multipart = begin(box, "small", {1: b"longer data", 2: b"end"})

    limit(quota_bytes=0, quota_objects=0)

    put_object(box, "large", bytes(2 * PIECE_BYTES))
    put_part(box, multipart, 2, b"END")
    complete(box, multipart, {1: b"longer data", 2: b"END"})
    box.names.delete(BUCKET, b"large")
    with refused():
        put_object(box, "new", b"")
    check_nothing_leaks(machine, box)


def test_what_expires_gives_its_room_back(machine: Machine, box: LocalBox, limit: Limit) -> None:
    limit(quota_objects=1)
    put_object(box, "brief", b"data", Attributes(ttl_ns=SECOND_NS))

    machine.do_chores(box, after_s=2)

    put_object(box, "next", b"")
    check_usage(box)


def test_a_users_buckets_share_one_quota_within_one_commit(box: LocalBox) -> None:
    box.buckets.create("other")
    add_owner(box, "ann", BUCKET, "other", quota_bytes=100)
    box.buckets.change("other", BucketChange(quota_bytes=30))

    outcomes = accepted(
        box, (BUCKET, "a", 80), ("other", "a", 21), (BUCKET, "a", 0), ("other", "a", 31), ("other", "a", 30)
    )

    assert outcomes == [True, False, True, False, True]
    check_usage(box)


def test_usage_follows_a_bucket_to_its_new_owner(box: LocalBox) -> None:
    box.buckets.create("other")
    add_owner(box, "ann", BUCKET, "other", quota_bytes=100)
    add_owner(box, "bob", quota_bytes=50)
    put_object(box, "name", bytes(70))
    begin(box, parts={1: bytes(30)})

    box.buckets.change(BUCKET, BucketChange(owner="bob"))

    assert usage_by_user(box) == {"admin": Usage(), "ann": Usage(), "bob": Usage(100, 1)}
    assert accepted(box, (BUCKET, "more", 1), ("other", "more", 100)) == [False, True]


def test_an_older_catalogs_quota_drops_nothing_that_was_acknowledged(machine: Machine, box: LocalBox) -> None:
    box.buckets.change(BUCKET, BucketChange(quota_bytes=1, quota_objects=0))
    older = stop(machine, box)
    (box := machine.open()).buckets.change(BUCKET, BucketChange(quota_bytes=None, quota_objects=None))
    put_object(box, "name", bytes(2 * PIECE_BYTES))
    stop(machine, box)
    put_catalog(machine, older)

    machine.do_chores(box := machine.open())

    assert get_object(box, "name") == bytes(2 * PIECE_BYTES)
    check_usage(box)
