"""Finds the files that an interrupted copy, creation or removal has left on a disk."""

from collections import defaultdict
from pathlib import Path

from hayrick.volume.files import INCOMING, LOG_PATTERN

_ANY_VOLUME = LOG_PATTERN.removesuffix(".vol")
_BESIDE_A_LOG = {"idx", "lock", "claim"}
_DRAFTS = (".tmp", ".next", INCOMING)


def find_scraps(folder: Path, pattern: str = _ANY_VOLUME) -> dict[int, list[Path]]:
    """By volume. Some may belong to work that is under way."""
    paths = {path.name: path for path in folder.glob(f"{pattern}.*")}
    scraps = defaultdict(list)
    for name, path in paths.items():
        volume, suffix = name.split(".", 1)
        if suffix.endswith(_DRAFTS) or (suffix in _BESIDE_A_LOG and f"{volume}.vol" not in paths):
            scraps[int(volume, 16)].append(path)
    return scraps
