"""aws-chunked uploads, in each form."""

import random
import socket

import pytest

from tests.http.talk import Client, Line
from tests.s3.signing import (
    CRCS,
    FORMS,
    SIGNED_CHUNKS,
    SIGNED_TRAILER,
    UNSIGNED_TRAILER,
    Signer,
    bucket_on,
    checksum,
    message,
    outcome,
)

TWELVE = b"0\r\n\r\n5\r\nab\r\n"  # Looks like framing.
LARGE = random.Random(2).randbytes(9_000_000)
OK, WRONG = (200, None), (403, "SignatureDoesNotMatch")

each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(scope="module")
def path(s3):
    return f"/{bucket_on(s3)}/name"


@pytest.fixture(params=["content-length", "transfer-encoding"])
def send(request, server):
    """A small body with a length takes the fast lane. All others go through ASGI."""
    if request.param == "content-length":
        return lambda put: put.send(server.port)
    return lambda put: put.but(body=iter([put.body[:7], put.body[7:]])).send(server.port)


@pytest.fixture
def stored(server, path):
    return lambda: Client(server.port).get(path, {"x-amz-checksum-mode": "ENABLED"})


@pytest.fixture
def refusal(server, path, send, stored):
    """Also checks that the old value stays."""
    Client(server.port).put(path, b"old")

    def refusal(put):
        answer = send(put)
        assert stored().body[:9] == b"old"
        return outcome(answer)

    return refusal


def upload(path, form, data=TWELVE, headers=None, **options):
    return Signer().chunked(message("PUT", path, data, headers), form, **options)


@each_form
@pytest.mark.parametrize("algorithm", CRCS)
@pytest.mark.parametrize("data", [b"", TWELVE, LARGE], ids=["0B", "12B", "9MB"])
def test_only_the_data_is_stored(path, send, stored, form, algorithm, data):
    answer, found = send(upload(path, form, data, algorithm=algorithm)), stored()
    assert (answer.status, checksum("sha1", found.body)) == (200, checksum("sha1", data))
    for headers in (answer.headers, found.headers):
        assert headers[f"x-amz-checksum-{algorithm}"] == checksum(algorithm, data)
        assert "content-encoding" not in headers


@pytest.mark.parametrize("form", [UNSIGNED_TRAILER, SIGNED_TRAILER])
@pytest.mark.parametrize("trailer_end", ["\r\n", "\n\r\n"], ids=["as-aws-sdks", "as-minio-go"])
@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_each_way_to_end_a_trailer(path, send, stored, form, trailer_end, algorithm):
    assert outcome(send(upload(path, form, algorithm=algorithm, trailer_end=trailer_end))) == OK
    assert stored().body == TWELVE


@pytest.mark.parametrize("coding", ["gzip,aws-chunked", "aws-chunked, gzip", "gzip"])
def test_another_encoding_is_kept(path, send, stored, coding):
    assert outcome(send(upload(path, SIGNED_CHUNKS, headers={"content-encoding": coding}))) == OK
    assert (stored().body, stored().headers["content-encoding"]) == (TWELVE, "gzip")


@each_form
def test_content_md5_is_of_the_data(path, refusal, send, form):
    assert refusal(upload(path, form, headers={"content-md5": checksum("md5", b"other")})) == (400, "BadDigest")
    assert outcome(send(upload(path, form, headers={"content-md5": checksum("md5", TWELVE)}))) == OK


@each_form
def test_a_part(s3, path, send, stored, form):
    where = {"Bucket": path.split("/")[1], "Key": "name"}
    where["UploadId"] = s3.create_multipart_upload(**where, ChecksumAlgorithm="CRC32")["UploadId"]
    put = message("PUT", path, TWELVE, query={"partNumber": "1", "uploadId": where["UploadId"]})
    answer = send(Signer().chunked(put, form))
    part = {"PartNumber": 1, "ETag": answer.headers["etag"], "ChecksumCRC32": answer.headers["x-amz-checksum-crc32"]}
    s3.complete_multipart_upload(**where, MultipartUpload={"Parts": [part]})
    assert stored().body == TWELVE


@each_form
def test_a_document(s3, path, send, form):
    tags = b"<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>"
    bucket = bucket_on(s3)
    assert send(Signer().chunked(message("PUT", f"/{bucket}", tags, query={"tagging": ""}), form)).status < 300
    assert s3.get_bucket_tagging(Bucket=bucket)["TagSet"] == [{"Key": "a", "Value": "b"}]


@each_form
@pytest.mark.parametrize("algorithm", CRCS)
def test_a_wrong_checksum(path, refusal, form, algorithm):
    for data in (b"", TWELVE):
        put = upload(path, form, data, algorithm=algorithm, claimed=checksum(algorithm, b"other"))
        assert refusal(put) == (400, "BadDigest")
    assert refusal(upload(path, form, algorithm=algorithm, claimed="AA==")) == (400, "InvalidRequest")


@each_form
def test_a_change_at_the_end_of_a_large_body(path, refusal, form):
    put = upload(path, form, LARGE)
    expected = (400, "BadDigest") if form == UNSIGNED_TRAILER else WRONG
    assert refusal(put.but(body=put.body.replace(LARGE[-16:], bytes(16)))) == expected


@pytest.mark.parametrize("form", [SIGNED_CHUNKS, SIGNED_TRAILER])
def test_each_signature_counts(path, refusal, form):
    put = upload(path, form, b"aaaabbbb", chunk_bytes=4)
    lines = put.body.splitlines(keepends=True)
    signed = [at for at, line in enumerate(lines) if b"signature" in line]
    assert len(signed) == 3 + (form == SIGNED_TRAILER)
    for at in signed:
        forged = [*lines[:at], lines[at][:-66] + b"0" * 64 + b"\r\n", *lines[at + 1 :]]
        assert refusal(put.but(body=b"".join(forged))) == WRONG
    first, second, end = lines[:2], lines[2:4], lines[4:]
    for order in (second + first + end, first + end, first + first + end, [b"4\r\n", *lines[1:]]):
        assert refusal(put.but(body=b"".join(order))) == WRONG


@each_form
def test_a_short_body(path, refusal, form):
    put = upload(path, form)
    for length in (0, 1, put.body.index(TWELVE) + 5, put.body.index(TWELVE) + 14, len(put.body) - 1):
        assert refusal(put.but(body=put.body[:length])) == (400, "IncompleteBody"), length
    for size in ("11", "13"):
        assert refusal(upload(path, form, headers={"x-amz-decoded-content-length": size})) == (400, "IncompleteBody")


@each_form
@pytest.mark.parametrize("data", [TWELVE, LARGE[:600_000]], ids=["lane", "asgi"])
def test_a_connection_that_ends_early(server, path, stored, form, data):
    Client(server.port).put(path, b"old")
    put = upload(path, form, data)
    lines = [f"{name}: {value}\r\n" for name, value in (put.headers | {"content-length": len(put.body) + 1}).items()]
    with Line(server.port) as line:
        line.send(f"PUT {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + put.body)
        line.socket.shutdown(socket.SHUT_WR)
        assert not line.rest().startswith(b"HTTP/1.1 200")
    assert stored().body[:9] == b"old"


@pytest.mark.parametrize(
    "end",
    [
        b"\r\n",
        b"x-amz-checksum-crc32c:AAAAAA==\r\n\r\n",
        b"TRAILER\r\nx-amz-meta-a:b\r\n\r\n",
        b"TRAILER\r\n\r\nmore\r\n",
    ],
)
def test_the_trailer_must_be_the_one_announced(path, refusal, end):
    put, trailer = upload(path, UNSIGNED_TRAILER), b"x-amz-checksum-crc32:" + checksum("crc32", TWELVE).encode()
    body = put.body.partition(trailer)[0] + end.replace(b"TRAILER", trailer)
    assert refusal(put.but(body=body)) == (400, "MalformedTrailerError")


@pytest.mark.parametrize(
    "body", [b"zz\r\n", b"-1\r\n", b"0x1\r\na\r\n", b"1\na\n", b"1\r\nab\r\n0\r\n\r\n", b"1" * 2000]
)
def test_broken_framing(path, refusal, body):
    assert refusal(upload(path, UNSIGNED_TRAILER).but(body=body)) == (400, "InvalidRequest")


@pytest.mark.parametrize(
    ("named", "code"),
    [
        ("STREAMING-SOMETHING-NEW", "InvalidArgument"),
        ("STREAMING-AWS4-ECDSA-P256-SHA256-PAYLOAD", "InvalidArgument"),
        ("", "InvalidArgument"),
        ("UNSIGNED-PAYLOAD", "InvalidRequest"),
    ],
)
def test_an_unknown_form(path, refusal, named, code):
    assert refusal(upload(path, UNSIGNED_TRAILER, headers={"x-amz-content-sha256": named})) == (400, code)


def test_signed_chunks_need_a_version_4_signature_to_start_from(path, refusal):
    put = upload(path, SIGNED_CHUNKS).but(headers={"authorization": None, "x-amz-date": None})
    assert refusal(Signer().v2_header(put)) == (400, "InvalidArgument")
