"""What the catalog holds about an object, a bucket and a multipart upload, and its refusals when one is missing."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct

from hayrick.accounts import Usage, User
from hayrick.buckets import Acl, BucketSettings, Tags
from hayrick.checksums import Algorithm, Checksum
from hayrick.errors import NotFound
from hayrick.model import Attributes
from hayrick.topology import Lease, MapRecord

decode_settings = msgspec.msgpack.Decoder(BucketSettings).decode
decode_user = msgspec.msgpack.Decoder(User).decode
decode_map_record: Callable[[bytes], MapRecord] = msgspec.msgpack.Decoder(MapRecord).decode
_decode_tags = msgspec.msgpack.Decoder(Tags).decode


def decode_lease(packed: bytes | None) -> Lease:
    return msgspec.msgpack.decode(packed, type=Lease) if packed else Lease()


def unpack_tags(packed: bytes | None) -> Tags:
    return _decode_tags(packed) if packed else {}


class Row(NamedTuple):
    name: bytes
    head: bytes
    size: int
    etag: str
    modified_ns: int
    upload: bytes | None
    expires_ns: int
    stored_ns: int
    acl: Acl | None
    packed_tags: bytes | None

    @property
    def tags(self) -> Tags:
        return unpack_tags(self.packed_tags)


ROW_COLUMNS = "name, head, size, etag, modified_ns, upload, expires_ns, stored_ns, acl, tags"


class BucketRow(NamedTuple):
    created_ns: int
    settings: BucketSettings
    usage: Usage


class Multipart(Struct, frozen=True, omit_defaults=True):
    """An upload in parts. Ids sort by time."""

    id: bytes
    bucket: str
    name: bytes
    created_ns: int
    user: str
    attributes: Attributes
    modified_ns: int | None = None
    acl: Acl | None = None
    tags: Tags | None = None
    algorithm: Algorithm | None = None
    is_composite: bool = False


class Part(Struct, array_like=True, frozen=True, gc=False):
    number: int
    upload: bytes  # Whose pieces it owns.
    size: int
    md5: bytes
    checksum: Checksum | None
    time_ns: int
    piece_count: int


class Completion(Struct, array_like=True, frozen=True):
    """The answer to a completion, kept for a client that asks again."""

    etag: str
    checksum: Checksum | None


def no_such_bucket(bucket: str) -> NotFound:
    return NotFound(f"There is no bucket {bucket!r}.", "NoSuchBucket")


def no_such_object(bucket: str, name: bytes) -> NotFound:
    return NotFound(f"There is no object {name.decode()!r} in the bucket {bucket!r}.", "NoSuchKey")


def no_such_multipart() -> NotFound:
    return NotFound("There is no such upload. It may have been completed or aborted.", "NoSuchUpload")


def no_such_user(name: str) -> NotFound:
    return NotFound(f"There is no user {name!r}.", "NoSuchUser")


def no_such_key() -> NotFound:
    return NotFound("No user has that access key.", "NoSuchAccessKey")  # Not repeated: it may be a secret by mistake.
