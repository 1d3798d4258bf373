"""Quotas, as each of S3's ways to store meets them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.s3.helpers import begin_upload, complete, names_in, new_name, new_user, order, put_part, read
from tests.support.aws import refused


def over_quota():
    return refused(403, "QuotaExceeded")


def usage(server, bucket):
    found = order(server, "describe-buckets", name=bucket)[0]["usage"]
    return found["bytes"], found["objects"]


def test_bytes(server, s3, bucket, old):
    order(server, "change-bucket", name=bucket, quota_bytes=5)
    other = old | {"Key": "other"}
    for body in (b"123456", bytes(2 << 20)):
        with over_quota():
            s3.put_object(**old, Body=body)
    with over_quota():
        s3.copy_object(**other, CopySource=old)
    assert (read(s3, **old), usage(server, bucket)) == (b"old", (3, 1))
    s3.put_object(**old, Body=b"12345")
    s3.delete_object(**old)
    s3.put_object(**other, Body=b"12345")
    assert usage(server, bucket) == (5, 1)


def test_objects(server, s3, bucket, old):
    order(server, "change-bucket", name=bucket, quota_objects=1)
    upload = begin_upload(s3, bucket, "other")
    parts = [put_part(s3, upload, 1, b"part")]
    with over_quota():
        s3.put_object(Bucket=bucket, Key="other")
    with over_quota():
        complete(s3, upload, parts)
    s3.put_object(**old, Body=b"replaced")
    s3.delete_object(**old)
    complete(s3, upload, parts)
    assert usage(server, bucket) == (4, 1)


@pytest.mark.parametrize("ending", ["complete", "abort"])
def test_parts_count_until_their_upload_ends(server, s3, bucket, old, ending):
    order(server, "change-bucket", name=bucket, quota_bytes=8)
    upload = begin_upload(s3, bucket, "other")
    put_part(s3, upload, 1, b"first")
    parts = [put_part(s3, upload, 1, b"again")]
    with over_quota():
        put_part(s3, upload, 2, b"1")
    with over_quota():
        s3.upload_part_copy(**upload, PartNumber=2, CopySource=old)
    if ending == "complete":
        complete(s3, upload, parts)
    else:
        s3.abort_multipart_upload(**upload)
    assert usage(server, bucket) == ((8, 2) if ending == "complete" else (3, 1))


def test_over_a_lowered_quota_a_bucket_can_only_shrink(server, s3, bucket, old):
    order(server, "change-bucket", name=bucket, quota_bytes=1)
    s3.put_object(**old, Body=b"12")
    with over_quota():
        s3.put_object(**old, Body=b"123")
    order(server, "change-bucket", name=bucket, quota_bytes=None)
    s3.put_object(**old, Body=b"1234")
    assert usage(server, bucket) == (4, 1)


def test_a_users_quota_spans_their_buckets_whoever_writes(server, s3):
    user, buckets = new_user(server, creates_buckets=True, quota_bytes=5), [new_name("bucket") for _ in range(2)]
    for bucket in buckets:
        user.s3.create_bucket(Bucket=bucket)
        user.s3.put_object(Bucket=bucket, Key="a", Body=b"12")
    for writer in (user.s3, s3):
        with over_quota():
            writer.put_object(Bucket=buckets[0], Key="b", Body=b"12")
    assert order(server, "change-user", name=user.name)["usage"] == {"bytes": 4, "objects": 2}


def test_racing_writers_cannot_pass_it_together(server, s3, http, bucket):
    order(server, "change-bucket", name=bucket, quota_bytes=35)
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda number: http.ask("PUT", f"/{bucket}/{number:02}", bytes(10)), range(20)))
    assert {answer.error for answer in answers} == {(200, None), (403, "QuotaExceeded")}
    assert names_in(s3, bucket) == [f"{number:02}" for number, answer in enumerate(answers) if answer.status == 200]
    assert usage(server, bucket) == (30, 3)
