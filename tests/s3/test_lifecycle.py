"""Lifecycle rules as S3 states them. What they then do is tested on a fake clock, with the storage."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.s3.helpers import begin_upload, complete, put_part, tag_set
from tests.support.aws import refused

FAR = datetime(2100, 1, 1, tzinfo=UTC)
PLAIN = {"ID": "plain", "Status": "Enabled", "Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 3}}
NARROW = {"Prefix": "tmp/", "Tags": tag_set(a="1", b="2"), "ObjectSizeGreaterThan": 1, "ObjectSizeLessThan": 4}
ABORT = {"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}
RULES = [
    PLAIN,
    {"ID": "narrow", "Status": "Enabled", "Filter": {"And": NARROW}, "Expiration": {"Date": FAR}},
    {"ID": "off", "Status": "Disabled", "Filter": {}, "Expiration": {"Days": 1}},
    {"ID": "uploads", "Status": "Enabled", "Prefix": "big/", **ABORT},
    {
        "ID": "versions",
        "Status": "Enabled",
        "Filter": {},
        "Expiration": {"ExpiredObjectDeleteMarker": True},
        "NoncurrentVersionExpiration": {"NoncurrentDays": 1},
    },
]


def put_rules(s3, bucket, rules):
    s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": rules})


def midnight_after(moment, days):
    return (moment.astimezone(UTC) + timedelta(days + 1)).replace(hour=0, minute=0, second=0, microsecond=0)


def expiration(moment, rule):
    return f'expiry-date="{format_datetime(moment, usegmt=True)}", rule-id="{rule}"'


@pytest.fixture
def bucket(s3, bucket):
    put_rules(s3, bucket, RULES)
    return bucket


def test_rules_come_back_until_they_are_deleted(s3, bucket):
    assert s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"] == RULES
    s3.delete_bucket_lifecycle(Bucket=bucket)
    with refused(404, "NoSuchLifecycleConfiguration"):
        s3.get_bucket_lifecycle_configuration(Bucket=bucket)
    assert "Expiration" not in s3.put_object(Bucket=bucket, Key="logs/a")


def test_rules_without_an_id_are_given_one_each(s3, bucket):
    put_rules(s3, bucket, [{"Status": "Enabled", "Filter": {}, **ABORT}] * 2)
    assert len({rule["ID"] for rule in s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]}) == 2


def test_days_run_to_a_midnight(s3, bucket):
    s3.put_object(**(at := {"Bucket": bucket, "Key": "logs/a"}))
    head = s3.head_object(**at)
    assert head["Expiration"] == expiration(midnight_after(head["LastModified"], 3), "plain")


def test_every_write_and_read_tells_of_the_expiry(s3, bucket):
    at, copy = {"Bucket": bucket, "Key": "tmp/a"}, {"Bucket": bucket, "Key": "tmp/copy"}
    upload = begin_upload(s3, **at, Tagging="a=1&b=2")
    answers = [s3.put_object(**at, Body=b"12", Tagging="a=1&b=2&c=3"), s3.copy_object(**copy, CopySource=at)]
    answers += [complete(s3, upload, [put_part(s3, upload, 1, b"123")]), s3.get_object(**at), s3.head_object(**at)]
    assert [answer["Expiration"] for answer in answers] == [expiration(FAR, "narrow")] * 5


def test_an_object_must_pass_every_test_of_an_enabled_rule(s3, bucket):
    fits = {"Bucket": bucket, "Key": "tmp/a", "Body": b"12", "Tagging": "a=1&b=2"}
    for change in ({"Key": "tmp"}, {"Body": b"1"}, {"Body": b"1234"}, {"Tagging": "a=1"}, {"Tagging": "a=1&b=3"}):
        assert "Expiration" not in s3.put_object(**fits | change), change


def test_an_upload_is_told_when_it_will_be_aborted(s3, bucket):
    created = s3.create_multipart_upload(Bucket=bucket, Key="big/a")
    listed = s3.list_parts(Bucket=bucket, Key="big/a", UploadId=created["UploadId"])
    due = midnight_after(s3.list_multipart_uploads(Bucket=bucket)["Uploads"][0]["Initiated"], 7)
    assert [(each["AbortDate"], each["AbortRuleId"]) for each in (created, listed)] == [(due, "uploads")] * 2
    assert "AbortDate" not in s3.create_multipart_upload(Bucket=bucket, Key="small/a")


def test_bad_rules_leave_the_old_ones(s3, bucket):
    by_tag = {"Filter": {"Tag": {"Key": "a", "Value": "1"}}}
    for change, *error in [
        ({"Status": "enabled"}, 400, "MalformedXML"),
        ({"ID": "i" * 256}, 400, "InvalidArgument"),
        ({"ID": "narrow"}, 400, "InvalidArgument"),
        ({"Expiration": {"Days": 0}}, 400, "InvalidArgument"),
        ({"Expiration": {"Date": FAR + timedelta(hours=1)}}, 400, "InvalidArgument"),
        ({"Expiration": {"Days": 1, "Date": FAR}}, 400, "MalformedXML"),
        ({"Expiration": None}, 400, "InvalidRequest"),
        ({"Filter": None}, 400, "MalformedXML"),
        ({"Prefix": "both/"}, 400, "MalformedXML"),
        ({"Filter": {"Prefix": "a", "ObjectSizeLessThan": 5}}, 400, "MalformedXML"),
        ({"Filter": {"And": NARROW | {"ObjectSizeLessThan": 1}}}, 400, "InvalidArgument"),
        (by_tag | ABORT, 400, "InvalidRequest"),
        (by_tag | {"Expiration": {"ExpiredObjectDeleteMarker": True}}, 400, "InvalidRequest"),
        ({"Transitions": [{"Days": 1, "StorageClass": "GLACIER"}]}, 501, "NotImplemented"),
    ]:
        with refused(*error):
            put_rules(s3, bucket, [RULES[1], {k: v for k, v in (PLAIN | change).items() if v is not None}])
    with refused(400, "MalformedXML"):
        put_rules(s3, bucket, [])
    assert s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"] == RULES
