"""Buckets: their names, their list, their region and their tags."""

import pytest

from tests.s3.helpers import begin_upload, headers_of, new_name, new_user, read, status_of, tag_set
from tests.support.aws import refused

BAD_NAMES = """ab Upper under_score -front back- .front back. two..dots dot.-hyphen 192.168.5.4 xn--abc sthree-abc
amzn-s3-demo-abc abc-s3alias abc--ol-s3 abc.mrap abc--x-s3 abc--table-s3 webhdfs a%20b caf%C3%A9 abc%0A""".split()


def test_a_bucket_from_creation_to_deletion(s3):
    bucket = new_name("bucket")
    assert s3.create_bucket(Bucket=bucket)["Location"] == f"/{bucket}"
    assert s3.head_bucket(Bucket=bucket)["BucketRegion"] == "us-east-1"
    s3.put_object(Bucket=bucket, Key="a", Body=b"kept")
    with refused(409, "BucketAlreadyOwnedByYou"):
        s3.create_bucket(Bucket=bucket)
    with refused(409, "BucketNotEmpty"):
        s3.delete_bucket(Bucket=bucket)
    assert read(s3, Bucket=bucket, Key="a") == b"kept"
    s3.delete_object(Bucket=bucket, Key="a")
    assert status_of(s3.delete_bucket(Bucket=bucket)) == 204
    with refused(404):
        s3.head_bucket(Bucket=bucket)
    for call in (s3.delete_bucket, s3.list_objects_v2, s3.get_bucket_location, s3.list_multipart_uploads):
        with refused(404, "NoSuchBucket"):
            call(Bucket=bucket)
    for call in (s3.put_object, s3.get_object, s3.delete_object, s3.create_multipart_upload, s3.get_object_tagging):
        with refused(404, "NoSuchBucket"):
            call(Bucket=bucket, Key="a")


def test_a_bucket_made_again_has_nothing_of_the_old_one(s3, nobody, bucket):
    s3.put_bucket_acl(Bucket=bucket, ACL="public-read")
    upload = begin_upload(s3, bucket, "a")
    s3.delete_bucket(Bucket=bucket)
    s3.create_bucket(Bucket=bucket)
    with refused(403, "AccessDenied"):
        nobody.list_objects(Bucket=bucket)
    with refused(404, "NoSuchUpload"):
        s3.list_parts(**upload)


def test_the_rules_for_names(http):
    errors = {name: http.ask("PUT", f"/{name}").error for name in [*BAD_NAMES, "a" * 64]}
    assert errors == dict.fromkeys(errors, (400, "InvalidBucketName"))
    for name in ("a.1", "7" * 63, "1.2.3", "a--b.c-d"):
        assert (http.ask("PUT", f"/{name}").status, http.ask("DELETE", f"/{name}/").status) == (200, 204)


def test_a_name_that_another_user_has_taken(server, bucket):
    with refused(409, "BucketAlreadyExists"):
        new_user(server, creates_buckets=True).s3.create_bucket(Bucket=bucket)


def test_the_list_of_buckets_in_pages(server, bucket):
    user = new_user(server, creates_buckets=True)
    s3, names = user.s3, [f"{user.name}-{end}" for end in ("a", "b", "b-1", "b.1", "c")]
    for name in reversed(names):
        region = {"CreateBucketConfiguration": {"LocationConstraint": "eu-west-1"}} if name.endswith("1") else {}
        s3.create_bucket(Bucket=name, **region)

    def pages(size, **filters):
        found = s3.get_paginator("list_buckets").paginate(**filters, PaginationConfig={"PageSize": size})
        return [[each["Name"] for each in page["Buckets"]] for page in found]

    assert pages(2) == [names[:2], names[2:4], names[4:]]
    assert pages(5) == [names]
    assert pages(2, Prefix=names[1]) == [names[1:3], names[3:4]]
    assert pages(1, BucketRegion="eu-west-1") == [names[2:3], names[3:4]]
    assert pages(1, Prefix=bucket) == [[]]
    whole = s3.list_buckets(Prefix=user.name)
    assert (whole["Owner"]["ID"], whole["Prefix"]) == (user.name, user.name)
    assert whole["Buckets"][0].keys() == {"Name", "CreationDate", "BucketRegion"}
    for query in ("max-buckets=0", "max-buckets=10001", "max-buckets=x", "continuation-token=%21"):
        assert user.http.get(f"/?{query}").error == (400, "InvalidArgument")


def test_the_location_is_what_the_bucket_was_created_with(s3, bucket):
    assert s3.get_bucket_location(Bucket=bucket)["LocationConstraint"] is None
    s3.create_bucket(Bucket=(far := new_name("far")), CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    assert s3.get_bucket_location(Bucket=far)["LocationConstraint"] == "eu-west-1"
    assert headers_of(s3.head_bucket(Bucket=far))["x-amz-bucket-region"] == "eu-west-1"
    with refused(400, "InvalidLocationConstraint"):
        s3.create_bucket(Bucket=new_name("far"), CreateBucketConfiguration={"LocationConstraint": "a\r\nb: c"})


def test_tags(s3, bucket):
    for tags in (tag_set(a="", é="<ü> & +"), tag_set(**{f"k{n:02}": "v" for n in range(50)})):
        assert status_of(s3.put_bucket_tagging(Bucket=bucket, Tagging={"TagSet": tags})) == 204
        assert s3.get_bucket_tagging(Bucket=bucket)["TagSet"] == tags
    assert status_of(s3.delete_bucket_tagging(Bucket=bucket)) == 204
    with refused(404, "NoSuchTagSet"):
        s3.get_bucket_tagging(Bucket=bucket)


@pytest.mark.parametrize(
    "tags",
    [
        tag_set(**{f"k{n}": "v" for n in range(51)}),
        tag_set(a="1") * 2,
        tag_set(**{"k" * 129: "v"}),
        tag_set(k="v" * 257),
        tag_set(**{"aws:name": "v"}),
    ],
    ids=["too many", "a repeat", "a long key", "a long value", "a reserved key"],
)
def test_bad_tags_leave_the_old_ones(s3, bucket, tags):
    s3.put_bucket_tagging(Bucket=bucket, Tagging={"TagSet": tag_set(old="tag")})
    with refused(400, "InvalidTag"):
        s3.put_bucket_tagging(Bucket=bucket, Tagging={"TagSet": tags})
    assert s3.get_bucket_tagging(Bucket=bucket)["TagSet"] == tag_set(old="tag")
