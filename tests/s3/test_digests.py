"""Content-MD5 and the five checksums. An upload that is not as promised leaves the old value."""

import random
import socket

import pytest

from hayrick.limits import KiB, MiB
from tests.http.talk import Line, request
from tests.s3.helpers import ALGORITHMS, begin_upload, checksum, etag_of, only, read
from tests.support.aws import refused

FIELDS = {"MD5": "ContentMD5"} | {algorithm: f"Checksum{algorithm}" for algorithm in ALGORITHMS}
CHECK_VALUES = {"CRC32": "y/Q5Jg==", "CRC32C": "4waSgw==", "CRC64NVME": "rosUhgp5mIg="}
LARGE = random.Random(0).randbytes(2 * MiB)  # Too large for the fast lane.


@pytest.mark.parametrize("algorithm", CHECK_VALUES)
def test_the_published_check_values(s3, at, algorithm):
    given = {FIELDS[algorithm]: CHECK_VALUES[algorithm]}
    assert only(s3.put_object(**at, Body=b"123456789", **given), given) == given


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_checksum_comes_back_with_the_whole_object(s3, at, algorithm):
    for body in (b"", b"small", LARGE):
        given = {FIELDS[algorithm]: checksum(algorithm, body)}
        expected = given | {"ChecksumType": "FULL_OBJECT", "ETag": etag_of(body)}
        put = s3.put_object(**at, Body=body, ContentMD5=checksum("MD5", body), **given)
        got, head = s3.get_object(**at), s3.head_object(**at, ChecksumMode="ENABLED")
        assert only(put, expected) == only(got, expected) == only(head, expected) == expected
        assert got["Body"].read() == body
    assert FIELDS[algorithm] not in s3.head_object(**at)
    assert FIELDS[algorithm] not in s3.head_object(**at, ChecksumMode="ENABLED", Range="bytes=1-")


@pytest.mark.parametrize("algorithm", FIELDS)
def test_a_wrong_digest(s3, old, algorithm):
    upload, wrong = begin_upload(s3, **old), {FIELDS[algorithm]: checksum(algorithm, b"other")}
    for body in (b"", b"new", LARGE):
        with refused(400, "BadDigest"):
            s3.put_object(**old, Body=body, **wrong)
    with refused(400, "BadDigest"):
        s3.upload_part(**upload, PartNumber=1, Body=b"new", **wrong)
    for malformed in ("not base64", "AAAA"):
        with refused(400, "InvalidDigest" if algorithm == "MD5" else "InvalidRequest"):
            s3.put_object(**old, Body=b"new", **{FIELDS[algorithm]: malformed})
    assert (read(s3, **old), s3.list_parts(**upload).get("Parts")) == (b"old", None)


def test_two_checksums_at_once(s3, old):
    with refused(400, "InvalidRequest"):
        s3.put_object(**old, Body=b"new", **{FIELDS[each]: checksum(each, b"new") for each in ("CRC32", "SHA1")})
    assert read(s3, **old) == b"old"


def test_the_digest_of_a_document_is_checked_too(s3, http, old):
    body = b"<Delete><Object><Key>name</Key></Object></Delete>"
    for header, algorithm in [("content-md5", "MD5"), ("x-amz-checksum-crc32", "CRC32")]:
        answer = http.ask("POST", f"/{old['Bucket']}?delete", body, {header: checksum(algorithm, b"other")})
        assert answer.error == (400, "BadDigest")
    assert read(s3, **old) == b"old"


@pytest.mark.parametrize("size", [KiB, len(LARGE)])
def test_a_short_body(server, s3, old, size):
    with Line(server.port) as line:
        line.send(request("PUT", f"/{old['Bucket']}/name", LARGE[:size])[:-1])
        line.socket.shutdown(socket.SHUT_WR)
        assert not line.rest().startswith(b"HTTP/1.1 2")
    assert read(s3, **old) == b"old"


def test_a_body_of_no_stated_length(server, s3, old):
    with Line(server.port) as line:
        assert line.ask(request("PUT", f"/{old['Bucket']}/name")).error == (411, "MissingContentLength")
    assert read(s3, **old) == b"old"
