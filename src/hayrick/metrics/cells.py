"""Numbers in memory that a server's parent maps before it forks, and that so outlive any worker.

Each cell is a float, which is stored by one aligned write. A row of a table has one writer, so nobody needs a lock.
"""

import mmap
import struct
from collections.abc import Sequence
from typing import TypeAlias

from crc32c import crc32c

Cells: TypeAlias = "memoryview[float]"

_CELL_BYTES = 8
_NOTICE_HEADER = struct.Struct("<II")  # length, crc


def shared_cells(count: int) -> Cells:
    return memoryview(mmap.mmap(-1, count * _CELL_BYTES)).cast("d")


class Table:
    """Counters, with a row for each process. One that replaces another goes on from where that one stopped."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._rows: list[Cells] = []
        self.own: Cells | None = None  # Outside a server there is none, and nothing is counted.

    def share(self, row_count: int) -> None:
        cells, width = shared_cells(row_count * self._width), self._width
        self._rows = [cells[at : at + width] for at in range(0, len(cells), width)]

    def take(self, row: int) -> None:
        self.own = self._rows[row]

    def totals(self) -> list[float]:
        return added([[0.0] * self._width, *(row.tolist() for row in self._rows)])


def added(rows: Sequence[Sequence[float]]) -> list[float]:
    return list(map(sum, zip(*rows, strict=True)))


class Notice:
    """Bytes that any process may replace. Those of a writer that died, or that met another, read as none."""

    def __init__(self, bytes_max: int) -> None:
        self._memory = mmap.mmap(-1, _NOTICE_HEADER.size + bytes_max)

    def post(self, text: bytes) -> None:
        record = _NOTICE_HEADER.pack(len(text), crc32c(text)) + text
        if len(record) <= len(self._memory):
            self._memory[: len(record)] = record

    def read(self) -> bytes:
        for _ in range(2):  # The first try may meet a writer.
            length, crc = _NOTICE_HEADER.unpack_from(self._memory)
            if crc32c(text := self._memory[_NOTICE_HEADER.size : _NOTICE_HEADER.size + length]) == crc:
                return text
        return b""
