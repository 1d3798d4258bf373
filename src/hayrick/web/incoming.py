"""What an upload's headers say: what to store beside it, and the checksums that it must match."""

import hashlib
from base64 import b64decode
from functools import lru_cache

from crc32c import crc32c

from hayrick import wire
from hayrick.errors import Invalid, Unsupported
from hayrick.model import STORED_HEADERS, Attributes, Bytes, make_attributes
from hayrick.web.messages import Headers, text_of

_CRC32C, _TRAILER, _MD5 = wire.CRC32C_HEADER.encode(), wire.TRAILER_HEADER.encode(), b"content-md5"
_CHECKSUM_HEADERS = frozenset({_CRC32C, _TRAILER, _MD5})
_STORED = frozenset(name.encode() for name in STORED_HEADERS)
_METADATA_PREFIX = wire.METADATA_PREFIX.encode()
_TTL = wire.TTL_HEADER.encode()
_PLAIN_HEADERS = _CHECKSUM_HEADERS | frozenset(
    b"accept accept-encoding authorization connection content-length content-type host user-agent".split()
)
_CRC_BYTES = 4


def refuse_unknown_headers(headers: Headers, known: tuple[bytes, ...] = (_CRC32C, b"x-amz-date")) -> None:
    """For writes. Ignoring x-amz-copy-source, say, would store an empty object over a good one."""
    for header in headers:
        if header.startswith(b"x-amz-") and not header.startswith(known):
            raise Unsupported(f"The header {header.decode()} is not supported here.")


def plain_attributes(headers: Headers) -> Attributes | None:
    """A shortcut past the two functions around it, for the usual upload: one whose headers give at most a type."""
    return _of_type(headers.get(b"content-type", b"")) if _PLAIN_HEADERS.issuperset(headers) else None


@lru_cache(maxsize=256)
def _of_type(content_type: bytes) -> Attributes:
    return attributes_of({b"content-type": content_type}, with_metadata=False)


def attributes_of(headers: Headers, *, with_metadata: bool) -> Attributes:
    if b"content-range" in headers:
        raise Invalid("An upload replaces the whole value, so it cannot have a Content-Range.")
    content_type = text_of(headers.get(b"content-type", b""), "content type")
    stored = metadata = None
    if not _STORED.isdisjoint(headers):
        stored = {name.decode(): text_of(headers[name], name.decode()) for name in sorted(_STORED & headers.keys())}
    if with_metadata:
        metadata = {
            name.removeprefix(_METADATA_PREFIX).decode(): text_of(value, "metadata")
            for name, value in headers.items()
            if name.startswith(_METADATA_PREFIX)
        }
    ttl = text_of(headers[_TTL], "time to live") if _TTL in headers else None
    return make_attributes(content_type, metadata, stored, ttl)


def bad_digest() -> Invalid:
    return Invalid("The bytes that arrived do not match their checksum, so nothing was stored.", "BadDigest")


class Checksums:
    """Takes a body a chunk at a time, and gives back the data in it."""

    def __init__(self, headers: Headers) -> None:
        self._expected_crc = _digest(headers, _CRC32C, _CRC_BYTES)
        self._expected_md5 = _digest(headers, _MD5, 16)
        self._has_trailer = _TRAILER in headers
        if self._has_trailer and headers[_TRAILER].lower() != b"crc32c":
            raise Unsupported(f"The only {wire.TRAILER_HEADER} is crc32c.")
        self._last_bytes = b""
        self._crc = 0
        self._md5 = hashlib.md5(usedforsecurity=False) if self._expected_md5 else None

    def feed(self, chunk: Bytes) -> Bytes:
        if self._has_trailer:
            joined = self._last_bytes + chunk
            chunk, self._last_bytes = memoryview(joined)[:-_CRC_BYTES], joined[-_CRC_BYTES:]
        self._crc = crc32c(chunk, self._crc)
        if self._md5:
            self._md5.update(chunk)
        return chunk

    def verify(self) -> None:
        crc = self._crc.to_bytes(_CRC_BYTES)
        if self._expected_crc not in (None, crc) or (self._has_trailer and self._last_bytes != crc):
            raise bad_digest()
        if self._md5 and self._expected_md5 != self._md5.digest():
            raise bad_digest()


def verified(headers: Headers, body: Bytes) -> Bytes:
    if _CHECKSUM_HEADERS.isdisjoint(headers):
        return body
    checksums = Checksums(headers)
    data = checksums.feed(body)
    checksums.verify()
    return data


def _digest(headers: Headers, name: bytes, length: int) -> bytes | None:
    if name not in headers:
        return None
    try:
        digest = b64decode(headers[name], validate=True)
    except ValueError:
        digest = b""
    if len(digest) != length:
        raise Invalid(f"The {name.decode()} header must be {length} bytes in base64.", "InvalidDigest")
    return digest
