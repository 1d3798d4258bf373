"""Where one volume's files are."""

from dataclasses import dataclass
from pathlib import Path

from hayrick.volume.address import volume_name

LOG_PATTERN = "[0-9a-f]" * 16 + ".vol"
INCOMING = ".incoming"


@dataclass(frozen=True)
class VolumeFiles:
    folder: Path
    volume_id: int
    tail: str = ""

    def path(self, suffix: str) -> Path:
        return self.folder / f"{volume_name(self.volume_id)}.{suffix}{self.tail}"

    @property
    def incoming(self) -> "VolumeFiles":
        """Those of a copy that is being made, to take the place of these."""
        return VolumeFiles(self.folder, self.volume_id, INCOMING)

    @property
    def log(self) -> Path:
        return self.path("vol")

    @property
    def index(self) -> Path:
        return self.path("idx")

    @property
    def next_log(self) -> Path:
        return self.path("vol.next")

    @property
    def next_index(self) -> Path:
        return self.path("idx.next")

    @property
    def lock(self) -> Path:
        return self.path("lock")
