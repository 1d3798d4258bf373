"""An image is a catalog at one edit, in a form that either database can load. It is the same on a wire and on a disk.

    magic:8 | format_version:u32 | frames, each length:u32 | crc:u32 | MessagePack

The first frame is a Cover, the last an End, and Pages lie between. Each CRC32C is seeded with the one before, so a
frame that is missing or out of place fails too. Of the edit log, an image holds only the last edit.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

import msgspec
from crc32c import crc32c
from msgspec import Struct

from hayrick.catalog.records import CheckpointMark
from hayrick.catalog.schema import columns_by_table
from hayrick.errors import Corrupt
from hayrick.limits import MiB
from hayrick.model import Bytes
from hayrick.volume.superblock import FORMAT_VERSION, check_format_version

PAGE_ROWS = 500
ROW_ORDERS = {"tasks": "ORDER BY rowid", "edits": "ORDER BY number DESC LIMIT 1"}

_MAGIC = b"HAYRICKC"
_START = struct.Struct("<8sI")
_FRAME = struct.Struct("<II")
_FRAME_BYTES_MAX = 256 * MiB
_Integer = Annotated[int, msgspec.Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
_CELLS: dict[str, Any] = {"INTEGER": _Integer, "TEXT": str, "BLOB": bytes}


class EditMark(NamedTuple):
    """A place in an edit log. The checksum tells two histories apart."""

    number: int = 0
    checksum: int = 0


class _Frame(Struct, frozen=True, tag=True, gc=False):
    pass


class Cover(_Frame, frozen=True):
    """Which catalog this is, and how far it has come."""

    cluster_id: bytes
    lineage: int
    last_edit: EditMark
    time_ns: int

    @property
    def mark(self) -> CheckpointMark:
        return CheckpointMark(self.lineage, self.last_edit.number, self.time_ns)


class Page(_Frame, frozen=True):
    table: str
    rows: list[tuple[Any, ...]]


class _End(_Frame, frozen=True):
    pass


_decode_frame = msgspec.msgpack.Decoder(Cover | Page | _End).decode
_END = msgspec.msgpack.encode(_End())

Paged = Callable[[str], Iterator[list[Any]]]  # Runs a query, and gives its rows a page at a time.


def pages_of(paged: Paged) -> Iterator[Page]:
    """All that an image holds of a catalog."""
    return (Page(table, rows) for table in columns_by_table() for rows in paged(_select_rows(table)))


def _select_rows(table: str) -> str:
    columns = ", ".join(f'"{each.name}"' for each in columns_by_table()[table])
    return f"SELECT {columns} FROM {table} {ROW_ORDERS.get(table, '')}"


def encode_image(cover: Cover, pages: Iterable[Page], format_version: int = FORMAT_VERSION) -> Iterator[bytes]:
    yield (start := _START.pack(_MAGIC, format_version))
    crc = crc32c(start)
    for frames in ([cover], pages, [_End()]):
        for frame in frames:
            body = msgspec.msgpack.encode(frame)
            yield _FRAME.pack(len(body), crc := crc32c(body, crc)) + body


def _fits(page: Page) -> bool:
    """SQLite would make up a missing key and convert some values of another type, and cannot take others."""
    if not page.rows or page.table not in columns_by_table():
        return False
    try:
        msgspec.convert(page.rows, _rows_type(page.table), builtin_types=(bytes,))
    except msgspec.ValidationError:
        return False
    return True


@cache
def _rows_type(table: str) -> Any:
    cells = (_CELLS[each.type] if each.is_key else _CELLS[each.type] | None for each in columns_by_table()[table])
    return GenericAlias(list, GenericAlias(tuple, tuple(cells)))


class Image:
    """Reads one as its bytes arrive. Nothing in it is proven until `pages` has ended."""

    def __init__(self, chunks: Iterable[Bytes], what: str = "The image") -> None:
        self._chunks = iter(chunks)
        self._what = what
        self._unread = bytearray()
        magic, version = _START.unpack(start := self._take(_START.size))
        if magic != _MAGIC:
            raise self._damage("it does not begin as an image does")
        self._crc = crc32c(start)
        cover = self._next_body()  # First, so that a damaged version does not pass for a newer one.
        check_format_version(version, what)
        if not isinstance(frame := self._decode(cover), Cover):
            raise self._damage("it has no cover")
        self.cover = frame

    def pages(self) -> Iterator[Page]:
        while isinstance(frame := self._decode(self._next_body()), Page):
            if not _fits(frame):
                raise self._damage(f"its rows do not fit the table {frame.table!r}")
            yield frame
        self._check_end(is_there=isinstance(frame, _End))

    def verify(self) -> None:
        """Instead of `pages`. It only follows the checksums, at a small part of the cost."""
        while self._next_body() != _END:
            pass
        self._check_end(is_there=True)

    def _check_end(self, *, is_there: bool) -> None:
        if not is_there or self._unread or any(self._chunks):
            raise self._damage("it does not end as an image does")

    def _next_body(self) -> bytearray:
        length, crc = _FRAME.unpack(self._take(_FRAME.size))
        if length > _FRAME_BYTES_MAX or crc32c(body := self._take(length), self._crc) != crc:
            raise self._damage("a checksum fails")
        self._crc = crc
        return body

    def _decode(self, body: bytearray) -> object:
        try:
            return _decode_frame(body)
        except (ValueError, RecursionError) as error:
            raise self._damage(str(error)) from None

    def _take(self, count: int) -> bytearray:
        while len(self._unread) < count:
            if (chunk := next(self._chunks, None)) is None:
                raise self._damage("it is cut short")
            self._unread += chunk
        taken = self._unread[:count]
        del self._unread[:count]
        return taken

    def _damage(self, why: str) -> Corrupt:
        return Corrupt(f"{self._what} is damaged: {why}.")
