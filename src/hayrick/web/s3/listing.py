"""Lists buckets, objects, their null versions, and unfinished uploads."""

import re
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Callable
from itertools import islice, takewhile
from urllib.parse import quote

from hayrick.errors import Invalid
from hayrick.limits import BUCKETS_PAGE_MAX
from hayrick.model import Page
from hayrick.objects.box import Box
from hayrick.objects.listing import list_multiparts, list_page
from hayrick.web.messages import Response, page_limit, whole_number
from hayrick.web.s3.buckets import region_of
from hayrick.web.s3.call import Call, check_version
from hayrick.web.s3.multipart import about
from hayrick.web.s3.xml import Content, Elements, person, render, timestamp, xml_response

_NEEDS_NO_ESCAPE = re.compile(r"[\w./~-]*", re.ASCII).fullmatch


class _Scope:
    """What every listing within a bucket is asked, and repeats in its answer."""

    def __init__(self, query: dict[str, str], limit_parameter: str) -> None:
        self.encoding = query.get("encoding-type", "").lower()
        if self.encoding not in ("", "url"):
            raise Invalid("The only encoding-type is url.")
        self.shown: Callable[[str], str] = quote if self.encoding else str
        self.prefix, self.delimiter = query.get("prefix", ""), query.get("delimiter", "")
        self.limit = page_limit(query, limit_parameter)

    def page(self, box: Box, bucket: str, after: str) -> tuple[Page, str | None]:
        """Also the name after which the next page starts."""
        page = list_page(box.catalog, bucket, self.prefix, self.delimiter, after, self.limit)
        return page, page.entries[-1].name if page.truncated else None

    def elements(self, is_truncated: bool) -> Elements:
        return [
            ("Prefix", self.shown(self.prefix)),
            ("Delimiter", self.shown(self.delimiter) or None),
            ("EncodingType", self.encoding or None),
            ("IsTruncated", is_truncated),
        ]

    def prefixes(self, names: list[str]) -> Elements:
        return [("CommonPrefixes", [("Prefix", self.shown(name))]) for name in names]

    def markup(self, page: Page, tag: str, same_in_all: Elements) -> str:
        """Written out, since `render` would take four times as long as the catalog does."""
        objects = [entry for entry in page.entries if entry.etag]
        names = [entry.name for entry in objects]
        if not _NEEDS_NO_ESCAPE("".join(names)):
            names = [render(self.shown(name)) for name in names]
        rest = f"</Size>{render(same_in_all)}<StorageClass>STANDARD</StorageClass></{tag}>"
        listed = [
            f"<{tag}><Key>{name}</Key><LastModified>{timestamp(entry.modified_ns)}</LastModified>"
            f'<ETag>"{entry.etag}"</ETag><Size>{entry.size}{rest}'
            for name, entry in zip(names, objects, strict=True)
        ]
        return "".join(listed) + render(self.prefixes([entry.name for entry in page.entries if not entry.etag]))


def list_buckets(box: Box, call: Call) -> Response:
    query = call.query
    limit = whole_number(query.get("max-buckets", str(BUCKETS_PAGE_MAX)), "max-buckets")
    if not 1 <= limit <= BUCKETS_PAGE_MAX:
        raise Invalid(f"The max-buckets must be between 1 and {BUCKETS_PAGE_MAX}.")
    prefix, region = query.get("prefix", ""), query.get("bucket-region")
    seen = box.buckets.seen_by(call.caller, max(prefix, _name_in(query.get("continuation-token", ""))))
    matching = takewhile(lambda found: found[0].startswith(prefix), seen)
    found = list(islice((each for each in matching if region in (None, region_of(each[1].settings))), limit + 1))
    buckets: Elements = [
        ("Bucket", [("Name", name), ("CreationDate", timestamp(created_ns)), ("BucketRegion", region_of(settings))])
        for name, (created_ns, settings, _) in found[:limit]
    ]
    elements: Elements = [
        ("Owner", person(call.caller.user.name)),
        ("Buckets", buckets),
        ("ContinuationToken", _token_for(found[-1][0]) if len(found) > limit else None),
        ("Prefix", prefix or None),
    ]
    return xml_response("ListAllMyBucketsResult", elements)


def list_objects(box: Box, call: Call) -> Response:
    query, scope = call.query, _Scope(call.query, "max-keys")
    is_v2 = query.get("list-type") == "2"
    if misplaced := query.keys() & ({"marker"} if is_v2 else {"list-type", "start-after", "continuation-token"}):
        raise Invalid(f"Page with marker, or with list-type=2 and its own parameters; {min(misplaced)} does not fit.")
    marker, token = query.get("start-after" if is_v2 else "marker", ""), query.get("continuation-token")
    page, last = scope.page(box, call.bucket, _name_in(token) if token else marker)
    elements: list[tuple[str, Content]] = [
        ("Name", call.bucket),
        ("MaxKeys", scope.limit),
        *scope.elements(page.truncated),
    ]
    if is_v2:
        elements += [("KeyCount", len(page.entries)), ("StartAfter", scope.shown(marker) or None)]
        elements += [("ContinuationToken", token), ("NextContinuationToken", last and _token_for(last))]
    else:
        elements += [
            ("Marker", scope.shown(marker)),
            ("NextMarker", scope.shown(last) if last and scope.delimiter else None),
        ]
    owner = _owner(box, call) if not is_v2 or query.get("fetch-owner", "").lower() == "true" else []
    return xml_response("ListBucketResult", elements, markup=scope.markup(page, "Contents", owner))


def list_versions(box: Box, call: Call) -> Response:
    scope = _Scope(call.query, "max-keys")
    marker, version = call.query.get("key-marker", ""), call.query.get("version-id-marker", "")
    check_version(version or None)
    if version and not marker:
        raise Invalid("A version-id-marker needs a key-marker.")
    page, last = scope.page(box, call.bucket, marker)
    elements: Elements = [
        ("Name", call.bucket),
        ("MaxKeys", scope.limit),
        *scope.elements(page.truncated),
        ("KeyMarker", scope.shown(marker)),
        ("VersionIdMarker", version),
        ("NextKeyMarker", last and scope.shown(last)),
        ("NextVersionIdMarker", last and "null"),
    ]
    markup = scope.markup(page, "Version", [("VersionId", "null"), ("IsLatest", True), *_owner(box, call)])
    return xml_response("ListVersionsResult", elements, markup=markup)


def list_uploads(box: Box, call: Call) -> Response:
    scope = _Scope(call.query, "max-uploads")
    marker, id_marker = call.query.get("key-marker", ""), call.query.get("upload-id-marker", "")
    after_id = _id_in(id_marker) if marker and id_marker else None
    listed = list_multiparts(box.catalog, call.bucket, scope.prefix, scope.delimiter, marker, after_id)
    found = list(islice(listed, scope.limit + 1))
    page = found[: scope.limit]
    last_name, last_id = "", ""
    uploads: list[tuple[str, Content]] = []
    for each in page:
        last_name, last_id = (each, "") if isinstance(each, str) else (each.name.decode(), each.id.hex())
        if not isinstance(each, str):
            named = [("Key", scope.shown(last_name)), ("UploadId", last_id), ("Initiated", timestamp(each.created_ns))]
            uploads.append(("Upload", [*named, *about(each)]))
    elements: Elements = [
        ("Bucket", call.bucket),
        ("MaxUploads", scope.limit),
        *scope.elements(len(found) > scope.limit > 0),
        ("KeyMarker", scope.shown(marker)),
        ("UploadIdMarker", id_marker),
        ("NextKeyMarker", scope.shown(last_name)),
        ("NextUploadIdMarker", last_id),
        *uploads,
        *scope.prefixes([each for each in page if isinstance(each, str)]),
    ]
    return xml_response("ListMultipartUploadsResult", elements)


def _owner(box: Box, call: Call) -> Elements:
    return [("Owner", person(box.access.settings(call.bucket).owner))]


def _id_in(marker: str) -> bytes:
    try:
        return bytes.fromhex(marker)
    except ValueError:
        raise Invalid("The upload-id-marker is not one that this server gave out.") from None


def _token_for(name: str) -> str:
    return urlsafe_b64encode(name.encode()).decode()


def _name_in(token: str) -> str:
    try:
        return b64decode(token, altchars="-_", validate=True).decode()
    except ValueError:
        raise Invalid("The continuation token is not one that this server gave out.") from None
