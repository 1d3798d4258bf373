"""`hayrick user`, `key`, `bucket` and `audit`."""

import json
import re
import subprocess

import pytest

import hayrick
from tests.support.server import Server


def variables(printed):
    """What a shell has after the lines were pasted into it."""
    listing = subprocess.check_output(["/bin/sh", "-ec", f"{printed}/usr/bin/env"], env={}, text=True)
    return dict(line.split("=", 1) for line in listing.splitlines() if "_KEY" in line)


def table(printed):
    return [re.split(r"  +", line) for line in printed.splitlines()]


def test_a_printed_key_works_until_it_is_rotated_or_revoked(sh):
    first = variables(sh("user", "add", "Alice", "--create-buckets", "--quota-objects", "1"))
    assert first["AWS_SECRET_ACCESS_KEY"] == first["HAYRICK_SECRET_KEY"]
    with Server(sh.data) as server:
        at = "--at", server.url
        sh("put", "-", "hers/a", *at, stdin=b"text", env=first)
        assert "quota of the user 'alice'" in sh.fails("put", "-", "hers/b", *at, env=first)
        assert "lacks the right" in sh.fails("user", "set", "alice", "--admin", *at, env=first)
        # Her keys in the environment neither choose the key to rotate nor keep the folder's owner out.
        second = variables(sh("key", "rotate", first["HAYRICK_ACCESS_KEY"], env=first))
        assert "key" in sh.fails("get", "hers/a", *at, env=first)
        assert sh("get", "hers/a", *at, env=second) == "text"
        sh("key", "revoke", second["HAYRICK_ACCESS_KEY"])
        assert "key" in sh.fails("get", "hers/a", *at, env=second)
        shown = sh("audit") + server.log()
    assert first["HAYRICK_ACCESS_KEY"] in shown
    assert first["HAYRICK_SECRET_KEY"] not in shown and second["HAYRICK_SECRET_KEY"] not in shown


def test_users_and_their_keys(sh):
    sh("user", "add", "bob", "--admin", "--quota-bytes", "4 gb", "--quota-objects", "1,000,000")
    changed = sh("user", "set", "BOB", "--no-admin", "--blobs", "--quota-objects", "Unlimited")
    assert table(changed)[1] == ["bob", "blobs", "0 bytes of 4 GiB", "0", "-"]
    assert [user["quota_bytes"] for user in json.loads(sh("user", "list", "--json"))] == [None, 4 << 30]
    key = json.loads(sh("key", "add", "bob", "--read-only", "--json"))
    listed = sh("key", "list", "bob")
    assert table(listed)[2][:3] == [key["access_key"], "bob", "read-only"] and key["secret_key"] not in listed
    sh("user", "remove", "bob")
    assert json.loads(sh("key", "list", "--json")) == []


def test_a_buckets_access_and_quotas(sh):
    sh.store({"a": b"12345"})
    with hayrick.open(sh.data) as store:
        for name in ("alice", "bob", "carol"):
            store.admin.add_user(name)
        store.admin.grant("box", "carol", "own")
    for words in ["grant box Alice WRITE", "grant box carol none", "public box On", "acl box Public-Read"]:
        sh("bucket", *words.split())
    assert ["Owner", "bob"] in table(sh("bucket", "owner", "box", "bob"))
    assert ["Bytes", "5 bytes of 1 KiB"] in table(sh("bucket", "quota", "box", "--bytes", "1kb", "--objects", "10k"))
    shown = json.loads(sh("bucket", "show", "box", "--json"))
    assert (shown["grants"], shown["usage"]) == ({"alice": "write"}, {"bytes": 5, "objects": 1})
    assert table(sh("bucket", "list", "-l"))[1] == [
        "box",
        "bob",
        "5 bytes of 1 KiB",
        "1 of 10,000",
        "on",
        "public-read",
    ]


def test_a_name_cannot_forge_an_entry_of_the_audit_log(sh):
    name = "a\n2026-01-01 00:00:00  bob\x1b[2J"
    sh.store({name: b""})
    with hayrick.open(sh.data) as store:
        store.bucket("box").delete(name)
    deleted, created = sh("audit").splitlines()
    assert deleted.endswith(r"delete-object  box/a\n2026-01-01 00:00:00  bob\x1b[2J") and "create-bucket" in created
    assert [entry["target"] for entry in json.loads(sh("audit", "--json", "--limit", "1"))] == [f"box/{name}"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("user add a/b", "not a user's name"),
        ("user add bob --quota-objects 1,5", "not a count"),
        ("user set bob", "what to change"),
        ("bucket grant box bob all", "not one of read, write, own, none"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(sh, words, message):
    assert message in sh.fails(*words.split())
    assert not any(sh.folder.iterdir())
