"""Signs requests from AWS's description, sharing no code with the server, so that a test can then spoil any part."""

import hashlib
import hmac
import json
import secrets
import time
from base64 import b64encode
from dataclasses import dataclass, field, replace
from email.utils import formatdate
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import anycrc

from tests.http.talk import Client
from tests.support.server import ACCESS_KEY, SECRET_KEY

ALGORITHM = "AWS4-HMAC-SHA256"
UNSIGNED_TRAILER = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
SIGNED_CHUNKS = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
SIGNED_TRAILER = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
FORMS = {"unsigned-trailer": UNSIGNED_TRAILER, "signed": SIGNED_CHUNKS, "signed-trailer": SIGNED_TRAILER}
CRCS = {"crc32": ("CRC32", 4), "crc32c": ("CRC32-ISCSI", 4), "crc64nvme": ("CRC64-NVME", 8)}
ODD_NAMES = ["%x", "a%2Fb", "a+b", "a b", "a?b#c", "a//b", "a/./b", "a/../b", "dir/", "é", "e\u0301", "~!*'()=&;:@,$"]
BOUNDARY = "----boundary7MA4YWxk"
FORM_TYPE = f"multipart/form-data; boundary={BOUNDARY}"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def checksum(algorithm, data):
    if algorithm not in CRCS:
        return b64encode(hashlib.new(algorithm, data).digest()).decode()
    model, size = CRCS[algorithm]
    return b64encode((anycrc.Model(model).calc(data) if data else 0).to_bytes(size)).decode()


def outcome(answer):
    """The status, with the code in the error's XML if there is one."""
    return answer.status, ElementTree.fromstring(answer.body).findtext("Code") if answer.status >= 400 else None


def bucket_on(client):
    client.create_bucket(Bucket=(name := f"bucket-{secrets.token_hex(6)}"))
    return name


@dataclass(frozen=True)
class Message:
    method: str
    path: str  # As on the wire.
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None

    @property
    def url(self):
        return self.path + (f"?{urlencode(self.query, quote_via=quote)}" if self.query else "")

    def but(self, query=None, headers=None, **parts):
        """A value of None removes a parameter or a header."""
        query, headers = (
            {name: value for name, value in (old | (new or {})).items() if value is not None}
            for old, new in ((self.query, query), (self.headers, headers))
        )
        return replace(self, query=query, headers=headers, **parts)

    def send(self, port):
        return Client(port, {}).ask(self.method, self.url, self.body, self.headers)


def message(method, path, body=None, headers=None, query=None):
    return Message(method, path, query or {}, {"host": "test:9000"} | (headers or {}), body)


@dataclass(frozen=True)
class Signer:
    access_key: str = ACCESS_KEY
    secret_key: str = SECRET_KEY
    time_s: int = field(default_factory=lambda: int(time.time()))
    region: str = "us-east-1"

    @property
    def timestamp(self):
        return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self.time_s))

    @property
    def scope(self):
        return f"{self.timestamp[:8]}/{self.region}/s3/aws4_request"

    @property
    def credential(self):
        return f"{self.access_key}/{self.scope}"

    def later(self, by_s):
        return replace(self, time_s=self.time_s + by_s)

    def v4_header(self, request, date_header="x-amz-date"):
        added = {date_header: self.timestamp, "x-amz-content-sha256": sha256(request.body or b"")}
        request = request.but(headers=added | request.headers)
        names = ";".join(sorted(request.headers))
        signature = self._v4_request(request, request.headers["x-amz-content-sha256"])
        fields = f"Credential={self.credential}, SignedHeaders={names}, Signature={signature}"
        return request.but(headers={"authorization": f"{ALGORITHM} {fields}"})

    def v4_url(self, request, life_s=600):
        request = request.but(
            query={
                "X-Amz-Algorithm": ALGORITHM,
                "X-Amz-Credential": self.credential,
                "X-Amz-Date": self.timestamp,
                "X-Amz-Expires": str(life_s),
                "X-Amz-SignedHeaders": ";".join(sorted(request.headers)),
            }
        )
        return request.but(query={"X-Amz-Signature": self._v4_request(request, "UNSIGNED-PAYLOAD")})

    def v2_header(self, request):
        request = request.but(headers={"date": formatdate(self.time_s, usegmt=True)})
        signature = self._v2_request(request, "" if "x-amz-date" in request.headers else request.headers["date"])
        return request.but(headers={"authorization": f"AWS {self.access_key}:{signature}"})

    def v2_url(self, request, life_s=600):
        expires = str(self.time_s + life_s)
        signature = self._v2_request(request, expires)
        return request.but(query={"AWSAccessKeyId": self.access_key, "Expires": expires, "Signature": signature})

    def chunked(self, request, form, algorithm="crc32", chunk_bytes=65536, claimed=None, trailer_end="\r\n"):
        """The request with its body in that aws-chunked form. `claimed` takes the place of the true checksum."""
        data, name = request.body, f"x-amz-checksum-{algorithm}"
        value = claimed or checksum(algorithm, data)
        headers = {"x-amz-content-sha256": form, "x-amz-decoded-content-length": str(len(data))}
        headers |= {"content-encoding": "aws-chunked"} | ({name: value} if form == SIGNED_CHUNKS else {})
        headers |= {} if form == SIGNED_CHUNKS else {"x-amz-trailer": name}
        request = self.v4_header(request.but(headers=headers | request.headers))
        signature, frames = request.headers["authorization"][-64:], []
        for piece in [*(data[at : at + chunk_bytes] for at in range(0, len(data), chunk_bytes)), b""]:
            signature = self._v4_lines("-PAYLOAD", signature, sha256(b""), sha256(piece))
            extension = "" if form == UNSIGNED_TRAILER else f";chunk-signature={signature}"
            frames += [f"{len(piece):x}{extension}\r\n".encode(), piece and piece + b"\r\n"]
        trailers = "" if form == SIGNED_CHUNKS else f"{name}:{value}{trailer_end}"
        if form == SIGNED_TRAILER:
            signature = self._v4_lines("-TRAILER", signature, sha256(f"{name}:{value}\n".encode()))
            trailers += f"x-amz-trailer-signature:{signature}\r\n"
        return request.but(body=b"".join(frames) + trailers.encode() + b"\r\n")

    def v4_form(self, conditions, life_s=600):
        """The fields that sign a form."""
        fields = {"x-amz-algorithm": ALGORITHM, "x-amz-credential": self.credential, "x-amz-date": self.timestamp}
        policy = self._policy([*conditions, *({name: value} for name, value in fields.items())], life_s)
        return fields | {"policy": policy, "x-amz-signature": self._v4(policy)}

    def v2_form(self, conditions, life_s=600):
        return self.v2_form_of(self._policy(conditions, life_s))

    def v2_form_of(self, policy):
        return {"AWSAccessKeyId": self.access_key, "policy": policy, "signature": self._v2(policy)}

    def _policy(self, conditions, life_s):
        expiration = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(self.time_s + life_s))
        return b64encode(json.dumps({"expiration": expiration, "conditions": conditions}).encode()).decode()

    def _v4_request(self, request, payload):
        pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in request.query.items())
        names = sorted(request.headers)
        headers = "".join(f"{name}:{' '.join(request.headers[name].split())}\n" for name in names)
        lines = request.method, request.path, "&".join(map("=".join, pairs)), headers, ";".join(names), payload
        return self._v4_lines("", sha256("\n".join(lines).encode()))

    def _v4_lines(self, kind, *lines):
        return self._v4("\n".join([ALGORITHM + kind, self.timestamp, self.scope, *lines]))

    def _v4(self, text):
        key = f"AWS4{self.secret_key}".encode()
        for part in [*self.scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex()

    def _v2_request(self, request, date):
        headers = request.headers
        own = [f"{name}:{headers[name]}" for name in sorted(headers) if name.startswith("x-amz-")]
        signed = [name for name in sorted(request.query) if name.startswith(("response-", "acl", "upload", "version"))]
        query = "&".join(f"{name}={request.query[name]}".removesuffix("=") for name in signed)
        bucket, in_domain, _ = headers["host"].partition(".s3.")
        resource = (f"/{bucket}" if in_domain else "") + request.path + (query and f"?{query}")
        lines = request.method, headers.get("content-md5", ""), headers.get("content-type", ""), date, *own, resource
        return self._v2("\n".join(lines))

    def _v2(self, text):
        return b64encode(hmac.digest(self.secret_key.encode(), text.encode(), "sha1")).decode()


def form_body(fields, data=b"new", filename="photo.jpg", after=()):
    """As a browser sends it. `fields` is a dict or pairs. With `data=None` it has no file."""
    pairs = fields.items() if isinstance(fields, dict) else fields
    file = [] if data is None else [(f'"file"; filename="{filename}"\r\nContent-Type: image/jpeg', data)]
    before, after = ([(f'"{name}"', value.encode()) for name, value in each] for each in (pairs, after))
    parts = (
        f"--{BOUNDARY}\r\nContent-Disposition: form-data; name={name}\r\n\r\n".encode() + value + b"\r\n"
        for name, value in [*before, *file, *after]
    )
    return b"".join(parts) + f"--{BOUNDARY}--\r\n".encode()
