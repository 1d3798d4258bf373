"""S3's ListBuckets, ListObjects and ListObjectsV2."""

import time
from base64 import b64decode, urlsafe_b64encode
from urllib.parse import quote

from hayrick.catalog.sqlite import Catalog
from hayrick.errors import Invalid
from hayrick.model import SECOND_NS
from hayrick.objects.listing import list_page
from hayrick.web.messages import Response, page_limit
from hayrick.web.xml import Elements, xml_response

LISTING_PARAMETERS = frozenset(
    {"list-type", "prefix", "delimiter", "max-keys", "encoding-type", "marker", "start-after", "continuation-token"}
)


def list_buckets(catalog: Catalog) -> Response:
    buckets: Elements = [
        ("Bucket", [("Name", name), ("CreationDate", _timestamp(created_ns))])
        for name, created_ns in catalog.buckets().items()
    ]
    return xml_response(200, "ListAllMyBucketsResult", [("Buckets", buckets)])


def list_objects(catalog: Catalog, bucket: str, query: dict[str, str]) -> Response:
    encoding = query.get("encoding-type", "").lower()
    if encoding not in ("", "url"):
        raise Invalid("The only encoding-type is url.")
    shown = quote if encoding else str
    is_v2 = query.get("list-type") == "2"
    if misplaced := query.keys() & ({"marker"} if is_v2 else {"list-type", "start-after", "continuation-token"}):
        raise Invalid(f"Page with marker, or with list-type=2 and its own parameters; {min(misplaced)} does not fit.")
    prefix, delimiter, token = query.get("prefix", ""), query.get("delimiter", ""), query.get("continuation-token")
    marker = query.get("start-after" if is_v2 else "marker", "")
    limit = page_limit(query, "max-keys")
    page = list_page(catalog, bucket, prefix, delimiter, _name_in(token) if is_v2 and token else marker, limit)
    last = page.entries[-1].name if page.truncated else None

    fields: dict[str, str | int | None] = {
        "Name": bucket,
        "Prefix": shown(prefix),
        "Delimiter": shown(delimiter) or None,
        "MaxKeys": limit,
        "EncodingType": encoding or None,
        "IsTruncated": page.truncated,
    }
    if is_v2:
        fields["KeyCount"] = len(page.entries)
        fields["StartAfter"] = shown(marker) or None
        fields["ContinuationToken"] = token
        fields["NextContinuationToken"] = last and urlsafe_b64encode(last.encode()).decode()
    else:
        fields["Marker"] = shown(marker)
        fields["NextMarker"] = shown(last) if last and delimiter else None
    elements: list[tuple[str, str | int | Elements]] = [
        (tag, value) for tag, value in fields.items() if value is not None
    ]
    for entry in page.entries:
        if not entry.is_prefix:
            contents: Elements = [
                ("Key", shown(entry.name)),
                ("LastModified", _timestamp(entry.modified_ns)),
                ("ETag", f'"{entry.etag}"'),
                ("Size", entry.size),
                ("StorageClass", "STANDARD"),
            ]
            elements.append(("Contents", contents))
    elements += [("CommonPrefixes", [("Prefix", shown(entry.name))]) for entry in page.entries if entry.is_prefix]
    return xml_response(200, "ListBucketResult", elements)


def _name_in(token: str) -> str:
    try:
        return b64decode(token, altchars="-_", validate=True).decode()
    except ValueError:
        raise Invalid("The continuation token is not one that this server gave out.") from None


def _timestamp(time_ns: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time_ns // SECOND_NS))
