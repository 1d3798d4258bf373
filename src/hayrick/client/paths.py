"""Tells a server's URL from a path on this machine."""

import os
import re
from pathlib import Path

from hayrick.errors import Invalid

# Taken for a folder, a mistyped URL would quietly become a new, empty store.
_MEANT_AS_A_URL = re.compile(r"\s*(https?(:|//).*|(localhost|[\w-]+(\.[\w-]+)+|\[[\da-f:]+\]):\d+/?\s*)", re.IGNORECASE)


def is_url(at: str | os.PathLike[str]) -> bool:
    return isinstance(at, str) and ("://" in at or bool(_MEANT_AS_A_URL.fullmatch(at.partition(",")[0])))


def local_path(at: str | os.PathLike[str], wanted: str) -> Path:
    if not isinstance(at, str | os.PathLike) or not os.fspath(at):
        raise Invalid(f"Name {wanted}.")
    if is_url(at):
        raise Invalid(f"Name {wanted} on this machine, not a URL.")
    return Path(os.path.expanduser(at))


def stopped_folder(folder: str | os.PathLike[str], work: str) -> Path:
    if is_url(folder):
        raise Invalid(f"{work} needs the data folder, not a URL. Stop the server, and run it on that machine.")
    return local_path(folder, "a data folder")


def holds_a_store(root: Path) -> bool:
    from hayrick.host import Host
    from hayrick.store.folder import Folder

    folder = Folder(Host(), root)
    return folder.exists() or bool(folder.volume_ids())  # Volumes alone are a store, which says how to rebuild it.
