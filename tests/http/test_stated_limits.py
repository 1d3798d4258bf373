"""The rows of docs/limits.md that are cheap to try: each at its limit, just past it, and far past it."""

import hashlib
import json
import secrets
from base64 import b64encode
from functools import partial
from urllib.parse import urlencode

import msgspec
import pytest

import hayrick
from hayrick.checksums import chunk_crcs
from hayrick.delivery import delivery_changes
from hayrick.limits import GiB, KiB, MiB
from hayrick.objects.settings import Settings
from hayrick.policy import policy_changes
from hayrick.server.options import Options, parse_zone
from tests.console.visitor import Visitor
from tests.http.talk import Client, Line, request
from tests.s3.signing import FORM_TYPE, Signer, form_body, message

HUGE = 10**18
LONG = 30_000  # As much as fits in a request's head.


class Tries:
    """Each method makes a request that has `n` of something, and gives the answer."""

    def __init__(self, server):
        self.server, self.client = server, Client(server.port)
        self.ask, self.bucket = self.client.ask, self.client.new_bucket()
        self.client.put(path := f"{self.bucket}/a", b"a")
        self.path, self.place = path, {"bucket": self.bucket[1:], "name": "b"}
        self.keys_tried = 0

    def bucket_name(self, n):
        return self.ask("PUT", "/" + f"x{secrets.token_hex(n)}"[:n])

    def name(self, n):
        return self.ask("PUT", f"{self.bucket}/{'n' * n}", b"")

    def metadata(self, n):
        return self.ask("PUT", self.path, b"", {"x-amz-meta-k": "v" * (n - 1)})

    def content_type(self, n):
        return self.ask("PUT", self.path, b"", {"content-type": "t" * n})

    def ttl_days(self, n):
        return self.ask("PUT", self.path, b"", {"x-hayrick-ttl": f"{n}d"})

    def ttl_us(self, n):
        return self.ask("PUT", self.path, b"", {"x-hayrick-ttl": f"{n / 1000}ms"})

    def batch_items(self, n):
        return self.ask("POST", "/v1/batch/get", json.dumps({"ids": [""] * n}))

    def batch_marks(self, n):
        return self.ask("POST", "/v1/batch/get", json.dumps({"ids": ["," * (n - 2)]}))

    def batch_object(self, n):
        body = msgspec.msgpack.encode({"items": [{"name": "a", "data": bytes(n)}]})
        answer = self.ask("POST", f"/v1/batch{self.bucket}/put", body, {"content-type": "application/msgpack"})
        return answer._replace(status=msgspec.msgpack.decode(answer.body)["results"][0]["status"])

    def places(self, n):
        return self.ask("POST", f"/v1/batch{self.bucket}/places", json.dumps({"limit": n}))

    def admin_body(self, n):
        return self._padded("POST", "/v1/admin/describe-delivery", b"{}", n)

    def user_name(self, n):
        return self.ask("POST", "/v1/admin/add-user", json.dumps({"name": secrets.token_hex(n)[:n]}))

    def keys(self, n):
        """Each call goes on from the last."""
        self.ask("POST", "/v1/admin/add-user", json.dumps({"name": (user := self.bucket[1:])}))
        more, self.keys_tried = n - self.keys_tried, n
        return [self.ask("POST", "/v1/admin/add-key", json.dumps({"user": user})) for _ in range(more)][-1]

    def album(self, n):
        return self.ask("POST", "/v1/batch/photos", json.dumps({"items": [{"data": "", "crc32c": 1}] * n}))

    def packet(self, n):
        fence, data = self.holder(1, name=str(n)).json()["fence"], bytes(n)
        body = data + chunk_crcs(memoryview(data), 9)
        answer = self._padded("POST", f"/v1/files/packet?fence={fence}&offset=0&length={n}", body, len(body))
        self.ask("POST", f"/v1/files/release?fence={fence}")
        return answer

    def holder(self, n, **more):
        query = self.place | {"opening": "append", "holder": "h" * n, "token": "t"} | more
        return self.ask("POST", f"/v1/files/open?{urlencode(query)}")

    def lease_token(self, n):
        return self.holder(1, token="t" * n)

    def owner(self, n):
        return self.ask("PUT", f"/webhdfs/v1{self.path}?op=SETOWNER&owner={'o' * n}")

    def group(self, n):
        return self.ask("PUT", f"/webhdfs/v1{self.path}?op=SETOWNER&group={'g' * n}")

    def renewer(self, n):
        return self.ask("GET", f"/webhdfs/v1/?op=GETDELEGATIONTOKEN&renewer={'r' * n}")

    def part_number(self, n):
        return self.ask("PUT", self._part(n), b"")

    def part_bytes(self, n):
        return self._announced("PUT", self._part(1), n)

    def parts_listed(self, n):
        parts = "".join(f"<Part><PartNumber>{at + 1}</PartNumber><ETag>{'0' * 32}</ETag></Part>" for at in range(n))
        return self._xml("POST", self._part(1).replace("partNumber=1&", ""), "CompleteMultipartUpload", parts)

    def deletes(self, n):
        return self._xml("POST", f"{self.bucket}?delete", "Delete", "<Object><Key>k</Key></Object>" * n)

    def buckets_page(self, n):
        return self.ask("GET", f"/?max-buckets={n}")

    def object_tags(self, n):
        return self._tags(self.path, [(at, "") for at in range(n)])

    def bucket_tags(self, n):
        return self._tags(self.bucket, [(at, "") for at in range(n)])

    def tag_key(self, n):
        return self._tags(self.path, [("é" * n, "")])

    def tag_value(self, n):
        return self._tags(self.path, [("k", "é" * n)])

    def cors_rules(self, n):
        rule = "<CORSRule><AllowedOrigin>*</AllowedOrigin><AllowedMethod>GET</AllowedMethod></CORSRule>"
        return self._xml("PUT", f"{self.bucket}?cors", "CORSConfiguration", rule * n)

    def lifecycle_rules(self, n):
        rule = "<Rule><Status>Disabled</Status><Prefix/><Expiration><Days>1</Days></Expiration></Rule>"
        return self._xml("PUT", f"{self.bucket}?lifecycle", "LifecycleConfiguration", rule * n)

    def clock_minutes(self, n):
        return Signer().later(60 * n).v4_header(message("GET", self.path)).send(self.server.port)

    def presigned_s(self, n):
        return Signer().v4_url(message("GET", self.path), n).send(self.server.port)

    def xml_bytes(self, n):
        return self._padded("PUT", f"{self.path}?tagging", b"<Tagging><TagSet/></Tagging>", n)

    def xml_list_bytes(self, n):
        return self._padded("POST", f"{self.bucket}?delete", b"<Delete><Object><Key>k</Key></Object></Delete>", n)

    def xml_levels(self, n):
        return self._xml("PUT", f"{self.path}?tagging", "Tagging", "<TagSet/>" + "<a>" * (n - 1) + "</a>" * (n - 1))

    def xml_elements(self, n):
        return self._xml("PUT", f"{self.path}?tagging", "Tagging", "<TagSet/>" + "<a/>" * (n - 2))

    def form_fields(self, n):
        return self._form(lambda fields: {f"x-ignore-{at}": "" for at in range(n - len(fields))})

    def form_bytes(self, n):
        def filler(fields):
            return {"x-ignore-a": "v" * (n - len("x-ignore-a") - sum(map(len, [*fields, *fields.values()])))}

        return self._form(filler)

    def share_s(self, n):
        return self.share_ms(1000 * n)

    def share_ms(self, n):
        return Visitor(self.server.url).signed_in().do("share", {"life": f"{n}ms"}, **self.place | {"name": "a"})

    def console_form(self, n):
        return self._announced("POST", "/ui/login", n)

    def blob(self, n):
        return self._announced("POST", "/v1/blobs", n)

    def photo(self, n):
        return self._announced("POST", "/v1/photos", n)

    def batch_bytes(self, n):
        return self._announced("POST", "/v1/batch/put", n)

    def album_bytes(self, n):
        return self._announced("POST", "/v1/batch/photos", n)

    def _announced(self, method, path, length):
        """The server says whether it will take the body, which is never sent."""
        with Line(self.server.port) as line:
            return line.ask(request(method, path, None, {"content-length": length, "expect": "100-continue"}))

    def _padded(self, method, path, body, length):
        refusal = self._announced(method, path, length)
        return refusal if refusal.status >= 400 else self._digested(method, path, body.ljust(length))

    def _digested(self, method, path, body):
        digest = {} if path.startswith("/v1/") else {"content-md5": b64encode(hashlib.md5(body).digest())}
        return self.ask(method, path, body, digest)

    def _xml(self, method, path, root, content):
        return self._digested(method, path, f"<{root}>{content}</{root}>".encode())

    def _tags(self, path, pairs):
        tags = "".join(f"<Tag><Key>{key}</Key><Value>{value}</Value></Tag>" for key, value in pairs)
        return self._xml("PUT", f"{path}?tagging", "Tagging", f"<TagSet>{tags}</TagSet>")

    def _part(self, number):
        begun = self.ask("POST", f"{self.path}?uploads").body.decode()
        return f"{self.path}?partNumber={number}&uploadId={begun.split('UploadId>')[1][:-2]}"

    def _form(self, filler):
        fields = {"key": "a"} | Signer().v4_form([{"bucket": self.bucket[1:]}, {"key": "a"}])
        body = form_body(fields | filler(fields))
        return Client(self.server.port, {}).ask("POST", self.bucket, body, {"content-type": FORM_TYPE})


# The most that is taken, one that is far beyond, and the refusal's status and words.
REQUESTS = [
    (Tries.blob, 64 * MiB, HUGE, 413, "64 MiB"),
    (Tries.name, 1024, LONG, 400, "1024"),
    (Tries.bucket_name, 63, LONG, 400, "3 to 63"),
    (Tries.bucket_name, 3, 1, 400, "3 to 63"),
    (Tries.metadata, 2 * KiB, LONG, 400, "2048"),
    (Tries.content_type, KiB, LONG, 400, "1024"),
    (Tries.ttl_days, 36_500, HUGE, 400, "100 years"),
    (Tries.ttl_us, 1000, 0, 400, "1ms"),
    (Tries.batch_items, 10_000, 1_000_000, 400, "10000"),
    (Tries.batch_marks, 10**6, 8 * 10**6, 400, "1,000,000 commas"),
    (Tries.batch_bytes, 32 * MiB, HUGE, 413, "32 MiB"),
    (Tries.batch_object, 8 * MiB, 16 * MiB, 413, "8388608"),
    (Tries.places, 10_000, HUGE, 400, "10000"),
    (Tries.admin_body, 64 * KiB, HUGE, 413, "64 KiB"),
    (Tries.user_name, 64, LONG, 400, "64"),
    (Tries.keys, 100, 120, 400, "100 keys"),
    (Tries.photo, 64 * MiB, HUGE, 413, "64 MiB"),
    (Tries.album, 1000, 100_000, 413, "1000 photos"),
    (Tries.album_bytes, 256 * MiB, HUGE, 413, "256 MiB"),
    (Tries.packet, 4 * MiB, 16 * MiB, 413, "for a packet"),
    (Tries.holder, 200, LONG, 400, "200 characters"),
    (Tries.lease_token, 200, LONG, 400, "200 characters"),
    (Tries.owner, 200, LONG, 400, "200 characters"),
    (Tries.group, 200, LONG, 400, "200 characters"),
    (Tries.renewer, 200, LONG, 400, "200 characters"),
    (Tries.part_number, 10_000, HUGE, 400, "10000"),
    (Tries.part_bytes, 5 * GiB, HUGE, 400, "5 GiB"),
    (Tries.deletes, 1000, 40_000, 400, "1000 objects"),
    (Tries.buckets_page, 10_000, HUGE, 400, "10000"),
    (Tries.object_tags, 10, 10_000, 400, "10 tags"),
    (Tries.bucket_tags, 50, 10_000, 400, "50 tags"),
    (Tries.tag_key, 128, 200_000, 400, "128 characters"),
    (Tries.tag_value, 256, 200_000, 400, "256"),
    (Tries.cors_rules, 100, 5000, 400, "100 rules"),
    (Tries.lifecycle_rules, 1000, 5000, 400, "1000 rules"),
    (Tries.clock_minutes, 15, 10**7, 403, "900 s"),
    (Tries.presigned_s, 604_800, HUGE, 400, "a week"),
    (Tries.xml_bytes, 512 * KiB, HUGE, 400, "512 KiB"),
    (Tries.xml_list_bytes, 8 * MiB, HUGE, 400, "8 MiB"),
    (Tries.xml_levels, 16, 50_000, 400, "16 levels"),
    (Tries.xml_elements, 100_000, 130_000, 400, "100000 elements"),
    (Tries.form_fields, 200, 10_000, 400, "200 fields"),
    (Tries.form_bytes, 64 * KiB, MiB, 400, "64 KiB"),
    (Tries.share_s, 604_800, 10**9, 400, "1 second to 7 days"),
    (Tries.share_ms, 1000, 1, 400, "1 second to 7 days"),
    (Tries.console_form, 512 * KiB, HUGE, 413, "512 KiB"),
]


def one_past(limit, far):
    return limit + (1 if far > limit else -1)


@pytest.mark.parametrize(
    ("attempt", "limit", "far", "status", "words"), REQUESTS, ids=[f"{row[0].__name__} {row[1]}" for row in REQUESTS]
)
def test_a_request(server, attempt, limit, far, status, words):
    tries = Tries(server)
    assert (answer := attempt(tries, limit)).status < 300, answer.body[:500]
    for beyond in one_past(limit, far), far:
        answer = attempt(tries, beyond)
        assert answer.status == status and words.encode() in answer.body, (beyond, answer.status, answer.body[-500:])


def test_parts_in_a_completion(server):
    """None was uploaded, which is noticed only once their number has passed."""
    tries = Tries(server)
    for count, words in (10_000, b">InvalidPart<"), (10_001, b"10000 parts"), (30_000, b"10000 parts"):
        assert (answer := tries.parts_listed(count)).status == 400 and words in answer.body, answer.body


def delivery(field, spell, n):
    delivery_changes({field: spell(n)})


SETTINGS = {
    "volume size": (Settings, 128 * GiB, HUGE, "128 GiB"),
    "least volume size": (Settings, 64 * KiB, 0, "64 KiB"),
    "workers": (lambda n: Options(workers=n), 1024, HUGE, "1024"),
    "decoders": (lambda n: Settings(decoders=n), 1024, HUGE, "1024"),
    "copies": (lambda n: Settings(cluster_changes={"copies": n}), 16, HUGE, "16"),
    "dead after": (lambda n: Settings(cluster_changes={"dead_after_ns": n}), 10**9, 0, "1s"),
    "zone": (lambda n: parse_zone("z" * n), 100, 10**6, "100 characters"),
    "sizes": (partial(delivery, "photo_sizes", lambda n: {f"s{at}": 1 for at in range(n)}), 16, 10**4, "16 sizes"),
    "edge": (partial(delivery, "photo_sizes", lambda n: {"s": n}), 8192, HUGE, "8192"),
    "cache nodes": (partial(delivery, "cache", lambda n: ["localhost"] * n), 256, 10**5, "256"),
    "gateways": (partial(delivery, "gateways", lambda n: ["localhost"] * n), 256, 10**5, "256"),
    "cache ttl": (partial(delivery, "cache_ttl", str), 30 * 86_400, HUGE, "30d"),
    "least cache ttl": (partial(delivery, "cache_ttl", "{}ms".format), 1000, 0, "1s"),
    "lease": (lambda n: policy_changes(lease_soft=f"{n}ms"), 100, 1, "0.1s"),
}


@pytest.mark.parametrize(("attempt", "limit", "far", "words"), SETTINGS.values(), ids=SETTINGS)
def test_a_setting(attempt, limit, far, words):
    attempt(limit)
    for beyond in one_past(limit, far), far:
        with pytest.raises(hayrick.Invalid, match=words):
            attempt(beyond)


def test_urls_given_to_a_client(server):
    hayrick.open(",".join([server.url] * 256)).close()
    for count in 257, 10**5:
        with pytest.raises(hayrick.Invalid, match="256 URLs"):
            hayrick.open(",".join([server.url] * count))
