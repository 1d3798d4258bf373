"""Adds a packet to a file's bytes, at a cost that does not grow with the file.

The last few kilobytes, the *tail*, lie in the head, so a small flush writes one needle. A longer tail is spilled into a
piece. Small pieces are merged twice on their way to half a full one, and a long list folds into an inner manifest.
Spilled pieces are whole chunks, so the writer's checksums stay with their bytes through all of that.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from crc32c import crc32c

from hayrick.catalog.records import Body
from hayrick.checksums import chunk_crcs
from hayrick.directory.directory import Directory
from hayrick.errors import Error
from hayrick.files import PACKET_CHUNK_BYTES, PACKET_CHUNK_SHIFT, Packet
from hayrick.limits import PIECE_BYTES_MAX, KiB
from hayrick.model import Bytes
from hayrick.objects.meta import ManifestEntry, pack_manifest, unpack_manifest
from hayrick.objects.reading import WINDOW
from hayrick.objects.stored import StoredObject
from hayrick.objects.uploads import Pieces
from hayrick.volume.needle import MANIFEST, OWNED, TAIL, Draft, Needle

TAIL_BYTES_MAX = 16 * KiB
MERGED_BYTES_MIN = (256 * KiB, PIECE_BYTES_MAX // 2)
FOLDED_ENTRIES_MIN = 128

_CRC_BYTES = 4


def chunked(data: Bytes, crcs: bytes, flags: int) -> Draft:
    return Draft(data, flags=flags, chunk_shift=PACKET_CHUNK_SHIFT, crcs=crcs)


def tail_draft(body: Body) -> Draft:
    return chunked(body.tail, body.tail_crcs, TAIL if body.manifest else 0)


class Growing:
    """For one packet. New needles go into `pieces`, and `dropped` lists those that the file no longer needs."""

    def __init__(self, directory: Directory, pieces: Pieces) -> None:
        self._directory = directory
        self._pieces = pieces
        self.dropped: list[bytes] = []

    @property
    def added(self) -> bytes | None:
        return self._pieces.id if self._pieces.count else None

    def body_of(self, found: StoredObject) -> Body:
        head, size, entries = found.head, found.row.size, list(found.entries)
        if head.flags & MANIFEST:
            tail = b"".join(found.chunks(size - size % PACKET_CHUNK_BYTES, size))
            self._cut_off(entries, len(tail))
        else:
            tail = bytes(head.data())
        is_chunked = head.chunk_shift == PACKET_CHUNK_SHIFT
        crcs = head.crcs if is_chunked else chunk_crcs(memoryview(tail), PACKET_CHUNK_SHIFT)
        return Body(size, pack_manifest(entries), tail, crcs)

    def add(self, body: Body, packet: Packet) -> Body:
        data, crcs = memoryview(body.tail + packet.data if body.tail else packet.data), _joined_crcs(body, packet)
        if len(data) < TAIL_BYTES_MAX:
            return Body(packet.end, body.manifest, bytes(data), crcs)
        entries = unpack_manifest(body.manifest)
        spilled = len(data) - len(data) % PACKET_CHUNK_BYTES
        for start in range(0, spilled, PIECE_BYTES_MAX):
            stop = min(start + PIECE_BYTES_MAX, spilled)
            self._store(entries, chunked(data[start:stop], crcs[_table(start) : _table(stop)], OWNED), stop - start)
        for bytes_min in MERGED_BYTES_MIN:
            self._merge(entries, bytes_min)
        self._fold(entries)
        return Body(packet.end, pack_manifest(entries), bytes(data[spilled:]), crcs[_table(spilled) :])

    def _cut_off(self, entries: list[ManifestEntry], length: int) -> None:
        """An entry may stand for only the start of its needle, so nothing is rewritten."""
        while length:
            address, size = entries.pop()
            if size > length:
                entries.append((address, size - length))
            else:
                self.dropped.append(address)
            length -= min(size, length)

    def _merge(self, entries: list[ManifestEntry], bytes_min: int) -> None:
        """The fewest of the last pieces that reach `bytes_min`, so that one which is damaged is soon left behind."""
        total = 0
        for count, (_, size) in enumerate(_last_entries(entries, bytes_min - 1), 1):
            if (total := total + size) >= bytes_min:
                if merged := self._read_as_one(entries[-count:]):
                    self.dropped += [address for address, _ in entries[-count:]]
                    del entries[-count:]
                    self._store(entries, merged, total)
                return

    def _read_as_one(self, entries: list[ManifestEntry]) -> Draft | None:
        """None if they cannot be read, which must not stop the file from growing."""
        with suppress(Error):
            needles = [(self._directory.read(address, WINDOW), size) for address, size in entries]
            if not any(needle.flags & MANIFEST for needle, _ in needles):
                data = b"".join(needle.read(0, size) for needle, size in needles)
                tables = [_table_of_whole_chunks(needle, size) for needle, size in needles]
                return chunked(data, b"".join(tables) if all(tables) else b"", OWNED)
        return None

    def _fold(self, entries: list[ManifestEntry]) -> None:
        """Only once the last piece is past merging. Each level takes entries 128 times as large as the last."""
        size_max = PIECE_BYTES_MAX
        while len(entries) >= FOLDED_ENTRIES_MIN and entries[-1][1] >= MERGED_BYTES_MIN[-1]:
            run = list(_last_entries(entries, size_max))[::-1]
            if len(run) >= FOLDED_ENTRIES_MIN:
                del entries[-len(run) :]
                self._store(entries, Draft(pack_manifest(run), flags=OWNED | MANIFEST), sum(size for _, size in run))
            size_max *= FOLDED_ENTRIES_MIN

    def _store(self, entries: list[ManifestEntry], draft: Draft, size: int) -> None:
        entries.append((self._pieces.claim([draft])[0].address, size))


def _last_entries(entries: list[ManifestEntry], size_max: int) -> Iterator[ManifestEntry]:
    return takewhile(lambda entry: entry[1] <= size_max, reversed(entries))


def _table(offset: int) -> int:
    return offset // PACKET_CHUNK_BYTES * _CRC_BYTES


def _table_of_whole_chunks(needle: Needle, size: int) -> bytes:
    """Empty if it could not be joined to another's: a part that was uploaded may have any length."""
    is_whole = needle.chunk_shift == PACKET_CHUNK_SHIFT and size % PACKET_CHUNK_BYTES == 0
    return needle.crcs[: _table(size)] if is_whole else b""


def _joined_crcs(body: Body, packet: Packet) -> bytes:
    """The one chunk that both have a share of gets a checksum that goes on from the tail's."""
    if not (room := -len(body.tail) % PACKET_CHUNK_BYTES):
        return body.tail_crcs + packet.crcs
    shared = crc32c(packet.data[:room], int.from_bytes(body.tail_crcs[-_CRC_BYTES:], "little"))
    return body.tail_crcs[:-_CRC_BYTES] + shared.to_bytes(_CRC_BYTES, "little") + packet.crcs[_CRC_BYTES:]
