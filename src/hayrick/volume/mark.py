"""The mark: what a volume's lock file holds. That file is never renamed, so all processes share one mapping of it.

    generation:u64 | suspect:u64 | file_id:u64 | boot_id:u64 | failed:u64 | Position | crc:u32

The position moves only after a sync, so however stale it is, the log was durable up to there. That is what tells
damage, which is kept and reported, from a torn last write, which is cut off.

In a cluster, these follow at offset 256. The whole mark lies in one sector.

    ceiling:u64 | fence:u64 | crc:u32 | fence:u64 | crc:u32

The ceiling's top 24 bits check the rest, since damage that passed for one would cut the log short. Being one word, it
changes in one store. The fence is kept twice, so that neither a flipped bit nor a death halfway through raising it
takes a promise back.
"""

import struct
from typing import NamedTuple

from crc32c import crc32c

from hayrick.host.disk import File
from hayrick.volume.index import possible_position
from hayrick.volume.position import POSITION_BYTES, Position
from hayrick.volume.sealed import SEAL_BYTES, seal, unseal

_FILE_BYTES = 512
_SUSPECT = 8
_FIELDS = struct.Struct("<QQQ")
_NOTE = slice(16, 16 + _FIELDS.size + POSITION_BYTES + SEAL_BYTES)
_CEILING = slice(256, 264)
_FENCES = slice(264, 276), slice(276, 288)
_CEILING_BITS = 40


class Note(NamedTuple):
    durable: Position
    failed: bool = False  # A sync failed past `durable`: nothing beyond it is read, and nothing more is written.


def _checked(length: int) -> int:
    return (crc32c(length.to_bytes(8, "little")) << _CEILING_BITS | length) % (1 << 64)


class Mark:
    def __init__(self, file: File, boot_id: int) -> None:
        self._file = file
        self._boot_id = boot_id
        self._mapping = file.map(_FILE_BYTES)
        # Readers compare this with the value that they opened the volume under, after each slot they read.
        self.generation = memoryview(self._mapping)[:8].cast("Q")
        self._ceiling = memoryview(self._mapping)[_CEILING].cast("Q")

    def retire_files(self) -> None:
        """Makes every process reopen the log and the index. Call it before replacing either."""
        self.generation[0] = (self.generation[0] + 1) % (1 << 64)

    @property
    def is_suspect(self) -> bool:
        return bool(self._mapping[_SUSPECT])

    def set_suspect(self, suspect: bool = True) -> None:
        """Asks whichever process runs the tasks to check this volume. It needs no lock, so a reader can do it."""
        self._mapping[_SUSPECT] = suspect

    @property
    def fence(self) -> int:
        """This copy has promised to take no batch and no stamp under a lower number."""
        return max(int.from_bytes(unseal(self._mapping[each]) or b"", "little") for each in _FENCES)

    def raise_fence(self, fence: int) -> None:
        record = seal(max(fence, self.fence).to_bytes(8, "little"))
        for each in _FENCES:
            self._mapping[each] = record
        self.sync()

    @property
    def ceiling(self) -> int:
        """Unless it is 0, whatever the log holds past it must be cut off before anything else is done."""
        word = self._ceiling[0]
        length = word % (1 << _CEILING_BITS)
        return length if word and word == _checked(length) else 0

    def set_ceiling(self, length: int) -> None:
        self._ceiling[0] = length and _checked(length)
        self.sync()

    def forget_note(self) -> None:
        self._mapping[_NOTE] = bytes(_NOTE.stop - _NOTE.start)

    @property
    def file_id(self) -> int:
        """Which file the note claims to be about."""
        return int(_FIELDS.unpack_from(self._mapping, _NOTE.start)[0])

    def read(self, file_id: int) -> Note | None:
        """The note, if it is about that file."""
        body = unseal(self._mapping[_NOTE])
        if body is None:
            return None
        about, _, failed = _FIELDS.unpack_from(body)
        position = possible_position(body[_FIELDS.size :])
        return Note(position, bool(failed)) if position and about == file_id else None

    def write(self, file_id: int, note: Note) -> None:
        self._mapping[_NOTE] = seal(_FIELDS.pack(file_id, self._boot_id, note.failed) + note.durable.encode())

    def raw(self) -> bytes:
        return self._mapping[_NOTE]

    def is_exact(self) -> bool:
        """Whether the note was written since the machine started. An older one may lag behind the log."""
        return bool(_FIELDS.unpack_from(self._mapping, _NOTE.start)[1] == self._boot_id)

    def sync(self) -> None:
        self._file.sync()
