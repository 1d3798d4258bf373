"""The highest watermark that a leader has told this disk of. It is seldom synced, so it may lag but cannot lead."""

import struct
from pathlib import Path

from hayrick.host.disk import Disk
from hayrick.node.messages import Watermark
from hayrick.volume.sealed import SEAL_BYTES, seal, unseal

_FIELDS = struct.Struct("<qqI")


class Heard:
    def __init__(self, disk: Disk, path: Path) -> None:
        self._file = disk.open(path, create=True)
        self._mapping = self._file.map(_FIELDS.size + SEAL_BYTES)

    def read(self) -> Watermark:
        return _FIELDS.unpack(unseal(self._mapping[:]) or bytes(_FIELDS.size))

    def raise_to(self, watermark: Watermark) -> None:
        if watermark > self.read():
            self._mapping[:] = seal(_FIELDS.pack(*watermark))

    def sync(self) -> None:
        self._file.sync()
