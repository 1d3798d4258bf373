"""What an upload's headers say should be stored beside it."""

from functools import lru_cache

from hayrick import wire
from hayrick.errors import Invalid
from hayrick.model import STORED_HEADERS, Attributes, make_attributes
from hayrick.web.messages import Headers, text_of

# Headers that many requests have, and that need no looking at once the sender and the body are verified.
USUAL_HEADERS = frozenset(
    b"""accept accept-encoding amz-sdk-invocation-id amz-sdk-request authorization connection content-length
    content-md5 content-type expect host user-agent""".split()
)

_STORED = frozenset(name.encode() for name in STORED_HEADERS)
_METADATA_PREFIX = wire.METADATA_PREFIX.encode()
_TTL = wire.TTL_HEADER.encode()
_PLAIN_HEADERS = USUAL_HEADERS | {wire.CRC32C_HEADER.encode(), wire.TRAILER_HEADER.encode()}


def plain_attributes(headers: Headers) -> Attributes | None:
    """A shortcut past `attributes_of`, for the usual upload: one whose headers give at most a type."""
    return _of_type(headers.get(b"content-type", b"")) if _PLAIN_HEADERS.issuperset(headers) else None


@lru_cache(maxsize=256)
def _of_type(content_type: bytes) -> Attributes:
    return attributes_of({b"content-type": content_type}, with_metadata=False)


def attributes_of(headers: Headers, *, with_metadata: bool) -> Attributes:
    if b"content-range" in headers:
        raise Invalid("An upload replaces the whole value, so it cannot have a Content-Range.")
    content_type = text_of(headers.get(b"content-type", b""), "content type")
    stored = {name.decode(): text_of(headers[name], name.decode()) for name in sorted(_STORED & headers.keys())}
    if "aws-chunked" in stored.get("content-encoding", ""):  # That is how it travelled, not what it is.
        codings = [each.strip() for each in stored.pop("content-encoding").split(",") if each.strip() != "aws-chunked"]
        stored |= {"content-encoding": ", ".join(codings)} if codings else {}
    metadata = {
        text_of(name.removeprefix(_METADATA_PREFIX), "metadata"): text_of(value, "metadata")
        for name, value in headers.items()
        if with_metadata and name.startswith(_METADATA_PREFIX)
    }
    ttl = text_of(headers[_TTL], "time to live") if _TTL in headers else None
    return make_attributes(content_type, metadata, stored, ttl)
