"""The fast lane and the ASGI app must be indistinguishable."""

import random
from urllib.parse import urlsplit

import pytest
from botocore.auth import HmacV1Auth, S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from hayrick.limits import KiB
from tests.http.talk import Line, request
from tests.support.aws import s3_client
from tests.support.server import ACCESS_KEY, SECRET_KEY

ASGI = {"connection": "close"}


def both(port, method, path, body=None, headers=None):
    """With `Expect` among the headers, the body waits for the server's leave."""
    answers = []
    for extra in ({}, {"connection": "keep-alive"}, ASGI):
        with Line(port) as line:
            data = request(method, path, body, (headers or {}) | extra)
            if "expect" in (headers or {}):
                answer = line.ask(data[: len(data) - len(body)])
                if answer.status == 100:
                    answer = line.ask(body)
                    answer.headers["was continued"] = True
            else:
                answer = line.ask(data)
            answers.append(answer)
            assert "date" in answers[-1].headers
    return [answer.essence() for answer in answers]


@pytest.mark.parametrize("kind", ["new_blob", "new_object"])
@pytest.mark.parametrize("size", [0, 10, 200 * KiB, 2000 * KiB])
def test_gets(client, kind, size):
    path = getattr(client, kind)(random.randbytes(size), {"content-type": "a/b", "expires": ""})
    for headers in [
        {},
        {"range": "bytes=3-70000"},
        {"range": "bytes=-1"},
        {"range": "bytes=9999999-"},
        {"Range": "bytes=0-1", "range": "bytes=3-4"},
        {"if-none-match": "*"},
        {"if-match": '"a"'},
        {"authorization": "Basic"},
    ]:
        first, *others = both(client.port, "GET", path, None, headers)
        assert others == [first] * 2, headers


@pytest.mark.parametrize(
    "headers",
    [{}, {"content-md5": "x"}, {"if-match": '"a"'}, {"x-amz-acl": "x"}, {"x-amz-meta-": "x"}, {"authorization": ""}],
)
def test_puts_by_name(client, bucket, headers):
    for path in (f"{bucket}/a", f"{bucket}/%ff", "/absent/a"):
        first, *others = both(client.port, "PUT", path, b"data", headers | {"x-hayrick-modified-ns": 7})
        if headers and path != f"{bucket}/a":  # With two faults, either may be the one that is named.
            assert all(answer.status >= 400 for answer in (first, *others))
        else:
            assert others == [first] * 2, path


def test_puts_by_id(client):
    created = both(client.port, "POST", "/v1/blobs", b"data", {"content-type": "a/b"})
    shapes = [(each.status, each.headers | {"location": "", "etag": ""}, list(each.json())) for each in created]
    assert shapes[1:] == [shapes[0]] * 2
    first, *others = both(client.port, "POST", "/v1/blobs", b"data", {"x-amz-checksum-crc32c": "AAAAAA=="})
    assert (first.status, others) == (400, [first] * 2)


def test_every_byte_in_a_url(client, bucket):
    for byte in range(256):
        path = f"{bucket}/a{chr(byte)}b"
        for method, body in [("PUT", b"%d" % byte), ("GET", None)]:
            first, *others = both(client.port, method, path, body, {"x-hayrick-modified-ns": 7})
            assert others == [first] * 2, (method, byte)
            assert first.status == 200 or not chr(byte).isalnum() or byte > 127


def agreed(*question, apart_from=""):
    first, *others = answers = both(*question)
    for answer in answers:
        answer.headers.pop(apart_from, None)
    assert others == [first] * 2, question
    return first


@pytest.fixture(params=["s3v4 in the URL", "s3 in the URL", "s3v4 in a header", "s3 in a header"])
def sign(request, server):
    """Gives the target and the headers of a signed request."""
    version, _, place = request.param.partition(" ")
    plain = {"host": f"127.0.0.1:{server.port}", "authorization": None}

    def sign(method, path, body=b"", secret_key=SECRET_KEY):
        if place == "in the URL":
            _, bucket, key = path.split("/", 2)
            s3 = s3_client(server, (ACCESS_KEY, secret_key), signature_version=version)
            url = urlsplit(s3.generate_presigned_url(f"{method.lower()}_object", {"Bucket": bucket, "Key": key}))
            return f"{url.path}?{url.query}", plain
        keys, message = Credentials(ACCESS_KEY, secret_key), AWSRequest(method, server.url + path, data=body)
        (HmacV1Auth(keys) if version == "s3" else S3SigV4Auth(keys, "s3", "us-east-1")).add_auth(message)
        return path, plain | {name.lower(): value for name, value in message.headers.items()}

    return sign


def test_signed_gets(client, sign):
    path = client.new_object(b"0123456789", {"x-amz-meta-who": "me"})
    target, signed = sign("GET", path)
    assert agreed(client.port, "GET", target, None, signed).body == b"0123456789"
    for headers, status in [({"range": "bytes=2-"}, 206), ({"range": "bytes=10-"}, 416), ({"if-none-match": "*"}, 304)]:
        assert agreed(client.port, "GET", target, None, signed | headers).status == status
    for (target, signed), error in [
        (sign("GET", path + "-absent"), (404, "NoSuchKey")),
        (sign("GET", path, secret_key="wrong"), (403, "SignatureDoesNotMatch")),
        (sign("PUT", path), (403, "SignatureDoesNotMatch")),
    ]:
        assert agreed(client.port, "GET", target, None, signed).error == error


@pytest.mark.parametrize("expect", [{}, {"expect": "100-continue"}], ids=["at once", "after 100"])
def test_signed_puts(client, bucket, sign, expect):
    path = f"{bucket}/a"
    for body in (b"", b"data"):
        target, signed = sign("PUT", path, body)
        answer = agreed(client.port, "PUT", target, body, signed | expect, apart_from="x-hayrick-modified-ns")
        assert (answer.status, "was continued" in answer.headers) == (200, bool(expect))
        assert client.get(path).body == body
    target, signed = sign("PUT", path, b"evil", secret_key="wrong")
    answer = agreed(client.port, "PUT", target, b"evil", signed | expect)
    assert (answer.error, "was continued" in answer.headers) == ((403, "SignatureDoesNotMatch"), False)
    assert client.get(path).body == b"data"


def test_refusals_with_expect(client, bucket):
    client.put(f"{bucket}/a", b"old")
    expect = {"expect": "100-Continue"}
    for path, headers, status in [
        ("/absent/a", {}, 404),
        (f"{bucket}/a", {"authorization": None}, 403),
        (f"{bucket}/a?retention", {}, 501),
    ]:
        answer = agreed(client.port, "PUT", path, b"new", headers | expect)
        assert (answer.status, "was continued" in answer.headers) == (status, False)
    answer = agreed(client.port, "PUT", f"{bucket}/a", b"new", {"x-amz-checksum-crc32": "AAAAAA=="} | expect)
    assert (answer.error, client.get(f"{bucket}/a").body) == ((400, "BadDigest"), b"old")


@pytest.mark.parametrize("origin", [None, "https://ours.example", "https://theirs.example"])
def test_cors(client, bucket, origin):
    allowed = "<AllowedOrigin>https://ours.example</AllowedOrigin>"
    methods = "<AllowedMethod>GET</AllowedMethod><AllowedMethod>PUT</AllowedMethod>"
    client.put(f"{bucket}?cors", f"<CORSConfiguration><CORSRule>{allowed}{methods}</CORSRule></CORSConfiguration>")
    for method, name, body, headers, status in [
        ("PUT", "a", b"data", {"x-hayrick-modified-ns": 7}, 200),
        ("PUT", "a", b"data", {"if-none-match": "*"}, 412),
        ("GET", "a", None, {}, 200),
        ("GET", "a", None, {"if-none-match": "*"}, 304),
        ("GET", "absent", None, {}, 404),
    ]:
        answer = agreed(client.port, method, f"{bucket}/{name}", body, headers | {"origin": origin})
        assert answer.status == status
        assert answer.headers.get("access-control-allow-origin") == (origin if "ours" in str(origin) else None)
