"""What the objects layer keeps in a needle's meta and in a manifest. Each meta is a MessagePack array."""

import struct
from collections.abc import Callable, Iterable
from itertools import starmap
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hayrick.checksums import Checksum
from hayrick.errors import Corrupt
from hayrick.files import Posix
from hayrick.model import DEFAULT_CONTENT_TYPE, PLAIN, Attributes, Bytes
from hayrick.volume.address import ADDRESS_BYTES
from hayrick.volume.needle import MANIFEST, TAIL, Needle

MANIFEST_ENTRY = struct.Struct(f"<{ADDRESS_BYTES}sQ")  # address, bytes of the object that it stands for
LISTS_PIECES = MANIFEST | TAIL

ManifestEntry = tuple[bytes, int]
T = TypeVar("T")


class ListedSize(Struct, array_like=True, frozen=True, gc=False):
    name: str
    cookie: int
    edge: int  # The longest that it may have.
    width: int
    height: int


class PhotoMeta(Struct, array_like=True, frozen=True, gc=False):
    width: int
    height: int
    rotation: int
    sizes: tuple[ListedSize, ...]  # In the order of their keys.


class BlobMeta(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """A plain blob has no meta at all."""

    content_type: str = DEFAULT_CONTENT_TYPE
    headers: dict[str, str] = {}
    photo: PhotoMeta | None = None  # In an original.
    parent: int = 0  # In a size: how many keys further on its original is,
    alternate_key: str = ""  # and which size it is.


class SizeMeta(Struct, array_like=True, gc=False):
    """Of a size of a named photo. It repeats what a read needs of the head, and so spares that a second needle."""

    bucket: str
    name: bytes
    parent: bytes
    alternate_key: str
    etag: str
    content_type: str
    headers: dict[str, str]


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
    posix: Posix | None = None
    manifest: bytes = b""  # With the flag TAIL.
    fence: int = 0  # Of the last lease under which its bytes changed.
    origin: bytes | None = None  # After an append or a rename: the address of the file's first head,
    version: int = 0  # and how many heads came before this one.

    @property
    def rank(self) -> tuple[int, int, int]:
        """Among the heads of one file. One that was never committed cannot outrank bytes that were acknowledged."""
        return self.fence, self.size, self.version


class PartMeta(Struct, array_like=True, gc=False):
    number: int
    size: int
    checksum: Checksum | None


def _decoder(shape: type[T]) -> Callable[[Bytes], T]:
    decode = msgspec.msgpack.Decoder(shape).decode

    def checked(packed: Bytes) -> T:
        try:
            return decode(packed)
        except (ValueError, RecursionError) as error:
            raise Corrupt(f"A needle's meta is malformed: {error}.") from None

    return checked


encode_meta = msgspec.msgpack.Encoder().encode
_decode_blob_meta = _decoder(BlobMeta)
decode_head_meta = _decoder(HeadMeta)
decode_size_meta = _decoder(SizeMeta)
decode_parts = _decoder(list[PartMeta])


def pack_manifest(entries: Iterable[ManifestEntry]) -> bytes:
    return b"".join(starmap(MANIFEST_ENTRY.pack, entries))


def unpack_manifest(manifest: Bytes) -> list[ManifestEntry]:
    if len(manifest) % MANIFEST_ENTRY.size:
        raise Corrupt("A manifest ends in the middle of an entry.")
    return list(MANIFEST_ENTRY.iter_unpack(manifest))


def entries_of(needle: Needle, wait: bool = True) -> list[ManifestEntry]:
    if not needle.flags & LISTS_PIECES:
        return []
    return unpack_manifest(needle.data(wait) if needle.flags & MANIFEST else decode_head_meta(needle.meta).manifest)


def blob_meta(meta: Bytes) -> BlobMeta:
    return _decode_blob_meta(meta) if meta else BlobMeta()


def without_sizes(meta: Bytes) -> bytes:
    """A blob's meta, less the cookies that an original lists."""
    return encode_meta(replace(blob_meta(meta), photo=None)) if meta else b""


def caching_headers(headers: dict[str, str]) -> dict[str, str]:
    """Those of an original's headers that hold for its sizes too."""
    return {name: value for name, value in headers.items() if name in ("cache-control", "expires")}
