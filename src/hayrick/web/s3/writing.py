"""PutObject, and what it shares with the other ways to store an object."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import TypeVar

from hayrick import wire
from hayrick.catalog.edits import ABSENT
from hayrick.catalog.records import no_such_object
from hayrick.checksums import Algorithm, Checksum
from hayrick.errors import Error, Invalid
from hayrick.model import SECOND_NS, Bytes, Entry, check_time, each_valid
from hayrick.objects.box import Box
from hayrick.objects.heads import Small, Target
from hayrick.objects.uploads import Stream
from hayrick.web.conditions import CONDITIONS, check_write
from hayrick.web.incoming import attributes_of, plain_attributes
from hayrick.web.messages import Headers, Request, Response, whole_number
from hayrick.web.payload import Payload, verified
from hayrick.web.s3.acl import canned_acl
from hayrick.web.s3.call import Call, checksum_lines, done, quoted
from hayrick.web.s3.failures import s3_failure
from hayrick.web.s3.lifecycle import expiration_line
from hayrick.web.s3.tagging import tags_in_header
from hayrick.web.threads import Threads

T = TypeVar("T")

_MODIFIED = wire.MODIFIED_HEADER.encode()
_STORED_LINES = b"etag: %b\r\n" + _MODIFIED + b": %d\r\n"

TARGET_HEADERS = frozenset({b"x-amz-acl", b"x-amz-tagging", wire.METADATA_PREFIX.encode()})


def target_of(box: Box, call: Call) -> Target:
    headers = call.headers
    if (attributes := plain_attributes(headers)) is not None:
        return Target(call.bucket, call.name, attributes)
    time = call.text(_MODIFIED)
    modified_ns = None if time is None else check_time(whole_number(time, wire.MODIFIED_HEADER))
    acl = canned_acl(call)
    labels = None if acl == "private" else acl, tags_in_header(call)
    only_head = expected_head(box, call.bucket, call.name, headers)
    return Target(call.bucket, call.name, attributes_of(headers, with_metadata=True), modified_ns, only_head, *labels)


def expected_head(box: Box, bucket: str, name: bytes, headers: Headers) -> bytes | None:
    """For a conditional write: the head that met the conditions, which must still be there when it commits."""
    if CONDITIONS.isdisjoint(headers):
        return None
    if row := box.catalog.find(bucket, name):
        check_write(headers, quoted(row.etag), row.modified_ns // SECOND_NS)
        return row.head
    if b"if-match" in headers:
        raise no_such_object(bucket, name)
    return ABSENT


def put_small(box: Box, puts: Sequence[tuple[Call, bytes]]) -> list[Response]:
    """Many PutObjects whose bodies are all there, in one commit."""

    def checked(put: tuple[Call, bytes]) -> Small:
        call, body = put
        box.access.authorise(call.caller, "write", call.bucket)  # Again, now that the body is here.
        target = target_of(box, call)
        data, target.checksum = verified(call.headers, body, call.signer)
        return target, data

    def store(objects: list[Small]) -> list[Response | Error]:
        entries = zip(objects, box.names.put_many(objects), strict=True)
        return [entry if isinstance(entry, Error) else stored(box, target, entry) for (target, _), entry in entries]

    outcomes = zip(puts, each_valid(puts, checked, store), strict=True)
    return [s3_failure(each, call.resource) if isinstance(each, Error) else each for (call, _), each in outcomes]


async def put_object(box: Box, threads: Threads, call: Call, request: Request) -> Response:
    payload = payload_of(call)
    target = await threads.read(target_of, box, call)
    upload = await threads.read(box.names.begin_upload, target)
    return stored(box, target, await receive(threads, request.chunks(), payload, upload, upload.finish))


def payload_of(call: Call, wanted: Algorithm | None = None) -> Payload:
    if b"content-length" not in call.headers and b"transfer-encoding" not in call.headers:
        raise Invalid("An upload needs a Content-Length, or chunked transfer.", "MissingContentLength")
    return Payload(call.headers, call.signer, wanted)


async def receive(
    threads: Threads,
    chunks: AsyncIterator[bytes],
    payload: Payload,
    stream: Stream,
    finish: Callable[[Checksum | None, bytes | None], T],
) -> T:
    try:
        stream.check_size(payload.size or 0)
        async for chunk in chunks:
            for data in payload.feed(chunk):
                await _write(threads, stream, data)
        return await threads.write(finish, payload.finish(), payload.md5)
    except Exception:
        await threads.write(stream.abort)
        raise


def stored(box: Box, target: Target, entry: Entry) -> Response:
    head = _STORED_LINES % (quoted(entry.etag), entry.modified_ns)
    return done(head + checksum_lines(target.checksum) + expiration_of_new(box, target, entry.size))


def expiration_of_new(box: Box, target: Target, size: int) -> bytes:
    try:
        lifecycle = box.access.settings(target.bucket).lifecycle
    except Error:  # The object is stored, and the answer must say so.
        return b""
    return expiration_line(lifecycle, target.name, size, target.tags or {}, box.host.now_ns()) if lifecycle else b""


async def _write(threads: Threads, stream: Stream, data: Bytes) -> None:
    if stream.has_room_for(len(data)):
        stream.write(data)
    else:
        await threads.write(stream.write, data)
