"""DeleteObject and DeleteObjects."""

from tests.s3.helpers import etag_of, names_in, read, status_of
from tests.support.aws import refused


def fill(http, bucket, names):
    http.batch(f"{bucket}/put", items=[{"name": name, "data": "b2xk"} for name in names])


def test_deleting_twice_is_no_error(s3, old):
    assert [status_of(s3.delete_object(**old)) for _ in range(2)] == [204, 204]
    assert names_in(s3, old["Bucket"]) == []


def test_a_conditional_delete(s3, old):
    with refused(412, "PreconditionFailed"):
        s3.delete_object(**old, IfMatch=etag_of(b"other"))
    assert read(s3, **old) == b"old"
    s3.delete_object(**old, IfMatch=etag_of(b"old"))
    with refused(404, "NoSuchKey"):
        s3.delete_object(**old, IfMatch="*")


def test_each_of_many_has_its_own_result(s3, http, bucket):
    fill(http, bucket, ["plain", " spaced ", "spaced", "null", "matched", "changed", "versioned"])
    deleted = [{"Key": "plain"}, {"Key": " spaced "}, {"Key": "absent"}, {"Key": "null", "VersionId": "null"}]
    failed = {
        "PreconditionFailed": {"Key": "changed", "ETag": etag_of(b"other")},
        "NoSuchKey": {"Key": "gone", "ETag": "*"},
        "InvalidArgument": {"Key": "versioned", "VersionId": "1"},
        "NotImplemented": {"Key": "spaced", "Size": 3},
        "KeyTooLongError": {"Key": "k" * 1025},
    }
    objects = [*failed.values(), *deleted, {"Key": "matched", "ETag": etag_of(b"old")}]
    answer = s3.delete_objects(Bucket=bucket, Delete={"Objects": objects})
    assert answer["Deleted"] == [*deleted, {"Key": "matched"}]
    assert {each["Code"]: each["Key"] for each in answer["Errors"]} == {code: x["Key"] for code, x in failed.items()}
    assert names_in(s3, bucket) == ["changed", "spaced", "versioned"]


def test_a_quiet_delete_reports_only_failures(s3, old):
    objects = [{"Key": "name"}, {"Key": "name"}, {"Key": "other", "VersionId": "1"}]
    answer = s3.delete_objects(Bucket=old["Bucket"], Delete={"Objects": objects, "Quiet": True})
    assert (answer.get("Deleted"), [each["Key"] for each in answer["Errors"]]) == (None, ["other"])
    assert names_in(s3, old["Bucket"]) == []


def test_between_one_and_a_thousand_names(s3, http, bucket):
    fill(http, bucket, names := [f"{number:04}" for number in range(1001)])
    objects = [{"Key": name} for name in names]
    for wrong in ([], objects):
        with refused(400, "MalformedXML"):
            s3.delete_objects(Bucket=bucket, Delete={"Objects": wrong})
    assert s3.delete_objects(Bucket=bucket, Delete={"Objects": objects[1:]})["Deleted"] == objects[1:]
    assert names_in(s3, bucket) == names[:1]
