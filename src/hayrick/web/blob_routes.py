"""/v1/blobs: one blob at a time."""

from collections.abc import Sequence
from functools import lru_cache

from hayrick.accounts import Caller
from hayrick.errors import Error, Unsupported
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import SECOND_NS, Bytes, each_valid
from hayrick.objects.blobs import blob_draft
from hayrick.objects.box import Box
from hayrick.objects.meta import blob_meta
from hayrick.objects.reading import FRONT, needle_chunks
from hayrick.volume.address import ADDRESS_BYTES, unpack_address
from hayrick.volume.changes import Receipt
from hayrick.volume.needle import Draft, Needle
from hayrick.web.conditions import CONDITIONS, check_write
from hayrick.web.content import describe, fill, first_read_bytes, select, with_expiry
from hayrick.web.failures import native_failure
from hayrick.web.incoming import attributes_of, plain_attributes
from hayrick.web.messages import NO_CONTENT, Headers, Response, document
from hayrick.web.payload import CHECKSUM_HEADERS, verified

_ETAG = b'"%x-%x"'  # A needle's time and key: new with each replacement, and kept by compaction.
_STORED_BODY = b'{"id":"%b"}'
_STORED_HEAD = document(200, b"application/json", _STORED_BODY % bytes(2 * ADDRESS_BYTES)).head


class BlobRoutes:
    def __init__(self, box: Box, cache_control: str) -> None:
        self._blobs = box.blobs
        self._now_ns = box.host.now_ns

        @lru_cache(maxsize=1024)
        def description(meta: bytes) -> bytes:
            stored = blob_meta(meta)
            return describe(stored.content_type, {"cache-control": cache_control, **stored.headers})

        self._description = description
        self._plain_description = description(b"")

    def read(self, blob_id: str, headers: Headers, with_body: bool, wait: bool) -> Response:
        return self.respond(
            self._blobs.open(blob_id, first_read_bytes(headers, with_body), wait), headers, with_body, wait
        )

    def respond(self, needle: Needle, headers: Headers, with_body: bool, wait: bool) -> Response:
        time_ns, size = needle.time_ns, needle.size
        description = self._description(bytes(needle.meta)) if needle.meta else self._plain_description
        if needle.expires_ns:
            description = with_expiry(description, needle.expires_ns, self._now_ns())
        response, start, stop = select(headers, description, _ETAG % (time_ns, needle.key), time_ns, size)
        if with_body:
            if stop - start == size <= PIECE_BYTES_MAX:
                response.body = needle.data(wait)
            else:
                fill(response, needle_chunks(needle, start, stop, wait), stop - start, wait)
        return response

    def create(self, puts: Sequence[tuple[Headers, Bytes]]) -> list[Response]:
        outcomes = each_valid(puts, lambda put: _draft(*put), self._blobs.put_many)
        return [native_failure(each) if isinstance(each, Error) else _stored(201, each) for each in outcomes]

    def replace(self, blob_id: str, headers: Headers, body: Bytes) -> Response:
        return _stored(200, self._blobs.replace(blob_id, _draft(headers, body), self._version(blob_id, headers)))

    def delete(self, blob_id: str, headers: Headers, by: Caller) -> Response:
        _refuse_s3_headers(headers)
        self._blobs.delete(blob_id, self._version(blob_id, headers), by)
        return NO_CONTENT

    def _version(self, blob_id: str, headers: Headers) -> int | None:
        """For a conditional write: the version that met the conditions, which must still be there when it commits."""
        if CONDITIONS.isdisjoint(headers):
            return None
        needle = self._blobs.open(blob_id, FRONT)
        check_write(headers, _ETAG % (needle.time_ns, needle.key), needle.time_ns // SECOND_NS)
        return needle.time_ns


def _draft(headers: Headers, body: Bytes) -> Draft:
    if (attributes := plain_attributes(headers)) is not None:
        return blob_draft(verified(headers, body)[0], attributes)
    _refuse_s3_headers(headers)
    return blob_draft(verified(headers, body)[0], attributes_of(headers, with_metadata=False))


def _refuse_s3_headers(headers: Headers) -> None:
    """Ignoring x-amz-copy-source, say, would store an empty blob over a good one."""
    for header in headers:
        if header.startswith(b"x-amz-") and header not in CHECKSUM_HEADERS and header != b"x-amz-date":
            raise Unsupported(f"The header {header.decode()} is not supported here.")


def _stored(status: int, receipt: Receipt) -> Response:
    blob_id = receipt.address.hex().encode()
    etag = _ETAG % (receipt.time_ns, unpack_address(receipt.address)[1])
    head = b"".join((_STORED_HEAD, b"location: /v1/blobs/", blob_id, b"\r\netag: ", etag, b"\r\n"))
    return Response(status, head, _STORED_BODY % blob_id)
