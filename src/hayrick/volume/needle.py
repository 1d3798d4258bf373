"""A needle is header | meta | one CRC32C per chunk of data | data | zeros to a multiple of 8 bytes.

The header is little-endian:

    magic:4 | crc:u32 | cookie:u64 | key:u32 | size:u32 | time_ns:i64 | expires_ns:i64 |
    meta_size:u32 | kind:u8 | flags:u8 | chunk_shift:u8 | codec:u8

All that precedes the data is the *front*. `crc` covers the front from `cookie` on. It is seeded with the file's id and
the needle's offset, so a needle verifies only where it was written, and never inside another one's data.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from crc32c import crc32c
from msgspec import Struct

from hayrick.checksums import chunk_crcs
from hayrick.errors import Corrupt, Unsupported, WouldBlock
from hayrick.host.disk import File
from hayrick.model import Bytes
from hayrick.volume.address import pack_address, volume_name
from hayrick.volume.superblock import KEY_COUNT_MAX, Superblock

MAGIC: Final = b"\xa7NDL"
ALIGNMENT: Final = 8
CHUNK_SHIFT_DEFAULT: Final = 16
SMALL_BYTES_MAX: Final = 16 << 10  # Up to here, a needle costs processor time rather than disk time.

# Kinds. Plain integers, because an enum's lookup would be a tenth of a read.
DATA: Final = 1
TOMBSTONE: Final = 2
COMMIT: Final = 3
PADDING: Final = 4
STAMP: Final = 5  # A replica set's generation stamp, in `cookie`. It belongs to no key.

# Flags.
OWNED: Final = 1  # The catalog decides when it dies; ids cannot reach it.
HEAD: Final = 2  # Its meta names an object.
MANIFEST: Final = 4  # Its data lists other needles.
TAIL: Final = 8  # Its meta lists other needles, and its data comes after theirs.
PHOTO: Final = 16  # Its meta lists its sizes, which have the keys just before its own.
SIZE: Final = 32  # It was made from a photo, and lives no longer than that.

_HEADER = struct.Struct("<4sIQIIqqIBBBB")
_LEAD = struct.Struct("<4sI")
_COVERED = struct.Struct("<QIIqqIBBBB")
_CRC = struct.Struct("<I")
_unpack_header, _unpack_crc = _HEADER.unpack_from, _CRC.unpack_from
HEADER_BYTES: Final = _HEADER.size
_LEAD_BYTES: Final = _LEAD.size
_FRONT_BYTES_MAX: Final = 1 << 20  # Bounds what a damaged header can make us read.
_STREAK_NEEDLES_MAX: Final = 63
_SEED_MODULUS: Final = (1 << 32) - 5
_PADS: Final = [bytes(-length % ALIGNMENT) for length in range(ALIGNMENT)]

Read = Callable[[int, int], Bytes]  # Like pread: a length and an offset.


class Draft(Struct, gc=False):
    """What a writer wants in a needle."""

    data: Bytes
    meta: bytes = b""
    flags: int = 0
    ttl_ns: int | None = None  # 0 is forever. None is too, except that a replacement then keeps the old expiry.
    chunk_shift: int = CHUNK_SHIFT_DEFAULT
    crcs: bytes = b""  # The chunks' checksums, if they came with the data. Otherwise they are computed.
    sizes: Sequence[tuple[int, "Draft"]] = ()  # A photo's, each with the cookie under which the meta lists it.


class Needle(Struct, gc=False):
    """A needle whose front is verified. It keeps its file open, so it stays readable whatever happens to its key."""

    log: "Log"
    offset: int
    record: Bytes  # As much as was read, from the needle's start.
    data_start: int
    cookie: int
    key: int
    size: int
    time_ns: int
    expires_ns: int
    meta: Bytes
    kind: int
    flags: int
    chunk_shift: int

    @property
    def length(self) -> int:
        return (self.data_start + self.size + ALIGNMENT - 1) & -ALIGNMENT

    @property
    def end(self) -> int:
        return (self.offset + self.data_start + self.size + ALIGNMENT - 1) & -ALIGNMENT

    @property
    def address(self) -> bytes:
        return pack_address(self.log.superblock.volume_id, self.key, self.cookie)

    @property
    def own_expiry_ns(self) -> int:
        """The expiry that the volume itself enforces. The catalog sees to that of its own needles."""
        return 0 if self.flags & OWNED else self.expires_ns

    @property
    def crcs(self) -> bytes:
        return bytes(self.record[HEADER_BYTES + len(self.meta) : self.data_start])

    def data(self, wait: bool = True) -> Bytes:
        """All of the data, verified."""
        start = self.data_start
        if 0 < self.size <= 1 << self.chunk_shift:
            data = self.record[start : start + self.size]
            if len(data) == self.size and crc32c(data) == _unpack_crc(self.record, start - 4)[0]:
                return data
        return self.read(0, self.size, wait)

    def read(self, start: int, stop: int, wait: bool = True) -> Bytes:
        """Part of the data, verified by the chunks that hold it."""
        shift = self.chunk_shift
        first, last = start >> shift, -(-stop >> shift)
        low, high = first << shift, min(last << shift, self.size)
        if self.data_start + high <= len(self.record):
            chunks = memoryview(self.record)[self.data_start + low : self.data_start + high]
        else:
            chunks = memoryview(self.log.read_exactly(high - low, self.offset + self.data_start + low, wait))
        table = HEADER_BYTES + len(self.meta)
        if chunk_crcs(chunks, shift) != self.record[table + 4 * first : table + 4 * last]:
            raise self.log.damage(self.offset)
        return chunks[start - low : stop - low]


class Streak(NamedTuple):
    """Small data needles that lie side by side, never expire and are sound in every byte.

    Copies, scrubs and compactions take these, since a `Needle` for each would cost more than the disk does.
    """

    offset: int
    end: int
    records: Bytes  # The log from `offset` on.
    needles: list[tuple[int, int, int, int]]  # The key, offset, length and `data_start` of each.


class Log:
    """Reads and encodes the needles of one file."""

    def __init__(
        self,
        file: File,
        superblock: Superblock,
        *,
        read: Read | None = None,
        on_damage: Callable[[], None] | None = None,
    ) -> None:
        self._read = read or file.read
        self._on_damage = on_damage
        self.file = file
        self.superblock = superblock
        self._salt = superblock.file_id % _SEED_MODULUS

    def needle_at(self, offset: int, length: int, wait: bool = True) -> Needle:
        """One read of `length` bytes, and a second only if the front is longer than that."""
        try:
            record: Bytes = self._read(length, offset) if wait else self.file.read_cached(length, offset)
            magic, crc, cookie, key, size, time_ns, expires_ns, meta_size, kind, flags, shift, codec = _unpack_header(
                record
            )
        except (OSError, struct.error) as error:
            if wait and isinstance(error, OSError) and length > HEADER_BYTES:
                return self.needle_at(offset, HEADER_BYTES)  # The bad sector may lie past the front.
            raise self.damage(offset) if wait else WouldBlock from None
        table = HEADER_BYTES + meta_size
        data_start = table - 4 * (-size >> shift)
        if magic != MAGIC or data_start > _FRONT_BYTES_MAX:
            raise self.damage(offset)
        if data_start > len(record):
            record = self.read_exactly(data_start, offset, wait)
        if crc32c(record[_LEAD_BYTES:data_start], (self._salt + offset) % _SEED_MODULUS) != crc:
            raise self.damage(offset)
        if codec:
            raise Unsupported(f"The needle is compressed by codec {codec}, which this Hayrick cannot read.")
        meta = record[HEADER_BYTES:table] if meta_size else b""
        return Needle(
            self, offset, record, data_start, cookie, key, size, time_ns, expires_ns, meta, kind, flags, shift
        )

    def streak_in(self, records: Bytes, offset: int) -> Streak:
        """Of the log's bytes from `offset` on. It stops at anything unusual, which is for `needle_at` to judge."""
        needles, at, stop, seed = [], 0, len(records), self._salt + offset
        for _ in range(_STREAK_NEEDLES_MAX):
            if at + HEADER_BYTES > stop:
                break
            magic, crc, _, key, size, _, expires_ns, meta_size, kind, _, shift, codec = _unpack_header(records, at)
            data_start = HEADER_BYTES + meta_size + 4
            start = at + data_start
            end = (start + size + ALIGNMENT - 1) & -ALIGNMENT
            if (
                kind != DATA
                or magic != MAGIC
                or expires_ns
                or codec
                or key >= KEY_COUNT_MAX
                or end > stop
                or end - at > SMALL_BYTES_MAX
                or not 0 < size <= 1 << shift
                or crc32c(records[at + _LEAD_BYTES : start], (seed + at) % _SEED_MODULUS) != crc
                or crc32c(records[start : start + size]) != _unpack_crc(records, start - 4)[0]
                or any(records[start + size : end])
            ):
                break
            needles.append((key, offset + at, end - at, data_start))
            at = end
        return Streak(offset, offset + at, records, needles)

    def read_exactly(self, length: int, offset: int, wait: bool = True) -> Bytes:
        try:
            found = self._read(length, offset) if wait else self.file.read_cached(length, offset)
        except OSError:
            found = b""
        if len(found) < length:
            raise self.damage(offset) if wait else WouldBlock
        return found

    def damage(self, offset: int) -> Corrupt:
        if self._on_damage:
            self._on_damage()
        return Corrupt(f"Volume {volume_name(self.superblock.volume_id)} is damaged at offset {offset}.")

    def encode(
        self, offset: int, kind: int, key: int, cookie: int, time_ns: int, expires_ns: int, draft: Draft
    ) -> tuple[bytes, Bytes, bytes]:
        """The front, data and padding of a needle that will lie at `offset`."""
        data, meta, shift = draft.data, draft.meta, draft.chunk_shift
        size = len(data)
        table = draft.crcs or (
            _CRC.pack(crc32c(data)) if 0 < size <= 1 << shift else chunk_crcs(memoryview(data), shift)
        )
        header = _COVERED.pack(cookie, key, size, time_ns, expires_ns, len(meta), kind, draft.flags, shift, 0)
        front = self._sign(header + meta + table, offset)
        assert len(front) <= _FRONT_BYTES_MAX
        return front, data, _PADS[(len(front) + size) % ALIGNMENT]

    def move(self, needle: Needle, data: Bytes, offset: int) -> tuple[bytes, Bytes, bytes]:
        """Like `encode`, for a needle from another file. Its data keeps the checksums that it was first given."""
        front = self._sign(needle.record[_LEAD_BYTES : needle.data_start], offset)
        return front, data, _PADS[(len(front) + needle.size) % ALIGNMENT]

    def move_streak(self, streak: Streak, offset: int) -> list[Bytes]:
        """Like `move`, for each of its needles in turn."""
        parts: list[Bytes] = []
        origin, _, records, needles = streak
        for _, old_offset, length, data_start in needles:
            at = old_offset - origin
            front = self._sign(records[at + _LEAD_BYTES : at + data_start], offset)
            parts += front, records[at + data_start : at + length]
            offset += length
        return parts

    def _sign(self, covered: Bytes, offset: int) -> bytes:
        return _LEAD.pack(MAGIC, crc32c(covered, (self._salt + offset) % _SEED_MODULUS)) + covered
