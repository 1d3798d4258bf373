"""A request's body: takes off its framing, and holds it to every checksum and length that the request gives."""

import hashlib
import re
from base64 import b64decode

from hayrick import wire
from hayrick.checksums import ALGORITHMS, DIGEST_BYTES, Algorithm, Checksum, bad_digest, new_hasher
from hayrick.errors import Invalid, Unsupported
from hayrick.model import Bytes
from hayrick.web.auth.sigv4 import CONTENT_SHA256, UNSIGNED_PAYLOAD, ChunkSigner
from hayrick.web.aws_chunked import AwsChunked
from hayrick.web.messages import Headers, whole_number

CHECKSUM_HEADERS: dict[bytes, Algorithm] = {b"x-amz-checksum-" + each.encode(): each for each in ALGORITHMS}

_MD5, _OWN_TRAILER, _TRAILER = b"content-md5", wire.TRAILER_HEADER.encode(), b"x-amz-trailer"
_DECODED_LENGTH, _SDK_ALGORITHM = b"x-amz-decoded-content-length", b"x-amz-sdk-checksum-algorithm"
PAYLOAD_HEADERS = frozenset(
    {*CHECKSUM_HEADERS, CONTENT_SHA256, _MD5, _OWN_TRAILER, _TRAILER, _DECODED_LENGTH, _SDK_ALGORITHM}
)

_SIGNED_FORMS = (b"STREAMING-AWS4-HMAC-SHA256-PAYLOAD", b"STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER")
_UNSIGNED_FORM = b"STREAMING-UNSIGNED-PAYLOAD-TRAILER"
_is_sha256 = re.compile(rb"[0-9a-fA-F]{64}").fullmatch
_OWN_TRAILER_BYTES = DIGEST_BYTES["crc32c"]


class Payload:
    """Content-MD5 is left to whoever takes the data, since an upload works that digest out anyway."""

    def __init__(self, headers: Headers, signer: ChunkSigner | None = None, wanted: Algorithm | None = None) -> None:
        """`wanted` is worked out even if the request has no such checksum, and the request may have no other."""
        self.md5 = decode_digest(headers[_MD5], 16, "Content-MD5", "InvalidDigest") if _MD5 in headers else None
        form = headers.get(CONTENT_SHA256, UNSIGNED_PAYLOAD)
        self._frames = _frames_for(form, signer)
        self._expected_sha256 = form.lower() if _is_sha256(form) else None
        self._sha256 = hashlib.sha256() if self._expected_sha256 else None
        self._expected = given_checksum(headers)
        self._trailer = headers.get(_TRAILER, b"").lower()
        self._has_own_trailer = _OWN_TRAILER in headers
        if not self._frames and (self._trailer or _DECODED_LENGTH in headers):
            raise Invalid("An aws-chunked body needs x-amz-content-sha256 to name its form.", "InvalidRequest")
        if self._has_own_trailer and (self._frames or headers[_OWN_TRAILER].lower() != b"crc32c"):
            raise Unsupported(f"The only {wire.TRAILER_HEADER} is crc32c, on a body that is not aws-chunked.")
        self._algorithm = self._one_algorithm(headers, wanted)
        self._hasher = new_hasher(self._algorithm) if self._algorithm else None
        self.size = self._declared_size(headers)
        self._received = 0
        self._last_bytes = b""

    def feed(self, received: bytes) -> list[Bytes]:
        """Gives the data in it."""
        data: list[Bytes] = self._frames.feed(received) if self._frames else [received]
        if self._sha256:
            self._sha256.update(received)
        if self._has_own_trailer:
            joined = self._last_bytes + received
            data, self._last_bytes = [memoryview(joined)[:-_OWN_TRAILER_BYTES]], joined[-_OWN_TRAILER_BYTES:]
        for piece in data:
            self._received += len(piece)
            if self._hasher:
                self._hasher.update(piece)
        return data

    def finish(self) -> Checksum | None:
        """Raises unless all is as promised. Gives the checksum to store."""
        expected = [self._expected] if self._expected else []
        if self._frames:
            trailers = self._frames.finish()
            if list(trailers) != ([self._trailer] if self._trailer else []):
                raise Invalid("The body's trailers are not what x-amz-trailer announced.", "MalformedTrailerError")
            expected += filter(None, [given_checksum(trailers)])
            if self.size not in (None, self._received):
                raise Invalid(f"The body has {self._received} bytes of data, not {self.size}.", "IncompleteBody")
        if self._has_own_trailer:
            expected.append(Checksum("crc32c", self._last_bytes))
        if self._sha256 and self._sha256.hexdigest().encode() != self._expected_sha256:
            raise Invalid("The body does not match x-amz-content-sha256.", "XAmzContentSHA256Mismatch")
        checksum = Checksum(self._algorithm, self._hasher.digest()) if self._algorithm and self._hasher else None
        if expected.count(checksum) < len(expected):  # type: ignore[arg-type]
            raise bad_digest()
        return checksum

    def _one_algorithm(self, headers: Headers, wanted: Algorithm | None) -> Algorithm | None:
        named: set[Algorithm] = {wanted} if wanted else set()
        if self._expected:
            named.add(self._expected.algorithm)
        if self._trailer:
            named.add(algorithm_named(self._trailer.removeprefix(b"x-amz-checksum-")))
            if self._trailer not in CHECKSUM_HEADERS:
                raise Invalid("x-amz-trailer must name one checksum's header.", "InvalidRequest")
        if self._has_own_trailer:
            named.add("crc32c")
        if _SDK_ALGORITHM in headers and not named:
            named.add(algorithm_named(headers[_SDK_ALGORITHM]))
        if len(named) > 1:
            raise Invalid(f"One upload has one kind of checksum, not {' and '.join(sorted(named))}.", "InvalidRequest")
        return named.pop() if named else None

    def _declared_size(self, headers: Headers) -> int | None:
        if (size := headers.get(_DECODED_LENGTH if self._frames else b"content-length")) is None:
            return None
        return whole_number(size.decode("latin-1"), "length") - self._has_own_trailer * _OWN_TRAILER_BYTES


def verified(headers: Headers, body: Bytes, signer: ChunkSigner | None = None) -> tuple[Bytes, Checksum | None]:
    """For a body that is all there."""
    if PAYLOAD_HEADERS.isdisjoint(headers):
        return body, None
    payload = Payload(headers, signer)
    pieces = payload.feed(body)  # type: ignore[arg-type]  # Any of the kinds will do when there is only one.
    checksum, data = payload.finish(), pieces[0] if len(pieces) == 1 else b"".join(pieces)
    if payload.md5 not in (None, payload.md5 and hashlib.md5(data, usedforsecurity=False).digest()):
        raise bad_digest()
    return data, checksum


def given_checksum(headers: Headers) -> Checksum | None:
    if not (names := CHECKSUM_HEADERS.keys() & headers.keys()):
        return None
    if len(names) > 1:
        raise Invalid("A request can have only one x-amz-checksum header.", "InvalidRequest")
    name = names.pop()
    return parse_checksum(CHECKSUM_HEADERS[name], headers[name])


def parse_checksum(algorithm: Algorithm, text: bytes) -> Checksum:
    return Checksum(algorithm, decode_digest(text, DIGEST_BYTES[algorithm], algorithm.upper(), "InvalidRequest"))


def algorithm_named(name: bytes) -> Algorithm:
    if (algorithm := CHECKSUM_HEADERS.get(b"x-amz-checksum-" + name.lower())) is None:
        raise Unsupported(f"The checksums are {', '.join(ALGORITHMS).upper()}, not {name.decode('latin-1')!r}.")
    return algorithm


def decode_digest(text: bytes, length: int, what: str, code: str) -> bytes:
    try:
        digest = b64decode(text, validate=True)
    except ValueError:
        digest = b""
    if len(digest) != length:
        raise Invalid(f"A {what} must be {length} bytes in base64.", code)
    return digest


def _frames_for(form: bytes, signer: ChunkSigner | None) -> AwsChunked | None:
    if form == UNSIGNED_PAYLOAD or _is_sha256(form):
        return None
    if form == _UNSIGNED_FORM or (form in _SIGNED_FORMS and signer):
        return AwsChunked(signer)
    forms = b", ".join((UNSIGNED_PAYLOAD, _UNSIGNED_FORM, *_SIGNED_FORMS)).decode()
    raise Invalid(f"x-amz-content-sha256 must be a hex SHA-256 or one of {forms}. The last two need a signature.")
