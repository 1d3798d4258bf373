"""CopyObject. Its conditions are tested with the others."""

import random

import pytest

from hayrick.limits import PIECE_BYTES_MAX
from tests.s3.helpers import (
    ALGORITHMS,
    begin_upload,
    checksum,
    complete,
    etag_of,
    new_name,
    only,
    put_part,
    read,
    tag_set,
)
from tests.support.aws import refused

FIRST = {"ContentType": "a/first", "CacheControl": "no-cache", "Metadata": {"first": "1"}}
SECOND = {"ContentType": "a/second", "ContentLanguage": "cy", "Metadata": {"second": "2"}}
NEITHER = dict.fromkeys(FIRST | SECOND)


@pytest.fixture
def source(s3, at):
    s3.put_object(**at, Body=b"data", Tagging="first=1", **FIRST)
    return at


@pytest.fixture
def copy(bucket):
    return {"Bucket": bucket, "Key": "copy"}


@pytest.mark.parametrize("size", [0, PIECE_BYTES_MAX + 1])
def test_a_copy_outlives_its_source_and_that_bucket(s3, copy, size):
    source, body = {"Bucket": new_name("source"), "Key": "a"}, random.randbytes(size)
    s3.create_bucket(Bucket=source["Bucket"])
    s3.put_object(**source, Body=body)
    result = s3.copy_object(**copy, CopySource=source)["CopyObjectResult"]
    s3.delete_object(**source)
    s3.delete_bucket(Bucket=source["Bucket"])
    got = s3.get_object(**copy)
    assert (result["ETag"], result["LastModified"]) == (etag_of(body), got["LastModified"])
    assert got["Body"].read() == body


@pytest.mark.parametrize("metadata", ["COPY", "REPLACE"])
@pytest.mark.parametrize("tagging", ["COPY", "REPLACE"])
def test_directives(s3, source, copy, metadata, tagging):
    directives = {"MetadataDirective": metadata, "TaggingDirective": tagging}
    s3.copy_object(**copy, CopySource=source, Tagging="second=2", **SECOND, **directives)
    assert only(s3.head_object(**copy), NEITHER) == NEITHER | (FIRST if metadata == "COPY" else SECOND)
    assert s3.get_object_tagging(**copy)["TagSet"] == (tag_set(first="1") if tagging == "COPY" else tag_set(second="2"))
    assert only(s3.head_object(**source), NEITHER) == NEITHER | FIRST


def test_a_copy_onto_itself_must_change_something(s3, source):
    with refused(400, "InvalidRequest"):
        s3.copy_object(**source, CopySource=source)
    s3.copy_object(**source, CopySource=source, StorageClass="STANDARD")
    assert only(s3.head_object(**source), NEITHER) == NEITHER | FIRST
    s3.copy_object(**source, CopySource=source, MetadataDirective="REPLACE", **SECOND)
    assert (only(s3.head_object(**source), NEITHER), read(s3, **source)) == (NEITHER | SECOND, b"data")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_copy_takes_the_checksum_asked_for_or_else_its_sources(s3, source, copy, algorithm):
    expected = {f"Checksum{algorithm}": checksum(algorithm, b"data"), "ChecksumType": "FULL_OBJECT"}
    chosen = s3.copy_object(**source, CopySource=source, ChecksumAlgorithm=algorithm)["CopyObjectResult"]
    inherited = s3.copy_object(**copy, CopySource=source)["CopyObjectResult"]
    assert only(chosen, expected) == only(inherited, expected) == only(s3.get_object(**copy), expected) == expected


def test_a_copy_of_parts_is_a_plain_object(s3, at, copy):
    upload = begin_upload(s3, **at, ChecksumAlgorithm="SHA256")
    complete(s3, upload, [put_part(s3, upload, 1, b"data", "SHA256")])
    s3.copy_object(**copy, CopySource=at)
    expected = {"ETag": etag_of(b"data"), "ChecksumSHA256": checksum("SHA256", b"data"), "PartsCount": None}
    assert only(s3.get_object(**copy, PartNumber=1), expected) == expected


def test_a_refused_copy_leaves_the_old_value(s3, source, copy):
    s3.put_object(**copy, Body=b"old")
    for arguments, *error in [
        ({"CopySource": source | {"Key": "absent"}}, 404, "NoSuchKey"),
        ({"CopySource": source | {"Bucket": "absent"}}, 404, "NoSuchBucket"),
        ({"CopySource": source | {"VersionId": "1"}}, 400, "InvalidArgument"),
        ({"CopySource": source["Bucket"]}, 400, "InvalidArgument"),
        ({"CopySource": "//name"}, 400, "InvalidArgument"),
        ({"CopySource": source, "MetadataDirective": "MERGE"}, 400, "InvalidArgument"),
        ({"CopySource": source, "TaggingDirective": "MERGE"}, 400, "InvalidArgument"),
    ]:
        with refused(*error):
            s3.copy_object(**copy, **arguments)
    assert read(s3, **copy) == b"old"
    s3.copy_object(**copy, CopySource=f"/{source['Bucket']}/name?versionId=null")
    assert read(s3, **copy) == b"data"
