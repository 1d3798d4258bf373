"""Times to live, on every backend."""

from datetime import timedelta

import pytest

from hayrick import Invalid, NewObject, NotFound
from tests.api.helpers import LARGE, raises
from tests.support.server import wait_until

HOUR_NS = 3600 * 10**9


def life_ns(bucket, name):
    info = bucket.stat(name)
    return info.expires_ns and info.expires_ns - info.modified_ns


def test_every_way_to_give_a_duration(bucket):
    forms = {3600: 1, 1800.0: 0.5, "2h": 2, " 7 Days ": 168, timedelta(days=36_000): 864_000, "never": None, None: None}
    for ttl, hours in forms.items():
        bucket.put("alone", b"x", ttl=ttl)
        bucket.put_many([NewObject("in a batch", b"x", ttl=ttl)])
        assert life_ns(bucket, "alone") == life_ns(bucket, "in a batch") == (hours and hours * HOUR_NS), ttl


def test_streamed_and_large_objects_expire_too(bucket):
    bucket.put("streamed", iter([b"a", b"b"]), ttl="1h")
    bucket.put_many(
        [("large", LARGE), ("pair", b"x"), NewObject("plain", b"x"), NewObject("own", b"", ttl="2h")], ttl="1h"
    )
    hours = {entry.name: round(life_ns(bucket, entry.name) / HOUR_NS) for entry in bucket.list()}
    assert hours == {"streamed": 1, "large": 1, "pair": 1, "plain": 1, "own": 2}


def test_what_has_expired_is_gone(store, bucket):
    kept = [store.put(b"x", ttl="1h"), store.put(b"x", ttl="1h")]
    store.replace(kept[1], b"x", ttl="never")
    gone = [store.put(b"x", ttl="1ms"), *store.put_many([b"x", LARGE], ttl=0.05), store.put(b"x")]
    store.replace(gone[-1], b"y", ttl=0.05)
    bucket.put("kept", b"x")
    bucket.put("gone", b"x", ttl=0.05)
    wait_until(lambda: bucket.find_many(["gone"]) == [None], "the last of them expires")

    assert store.get_many(kept + gone) == [b"x"] * 2 + [None] * 4
    assert [entry.name for entry in bucket.list()] == ["kept"]
    with raises(NotFound):
        store.replace(gone[0], b"back again")
    with raises(NotFound, "NoSuchKey"):
        bucket.get("gone")


def test_a_buckets_default_is_for_later_puts_without_their_own(bucket):
    assert bucket.ttl() is None
    bucket.put("before", b"x")
    bucket.set_ttl("1h")
    assert bucket.ttl() == timedelta(hours=1)
    bucket.put("default", b"x")
    bucket.put("exempt", b"x", ttl="never")
    bucket.put_many(
        [("batch", b"x"), NewObject("exempt in a batch", b"x", ttl="never"), NewObject("own", b"", ttl="2h")]
    )
    bucket.set_ttl(None)
    assert bucket.ttl() is None
    bucket.put("after", b"x")
    lives = {entry.name: life for entry in bucket.list() if (life := life_ns(bucket, entry.name))}
    assert lives == {"default": HOUR_NS, "batch": HOUR_NS, "own": 2 * HOUR_NS}


def test_a_missing_bucket_has_no_default(store, bucket):
    store.delete_bucket(bucket.name)
    for call in (bucket.ttl, lambda: bucket.set_ttl("1h")):
        with raises(NotFound, "NoSuchBucket"):
            call()


def test_bad_durations_store_nothing(store, bucket):
    calls = [
        lambda ttl: store.put(b"x", ttl=ttl),
        lambda ttl: store.put_many([b"x"], ttl=ttl),
        lambda ttl: bucket.put("a", b"x", ttl=ttl),
        lambda ttl: bucket.put_many([("a", b"x")], ttl=ttl),
        lambda ttl: bucket.put_many([NewObject("a", b"x", ttl=ttl)]),
        bucket.set_ttl,
    ]
    for ttl in (0, -1, "", "soon", "1 month", "101y", True, float("nan"), timedelta(0), [1]):
        for call in calls:
            with pytest.raises(Invalid, match="duration"):
                call(ttl)
    assert not list(bucket.list()) and bucket.ttl() is None
