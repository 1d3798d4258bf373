"""The number of the last committed edit, kept beside the volumes.

It is written after each commit and seldom synced, so it may lag but cannot lead. A catalog that is behind it is an
older copy, put back by hand, and what it lacks proves nothing about the needles.
"""

from pathlib import Path

from hayrick.host.disk import Disk
from hayrick.volume.sealed import SEAL_BYTES, seal, unseal

_BYTES = 8 + SEAL_BYTES
_SETTINGS_AT = 16


class Watermark:
    def __init__(self, disk: Disk, path: Path) -> None:
        self._file = disk.open(path, create=True)
        self._mapping = self._file.map(_SETTINGS_AT + 8)
        # A process that sees this one word move forgets the settings that it knew.
        self.settings_changes = memoryview(self._mapping)[_SETTINGS_AT:].cast("Q")

    def read(self) -> int:
        return int.from_bytes(unseal(self._mapping[:_BYTES]) or b"", "little")

    def write(self, edit_number: int) -> None:
        self._mapping[:_BYTES] = seal(edit_number.to_bytes(8, "little"))

    def count_settings_change(self) -> None:
        """The edit's number would not do, since an older catalog gives the same numbers again."""
        self.settings_changes[0] = (self.settings_changes[0] + 1) % (1 << 64)

    def sync(self) -> None:
        self._file.sync()
