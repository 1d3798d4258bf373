"""/BUCKET/NAME: one object at a time, in S3's shape."""

from collections.abc import Sequence
from functools import lru_cache

from hayrick import wire
from hayrick.catalog.edits import ABSENT
from hayrick.errors import Error
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import SECOND_NS, Bytes, Entry, check_time, each_valid, encode_name
from hayrick.objects.box import Box
from hayrick.objects.heads import Small, Target
from hayrick.web.conditions import CONDITIONS, check_write
from hayrick.web.content import describe, fill, first_read_bytes, select, with_expiry
from hayrick.web.failures import s3_failure
from hayrick.web.incoming import Checksums, attributes_of, plain_attributes, refuse_unknown_headers, verified
from hayrick.web.messages import NO_CONTENT, Headers, Request, Response, path_text, whole_number
from hayrick.web.threads import Threads

_MODIFIED = wire.MODIFIED_HEADER.encode()
_UNDERSTOOD_AMZ_HEADERS = (wire.METADATA_PREFIX.encode(), wire.CRC32C_HEADER.encode(), b"x-amz-date")


def split_path(path: bytes) -> tuple[str, str]:
    """The bucket and the name; either may be empty."""
    bucket, _, name = path[1:].partition(b"/")
    return path_text(bucket), path_text(name)


class ObjectRoutes:
    def __init__(self, box: Box, threads: Threads) -> None:
        self._names = box.names
        self._catalog = box.catalog
        self._threads = threads
        self._now_ns = box.host.now_ns

    def read(self, path: bytes, headers: Headers, with_body: bool, wait: bool) -> Response:
        bucket, name = split_path(path)
        found = self._names.open(bucket, encode_name(name), first_read_bytes(headers, with_body), wait)
        row, attributes = found.row, found.attributes
        if attributes.metadata or attributes.headers:
            metadata = {wire.METADATA_PREFIX + key: value for key, value in attributes.metadata.items()}
            description = describe(attributes.content_type, attributes.headers | metadata)
        else:
            description = _describe_type(attributes.content_type)
        description += b"%b: %d\r\n" % (_MODIFIED, row.modified_ns)
        if row.expires_ns:
            description = with_expiry(description, row.expires_ns, self._now_ns())
        response, start, stop = select(headers, description, _quoted(row.etag), row.modified_ns, row.size)
        if with_body and stop - start == row.size <= PIECE_BYTES_MAX:
            response.body = found.whole(wait)
        elif with_body:
            fill(response, found.chunks(start, stop, wait), stop - start, wait)
        return response

    def put_small(self, puts: Sequence[tuple[bytes, Headers, Bytes]]) -> list[Response]:
        def checked(put: tuple[bytes, Headers, Bytes]) -> Small:
            path, headers, body = put
            return self._target(path, headers), verified(headers, body)

        outcomes = each_valid(puts, checked, self._names.put_many)
        return [s3_failure(each) if isinstance(each, Error) else _stored(each) for each in outcomes]

    async def put(self, request: Request) -> Response:
        checksums = Checksums(request.headers)
        upload = await self._threads.read(lambda: self._names.begin_upload(self._target(request.path, request.headers)))
        try:
            async for chunk in request.chunks():
                data = checksums.feed(chunk)
                if upload.has_room_for(len(data)):
                    upload.write(data)
                else:
                    await self._threads.write(upload.write, data)
            checksums.verify()
            return _stored(await self._threads.write(upload.finish))
        except Exception:
            await self._threads.write(upload.abort)
            raise

    def delete(self, path: bytes, headers: Headers) -> Response:
        bucket, name = split_path(path)
        encoded = encode_name(name)
        self._names.delete(bucket, encoded, self._version(bucket, encoded, headers))
        return NO_CONTENT

    def _target(self, path: bytes, headers: Headers) -> Target:
        bucket, name = split_path(path)
        encoded = encode_name(name)
        if (attributes := plain_attributes(headers)) is not None:
            return Target(bucket, encoded, attributes)
        refuse_unknown_headers(headers, _UNDERSTOOD_AMZ_HEADERS)
        time = headers.get(_MODIFIED)
        modified_ns = None if time is None else check_time(whole_number(time.decode("latin-1"), wire.MODIFIED_HEADER))
        attributes = attributes_of(headers, with_metadata=True)
        return Target(bucket, encoded, attributes, modified_ns, self._version(bucket, encoded, headers))

    def _version(self, bucket: str, name: bytes, headers: Headers) -> bytes | None:
        """For a conditional write: the head that met the conditions, which must still be there when it commits."""
        if CONDITIONS.isdisjoint(headers):
            return None
        if row := self._catalog.find(bucket, name):
            check_write(headers, _quoted(row.etag), row.modified_ns // SECOND_NS)
            return row.head
        check_write(headers, None, 0)
        return ABSENT


@lru_cache(maxsize=256)
def _describe_type(content_type: str) -> bytes:
    return describe(content_type, {})


def _quoted(etag: str) -> bytes:
    return b'"%b"' % etag.encode()


def _stored(entry: Entry) -> Response:
    lines = b"etag: %b\r\n%b: %d\r\ncontent-length: 0\r\n"
    return Response(200, lines % (_quoted(entry.etag), _MODIFIED, entry.modified_ns))
