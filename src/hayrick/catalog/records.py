"""What the catalog holds about an object, a bucket and a multipart upload, and its refusals when one is missing."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct

from hayrick.accounts import Usage, User
from hayrick.buckets import Acl, BucketSettings, Tags
from hayrick.checksums import Algorithm, Checksum
from hayrick.errors import Conflict, Denied, LeaseHeld, LeaseLost, NotFound
from hayrick.files import FileLease, Posix
from hayrick.mirroring import Following
from hayrick.model import SECOND_NS, Attributes
from hayrick.topology import MODE_ID, Lease, MapRecord, Mode

PAST_ALL = b"\xff"  # UTF-8 never has this byte, so x + this sorts after every name that starts with x.

decode_settings = msgspec.msgpack.Decoder(BucketSettings).decode
decode_user = msgspec.msgpack.Decoder(User).decode
decode_map_record: Callable[[bytes], MapRecord] = msgspec.msgpack.Decoder(MapRecord).decode
_decode_tags = msgspec.msgpack.Decoder(Tags).decode
_decode_sizes = msgspec.msgpack.Decoder(dict[str, bytes]).decode
_decode_posix = msgspec.msgpack.Decoder(Posix).decode


def decode_lease(packed: bytes | None) -> Lease:
    return msgspec.msgpack.decode(packed, type=Lease) if packed else Lease()


def decode_mode(packed: bytes | None) -> Mode:
    return msgspec.msgpack.decode(packed, type=Mode) if packed else Mode(MODE_ID)


def decode_following(packed: bytes | None) -> Following | None:
    return msgspec.msgpack.decode(packed, type=Following) if packed else None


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
    packed_posix: bytes | None
    packed_sizes: bytes | None

    @property
    def tags(self) -> Tags:
        return _decode_tags(self.packed_tags) if self.packed_tags else {}

    @property
    def posix(self) -> Posix:
        return _decode_posix(self.packed_posix) if self.packed_posix else Posix()

    @property
    def sizes(self) -> dict[str, bytes]:
        return _decode_sizes(self.packed_sizes) if self.packed_sizes else {}

    def has_expired(self, time_ns: int) -> bool:
        return 0 < self.expires_ns <= time_ns


ROW_COLUMNS = "name, head, size, etag, modified_ns, upload, expires_ns, stored_ns, acl, tags, posix, sizes"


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


class Body(Struct, array_like=True, frozen=True):
    """The bytes of a file that grows: needles that come to a multiple of a packet's chunk, and then the tail."""

    size: int = 0
    manifest: bytes = b""
    tail: bytes = b""
    tail_crcs: bytes = b""


PacketMark = tuple[int, int, int]  # Its offset, its end, and a checksum of its checksums.


class Held(Struct, frozen=True):
    """A lease, with what its writer has done so far."""

    lease: FileLease
    token: str
    upload: bytes  # A writer that replaces the file keeps its pieces under this, and the rest in `staged`.
    staged: Body = Body()
    last_packet: PacketMark | None = None
    paused_until_ns: int = 0

    def has_lapsed(self, time_ns: int) -> bool:
        return time_ns >= self.lease.renewed_ns + self.lease.soft_ns

    def refusal(self, time_ns: int) -> LeaseHeld:
        lease = self.lease
        left_s = -((time_ns - lease.renewed_ns - lease.soft_ns) // SECOND_NS)
        return LeaseHeld(
            f"{f'{lease.bucket}/{lease.name}'!r} is open for writing by {lease.holder!r} (user {lease.user}). "
            f"Unless that writer renews its lease, another may take over in {left_s}s."
        )


class Token(Struct, frozen=True):
    """A delegation token. It stands for a key, and only its digest is kept."""

    digest: bytes
    access_key: str
    user: str
    renewer: str
    created_ns: int
    expires_ns: int


class CheckpointMark(Struct, array_like=True, frozen=True):
    """The moment of the catalog that a checkpoint holds."""

    lineage: int
    edit_number: int
    time_ns: int


def decode_checkpoint(packed: bytes | None) -> CheckpointMark | None:
    return msgspec.msgpack.decode(packed, type=CheckpointMark) if packed else None


decode_held = msgspec.msgpack.Decoder(Held).decode


def lease_lost() -> LeaseLost:
    return LeaseLost("The lease has ended: it was not renewed in time, or was revoked, or the file was deleted.")


def name_is_taken(bucket: str, name: bytes) -> Conflict:
    return Conflict(f"{name.decode()!r} exists already in the bucket {bucket!r}.", "ObjectExists")


def no_such_token() -> Denied:
    return Denied("The token is unknown, has expired or was cancelled.", "InvalidToken")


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
