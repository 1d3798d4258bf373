"""Grants, public buckets and canned ACLs: what each opens, and what it leaves shut."""

import json

import pytest

from tests.http.talk import Line, request
from tests.s3.helpers import Actor, begin_upload, complete, names_in, new_key, new_name, new_user, order, put_part, read
from tests.support.aws import refused

GROUPS = "http://acs.amazonaws.com/groups/global/"
GRANTS = {
    "private": [],
    "public-read": [("AllUsers", "READ")],
    "public-read-write": [("AllUsers", "READ"), ("AllUsers", "WRITE")],
    "authenticated-read": [("AuthenticatedUsers", "READ")],
}


@pytest.fixture(scope="module")
def user(server):
    return new_user(server, creates_buckets=True)


@pytest.fixture
def theirs(user):
    user.s3.create_bucket(Bucket=(name := new_name("theirs")))
    return {"Bucket": name, "Key": "copy"}


def denied():
    return refused(403, "AccessDenied")


def opened(actor, bucket):
    """Which of these requests succeed. The others must be denied."""
    requests = {
        "get": ("GET", f"/{bucket}/name"),
        "head": ("HEAD", f"/{bucket}/name"),
        "list": ("GET", f"/{bucket}?list-type=2"),
        "versions": ("GET", f"/{bucket}?versions"),
        "uploads": ("GET", f"/{bucket}?uploads"),
        "put": ("PUT", f"/{bucket}/other", b"new"),
        "delete": ("DELETE", f"/{bucket}/other"),
        "tags": ("GET", f"/{bucket}/name?tagging"),
        "untag": ("DELETE", f"/{bucket}/name?tagging"),
        "see acl": ("GET", f"/{bucket}/name?acl"),
        "set acl": ("PUT", f"/{bucket}/name?acl", None, {"x-amz-acl": "public-read"}),
        "see bucket acl": ("GET", f"/{bucket}?acl"),
        "set bucket acl": ("PUT", f"/{bucket}?acl", None, {"x-amz-acl": "public-read"}),
        "batch": ("POST", f"/v1/batch/{bucket}/find", json.dumps({"names": ["name"]})),
    }
    statuses = {what: actor.http.ask(*request).status for what, request in requests.items()}
    assert set(statuses.values()) <= {200, 204, 401, 403}
    return {what for what, status in statuses.items() if status < 300}


def grants_in(policy):
    return [
        ((each["Grantee"].get("URI") or each["Grantee"]["ID"]).removeprefix(GROUPS), each["Permission"])
        for each in policy["Grants"]
    ]


def test_a_copy_needs_the_right_to_read_its_source(server, user, old, theirs):
    upload = begin_upload(user.s3, **theirs)
    for source in (old, old | {"Key": "absent"}):
        with denied():
            user.s3.copy_object(**theirs, CopySource=source)
        with denied():
            user.s3.copy_object(**theirs, CopySource=source, CopySourceIfMatch='"a-guess"')
        with denied():
            user.s3.upload_part_copy(**upload, PartNumber=1, CopySource=source, CopySourceRange="bytes=0-99")
    assert (names_in(user.s3, theirs["Bucket"]), user.s3.list_parts(**upload).get("Parts")) == ([], None)

    order(server, "change-bucket", name=old["Bucket"], grants={user.name: "read"})
    user.s3.copy_object(**theirs, CopySource=old)
    user.s3.upload_part_copy(**upload, PartNumber=1, CopySource=old)
    assert (read(user.s3, **theirs), user.s3.list_parts(**upload)["Parts"][0]["Size"]) == (b"old", 3)


def test_a_copy_of_a_public_object_takes_neither_its_tags_nor_its_acl(s3, nobody, user, at, theirs):
    s3.put_object(**at, Body=b"open", ACL="public-read", Tagging="secret=tag")
    with denied():
        user.s3.copy_object(**theirs, CopySource=at)
    user.s3.copy_object(**theirs, CopySource=at, TaggingDirective="REPLACE")
    assert (read(user.s3, **theirs), user.s3.get_object_tagging(**theirs)["TagSet"]) == (b"open", [])
    with denied():
        nobody.get_object(**theirs)


def test_only_who_may_see_the_tags_learns_their_number(s3, nobody, at):
    s3.put_object(**at, ACL="public-read", Tagging="a=1&b=2")
    assert (s3.get_object(**at).get("TagCount"), nobody.get_object(**at).get("TagCount")) == (2, None)


def test_an_upload_cannot_be_reached_through_another_bucket(s3, user, at, theirs):
    upload = begin_upload(s3, **at)
    part, moved = put_part(s3, upload, 1, b"secret"), upload | {"Bucket": theirs["Bucket"]}
    for attempt in (
        lambda: user.s3.list_parts(**moved),
        lambda: put_part(user.s3, moved, 1, b"other"),
        lambda: complete(user.s3, moved, [part]),
        lambda: user.s3.abort_multipart_upload(**moved),
    ):
        with refused(404, "NoSuchUpload"):
            attempt()


def test_a_public_bucket_is_read_but_not_listed(server, user, old):
    bucket = old["Bucket"]
    order(server, "change-bucket", name=bucket, public=True)
    assert opened(Actor(server), bucket) == opened(user, bucket) == {"get", "head"}
    assert bucket not in [each["Name"] for each in user.s3.list_buckets()["Buckets"]]
    order(server, "change-bucket", name=bucket, public=False)
    assert opened(Actor(server), bucket) == set()


def test_only_who_may_list_learns_that_a_name_is_missing(server, s3, nobody, at):
    order(server, "change-bucket", name=at["Bucket"], public=True)
    with denied():
        nobody.get_object(**at)
    s3.put_bucket_acl(Bucket=at["Bucket"], ACL="public-read")
    with refused(404, "NoSuchKey"):
        nobody.get_object(**at)


@pytest.mark.parametrize("acl", GRANTS)
def test_a_canned_acl_on_a_bucket(server, s3, user, acl):
    s3.create_bucket(Bucket=(bucket := new_name("bucket")), ACL=acl)
    s3.put_object(Bucket=bucket, Key="name")
    assert grants_in(s3.get_bucket_acl(Bucket=bucket)) == [("admin", "FULL_CONTROL"), *GRANTS[acl]]
    expected = {"list", "versions"} | ({"put", "delete"} if acl == "public-read-write" else set())
    assert opened(user, bucket) == (expected if GRANTS[acl] else set())
    assert opened(Actor(server), bucket) == (expected if "public" in acl else set())
    s3.put_bucket_acl(Bucket=bucket, ACL="private")
    assert opened(user, bucket) == set()


@pytest.mark.parametrize("acl", GRANTS)
def test_a_canned_acl_on_an_object(server, s3, user, at, acl):
    s3.put_object(**at, ACL=acl)
    assert grants_in(s3.get_object_acl(**at)) == [("admin", "FULL_CONTROL"), *GRANTS[acl]]
    assert opened(user, at["Bucket"]) == ({"get", "head"} if GRANTS[acl] else set())
    assert opened(Actor(server), at["Bucket"]) == ({"get", "head"} if "public" in acl else set())
    s3.put_object(**at)
    assert opened(user, at["Bucket"]) == set()


def test_every_way_to_set_an_acl(s3, nobody, old):
    copy, in_parts = old | {"Key": "copy"}, old | {"Key": "in parts"}
    s3.copy_object(**copy, CopySource=old, ACL="public-read")
    upload = begin_upload(s3, **in_parts, ACL="public-read")
    complete(s3, upload, [put_part(s3, upload, 1, b"old")])
    s3.put_object_acl(**old, ACL="public-read")
    for each in (old, copy, in_parts):
        assert read(nobody, **each) == b"old"
        s3.put_object_acl(**each, ACL="bucket-owner-full-control")
        with denied():
            nobody.get_object(**each)


def test_an_acl_can_be_read_changed_and_put_back(s3, nobody, old):
    policy = s3.get_object_acl(**old)
    owner, grants = policy["Owner"], policy["Grants"]
    everyone = {"Grantee": {"Type": "Group", "URI": f"{GROUPS}AllUsers"}, "Permission": "READ"}
    someone = {"Grantee": {"Type": "CanonicalUser", "ID": "someone"}, "Permission": "READ"}
    s3.put_object_acl(**old, AccessControlPolicy={"Owner": owner, "Grants": [*grants, everyone]})
    for error, arguments in [
        ((501, "NotImplemented"), {"AccessControlPolicy": {"Owner": owner, "Grants": [*grants, someone]}}),
        ((400, "MalformedACLError"), {"AccessControlPolicy": {"Grants": [everyone | {"Permission": "ALL"}]}}),
        ((403, "AccessDenied"), {"AccessControlPolicy": {"Owner": {"ID": "someone"}, "Grants": grants}}),
        ((400, "UnexpectedContent"), {"AccessControlPolicy": {"Grants": grants}, "ACL": "private"}),
        ((400, "MissingSecurityHeader"), {}),
        ((400, "InvalidArgument"), {"ACL": "wide-open"}),
    ]:
        with refused(*error):
            s3.put_object_acl(**old, **arguments)
    assert read(nobody, **old) == b"old"


def test_a_read_only_key_cannot_write_even_where_anyone_can(server, s3, user, old):
    s3.put_bucket_acl(Bucket=old["Bucket"], ACL="public-read-write")
    assert opened(new_key(server, user.name, read_only=True), old["Bucket"]) == {"list", "versions"}


def test_a_grant_holds_at_once_on_every_worker(server, user, old):
    for level, status in [("read", 200), (None, 403)] * 2:
        order(server, "change-bucket", name=old["Bucket"], grants={user.name: level})
        assert {user.http.get(f"/{old['Bucket']}/name").status for _ in range(10)} == {status}
        listed = user.s3.list_buckets(Prefix=old["Bucket"])["Buckets"], user.http.get("/v1/buckets").json()["buckets"]
        assert (bool(listed[0]), old["Bucket"] in listed[1]) == (bool(level), bool(level))


def test_the_right_to_use_blobs_is_given_and_taken(server):
    user = new_user(server)
    assert user.http.ask("POST", "/v1/blobs", b"data").error == (403, "AccessDenied")
    order(server, "change-user", name=user.name, uses_blobs=True)
    path = user.http.new_blob(b"data")
    order(server, "change-user", name=user.name, uses_blobs=False)
    assert user.http.ask("DELETE", path).error == (403, "AccessDenied")
    assert user.http.get(path).body == b"data"


def test_the_expected_owner(s3, old):
    copy = old | {"Key": "copy", "CopySource": old}
    with denied():
        s3.put_object(**old, ExpectedBucketOwner="other")
    with denied():
        s3.copy_object(**copy, ExpectedSourceBucketOwner="other")
    s3.copy_object(**copy, ExpectedBucketOwner="admin", ExpectedSourceBucketOwner="admin")
    assert read(s3, **old, ExpectedBucketOwner="admin") == b"old"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/{}/name", b"small"),
        ("PUT", "/{}/name", bytes(600_000)),
        ("PUT", "/{}/name?tagging", b"<Tagging><TagSet></TagSet></Tagging>"),
        ("POST", "/{}?delete", b"<Delete><Object><Key>name</Key></Object></Delete>"),
        ("POST", "/v1/batch/{}/delete", b'{"names": ["name"]}'),
    ],
    ids=["small", "streamed", "tags", "delete", "batch"],
)
def test_a_slow_write_cannot_reach_a_strangers_bucket_of_the_same_name(server, s3, user, theirs, method, path, body):
    bucket, at = theirs["Bucket"], theirs | {"Key": "name"}
    headers = user.http.headers | {"content-length": len(body), "expect": "100-continue"}
    with Line(server.port) as line:
        line.send(request(method, path.format(bucket), None, headers))
        assert line.head().status == 100
        user.s3.delete_bucket(Bucket=bucket)
        s3.create_bucket(Bucket=bucket)
        s3.put_object(**at, Body=b"old")
        assert line.ask(body).error == (403, "AccessDenied")
    assert read(s3, **at) == b"old"


def test_another_site_cannot_use_a_browsers_saved_password(s3, http, old):
    body = b"<Delete><Object><Key>name</Key></Object></Delete>"
    answer = http.ask("POST", f"/{old['Bucket']}?delete", body, {"sec-fetch-site": "cross-site"})
    assert (answer.error, read(s3, **old)) == ((403, "AccessDenied"), b"old")


def test_a_stranger_cannot_guess_a_buckets_owner(server, user, theirs):
    def guess(owner):
        return Actor(server).http.get(f"/{theirs['Bucket']}/name", {"x-amz-expected-bucket-owner": owner}).essence()

    assert guess(user.name) == guess("another") and guess("another").status == 403
