import pytest

from tests.http.talk import SIGNED, Client, basic, request
from tests.support.server import ACCESS_KEY, SECRET_KEY

WRONG = {
    "none": None,
    "secret": basic(ACCESS_KEY, SECRET_KEY + "x"),
    "access": basic("other", SECRET_KEY),
    "empty": basic("", ""),
    "bare": "Basic",
    "bytes": "Basic \xff\xfe",
    "scheme": SIGNED["authorization"].replace("Basic", "Bearer"),
    "signature": f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/20260101/us-east-1/s3/aws4_request, Signature=00",
}


def s3_refusal(wrong, method, path):
    """Wrong keys are refused first. With none, as in S3, a bad method or a missing bucket is named as such."""
    if wrong == "signature":
        return 400, "AuthorizationHeaderMalformed"
    if wrong == "none":
        if (path == "/" and method not in ("GET", "HEAD")) or (method == "POST" and path.count("/") == 2):
            return 405, "MethodNotAllowed"
        if path.startswith("/absent") and (method, path) != ("PUT", "/absent"):
            return 404, "NoSuchBucket"
        if method == "POST":  # Taken for a browser's form, which carries its own keys.
            return 400, "MalformedPOSTRequest"
    return 403, "AccessDenied"


@pytest.mark.parametrize("wrong", WRONG)
def test_every_route_but_two_needs_the_keys(client, bucket, wrong):
    blob, name = client.new_blob(b"kept"), f"{bucket}/a"
    client.put(name, b"kept")
    count = client.needle_count()
    stranger = Client(client.port, {"authorization": WRONG[wrong]} if WRONG[wrong] else {})
    native = ["/v1/blobs", "/v1/status", "/v1/buckets", f"/v1/buckets{bucket}", "/v1/unknown", "/v1"]
    native += [f"/v1/batch{where}/{action}" for where in ("", bucket) for action in ("put", "get", "find", "delete")]
    for method in ("GET", "HEAD", "PUT", "POST", "DELETE"):
        reads = method in ("GET", "HEAD")
        body = None if reads else b"new"
        for path in native if reads else [*native, blob, "/v1/health"]:
            answer = stranger.ask(method, path, body)
            assert answer.error == (401, "Unauthorized"), (method, path)
            assert answer.headers["www-authenticate"].startswith("Basic ")
        for path in ("/", bucket, name, f"{bucket}/absent", "/absent", "/absent/a"):
            assert stranger.ask(method, path, body).error == s3_refusal(wrong, method, path), (method, path)
    assert stranger.get("/v1/health").status == 200
    assert stranger.get(f"/v1/blobs/../..{name}").status == 404
    assert (stranger.get(blob).body, client.get(name).body, client.needle_count()) == (b"kept", b"kept", count)


def test_keys_count_for_one_request_not_for_the_connection(client, line):
    path = client.new_object(b"private")
    assert line.ask(request("GET", path)).body == b"private"
    assert line.ask(f"GET {path} HTTP/1.1\r\nhost: test\r\n\r\n".encode()).status == 403


def test_the_scheme_has_no_letter_case(client):
    assert client.get("/v1/status", {"authorization": SIGNED["authorization"].replace("Basic", "bASIC")}).status == 200
