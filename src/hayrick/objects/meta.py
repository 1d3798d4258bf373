"""What the objects layer keeps in a needle's meta and in a manifest. Each meta is a MessagePack array."""

import struct

import msgspec
from msgspec import Struct

from hayrick.checksums import Checksum
from hayrick.model import DEFAULT_CONTENT_TYPE, PLAIN, Attributes, Bytes
from hayrick.volume.address import ADDRESS_BYTES

MANIFEST_ENTRY = struct.Struct(f"<{ADDRESS_BYTES}sQ")  # address, bytes of the object that it stands for


class BlobMeta(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """A plain blob has no meta at all."""

    content_type: str = DEFAULT_CONTENT_TYPE
    headers: dict[str, str] = {}
    sizes: dict[str, bytes] = {}  # In a photo's original: the address of each size.
    parent: bytes | None = None  # In a size: its original's address,
    alternate_key: str | None = None  # and which size it is.


class HeadMeta(Struct, array_like=True, omit_defaults=True, gc=False):
    """All that the catalog knows of an object, so that the volumes alone can give it back."""

    bucket: str
    name: bytes
    size: int
    etag: str
    attributes: Attributes = PLAIN
    modified_ns: int | None = None  # Where it is not the needle's own time.
    checksum: Checksum | None = None
    parts: bytes = b""  # If it came in parts, their list: packed, since few reads need it and it can be long.


class PartMeta(Struct, array_like=True, gc=False):
    number: int
    size: int
    checksum: Checksum | None


encode_meta = msgspec.msgpack.Encoder().encode
_decode_blob_meta = msgspec.msgpack.Decoder(BlobMeta).decode
decode_head_meta = msgspec.msgpack.Decoder(HeadMeta).decode
decode_parts = msgspec.msgpack.Decoder(list[PartMeta]).decode


def blob_meta(meta: Bytes) -> BlobMeta:
    return _decode_blob_meta(meta) if meta else BlobMeta()
