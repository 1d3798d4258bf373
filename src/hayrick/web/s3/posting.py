"""POST Object: an upload from a browser's form."""

import re
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import quote, urlencode

from hayrick.errors import Invalid, TooLarge
from hayrick.limits import OBJECT_TAGS_MAX
from hayrick.model import STORED_HEADERS, encode_name
from hayrick.objects.box import Box
from hayrick.web.auth.authority import Authority
from hayrick.web.messages import Headers, Request, Response
from hayrick.web.payload import CHECKSUM_HEADERS, Payload
from hayrick.web.s3.call import Call
from hayrick.web.s3.form import Form
from hayrick.web.s3.post_policy import ANY_SIZE, allowed_sizes
from hayrick.web.s3.tagging import tags_in_document
from hayrick.web.s3.understood import refuse_other_headers
from hayrick.web.s3.writing import TARGET_HEADERS, receive, stored, target_of
from hayrick.web.s3.xml import xml_response
from hayrick.web.threads import Threads

_HEADER_FIELDS = ("content-type", "content-md5", *STORED_HEADERS)
_SIGNATURE_FIELDS = ("x-amz-algorithm", "x-amz-credential", "x-amz-signature", "x-amz-content-sha256")
_UNDERSTOOD = TARGET_HEADERS | {*CHECKSUM_HEADERS, b"x-amz-checksum-algorithm"}
_is_web_address = re.compile(r"https?://[^/\s]", re.IGNORECASE).match
_URL_MARKS = "%/:?#[]@!$&'()*+,;="


async def post_object(box: Box, threads: Threads, authority: Authority, call: Call, request: Request) -> Response:
    """Only the form says who sends it, since a browser adds a saved password to any page's request."""
    box.access.settings(call.bucket)
    form, chunks, first = Form(call.text(b"content-type") or ""), request.chunks(), []
    while form.filename is None:
        if (chunk := await anext(chunks, None)) is None:
            form.finish()
        first = form.feed(chunk or b"")
    if "key" not in form.fields:
        raise Invalid("The form needs a field named key, before the file.")
    if form.fields.get("bucket", call.bucket) != call.bucket:
        raise Invalid("The form's field bucket is not the bucket that it was sent to.")
    fields = {name: value.replace("${filename}", form.filename) for name, value in form.fields.items()}
    call.caller = authority.by_form(form.fields)
    sizes = allowed_sizes(fields | {"bucket": call.bucket}, box.host.now_ns()) if "policy" in fields else ANY_SIZE
    request.authorise_again = partial(box.access.authorise, call.caller, "write", call.bucket)
    request.authorise_again()

    call.name, call.headers = encode_name(fields["key"]), _as_headers(fields)
    target = await threads.read(target_of, box, call)
    if "tagging" in fields:
        target.tags = tags_in_document(fields["tagging"].encode(), OBJECT_TAGS_MAX)
    payload, upload = Payload(call.headers), await threads.read(box.names.begin_upload, target)
    entry = await receive(threads, _file(form, first, chunks, sizes), payload, upload, upload.finish)
    return _answer(
        call, fields, f'"{entry.etag}"', stored(box, target, entry).head.removesuffix(b"content-length: 0\r\n")
    )


def _as_headers(fields: dict[str, str]) -> Headers:
    headers = {
        name.encode(): value.encode()
        for name, value in fields.items()
        if name in _HEADER_FIELDS or (name.startswith(("x-amz-", "x-hayrick-ttl")) and name not in _SIGNATURE_FIELDS)
    }
    if "acl" in fields:
        headers[b"x-amz-acl"] = fields["acl"].encode()
    refuse_other_headers(headers, _UNDERSTOOD)
    if algorithm := headers.get(b"x-amz-checksum-algorithm"):
        headers[b"x-amz-sdk-checksum-algorithm"] = algorithm
    return headers


async def _file(form: Form, data: list[bytes], chunks: AsyncIterator[bytes], sizes: range) -> AsyncIterator[bytes]:
    size = 0
    while True:
        for piece in data:
            if (size := size + len(piece)) >= sizes.stop:
                raise TooLarge(f"The form's policy allows a file of up to {sizes.stop - 1} bytes.")
            yield piece
        if (chunk := await anext(chunks, None)) is None:
            break
        data = form.feed(chunk)
    form.finish()
    if size < sizes.start:
        raise Invalid(f"The form's policy wants a file of at least {sizes.start} bytes.", "EntityTooSmall")


def _answer(call: Call, fields: dict[str, str], etag: str, head: bytes) -> Response:
    name, redirect = call.name.decode(), fields.get("success_action_redirect") or fields.get("redirect", "")
    status, location = {"200": 200, "201": 201}.get(fields.get("success_action_status", ""), 204), call.url()
    if _is_web_address(redirect):
        page, mark, fragment = redirect.partition("#")
        query = urlencode({"bucket": call.bucket, "key": name, "etag": etag}, quote_via=quote)
        status, location = 303, f"{page}{'&' if '?' in page else '?'}{query}{mark}{fragment}"
    head += b"location: %b\r\n" % quote(location, safe=_URL_MARKS).encode()
    if status == 201:
        result = [("Location", location), ("Bucket", call.bucket), ("Key", name), ("ETag", etag)]
        return xml_response("PostResponse", result, head, status)
    return Response(status, head if status == 204 else head + b"content-length: 0\r\n")
