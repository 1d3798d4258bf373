"""The operations of a multipart upload."""

from contextlib import suppress
from email.utils import formatdate
from urllib.parse import quote
from xml.etree.ElementTree import Element

from hayrick.catalog.records import Completion, Multipart, no_such_multipart
from hayrick.checksums import ALGORITHMS, bad_digest, can_join
from hayrick.errors import Error, Invalid, NotFound, PreconditionFailed
from hayrick.limits import PARTS_MAX
from hayrick.model import SECOND_NS
from hayrick.objects.box import Box
from hayrick.objects.multiparts import ChosenPart, Plan
from hayrick.objects.uploads import PartUpload
from hayrick.web.messages import NO_CONTENT, Request, Response, page_limit, whole_number
from hayrick.web.payload import CHECKSUM_HEADERS, algorithm_named, parse_checksum
from hayrick.web.s3.call import Call, checksum_element, checksum_elements, checksum_line, checksum_type, done, quoted
from hayrick.web.s3.lifecycle import expiration_line
from hayrick.web.s3.writing import expected_head, payload_of, receive, target_of
from hayrick.web.s3.xml import Content, Elements, person, timestamp, xml_response
from hayrick.web.s3.xml_reading import allow_only, malformed, number_in, optional_text, read_xml, required_text
from hayrick.web.threads import Threads

_TYPE = b"x-amz-checksum-type"
_CHECKSUM_TAGS = {f"Checksum{algorithm.upper()}": algorithm for algorithm in ALGORITHMS}


def create_upload(box: Box, call: Call) -> Response:
    chosen, kind = call.headers.get(b"x-amz-checksum-algorithm"), (call.text(_TYPE) or "").upper()
    algorithm = algorithm_named(chosen) if chosen else None
    kinds = ["COMPOSITE"] * (algorithm != "crc64nvme") + ["FULL_OBJECT"] * can_join(algorithm) if algorithm else [""]
    if kind and kind not in kinds:
        fits = f"{algorithm.upper()} takes {' or '.join(kinds)}" if algorithm else "it needs x-amz-checksum-algorithm"
        raise Invalid(f"The checksum type {kind!r} does not fit: {fits}.", "InvalidRequest")
    composite = (kind or kinds[0]) == "COMPOSITE"
    multipart = box.multiparts.begin(target_of(box, call), call.caller, algorithm, composite=composite)
    head = _abort_lines(box, multipart)
    if algorithm:
        head += f"x-amz-checksum-algorithm: {algorithm.upper()}\r\nx-amz-checksum-type: {kind or kinds[0]}\r\n".encode()
    return xml_response("InitiateMultipartUploadResult", _named(multipart), head)


def begin_part(box: Box, call: Call) -> PartUpload:
    return box.multiparts.begin_part(
        _unfinished(box, call), whole_number(call.query.get("partNumber", ""), "partNumber")
    )


async def upload_part(box: Box, threads: Threads, call: Call, request: Request) -> Response:
    upload = await threads.read(begin_part, box, call)
    part = await receive(threads, request.chunks(), payload_of(call, upload.multipart.algorithm), upload, upload.finish)
    return done(b"etag: %b\r\n%b" % (quoted(part.md5.hex()), checksum_line(part.checksum)))


def complete_upload(box: Box, call: Call) -> Response:
    root = read_xml(call.body, "CompleteMultipartUpload", "CompletedMultipartUpload")
    allow_only(root, "Part")
    if not 1 <= len(root) <= PARTS_MAX:
        raise malformed(f"it must list between 1 and {PARTS_MAX} parts")
    where = call.bucket, call.name, _upload_id(call.query["uploadId"]), [_chosen(part) for part in root]
    if isinstance(outcome := box.multiparts.plan(*where), Plan):
        _check_whole(call, outcome)
        try:
            outcome = box.multiparts.complete(outcome, expected_head(box, call.bucket, call.name, call.headers))
        except (PreconditionFailed, NotFound):
            if not isinstance(outcome := box.multiparts.plan(*where), Completion):  # Else a repeat of this request won.
                raise
    result = [
        ("Location", call.url()),
        ("Bucket", call.bucket),
        ("Key", call.name.decode()),
        ("ETag", f'"{outcome.etag}"'),
    ]
    head = _expiration_of(box, call, outcome)
    return xml_response("CompleteMultipartUploadResult", result + checksum_elements(outcome.checksum), head)


def abort_upload(box: Box, call: Call) -> Response:
    box.multiparts.abort(_unfinished(box, call), call.caller)
    return NO_CONTENT


def list_parts(box: Box, call: Call) -> Response:
    multipart, limit = _unfinished(box, call), page_limit(call.query, "max-parts")
    after = whole_number(call.query.get("part-number-marker") or "0", "part-number-marker")
    found = box.catalog.multiparts.parts(multipart.id, min(max(after, 0), PARTS_MAX), limit + 1)
    parts = found[:limit]
    elements: list[tuple[str, Content]] = [
        *_named(multipart),
        *about(multipart),
        ("PartNumberMarker", after),
        ("NextPartNumberMarker", parts[-1].number if parts else after),
        ("MaxParts", limit),
        ("IsTruncated", len(found) > limit > 0),
    ]
    for part in parts:
        fields: Elements = [
            ("PartNumber", part.number),
            ("LastModified", timestamp(part.time_ns)),
            ("ETag", f'"{part.md5.hex()}"'),
            ("Size", part.size),
        ]
        elements.append(("Part", [*fields, *checksum_element(part.checksum)]))
    return xml_response("ListPartsResult", elements, _abort_lines(box, multipart))


def about(multipart: Multipart) -> Elements:
    algorithm = multipart.algorithm
    return [
        ("Initiator", person(multipart.user)),
        ("Owner", person(multipart.user)),
        ("StorageClass", "STANDARD"),
        ("ChecksumAlgorithm", algorithm and algorithm.upper()),
        ("ChecksumType", algorithm and ("COMPOSITE" if multipart.is_composite else "FULL_OBJECT")),
    ]


def _upload_id(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise no_such_multipart() from None


def _unfinished(box: Box, call: Call) -> Multipart:
    return box.multiparts.unfinished(call.bucket, call.name, _upload_id(call.query["uploadId"]))


def _named(multipart: Multipart) -> Elements:
    return [("Bucket", multipart.bucket), ("Key", multipart.name.decode()), ("UploadId", multipart.id.hex())]


def _chosen(part: Element) -> ChosenPart:
    allow_only(part, "PartNumber", "ETag", *_CHECKSUM_TAGS)
    given = [
        parse_checksum(algorithm, text.strip().encode())
        for tag, algorithm in _CHECKSUM_TAGS.items()
        if (text := optional_text(part, tag))
    ]
    if len(given) > 1:
        raise malformed("a part has one checksum")
    number = number_in(required_text(part, "PartNumber"), "PartNumber")
    return ChosenPart(number, required_text(part, "ETag").strip().strip('"').lower(), *given)


def _check_whole(call: Call, plan: Plan) -> None:
    """The checksum headers of a completion are about the object, not about the request's XML."""
    checksum, size = plan.completion.checksum, call.text(b"x-amz-mp-object-size")
    if size is not None and whole_number(size, "x-amz-mp-object-size") != plan.size:
        raise Invalid(f"The parts add up to {plan.size} bytes, not {size}.", "InvalidRequest")
    if checksum and (kind := call.text(_TYPE)) and kind.upper() != checksum_type(checksum):
        raise Invalid(f"The upload's checksum type is {checksum_type(checksum)}.", "BadDigest")
    for header in CHECKSUM_HEADERS.keys() & call.headers.keys():
        if checksum is None or checksum.algorithm != CHECKSUM_HEADERS[header]:
            raise Invalid(f"To have {header.decode()} checked, name it when creating the upload.", "InvalidRequest")
        if call.text(header) not in (str(checksum), str(checksum).partition("-")[0]):
            raise bad_digest()


def _expiration_of(box: Box, call: Call, completion: Completion) -> bytes:
    with suppress(Error):  # The object is stored, and the answer must say so.
        lifecycle = box.access.settings(call.bucket).lifecycle
        if lifecycle and (row := box.names.row(call.bucket, call.name)).etag == completion.etag:
            return expiration_line(lifecycle, row.name, row.size, row.tags, row.stored_ns)
    return b""


def _abort_lines(box: Box, multipart: Multipart) -> bytes:
    lifecycle = box.access.settings(multipart.bucket).lifecycle
    if not (due := lifecycle and lifecycle.abort(multipart.name.decode(), multipart.created_ns)):
        return b""
    date = formatdate(due[0] // SECOND_NS, usegmt=True)
    return f"x-amz-abort-date: {date}\r\nx-amz-abort-rule-id: {quote(due[1])}\r\n".encode()
