"""POST Object: uploads from a browser's form."""

import hashlib
import random
import secrets
from base64 import b64encode
from xml.etree import ElementTree

import pytest

import hayrick
from tests.http.talk import SIGNED, Client
from tests.s3.signing import BOUNDARY, FORM_TYPE, Signer, bucket_on, checksum, form_body, outcome
from tests.support.aws import s3_client
from tests.support.server import ACCESS_KEY, SECRET_KEY

STORED, DENIED, INVALID = (204, None), (403, "AccessDenied"), (400, "InvalidArgument")
MALFORMED = (400, "MalformedPOSTRequest")
ETAG = hashlib.md5(b"new").hexdigest()

each_version = pytest.mark.parametrize("version", ["v4_form", "v2_form"])


@pytest.fixture(scope="module")
def home(s3):
    return bucket_on(s3)


@pytest.fixture
def signed(home):
    def signed(fields=None, conditions=None, version="v4_form", signer=None, life_s=600):
        """Unless there are `conditions`, the policy allows the fields to have any value."""
        fields = {"key": "name"} | (fields or {})
        if conditions is None:
            conditions = [["starts-with", f"${name}", ""] for name in fields]
        return fields | getattr(signer or Signer(), version)([{"bucket": home}, *conditions], life_s)

    return signed


@pytest.fixture
def send(server, home):
    def send(body, headers=None, path=f"/{home}"):
        headers = {"host": "test:9000", "content-type": FORM_TYPE} | (headers or {})
        return Client(server.port, headers).ask("POST", path, form_body(body) if isinstance(body, dict) else body)

    return send


@pytest.fixture
def read(server, home):
    return lambda name="name": Client(server.port).get(f"/{home}/{name}", {"x-amz-checksum-mode": "ENABLED"})


@pytest.fixture
def refusal(server, home, send, read):
    """Also checks that the old value stays."""

    def refusal(*request, **options):
        Client(server.port).put(f"/{home}/name", b"old")
        answer = send(*request, **options)
        assert read().body[:9] == b"old"
        return outcome(answer)

    return refusal


@pytest.mark.parametrize("version", ["s3", "s3v4"])
@pytest.mark.parametrize("style", ["path", "virtual"])
def test_forms_that_boto3_presigns(server, s3, bucket, send, version, style):
    client = s3_client(server, url="http://s3.localhost:9", signature_version=version, s3={"addressing_style": style})
    form = client.generate_presigned_post(
        bucket, "é/${filename}", {"acl": "public-read"}, [{"acl": "public-read"}, ["content-length-range", 1, 3]]
    )
    host, _, path = form["url"].removeprefix("http://").partition("/")
    answer = send(form_body(form["fields"], filename="a b+c.jpg"), {"host": host}, f"/{path}")
    assert (answer.status, answer.headers["etag"]) == (204, f'"{ETAG}"')
    assert answer.headers["location"] == form["url"].removesuffix("/") + "/%C3%A9/a%20b%2Bc.jpg"
    assert s3_client(server, keys=None).get_object(Bucket=bucket, Key="é/a b+c.jpg")["Body"].read() == b"new"


@pytest.mark.parametrize(
    "data",
    [b"", f"\r\n--{BOUNDARY[:-1]}\r\n--\r\n".encode(), random.Random(3).randbytes(9_000_000)],
    ids=["empty", "almost-a-boundary", "9MB"],
)
def test_only_the_file_is_stored(send, signed, read, data):
    body = form_body(signed(), data, after=[("key", "other"), ("acl", "public-read"), ("file", "second")])
    for each in (body, iter([body[:100], body[100:]])):
        assert outcome(send(each)) == STORED
        assert checksum("sha1", read().body) == checksum("sha1", data)
    assert read("other").status == 404


def test_fields_become_the_headers_and_the_tags(s3, home, send, signed, read):
    headers = {
        "Content-Type": "text/plain",
        "Cache-Control": "max-age=5",
        "Content-Disposition": 'attachment; filename="${filename}"',
        "Content-Encoding": "gzip",
        "Expires": "Thu, 01 Dec 2044 16:00:00 GMT",
        "X-Amz-Meta-Who": "me",
        "x-amz-checksum-sha256": checksum("sha256", b"new"),
    }
    tags = "<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>"
    others = {"tagging": tags, "x-amz-checksum-algorithm": "SHA256", "x-amz-storage-class": "STANDARD"}
    assert outcome(send(signed(headers | others))) == STORED
    expected = {name.lower(): value.replace("${filename}", "photo.jpg") for name, value in headers.items()}
    assert read().headers.items() >= expected.items()
    assert s3.get_object_tagging(Bucket=home, Key="name")["TagSet"] == [{"Key": "a", "Value": "b"}]


@pytest.mark.parametrize("filename", ["file.txt", r"C:\Program Files\directory1\file.txt", "../../file.txt"])
def test_only_the_last_part_of_the_filename_counts(send, signed, filename):
    fields = signed({"key": "in/${filename}"}, [{"key": "in/file.txt"}])
    assert send(form_body(fields, filename=filename)).headers["location"].endswith("/in/file.txt")


@pytest.mark.parametrize(("asked", "status"), [("200", 200), ("204", 204), ("404", 204), ("", 204), ("é", 204)])
def test_the_choice_of_status(send, signed, asked, status):
    answer = send(signed({"success_action_status": asked}))
    assert (answer.status, answer.body, answer.headers["etag"]) == (status, b"", f'"{ETAG}"')


def test_status_201_comes_with_a_document(home, send, signed):
    answer = send(signed({"key": "a&b", "success_action_status": "201"}))
    result = {each.tag.rpartition("}")[2]: each.text for each in ElementTree.fromstring(answer.body)}
    assert answer.status == 201
    assert result == {"Location": f"http://test:9000/{home}/a%26b", "Bucket": home, "Key": "a&b", "ETag": f'"{ETAG}"'}


@pytest.mark.parametrize("field", ["success_action_redirect", "redirect"])
@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("http://localhost/done", "http://localhost/done?{}"),
        ("https://localhost/é?a=%20#top", "https://localhost/%C3%A9?a=%20&{}#top"),
        ("http://localhost/\r\nset-cookie: a", "http://localhost/%0D%0Aset-cookie:%20a?{}"),
    ],
)
def test_a_redirect(home, send, signed, field, page, expected):
    answer = send(signed({"key": "a b&c", field: page, "success_action_status": "201"}))
    query = f"bucket={home}&key=a%20b%26c&etag=%22{ETAG}%22"
    assert (answer.status, answer.headers["location"]) == (303, expected.format(query))


@pytest.mark.parametrize("page", ["", "done.html", "javascript:alert(1)", "http://"])
def test_a_redirect_that_is_no_web_address_is_ignored(send, signed, page):
    assert outcome(send(signed({"success_action_redirect": page}))) == STORED


def test_a_failure_is_not_redirected(refusal, signed):
    assert refusal(signed({"success_action_redirect": "http://localhost/"}, life_s=-5)) == DENIED


@each_version
@pytest.mark.parametrize(
    ("condition", "field", "good", "bad"),
    [
        ({"acl": "private"}, "acl", "private", "public-read"),
        (["eq", "$x-amz-meta-a", "é"], "x-amz-meta-a", "é", "éé"),
        (["eq", "$x-amz-meta-a", "b"], "x-amz-meta-a", "b", "B"),
        (["StArTs-WiTh", "$X-AMZ-meta-a", "b/"], "x-amz-META-a", "b/c", "b"),
        (["starts-with", "$Content-Type", "image/"], "content-type", "image/png, image/gif", "image/png, text/html"),
        ({"success_action_status": 204}, "success_action_status", "204", "201"),
    ],
)
def test_conditions(send, refusal, signed, version, condition, field, good, bad):
    conditions = [{"key": "name"}, condition]
    assert refusal(signed({field: bad}, conditions, version)) == DENIED
    assert refusal(signed({}, conditions, version)) == DENIED
    assert outcome(send(signed({field: good}, conditions, version))) == STORED


def test_every_condition_on_a_field_must_hold(refusal, signed):
    assert refusal(signed({}, [["starts-with", "$key", "n"], ["starts-with", "$key", "no"]])) == DENIED


@each_version
def test_every_field_needs_a_condition(send, refusal, signed, version):
    for name in ("acl", "Content-Type", "x-amz-meta-a", "redirect", "x-hayrick-ttl", "submit"):
        assert refusal(signed(version=version) | {name: "1"}) == DENIED, name
    assert refusal(signed({}, [], version)) == DENIED
    assert outcome(send(signed(version=version) | {"X-Ignore-Me": "1"})) == STORED


@each_version
def test_a_policy_must_name_its_bucket(bucket, home, send, refusal, signed, version):
    assert refusal({"key": "name"} | getattr(Signer(), version)([{"key": "name"}])) == DENIED
    assert outcome(send(signed(version=version), path=f"/{bucket}")) == DENIED
    assert outcome(send(signed({"bucket": home}, version=version), path=f"/{bucket}")) == INVALID
    assert outcome(send(signed({"bucket": home}, version=version))) == STORED


@pytest.mark.parametrize("bounds", [(2, 4), ("2", "4"), (300_000, 300_002)])
def test_the_range_of_sizes_includes_its_ends(send, refusal, signed, bounds):
    fields, (least, most) = signed({}, [{"key": "name"}, ["content-length-range", *bounds]]), map(int, bounds)
    assert refusal(form_body(fields, bytes(least - 1))) == (400, "EntityTooSmall")
    assert refusal(form_body(fields, bytes(most + 1))) == (400, "EntityTooLarge")
    assert [outcome(send(form_body(fields, bytes(size)))) for size in (least, most)] == [STORED, STORED]


@each_version
def test_only_the_policy_says_how_long_a_form_lasts(send, refusal, signed, version):
    yesterday = Signer().later(-86_400)
    assert refusal(signed(version=version, signer=yesterday, life_s=86_395)) == DENIED
    assert outcome(send(signed(version=version, signer=yesterday, life_s=87_000))) == STORED


@each_version
def test_wrong_credentials(refusal, signed, version):
    good, wrong = signed(version=version), (403, "SignatureDoesNotMatch")
    assert refusal(signed(version=version, signer=Signer(secret_key="wrong"))) == wrong
    assert refusal(signed(version=version, signer=Signer(access_key="stranger"))) == (403, "InvalidAccessKeyId")
    assert refusal(good | {"policy": signed(version=version, life_s=900)["policy"]}) == wrong
    for name in good:
        assert refusal({other: good[other] for other in good if other != name}) == INVALID, name
        assert name == "key" or refusal(good | {name: "é"})[0] in (400, 403), name


def with_policy(text):
    return {"key": "name"} | Signer().v2_form_of(b64encode(text.encode()).decode())


def test_a_policy_may_be_written_as_in_the_manual_of_s3(home, send, read):
    """That is not quite JSON: its examples end lists with a comma, and it has two escapes of its own."""
    policy = rf"""{{ "expiration": "2099-12-01T12:00:00.000Z",
      "conditions": [ {{"bucket": "{home}" }}, ["eq", "$key", "\$,]\\$\v\",}}"],
      ],
    }}"""
    assert outcome(send(with_policy(policy) | {"key": '$,]\\$\v",}'})) == STORED
    assert read("$,]%5C$%0B%22,%7D").body == b"new"


@pytest.mark.parametrize(
    "policy",
    [
        "",
        "[]",
        "[" * 20_000,
        '{"expiration": "2099-01-01T00:00:00Z"}',
        '{"conditions": []}',
        '{"EXPIRATION": "2099-01-01T00:00:00Z", "conditions": []}',
        '{"expiration": "tomorrow", "conditions": []}',
        *(
            f'{{"expiration": "2099-01-01T00:00:00Z", "conditions": [{condition}]}}'
            for condition in (
                "{}",
                '"key"',
                '["eq", "$key"]',
                '["eq", "key", "name"]',
                '["ends-with", "$key", "e"]',
                '["content-length-range", 0]',
                '["content-length-range", -1, 9]',
                '["content-length-range", 0, "many"]',
            )
        ),
    ],
    ids=lambda policy: policy[-40:],
)
def test_a_malformed_policy(refusal, policy):
    assert refusal(with_policy(policy)) == (400, "InvalidPolicyDocument")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"key": ""}, INVALID),
        ({"key": "x" * 1025}, (400, "KeyTooLongError")),
        ({"Key": "other"}, INVALID),
        ({"acl": "everyone"}, INVALID),
        ({"content-md5": checksum("md5", b"other")}, (400, "BadDigest")),
        ({"x-amz-checksum-crc32": checksum("crc32", b"other")}, (400, "BadDigest")),
        ({"content-type": "a/b\r\nset-cookie: a"}, INVALID),
        ({"x-amz-meta-a": "b\r\nset-cookie: a"}, INVALID),
        ({"x-amz-meta-a: b": "c"}, INVALID),
        ({"tagging": "<Tagging>"}, (400, "MalformedXML")),
        ({"x-amz-server-side-encryption": "AES256"}, (501, "NotImplemented")),
        ({"x-ignore-a": "x" * 65_536}, (400, "MaxPostPreDataLengthExceededError")),
        ({f"x-ignore-{number}": "" for number in range(200)}, MALFORMED),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_fields(refusal, signed, fields, expected):
    assert refusal(signed(fields)) == expected


def test_a_malformed_body(refusal, signed):
    body = form_body(signed())
    for length in (0, 50, body.rindex(b"new") + 2, len(body) - 4):
        assert refusal(body[:length]) == MALFORMED, length
    for kind in ("", "application/x-www-form-urlencoded", "multipart/form-data", FORM_TYPE + "x"):
        assert refusal(body, {"content-type": kind}) == MALFORMED, kind
    assert refusal(form_body(signed(), None)) == (400, "IncorrectNumberOfFilesInPostRequest")
    assert refusal(form_body({}, after=signed().items())) == INVALID
    assert refusal(body, path="/no-such-bucket") == (404, "NoSuchBucket")


def test_an_unsigned_form_needs_a_bucket_that_anyone_may_write(s3, bucket, send, refusal):
    assert refusal({"key": "name"}) == DENIED
    assert refusal({"key": "name"}, SIGNED) == DENIED, "a browser adds a saved password to any page's request"
    s3.put_bucket_acl(Bucket=bucket, ACL="public-read-write")
    assert outcome(send({"key": "name"}, path=f"/{bucket}")) == STORED
    assert s3.get_object(Bucket=bucket, Key="name")["Body"].read() == b"new"


@each_version
def test_a_form_has_the_rights_that_its_signer_has_now(server, home, send, refusal, signed, version):
    with hayrick.open(server.url, access_key=ACCESS_KEY, secret_key=SECRET_KEY) as store:
        store.admin.add_user(user := f"user-{secrets.token_hex(6)}")
        key = store.admin.add_key(user)
        fields = signed(version=version, signer=Signer(key.access_key, key.secret_key))
        store.admin.grant(home, user, "read")
        assert refusal(fields) == DENIED
        store.admin.grant(home, user, "write")
        assert outcome(send(fields)) == STORED
