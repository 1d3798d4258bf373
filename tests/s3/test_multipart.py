"""Uploads in parts."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from hayrick.limits import PART_BYTES_MIN
from tests.s3.helpers import (
    begin_upload,
    checksum,
    complete,
    digest,
    etag_of,
    names_in,
    only,
    put_part,
    read,
    status_of,
)
from tests.support.aws import refused

BIG, TAIL = random.Random(0).randbytes(PART_BYTES_MIN), b"the last part"
WHOLE = BIG + TAIL


def etag_of_parts(*parts):
    return f'"{digest("MD5", b"".join(digest("MD5", part) for part in parts)).hex()}-{len(parts)}"'


@pytest.fixture
def upload(s3, old):
    return begin_upload(s3, **old)


def test_the_chosen_parts_become_the_object(server, s3, old, upload):
    put_part(s3, upload, 10_000, b"replaced")
    last, first, _ = (put_part(s3, upload, *part) for part in [(10_000, TAIL), (3, BIG), (5, b"left out")])
    assert (first["ETag"], read(s3, **old)) == (etag_of(BIG), b"old")
    expected = old | {"ETag": etag_of_parts(BIG, TAIL), "Location": f"{server.url}/{old['Bucket']}/name"}
    assert only(complete(s3, upload, [first, last]), expected) == expected
    assert read(s3, **old) == WHOLE
    assert read(s3, **old, Range=f"bytes={len(BIG) - 2}-{len(BIG) + 1}") == BIG[-2:] + TAIL[:2]
    got = s3.get_object(**old, PartNumber=2)
    expected = {"PartsCount": 2, "ContentRange": f"bytes {len(BIG)}-{len(WHOLE) - 1}/{len(WHOLE)}"}
    assert (only(got, expected), got["ETag"], got["Body"].read()) == (expected, etag_of_parts(BIG, TAIL), TAIL)
    with refused(416, "InvalidPartNumber"):
        s3.get_object(**old, PartNumber=3)
    assert "Uploads" not in s3.list_multipart_uploads(Bucket=old["Bucket"])


def test_a_refused_completion_can_be_put_right(s3, old, upload):
    small, last = put_part(s3, upload, 1, BIG[:-1]), put_part(s3, upload, 2, TAIL)
    for parts, options, code in [
        ([], {}, "MalformedXML"),
        ([{"PartNumber": 2}], {}, "MalformedXML"),
        ([last, small], {}, "InvalidPartOrder"),
        ([last, last], {}, "InvalidPartOrder"),
        ([small, last], {}, "EntityTooSmall"),
        ([last | {"PartNumber": 3}], {}, "InvalidPart"),
        ([last | {"ETag": small["ETag"]}], {}, "InvalidPart"),
        ([last | {"ChecksumCRC32": checksum("CRC32", b"other")}], {}, "InvalidPart"),
        ([last], {"MpuObjectSize": len(TAIL) + 1}, "InvalidRequest"),
        ([last], {"ChecksumCRC32": checksum("CRC32", b"other")}, "BadDigest"),
    ]:
        with refused(400, code):
            complete(s3, upload, parts, **options)
    assert read(s3, **old) == b"old"
    complete(s3, upload, [last | {"ETag": last["ETag"].strip('"')}], MpuObjectSize=len(TAIL))
    assert read(s3, **old) == TAIL


def test_the_numbers_of_parts(s3, upload):
    for number in (0, -1, 10_001):
        with refused(400, "InvalidArgument"):
            put_part(s3, upload, number, b"data")


def test_a_part_without_its_upload_is_not_taken_for_the_object(s3, http, old, upload):
    for query in ("partNumber=1", "partNumber=1&uploadId=", f"uploadId={upload['UploadId']}"):
        assert http.ask("PUT", f"/{old['Bucket']}/name?{query}", b"part").status >= 400
    assert (read(s3, **old), s3.list_parts(**upload).get("Parts")) == (b"old", None)


def test_a_repeated_completion_gets_the_same_answer_and_changes_nothing(s3, at):
    upload = begin_upload(s3, **at, ChecksumAlgorithm="SHA256")
    parts = [put_part(s3, upload, 1, TAIL, "SHA256")]

    def answer(_=None):
        return only(complete(s3, upload, parts, IfNoneMatch="*"), ["ETag", "ChecksumSHA256", "ChecksumType"])

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(answer, range(6))
    assert (others, first["ETag"]) == ([first] * 5, etag_of_parts(TAIL))
    with refused(404, "NoSuchUpload"):
        s3.abort_multipart_upload(**upload)
    with refused(404, "NoSuchUpload"):
        complete(s3, upload, [parts[0] | {"ETag": etag_of(b"other")}])
    assert read(s3, **at) == TAIL
    s3.put_object(**at, Body=b"newer")
    assert (answer(), read(s3, **at)) == (first, b"newer")


def test_an_upload_that_is_aborted_or_unknown(s3, old, upload):
    part, elsewhere = put_part(s3, upload, 1, TAIL), begin_upload(s3, old["Bucket"], "other")
    assert status_of(s3.abort_multipart_upload(**upload)) == 204
    for gone in (upload, upload | {"UploadId": "no such id"}, elsewhere | old):
        for call, more in [
            (s3.list_parts, {}),
            (s3.abort_multipart_upload, {}),
            (s3.upload_part, {"PartNumber": 1}),
            (s3.upload_part_copy, {"PartNumber": 1, "CopySource": old}),
            (s3.complete_multipart_upload, {"MultipartUpload": {"Parts": [part]}}),
        ]:
            with refused(404, "NoSuchUpload"):
                call(**gone, **more)
    assert (read(s3, **old), names_in(s3, old["Bucket"])) == (b"old", ["name"])


def test_parts_in_pages(s3, at):
    upload = begin_upload(s3, **at, ChecksumAlgorithm="SHA1")
    parts = [put_part(s3, upload, number, bytes(number), "SHA1") | {"Size": number} for number in (10, 2, 1, 7)]
    pages = list(s3.get_paginator("list_parts").paginate(**upload, PaginationConfig={"PageSize": 2}))
    found = [[only(each, parts[0]) for each in page["Parts"]] for page in pages]
    assert found == [[parts[2], parts[1]], [parts[3], parts[0]]]
    expected = upload | {"ChecksumAlgorithm": "SHA1", "ChecksumType": "COMPOSITE", "PartNumberMarker": 2, "MaxParts": 2}
    assert only(pages[1], expected) == expected


def test_uploads_in_pages(s3, bucket):
    begun = [begin_upload(s3, bucket, name) for name in ("d0", "d/1", "d", "d", "d", "d/2", "d +")]
    in_order = [(each["Key"], each["UploadId"]) for each in sorted(begun, key=lambda each: each["Key"])]

    def listed(size, **scope):
        paginator = s3.get_paginator("list_multipart_uploads")
        found = paginator.paginate(Bucket=bucket, **scope, PaginationConfig={"PageSize": size}).build_full_result()
        return [(each["Key"], each["UploadId"]) for each in found["Uploads"]], found.get("CommonPrefixes")

    for size in (1, 2, 1000):
        assert listed(size) == (in_order, None)
        assert listed(size, Prefix="d/") == (in_order[4:6], None)
        assert listed(size, Delimiter="/") == (in_order[:4] + in_order[6:], [{"Prefix": "d/"}])
    assert listed(9, KeyMarker="d") == (in_order[3:], None)
    assert listed(9, Prefix="d ", EncodingType="url") == ([("d%20%2B", in_order[3][1])], None)
    assert names_in(s3, bucket) == []


def test_a_marker_need_not_be_the_id_of_an_upload(s3, bucket, upload):
    def count_after(marker):
        return len(s3.list_multipart_uploads(Bucket=bucket, KeyMarker="name", UploadIdMarker=marker).get("Uploads", []))

    assert (count_after("00"), count_after("ff")) == (1, 0)
    with refused(400, "InvalidArgument"):
        count_after("no id at all")


def test_parts_copied_from_an_object(s3, at):
    s3.put_object(**at, Body=WHOLE)
    upload, parts = begin_upload(s3, **at, ChecksumAlgorithm="SHA256"), []
    for number, span, data in [(1, {}, WHOLE), (2, {"CopySourceRange": f"bytes={len(BIG)}-{len(WHOLE) - 1}"}, TAIL)]:
        result = s3.upload_part_copy(**upload, PartNumber=number, CopySource=at, **span)["CopyPartResult"]
        expected = {"ETag": etag_of(data), "ChecksumSHA256": checksum("SHA256", data)}
        assert only(result, expected) == expected
        parts.append(expected | {"PartNumber": number})
    for span in ("0-9", "bytes=5-", "bytes=-5", "bytes=9-5", "bytes=0-1,3-4", f"bytes=0-{len(WHOLE)}"):
        with refused(400, "InvalidArgument"):
            s3.upload_part_copy(**upload, PartNumber=2, CopySource=at, CopySourceRange=span)
    complete(s3, upload, parts)
    assert read(s3, **at) == WHOLE + TAIL


@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [(algorithm, "COMPOSITE") for algorithm in ("CRC32", "CRC32C", "SHA1", "SHA256")]
    + [(algorithm, "FULL_OBJECT") for algorithm in ("CRC32", "CRC32C", "CRC64NVME")],
)
def test_checksums(s3, at, algorithm, kind):
    field, bodies = f"Checksum{algorithm}", [BIG, TAIL]
    bare = checksum(algorithm, b"".join(digest(algorithm, each) for each in bodies) if kind == "COMPOSITE" else WHOLE)
    expected = {field: f"{bare}-2" if kind == "COMPOSITE" else bare, "ChecksumType": kind}
    upload = begin_upload(s3, **at, ChecksumAlgorithm=algorithm, ChecksumType=kind)
    parts = [put_part(s3, upload, number, body, algorithm) for number, body in enumerate(bodies, 1)]
    other_kind = "FULL_OBJECT" if kind == "COMPOSITE" else "COMPOSITE"
    for wrong in ({field: checksum(algorithm, b"other")}, {"ChecksumType": other_kind}):
        with refused(400, "BadDigest"):
            complete(s3, upload, parts, **wrong)
    assert only(complete(s3, upload, parts, **expected), expected) == expected
    assert only(s3.head_object(**at, ChecksumMode="ENABLED"), expected) == expected
    assert s3.get_object(**at, PartNumber=2)[field] == checksum(algorithm, TAIL)

    found = s3.get_object_attributes(**at, ObjectAttributes=["Checksum", "ObjectParts"], PartNumberMarker=1)
    assert found["Checksum"] == expected | {field: bare}
    page = {"TotalPartsCount": 2, "IsTruncated": False}
    page["Parts"] = [{"PartNumber": 2, "Size": len(TAIL), field: checksum(algorithm, TAIL)}]
    assert only(found["ObjectParts"], page) == page


def test_the_types_that_an_algorithm_takes(s3, at):
    for algorithm, default in [("CRC32", "COMPOSITE"), ("SHA1", "COMPOSITE"), ("CRC64NVME", "FULL_OBJECT")]:
        created = s3.create_multipart_upload(**at, ChecksumAlgorithm=algorithm)
        assert (created["ChecksumAlgorithm"], created["ChecksumType"]) == (algorithm, default)
    for wrong in [
        {"ChecksumAlgorithm": "SHA256", "ChecksumType": "FULL_OBJECT"},
        {"ChecksumAlgorithm": "CRC64NVME", "ChecksumType": "COMPOSITE"},
        {"ChecksumType": "COMPOSITE"},
    ]:
        with refused(400, "InvalidRequest"):
            s3.create_multipart_upload(**at, **wrong)


def test_a_composite_checksum_needs_its_own_algorithm_and_no_gaps(s3, at):
    upload = begin_upload(s3, **at, ChecksumAlgorithm="SHA256")
    with refused(400, "InvalidRequest"):
        put_part(s3, upload, 1, TAIL, "SHA1")
    with refused(400, "InvalidPartOrder"):
        complete(s3, upload, [put_part(s3, upload, 2, TAIL, "SHA256")])
