"""The client with a user's key."""

import pytest

from hayrick import Denied, NotFound
from tests.api.helpers import new_bucket, new_user, raises
from tests.api.proxy import say


@pytest.fixture
def log_in(connect, server, direct):
    def open_as(user, url=server.url, **options):
        key = direct.admin.add_key(user, **options)
        return connect(url, access_key=key.access_key, secret_key=key.secret_key)

    return open_as


def test_a_grant_opens_one_bucket(log_in, direct):
    user, shared, other = new_user(direct), new_bucket(direct), new_bucket(direct)
    shared.put("a", b"old")
    direct.admin.grant(shared.name, user, "read")
    with log_in(user) as store:
        bucket = store.bucket(shared.name, create=True)
        assert (store.buckets(), bucket.get("a")) == ([shared.name], b"old")
        refused = [
            lambda: bucket.put("a", b"new"),
            lambda: bucket.delete_many(["a"]),
            lambda: store.bucket(other.name, create=True),
            lambda: new_bucket(store),
            lambda: store.put(b"blob"),
            lambda: store.admin.grant(shared.name, user, "own"),
            store.admin.users,
        ]
        for call in refused:
            with raises(Denied):
                call()
        with raises(NotFound, "NoSuchBucket"):
            store.bucket("missing")
        direct.admin.grant(shared.name, user, "write")
        bucket.delete("a")
        deleted = next(direct.admin.audit())
        assert (deleted.user, deleted.action, deleted.target) == (user, "delete-object", f"{shared.name}/a")
        assert deleted.access_key == direct.admin.keys(user)[0].access_key


def test_rights_and_a_read_only_key(log_in, direct):
    user = new_user(direct, uses_blobs=True, creates_buckets=True)
    with log_in(user) as store, log_in(user, read_only=True) as reader:
        bucket, blob_id = new_bucket(store), store.put(b"blob")
        bucket.put("a", b"mine")
        assert direct.admin.bucket(bucket.name).owner == user
        assert (reader.bucket(bucket.name).get("a"), reader.get_many([blob_id])) == (b"mine", [b"blob"])
        for call in (lambda: reader.bucket(bucket.name).delete("a"), lambda: reader.delete(blob_id)):
            with raises(Denied):
                call()


def test_a_bucket_that_was_made_a_moment_earlier(log_in, direct, proxy):
    user, ours, theirs = new_user(direct, creates_buckets=True), new_bucket(direct), new_bucket(direct)
    direct.admin.grant(ours.name, user, "write")
    not_there_yet = say(404, b"x-hayrick-error: NoSuchBucket\r\n")
    with log_in(user, proxy.url) as store:
        proxy.plan(not_there_yet)
        assert store.bucket(ours.name, create=True).put("a", b"1").size == 1
        proxy.plan(not_there_yet)
        with raises(Denied):
            store.bucket(theirs.name, create=True)
