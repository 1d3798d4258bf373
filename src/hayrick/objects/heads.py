"""Makes the head needle of an object, with the edit that points its name there."""

import hashlib

from msgspec import Struct
from msgspec.structs import replace

from hayrick.buckets import Acl, Tags
from hayrick.catalog.edits import Edit, PutName, Succession
from hayrick.catalog.records import Row
from hayrick.checksums import Checksum
from hayrick.errors import TooLarge
from hayrick.files import Posix
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import PLAIN, Attributes, Bytes, Entry, NewObject, check_time, encode_name, make_attributes
from hayrick.objects.committer import Claim
from hayrick.objects.meta import HeadMeta, encode_meta
from hayrick.volume.changes import Receipt
from hayrick.volume.needle import HEAD, MANIFEST, OWNED, Draft


class Target(Struct, gc=False):
    """Where an object goes and what is stored beside it, all checked already."""

    bucket: str
    name: bytes
    attributes: Attributes = PLAIN
    modified_ns: int | None = None
    only_head: bytes | None = None
    acl: Acl | None = None
    tags: Tags | None = None
    checksum: Checksum | None = None
    bucket_ttl_ns: int = 0  # Filled in by this layer, from the bucket's settings.
    posix: Posix | None = None
    fence: int = 0  # If the writer holds the name's lease.


Small = tuple[Target, Bytes]  # An object of at most one piece.


def checked_object(bucket: str, new: NewObject) -> Small:
    attributes = make_attributes(new.content_type, new.metadata, ttl=new.ttl)
    return Target(bucket, encode_name(new.name), attributes, check_time(new.modified_ns)), new.data


def small_head(target: Target, data: Bytes) -> Claim:
    """A head that is the object itself."""
    if len(data) > PIECE_BYTES_MAX:
        raise TooLarge(f"The limit for an object in a batch is {PIECE_BYTES_MAX} bytes; send this one by itself.")
    return head(target, data, len(data), hashlib.md5(data, usedforsecurity=False).hexdigest(), upload=None)


def head(target: Target, data: Bytes, size: int, etag: str, upload: bytes | None, parts: bytes = b"") -> Claim:
    """With an `upload`, `data` is the manifest of its pieces."""
    draft = Draft(data, flags=MANIFEST if upload else 0)
    return claim_name(target, head_meta(target, size, etag, parts), draft, upload)


def head_meta(target: Target, size: int, etag: str, parts: bytes = b"") -> HeadMeta:
    beside = target.attributes, target.modified_ns, target.checksum, parts, target.posix, b"", target.fence
    return HeadMeta(target.bucket, target.name, size, etag, *beside)


def claim_name(target: Target, meta: HeadMeta, draft: Draft, upload: bytes | None) -> Claim:
    ttl_ns = target.bucket_ttl_ns if target.attributes.ttl_ns is None else target.attributes.ttl_ns

    def edit_for(receipt: Receipt) -> Edit:
        edit = name_edit(meta, receipt, receipt.time_ns + ttl_ns if ttl_ns else 0, upload)
        edit.only_head, edit.acl, edit.tags, edit.fence = target.only_head, target.acl, target.tags, target.fence
        return edit

    return Claim(as_head(draft, meta, ttl_ns), edit_for)


def as_head(draft: Draft, meta: HeadMeta, ttl_ns: int) -> Draft:
    draft.meta, draft.ttl_ns = encode_meta(meta), ttl_ns
    draft.flags |= OWNED | HEAD
    return draft


def successor_meta(row: Row, meta: HeadMeta, **changes: object) -> HeadMeta:
    """For a head that carries on the file whose present one has `meta`."""
    return replace(meta, origin=meta.origin or row.head, version=meta.version + 1, **changes)


def ttl_left_ns(row: Row, now_ns: int) -> int:
    return max(1, row.expires_ns - now_ns) if row.expires_ns else 0


def succession(bucket: str, row: Row, meta: HeadMeta, receipt: Receipt) -> Succession:
    return Succession(bucket, row.name, row.head, name_edit(meta, receipt, row.expires_ns, meta.origin))


def name_edit(meta: HeadMeta, receipt: Receipt, expires_ns: int, upload: bytes | None) -> PutName:
    address, time_ns = receipt.address, receipt.time_ns
    modified_ns = time_ns if meta.modified_ns is None else meta.modified_ns
    beside = modified_ns, upload, None, expires_ns, time_ns, None, None, False, meta.posix
    return PutName(meta.bucket, meta.name, address, meta.size, meta.etag, *beside)


def entry_of(row: Row | Edit) -> Entry:
    assert isinstance(row, Row | PutName)
    return Entry(row.name.decode(), row.size, row.etag, row.modified_ns)
