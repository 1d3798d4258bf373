"""The table of operations: how each is recognised, which right it takes, and what it understands."""

from collections.abc import Awaitable, Callable, Set
from typing import Literal

from msgspec import Struct

from hayrick.errors import Unsupported
from hayrick.limits import XML_BYTES_MAX, XML_SETTINGS_BYTES_MAX
from hayrick.objects.box import Box
from hayrick.objects.rights import Right
from hayrick.web.conditions import CONDITIONS
from hayrick.web.failures import MethodNotAllowed
from hayrick.web.incoming import USUAL_HEADERS
from hayrick.web.messages import Request, Response
from hayrick.web.payload import PAYLOAD_HEADERS
from hayrick.web.s3 import acl, buckets, copying, cors, deleting, lifecycle, listing, multipart, reading, tagging
from hayrick.web.s3.call import Call, check_version
from hayrick.web.s3.understood import refuse_other_headers
from hayrick.web.s3.writing import TARGET_HEADERS, put_object
from hayrick.web.threads import Threads

Level = Literal["service", "bucket", "object"]


class Operation(Struct, frozen=True, eq=False):
    # Without a right it asks by itself: the answer hangs on an object's ACL, a form or a bucket's name.
    right: Right | None
    run: Callable[[Box, Call], Response] | None = None  # In a thread, with the whole body.
    parameters: Set[str] = frozenset()
    headers: Set[bytes] = PAYLOAD_HEADERS
    body_bytes_max: int = XML_SETTINGS_BYTES_MAX
    stream: Callable[[Box, Threads, Call, Request], Awaitable[Response]] | None = None


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _amz(text: bytes, *more: Set[bytes]) -> frozenset[bytes]:
    return frozenset(b"x-amz-" + name for name in text.split()).union(*more)


_VERSION, _PART = _names("versionId"), _names("partNumber")
_SCOPE = _names("prefix delimiter encoding-type")
_LISTING = _SCOPE | _names("list-type max-keys marker start-after continuation-token fetch-owner")
_WITH_ACL = _amz(b"acl", PAYLOAD_HEADERS)
_COPYING = _amz(b"metadata-directive tagging-directive checksum-algorithm", copying.SOURCE_HEADERS, TARGET_HEADERS)
_NARROWING = CONDITIONS | {b"content-range"}  # A write that passed over one of these would do more than was asked.

GET_OBJECT = Operation(None, parameters=_VERSION | _PART | {"size"} | reading.OVERRIDES.keys())
PUT_OBJECT = Operation("write", headers=PAYLOAD_HEADERS | TARGET_HEADERS | _NARROWING, stream=put_object)
POST_OBJECT = Operation(None)
COMPLETE_UPLOAD = Operation(
    "write",
    multipart.complete_upload,
    headers=_amz(b"checksum-type mp-object-size", PAYLOAD_HEADERS, CONDITIONS),
    body_bytes_max=XML_BYTES_MAX,
)
_LIST_BUCKETS = Operation(
    "list buckets", listing.list_buckets, _names("max-buckets continuation-token prefix bucket-region")
)

# By level, method and the parameter that selects it. A copy is a PUT with a source.
OPERATIONS: dict[tuple[Level, str, str], Operation] = {
    ("service", "GET", ""): _LIST_BUCKETS,
    ("service", "HEAD", ""): _LIST_BUCKETS,
    ("bucket", "PUT", ""): Operation(None, buckets.create_bucket, headers=_WITH_ACL),
    ("bucket", "HEAD", ""): Operation("list", buckets.head_bucket),
    ("bucket", "DELETE", ""): Operation("own", buckets.delete_bucket),
    ("bucket", "POST", ""): POST_OBJECT,
    ("bucket", "GET", ""): Operation("list", listing.list_objects, _LISTING),
    ("bucket", "GET", "versions"): Operation(
        "list", listing.list_versions, _SCOPE | _names("max-keys key-marker version-id-marker")
    ),
    ("bucket", "GET", "uploads"): Operation(
        "inspect", listing.list_uploads, _SCOPE | _names("max-uploads key-marker upload-id-marker")
    ),
    ("bucket", "GET", "location"): Operation("inspect", buckets.get_location),
    ("bucket", "GET", "versioning"): Operation("inspect", buckets.get_versioning),
    ("bucket", "POST", "delete"): Operation("write", deleting.delete_objects, body_bytes_max=XML_BYTES_MAX),
    ("bucket", "GET", "acl"): Operation("inspect", acl.get_acl),
    ("bucket", "PUT", "acl"): Operation("own", acl.put_acl, headers=_WITH_ACL),
    ("bucket", "GET", "tagging"): Operation("inspect", tagging.get_tags),
    ("bucket", "PUT", "tagging"): Operation("own", tagging.put_tags),
    ("bucket", "DELETE", "tagging"): Operation("own", tagging.delete_tags),
    ("bucket", "GET", "cors"): Operation("inspect", cors.get_cors),
    ("bucket", "PUT", "cors"): Operation("own", cors.put_cors),
    ("bucket", "DELETE", "cors"): Operation("own", cors.delete_cors),
    ("bucket", "GET", "lifecycle"): Operation("inspect", lifecycle.get_lifecycle),
    ("bucket", "PUT", "lifecycle"): Operation("own", lifecycle.put_lifecycle),
    ("bucket", "DELETE", "lifecycle"): Operation("own", lifecycle.delete_lifecycle),
    ("object", "GET", ""): GET_OBJECT,
    ("object", "HEAD", ""): GET_OBJECT,
    ("object", "PUT", ""): PUT_OBJECT,
    ("object", "COPY", ""): Operation("write", copying.copy_object, headers=_COPYING | CONDITIONS),
    ("object", "DELETE", ""): Operation("write", deleting.delete_object, _VERSION, PAYLOAD_HEADERS | CONDITIONS),
    ("object", "GET", "attributes"): Operation(
        None, reading.get_attributes, _VERSION, _amz(b"object-attributes max-parts part-number-marker")
    ),
    ("object", "GET", "acl"): Operation("inspect", acl.get_acl, _VERSION),
    ("object", "PUT", "acl"): Operation("label", acl.put_acl, _VERSION, _WITH_ACL),
    ("object", "GET", "tagging"): Operation("inspect", tagging.get_tags, _VERSION),
    ("object", "PUT", "tagging"): Operation("label", tagging.put_tags, _VERSION),
    ("object", "DELETE", "tagging"): Operation("label", tagging.delete_tags, _VERSION),
    ("object", "POST", "uploads"): Operation(
        "write",
        multipart.create_upload,
        headers=_amz(b"checksum-algorithm checksum-type sdk-checksum-algorithm", TARGET_HEADERS),
    ),
    ("object", "PUT", "uploadId"): Operation("write", parameters=_PART, stream=multipart.upload_part),
    ("object", "COPY", "uploadId"): Operation(
        "write", copying.copy_part, _PART, _amz(b"copy-source-range", copying.SOURCE_HEADERS)
    ),
    ("object", "POST", "uploadId"): COMPLETE_UPLOAD,
    ("object", "DELETE", "uploadId"): Operation("write", multipart.abort_upload),
    ("object", "GET", "uploadId"): Operation("inspect", multipart.list_parts, _names("max-parts part-number-marker")),
}

_SELECTORS = frozenset(selector for _, _, selector in OPERATIONS) - {""}
# A read of an object passes over parameters that mean nothing in S3, such as a page's cache-buster, but not these.
_OTHER_READS = _SELECTORS | _names("annotation legal-hold restore retention select torrent")


def operation_for(method: str, call: Call) -> Operation:
    """Raises for anything that is not understood. As a plain PUT, `?retention` would destroy the object."""
    level: Level = "object" if call.name else "bucket" if call.bucket else "service"
    query, headers = call.query, call.headers
    selector = min(_SELECTORS & query.keys(), default="") if query else ""
    key = level, "COPY" if method == "PUT" and copying.SOURCE in headers else method, selector
    if (operation := OPERATIONS.get(key)) is None or method == "COPY":
        if query or key[1] != method:
            raise Unsupported(f"This {method} with {min(query, default='a source')!r} is not supported.")
        raise MethodNotAllowed(*(each for at, each, by in OPERATIONS if (at, by) == (level, "") and each != "COPY"))
    if query:
        others = query.keys() - operation.parameters - ({selector} if selector else set())
        if others := others & _OTHER_READS if operation is GET_OBJECT else others:
            raise Unsupported(f"The parameter {min(others)!r} is not supported here.")
        check_version(query.get("versionId"))
    if not USUAL_HEADERS.issuperset(headers):
        refuse_other_headers(headers, operation.headers)
        if method not in ("GET", "HEAD") and (ignored := (_NARROWING - operation.headers) & headers.keys()):
            raise Unsupported(f"The header {min(ignored).decode()!r} is not supported here.")
    return operation
