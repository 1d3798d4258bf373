import hashlib
from base64 import b64encode

import msgspec
import pytest
from crc32c import crc32c

from hayrick.limits import MiB


class Batches:
    def __init__(self, client, form):
        self.client = client
        self.content_type = f"application/{form}"
        self.codec = getattr(msgspec, form)

    def post(self, route, body):
        return self.client.ask("POST", f"/v1/batch{route}", body, {"content-type": self.content_type})

    def run(self, route, **message):
        answer = self.post(route, self.codec.encode(message))
        assert (answer.status, answer.headers["content-type"]) == (200, self.content_type), answer
        return self.codec.decode(answer.body)["results"]

    def found(self, data):
        return {"status": 200, "data": b64encode(data).decode() if self.codec is msgspec.json else data}


@pytest.fixture(params=["json", "msgpack"])
def batches(request, client):
    return Batches(client, request.param)


def outcomes(results):
    return [result.get("error", result["status"]) for result in results]


def test_each_blob_has_its_own_result(client, batches):
    items = [
        {"data": b"\x00\xff", "content_type": "image/png", "crc32c": crc32c(b"\x00\xff")},
        {"data": b"damaged", "crc32c": 1},
        {"data": b"x", "content_type": "a\r\nset-cookie: b"},
        {"data": b""},
    ]
    count = client.needle_count()
    stored = batches.run("/put", items=items)
    assert outcomes(stored) == [201, "BadDigest", "InvalidArgument", 201]
    assert client.needle_count() == count + 2
    first, last = stored[0]["id"], stored[3]["id"]
    assert client.get(f"/v1/blobs/{first}").headers["content-type"] == "image/png"
    assert batches.run("/get", ids=[last, first, last]) == [batches.found(each) for each in (b"", b"\x00\xff", b"")]
    assert outcomes(batches.run("/delete", ids=["nonsense", first, first])) == ["NotFound", 204, "NotFound"]
    assert outcomes(batches.run("/get", ids=[first, last])) == ["NotFound", 200]


def test_each_object_has_its_own_result(client, batches, bucket):
    items = [
        {"name": "a", "data": b"one", "metadata": {"Who": "é"}, "modified_ns": 5, "content_type": "text/plain"},
        {"name": "", "data": b""},
        {"name": "b", "data": b"damaged", "crc32c": 1},
        {"name": "b", "data": b"", "metadata": {"key": "a\r\nset-cookie: b"}},
        {"name": "b", "data": b"", "metadata": {"a: b\r\nc": "d"}},
        {"name": "b", "data": b"", "modified_ns": 1 << 63},
        {"name": "twice", "data": b"first"},
        {"name": "twice", "data": b"second"},
    ]
    stored = batches.run(f"{bucket}/put", items=items)
    assert outcomes(stored) == [200, "InvalidArgument", "BadDigest", *["InvalidArgument"] * 3, 200, 200]
    assert stored[0]["entry"] == {"name": "a", "size": 3, "etag": hashlib.md5(b"one").hexdigest(), "modified_ns": 5}
    assert client.get(f"{bucket}/a").headers["x-amz-meta-who"].encode("latin-1") == "é".encode()
    assert batches.run(f"{bucket}/find", names=["a", "twice"]) == [stored[0], stored[-1]]
    assert batches.run(f"{bucket}/get", names=["twice", "a"]) == [batches.found(b"second"), batches.found(b"one")]
    assert outcomes(batches.run(f"{bucket}/delete", names=["a", "", "b"])) == [204, "InvalidArgument", 204]
    assert outcomes(batches.run(f"{bucket}/get", names=["a", "b", "twice"])) == ["NoSuchKey", "NoSuchKey", 200]


def test_an_empty_batch_has_no_results(batches, bucket):
    for route, field in [("/put", "items"), ("/get", "ids"), ("/delete", "ids"), (f"{bucket}/put", "items")]:
        assert batches.run(route, **{field: []}) == []


def test_a_missing_bucket(batches):
    for action in ("get", "find", "delete"):
        assert batches.post(f"/absent/{action}", batches.codec.encode({"names": ["a"]})).error == (404, "NoSuchBucket")
    body = batches.codec.encode({"items": [{"name": "a", "data": b""}]})
    assert batches.post("/absent/put", body).error == (404, "NoSuchBucket")


def test_a_malformed_batch_is_refused_whole(client, batches):
    good, encode = {"data": b"x"}, batches.codec.encode
    count = client.needle_count()
    for body in [
        b"",
        b"\xc1",
        b"[" * 100_000,
        b"\x81\xa1x" * 100_000,
        b"\x81\xa5items\xdd\xff\xff\xff\xff",
        b'{"items": [{"data": "", "content_type": "\\ud800"}]}',
        b'{"items": [{"data": "", "content_type": "\xff"}]}',
        encode({"items": [good]})[:-1],
        encode({"items": [good, {"data": 5}]}),
        encode({"items": [good, good | {"expires": 5}]}),
        encode({}),
    ]:
        assert batches.post("/put", body).error == (400, "InvalidArgument"), body[:50]
    assert client.needle_count() == count


def test_a_get_answers_for_as_many_as_fit(client):
    batches = Batches(client, "msgpack")
    fits, too_large = (client.new_blob(bytes(size)).rpartition("/")[2] for size in (8 * MiB, 8 * MiB + 1))
    assert outcomes(batches.run("/get", ids=[too_large, *[fits] * 50]))[:3] == ["TooLargeForBatch", 200, 200]
    assert outcomes(batches.run("/get", ids=[fits] * 50)) == [200] * 4
