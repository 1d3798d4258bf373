"""Both versions of the signature, in headers and in URLs."""

from email.utils import formatdate
from functools import partial
from urllib.parse import quote, urlsplit

import pytest
from botocore.auth import S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.http.talk import Client
from tests.s3.signing import ODD_NAMES, SIGNED_TRAILER, Signer, bucket_on, checksum, message, outcome, sha256
from tests.support.aws import s3_client
from tests.support.server import ACCESS_KEY, SECRET_KEY, Server

WAYS = ["v4_header", "v4_url", "v2_header", "v2_url"]
OK, DENIED, WRONG = (200, None), (403, "AccessDenied"), (403, "SignatureDoesNotMatch")
DAY_S = 86_400

each_way = pytest.mark.parametrize("way", WAYS)


def sign(way, request, signer=None):
    return getattr(signer or Signer(), way)(request)


@pytest.fixture(scope="module")
def home(s3):
    """A bucket in which `name` and `other` hold b"old", and go on doing so."""
    bucket = bucket_on(s3)
    for name in ("name", "other"):
        s3.put_object(Bucket=bucket, Key=name, Body=b"old", ACL="public-read")
    return bucket


@pytest.fixture
def ask(server, home):
    yield lambda request: outcome(request.send(server.port))
    assert [Client(server.port).get(f"/{home}/{name}").body for name in ("name", "other")] == [b"old", b"old"]


@pytest.fixture
def get(home):
    """The object is public, so a refusal also shows that wrong credentials are not taken for none."""
    return message("GET", f"/{home}/name")


@pytest.fixture
def put(home):
    return message("PUT", f"/{home}/name", b"new")


@each_way
@pytest.mark.parametrize("style", ["path", "virtual"])
def test_odd_names_in_either_style(server, s3, bucket, way, style):
    front, host = (f"/{bucket}/", "s3.localhost:9") if style == "path" else ("/", f"{bucket}.s3.localhost:9")
    names = [*ODD_NAMES, "v1/status"]
    for name in names:
        request = message("PUT", front + quote(name), name.encode(), {"host": host})
        assert outcome(sign(way, request).send(server.port)) == OK
        assert sign(way, request.but(method="GET", body=None)).send(server.port).body == name.encode()
    assert {each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]} == set(names)
    listing = sign(way, message("GET", front, None, {"host": host}, {"prefix": "a b"})).send(server.port)
    assert listing.body.count(b"<Key>") == 1


@pytest.mark.parametrize("version", ["s3", "s3v4"])
@pytest.mark.parametrize("style", ["path", "virtual"])
def test_urls_that_boto3_presigns(server, s3, bucket, version, style):
    client = s3_client(
        server, url=f"http://s3.localhost:{server.port}", signature_version=version, s3={"addressing_style": style}
    )

    def use(operation, method, body=None, headers=None, **parameters):
        url = urlsplit(client.generate_presigned_url(operation, {"Bucket": bucket, **parameters}, HttpMethod=method))
        assert url.netloc.startswith(bucket) == (style == "virtual")
        answer = Client(server.port, {"host": url.netloc}).ask(method, f"{url.path or '/'}?{url.query}", body, headers)
        assert answer.status < 300, (operation, answer)
        return answer

    key = "a b+é/%2F"
    sent = {"content-type": "text/plain", "x-amz-meta-who": "me"}
    use("put_object", "PUT", b"data", sent, Key=key, ContentType="text/plain", Metadata={"who": "me"})
    disposition = 'attachment; filename="a+b &Signature=c.txt"'
    answer = use("get_object", "GET", Key=key, ResponseContentDisposition=disposition)
    assert answer.body == b"data" and answer.headers.items() >= (sent | {"content-disposition": disposition}).items()
    use("head_object", "HEAD", Key=key)
    use("get_object_tagging", "GET", Key=key)
    use("head_bucket", "HEAD")
    assert b"<Size>4</Size>" in use("list_objects", "GET", Prefix="a b").body
    upload = s3.create_multipart_upload(Bucket=bucket, Key=key)["UploadId"]
    use("upload_part", "PUT", b"part", Key=key, UploadId=upload, PartNumber=1)
    use("abort_multipart_upload", "DELETE", Key=key, UploadId=upload)
    use("delete_object", "DELETE", Key=key)


def test_a_url_can_fix_the_hash_of_the_body(server, bucket):
    headers = {"x-amz-content-sha256": sha256(b"data")}
    request = AWSRequest("PUT", f"{server.url}/{bucket}/name", headers)
    S3SigV4QueryAuth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", "us-east-1").add_auth(request)
    put = partial(Client(server.port, headers).ask, "PUT", request.url.removeprefix(server.url))
    assert [outcome(put(body)) for body in (b"data", b"junk")] == [OK, (400, "XAmzContentSHA256Mismatch")]


def test_boto3_with_version_2_in_headers(either_server):
    client = s3_client(either_server, signature_version="s3")
    where = {"Bucket": bucket_on(client), "Key": "a b+é"}
    client.put_object(**where, Body=b"data", Metadata={"two": "a  b"})
    assert client.get_object(**where)["Body"].read() == b"data"
    assert len(client.list_objects(Bucket=where["Bucket"])["Contents"]) == 1
    client.abort_multipart_upload(**where, UploadId=client.create_multipart_upload(**where)["UploadId"])
    client.delete_objects(Bucket=where["Bucket"], Delete={"Objects": [{"Key": where["Key"]}]})
    client.delete_bucket(Bucket=where["Bucket"])


@each_way
def test_wrong_keys(ask, get, put, way):
    for request in (get, put):
        assert ask(sign(way, request, Signer(secret_key="wrong"))) == WRONG
        assert ask(sign(way, request, Signer(access_key="stranger"))) == (403, "InvalidAccessKeyId")


@pytest.mark.parametrize("way", ["v4_header", "v2_header"])
def test_the_clock_may_be_a_quarter_of_an_hour_off(ask, get, way):
    for sign_of in (-1, 1):
        assert ask(sign(way, get, Signer().later(sign_of * 14 * 60))) == OK
        assert ask(sign(way, get, Signer().later(sign_of * 16 * 60))) == (403, "RequestTimeTooSkewed")


def test_either_header_can_give_the_time(ask, get):
    signer, long_ago = Signer(), formatdate(1e9, usegmt=True)
    now = formatdate(signer.time_s, usegmt=True)
    assert ask(signer.v4_header(get, date_header="date")) == OK
    assert ask(signer.v4_header(get.but(headers={"date": now}), date_header="date")) == OK
    assert ask(signer.v4_header(get.but(headers={"date": long_ago}))) == OK
    assert ask(signer.later(-DAY_S).v2_header(get.but(headers={"x-amz-date": now}))) == OK
    assert ask(signer.v2_header(get.but(headers={"x-amz-date": long_ago}))) == (403, "RequestTimeTooSkewed")


@pytest.mark.parametrize("way", ["v4_url", "v2_url"])
def test_a_url_expires(ask, get, put, way):
    presign = getattr(Signer().later(-6 * DAY_S), way)
    assert ask(presign(get, 7 * DAY_S)) == OK
    assert ask(presign(get, 6 * DAY_S - 5)) == ask(presign(put, 6 * DAY_S - 5)) == DENIED


def test_only_version_2_can_last_over_a_week(ask, get):
    assert ask(Signer().v4_url(get, 7 * DAY_S + 1)) == (400, "AuthorizationQueryParametersError")
    assert ask(Signer().v2_url(get, 365 * DAY_S)) == OK


def test_a_url_from_the_future_is_not_valid_yet(ask, get):
    assert ask(Signer().later(14 * 60).v4_url(get)) == OK
    assert ask(Signer().later(16 * 60).v4_url(get)) == DENIED


def test_any_region_will_do(ask, get):
    assert {ask(Signer(region=region).v4_header(get)) for region in ("eu-west-3", "auto", "")} == {OK}


@each_way
def test_no_signed_part_can_change(ask, get, put, home, way):
    headers = {"content-type": "text/plain", "content-md5": checksum("md5", b"new"), "x-amz-meta-a": "b"}
    write, read = sign(way, put.but(headers=headers)), sign(way, get.but(query={"response-content-type": "a/b"}))
    assert ask(read) == OK
    changed = [
        write.but(method="DELETE"),
        write.but(path=f"/{home}/other"),
        write.but(path=f"/{home}/name/"),
        write.but(path=f"/{home}//name"),
        write.but(query={"acl": ""}),
        write.but(query={"x-amz-acl": "public-read"}),
        write.but(headers={"host": f"{home}.s3.localhost"}),
        write.but(headers={"host": f"{home}.s3.localhost", "x-forwarded-host": write.headers["host"]}),
        *(write.but(headers={name: value}) for name in headers for value in ("other", None)),
        read.but(query={"response-content-type": "text/html"}),
        read.but(query={"response-content-type": None}),
    ]
    assert [ask(request) for request in changed] == [WRONG] * len(changed)
    assert ask(write.but(body=b"bad"))[1] in ("BadDigest", "XAmzContentSHA256Mismatch")


def test_no_credential_can_change(ask, get, put):
    signer = Signer()
    other_time = signer.later(1 if signer.time_s % 2 == 0 else -1)  # On the same day.
    in_header, in_url, old_header, old_url = (sign(way, put, signer) for way in WAYS)
    changed = [
        in_header.but(headers={"host": "test:9001"}),
        in_header.but(headers={"x-amz-date": other_time.timestamp}),
        in_header.but(headers={"x-amz-content-sha256": "UNSIGNED-PAYLOAD"}),
        in_header.but(headers={"authorization": in_header.headers["authorization"].replace("us-east", "us-west")}),
        in_header.but(headers={"authorization": in_header.headers["authorization"][:-1]}),
        in_url.but(headers={"host": "other:9000"}),
        in_url.but(query={"X-Amz-Date": other_time.timestamp}),
        in_url.but(query={"X-Amz-Expires": "601"}),
        in_url.but(query={"X-Amz-SignedHeaders": "host;range"}),
        in_url.but(query={"X-Amz-Signature": "0" * 64}),
        signer.v4_url(get).but(query={"anything": "more"}),
        old_header.but(headers={"date": formatdate(other_time.time_s, usegmt=True)}),
        old_url.but(query={"Expires": str(signer.time_s + 601)}),
    ]
    assert [ask(request) for request in changed] == [WRONG] * len(changed)
    assert ask(in_header.but(body=b"bad")) == (400, "XAmzContentSHA256Mismatch")


@each_way
@pytest.mark.parametrize("name", ["x-amz-acl", "x-amz-meta-a", "x-amz-copy-source", "x-hayrick-ttl"])
def test_whoever_holds_a_request_cannot_add_to_it(ask, put, way, name):
    assert ask(sign(way, put).but(headers={name: "1"})) in (DENIED, WRONG)


@each_way
def test_other_headers_need_no_signature(ask, get, way):
    assert ask(sign(way, get).but(headers={"range": "bytes=0-1", "x-forwarded-for": "::1"})) == (206, None)


def test_spellings_that_mean_the_same(ask, get, home):
    signed = Signer().v4_header(get.but(headers={"x-note": "a   b"}))
    assert ask(signed.but(headers={"authorization": signed.headers["authorization"].replace(", ", ",")})) == OK
    assert ask(signed.but(headers={"x-note": "a b "})) == OK
    assert ask(signed.but(path=f"/{home}/%6eame")) == OK


MALFORMED = (400, "AuthorizationHeaderMalformed")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Credential=", "Credentials ", MALFORMED),
        ("SignedHeaders=", "", MALFORMED),
        (" Signature=", "", MALFORMED),
        ("/s3/", "/ec2/", MALFORMED),
        ("aws4_request", "aws5_request", MALFORMED),
        (f"{ACCESS_KEY}/", "/", MALFORMED),
        (f"{ACCESS_KEY}/2", f"{ACCESS_KEY}/1", MALFORMED),
        ("host;", "", MALFORMED),
        ("host;", "host;host;", MALFORMED),
        (ACCESS_KEY, "\xff", (400, "InvalidArgument")),
        (ACCESS_KEY, "x" * 9000, (403, "InvalidAccessKeyId")),
        ("Signature=", "Signature=\xff", WRONG),
        ("HMAC-SHA256", "ECDSA-P256-SHA256", DENIED),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_malformed_authorization(ask, get, old, new, expected):
    signed = Signer().v4_header(get)
    assert ask(signed.but(headers={"authorization": signed.headers["authorization"].replace(old, new)})) == expected


@pytest.mark.parametrize("value", ["AWS", "AWS :", "AWS tester", "AWS \xff:\xff", "Bearer x", "Basic !", "\xff"])
def test_other_authorizations(ask, get, value):
    assert ask(Signer().v2_header(get).but(headers={"authorization": value}))[0] in (400, 403)


@pytest.mark.parametrize("way", ["v4_header", "v2_header"])
@pytest.mark.parametrize("date", [None, "", "yesterday", "20261301T000000Z", "\xff"])
def test_a_malformed_date(ask, get, way, date):
    assert ask(sign(way, get).but(headers={"date": date, "x-amz-date": date})) == DENIED


def test_version_4_needs_the_hash_of_the_body(ask, get):
    assert ask(Signer().v4_header(get).but(headers={"x-amz-content-sha256": None})) == (400, "InvalidRequest")


@pytest.mark.parametrize("value", [None, "", "-1", "é", "\0", "9" * 5000], ids=lambda value: ascii(value)[:9])
def test_a_malformed_url(ask, get, value):
    signed = Signer().v4_url(get)
    for name in signed.query.keys() - {"X-Amz-Signature"}:
        assert ask(signed.but(query={name: value})) == (400, "AuthorizationQueryParametersError"), name
    assert ask(signed.but(query={"X-Amz-Signature": value})) == WRONG
    for name in ("Expires", "Signature"):
        assert ask(Signer().v2_url(get).but(query={name: value})) in (DENIED, WRONG), name
    assert ask(Signer().v2_url(get).but(query={"AWSAccessKeyId": value or ""})) == (403, "InvalidAccessKeyId")


def test_one_request_has_one_signature(ask, get):
    assert ask(Signer().v4_header(Signer().v4_url(get))) == (400, "InvalidArgument")


def test_no_secret_or_signature_reaches_the_log_or_an_error(tmp_path):
    with Server(tmp_path / "data") as server:
        put = message("PUT", f"/{bucket_on(s3_client(server))}/name", b"data")
        signer = Signer()
        signed = [*(sign(way, put, signer) for way in WAYS), signer.chunked(put, SIGNED_TRAILER)]
        spoilt = [{}, {"method": "GET"}, {"body": b"junk"}, {"path": "/%ff"}, {"path": "/a#"}, {"method": "BAD"}]
        answers = [request.but(**change).send(server.port) for request in signed for change in spoilt]
    told = server.log() + repr(answers)
    for request in signed:
        signature = request.headers.get("authorization") or list(request.query.values())[-1]
        assert signature[-20:] not in told and quote(signature[-20:], safe="") not in told
    assert SECRET_KEY not in told
