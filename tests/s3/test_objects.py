"""What is stored beside an object's bytes, and the ways to read them."""

from datetime import UTC, datetime

import pytest

from tests.s3.helpers import begin_upload, checksum, complete, etag_of, headers_of, only, put_part, read, tag_set
from tests.support.aws import refused

DESCRIPTION = {
    "CacheControl": "max-age=60",
    "ContentDisposition": 'attachment; filename="a b.txt"',
    "ContentEncoding": "gzip",
    "ContentLanguage": "cy",
    "ContentType": "text/plain; charset=utf-8",
    "Expires": datetime(2100, 1, 1, tzinfo=UTC),
}
DIGITS = b"0123456789"


def store(way, s3, at, body, **options):
    if way == "put":
        s3.put_object(**at, Body=body, **options)
    elif way == "copy":
        s3.put_object(**(source := at | {"Key": "source"}), Body=body, **options)
        s3.copy_object(**at, CopySource=source)
    else:
        upload = begin_upload(s3, **at, **options)
        complete(s3, upload, [put_part(s3, upload, 1, body)])


every_way = pytest.mark.parametrize("way", ["put", "copy", "parts"])


@every_way
def test_headers_metadata_and_tags_last_until_the_object_is_replaced(s3, at, way):
    metadata = {"Who": "me,  and you", "empty": "", "a_b.c": "=?UTF-8?B?w6k=?="}
    store(way, s3, at, DIGITS, **DESCRIPTION, Metadata=metadata, Tagging="a=1&b+c=d%2Be&bare")
    expected = DESCRIPTION | {"ContentLength": 10, "AcceptRanges": "bytes", "TagCount": 3}
    expected["Metadata"] = {key.lower(): value for key, value in metadata.items()}
    assert only(s3.get_object(**at), expected) == only(s3.head_object(**at), expected) == expected
    assert s3.get_object_tagging(**at)["TagSet"] == tag_set(a="1", **{"b c": "d+e"}, bare="")
    store(way, s3, at, b"")
    plain = dict.fromkeys(expected) | {"ContentLength": 0, "AcceptRanges": "bytes", "Metadata": {}}
    assert only(s3.get_object(**at), plain) == plain | {"ContentType": "application/octet-stream"}


@every_way
def test_every_answer_has_the_same_etag_and_time(s3, at, way):
    store(way, s3, at, DIGITS)
    scope = {"Bucket": at["Bucket"], "Prefix": at["Key"]}
    answers = [s3.get_object(**at), s3.head_object(**at), s3.get_object(**at, Range="bytes=1-2")]
    answers += [s3.list_objects_v2(**scope)["Contents"][0], s3.list_object_versions(**scope)["Versions"][0]]
    assert len({(answer["ETag"], answer["LastModified"]) for answer in answers}) == 1
    assert (answers[0]["ETag"] == etag_of(DIGITS)) == (way != "parts")


def test_the_limit_on_metadata(s3, at):
    s3.put_object(**at, Body=b"old", Metadata={"k": "v" * 2047})
    with refused(400, "MetadataTooLarge"):
        s3.put_object(**at, Metadata={"k": "v" * 2048})
    assert read(s3, **at) == b"old"


def test_a_missing_object(s3, at):
    for call in (s3.get_object, s3.get_object_acl, s3.get_object_tagging, s3.delete_object_tagging):
        with refused(404, "NoSuchKey"):
            call(**at)
    with refused(404, "NoSuchKey"):
        s3.put_object_acl(**at, ACL="private")
    with refused(404, "NoSuchKey"):
        s3.get_object_attributes(**at, ObjectAttributes=["ETag"])
    with refused(404):
        s3.head_object(**at)


def test_a_signed_read_can_override_its_headers(s3, nobody, at):
    s3.put_object(**at, Body=DIGITS, ACL="public-read", ContentType="a/b", CacheControl="no-cache")
    overrides = {f"Response{field}": value for field, value in DESCRIPTION.items()}
    for call in (s3.get_object, s3.head_object):
        assert only(call(**at, **overrides), DESCRIPTION) == DESCRIPTION
    expected = {"ContentType": "a/b", "CacheControl": "no-cache", "ContentLanguage": "cy"}
    assert only(s3.get_object(**at, ResponseContentLanguage="cy"), expected) == expected
    with refused(400, "InvalidRequest"):
        nobody.get_object(**at, ResponseContentType="text/html")
    with refused(400, "InvalidArgument"):
        s3.get_object(**at, ResponseContentDisposition="a\r\nset-cookie: b")


@every_way
def test_ranges(s3, at, way):
    store(way, s3, at, DIGITS)
    for asked, first, last in [("9-", 9, 9), ("-3", 7, 9), ("-99", 0, 9), ("5-99", 5, 9), ("0-0", 0, 0)]:
        expected = {"ContentRange": f"bytes {first}-{last}/10", "ContentLength": last - first + 1}
        got, head = s3.get_object(**at, Range=f"bytes={asked}"), s3.head_object(**at, Range=f"bytes={asked}")
        assert only(got, expected) == only(head, expected) == expected
        assert (got["ResponseMetadata"]["HTTPStatusCode"], got["Body"].read()) == (206, DIGITS[first : last + 1])
    for asked in ("10-", "-0"):
        with refused(416, "InvalidRange") as caught:
            s3.get_object(**at, Range=f"bytes={asked}")
        assert headers_of(caught.value.response)["content-range"] == "bytes */10"
    for ignored in ("bytes=5-2", "bytes=0-1,3-4", "lines=1-2"):
        assert read(s3, **at, Range=ignored) == DIGITS


def test_an_empty_object_has_no_range_but_has_a_part(s3, at):
    s3.put_object(**at)
    with refused(416, "InvalidRange"):
        s3.get_object(**at, Range="bytes=0-")
    assert read(s3, **at, PartNumber=1) == b""


def test_a_plain_object_is_its_own_first_part(s3, old):
    got = s3.get_object(**old, PartNumber=1)
    assert (got["Body"].read(), got["ContentRange"], got.get("PartsCount")) == (b"old", "bytes 0-2/3", None)
    for arguments, *error in [
        ({"PartNumber": 2}, 416, "InvalidPartNumber"),
        ({"PartNumber": 0}, 400, "InvalidArgument"),
        ({"PartNumber": 10_001}, 400, "InvalidArgument"),
        ({"PartNumber": 1, "Range": "bytes=0-1"}, 400, "InvalidRequest"),
    ]:
        with refused(*error):
            s3.get_object(**old, **arguments)


def test_attributes(s3, old):
    expected = {
        "ETag": etag_of(b"old").strip('"'),
        "Checksum": {"ChecksumCRC32": checksum("CRC32", b"old"), "ChecksumType": "FULL_OBJECT"},
        "ObjectParts": None,
        "StorageClass": "STANDARD",
        "ObjectSize": 3,
    }
    answer = s3.get_object_attributes(**old, ObjectAttributes=list(expected))
    assert (only(answer, expected), answer["LastModified"]) == (expected, s3.head_object(**old)["LastModified"])
    answer = s3.get_object_attributes(**old, ObjectAttributes=["ObjectSize"])
    assert only(answer, expected) == dict.fromkeys(expected) | {"ObjectSize": 3}
    with refused(400, "InvalidArgument"):
        s3.get_object_attributes(**old, ObjectAttributes=["Colour"])


def test_tags_change_and_the_object_does_not(s3, old):
    before = only(s3.head_object(**old), ["ETag", "LastModified"])
    assert s3.get_object_tagging(**old)["TagSet"] == []
    ten = tag_set(**{f"é{n}": "<&>" for n in range(10)})
    s3.put_object_tagging(**old, Tagging={"TagSet": ten})
    with refused(400, "InvalidTag"):
        s3.put_object_tagging(**old, Tagging={"TagSet": ten + tag_set(one="more")})
    with refused(400, "InvalidTag"):
        s3.put_object(**old, Tagging="a=1&a=2")
    assert s3.get_object_tagging(**old)["TagSet"] == ten
    s3.delete_object_tagging(**old)
    assert s3.get_object_tagging(**old)["TagSet"] == []
    assert (only(s3.head_object(**old), before), read(s3, **old)) == (before, b"old")
