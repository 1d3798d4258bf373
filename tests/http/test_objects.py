import hashlib
import random
from xml.etree import ElementTree

import pytest

from hayrick.limits import MiB
from tests.support.server import wait_until


def test_a_buckets_life(client):
    bucket = client.new_bucket()
    assert client.ask("HEAD", bucket).status == 200
    assert client.ask("PUT", bucket).status == 409
    assert bucket[1:] in client.get("/v1/buckets").json()["buckets"]
    assert bucket[1:] in [name.text for name in ElementTree.fromstring(client.get("/").body).findall(".//{*}Name")]
    client.put(f"{bucket}/a", b"x")
    assert client.ask("DELETE", bucket).error == (409, "BucketNotEmpty")
    assert [client.ask("DELETE", path).status for path in (f"{bucket}/a", f"{bucket}/a", bucket)] == [204] * 3
    for method in ("GET", "HEAD", "DELETE"):
        assert client.ask(method, bucket).error == (404, "NoSuchBucket")


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT", "DELETE"])
def test_an_object_needs_its_bucket(either, method):
    assert either.ask(method, "/absent/a").error == (404, "NoSuchBucket")


@pytest.mark.parametrize("name", ["ab", "x" * 64, "Upper", "a_b", "-ab", "a..b", "10.0.0.1", "webhdfs", "abc%0A"])
def test_bad_bucket_names(client, name):
    assert client.ask("PUT", f"/{name}").error == (400, "InvalidBucketName")


@pytest.mark.parametrize("size", [0, 1, 8 * MiB, 8 * MiB + 1])
def test_the_etag_is_the_md5(either, bucket, size):
    data = random.randbytes(size)
    stored, found = either.put(f"{bucket}/a", data), either.get(f"{bucket}/a")
    listed = ElementTree.fromstring(either.get(bucket).body).findtext(".//{*}ETag")
    assert found.body == data
    assert stored.headers["etag"] == found.headers["etag"] == listed == f'"{hashlib.md5(data).hexdigest()}"'


def test_metadata_is_replaced_with_the_object(either):
    path = either.new_object(b"x", {"X-Amz-Meta-Who": "a: b,\t%0d%0a <c>", "x-amz-meta-empty": ""})
    headers = either.get(path).headers
    assert (headers["x-amz-meta-who"], headers["x-amz-meta-empty"]) == ("a: b,\t%0d%0a <c>", "")
    either.put(path, b"y")
    assert "x-amz-meta-who" not in either.get(path).headers


@pytest.mark.parametrize(
    ("time_ns", "date"),
    [
        (0, "Thu, 01 Jan 1970 00:00:00 GMT"),
        (-1, "Wed, 31 Dec 1969 23:59:59 GMT"),
        (1_234_567_890_123_456_789, "Fri, 13 Feb 2009 23:31:30 GMT"),
        (-(1 << 63), "Tue, 21 Sep 1677 00:12:43 GMT"),
    ],
)
def test_a_given_time_is_kept(either, time_ns, date):
    headers = either.get(either.new_object(b"x", {"x-hayrick-modified-ns": str(time_ns)})).headers
    assert (headers["x-hayrick-modified-ns"], headers["last-modified"]) == (str(time_ns), date)


@pytest.mark.parametrize("time", ["", "1.5", "\xb2", str(1 << 63), "9" * 5000], ids=range(5))
def test_a_bad_time_is_refused(either, bucket, time):
    assert either.ask("PUT", f"{bucket}/a", b"x", {"x-hayrick-modified-ns": time}).status == 400


def test_a_large_upload_with_a_wrong_checksum_gives_its_pieces_back(client):
    path = client.new_object(b"old")
    before = client.get("/v1/status").json()["bytes_live"]
    assert client.ask("PUT", path, bytes(9 * MiB), {"x-amz-checksum-crc32c": "AAAAAA=="}).error == (400, "BadDigest")
    assert client.get(path).body == b"old"
    wait_until(lambda: client.get("/v1/status").json()["bytes_live"] <= before, "the pieces are released")


def test_a_name_stays_text_in_an_error(client, bucket):
    answer = client.get(f"{bucket}/%3C/Message%3E%26%0D%0A%00")
    error = ElementTree.fromstring(answer.body)
    assert [child.tag for child in error] == ["Code", "Message", "Resource", "RequestId"]
    assert error.findtext("Resource") == f"{bucket}/%3C/Message%3E%26%0D%0A%00"
    assert error.findtext("RequestId") == answer.headers["x-amz-request-id"]
    assert (error.findtext("Code"), answer.headers["x-content-type-options"]) == ("NoSuchKey", "nosniff")
    assert "</Message>&" in error.findtext("Message")
