"""Creates the file of a catalog on SQLite."""

from pathlib import Path

from hayrick.catalog.connections import Connection
from hayrick.catalog.schema import TABLES
from hayrick.host.disk import Disk
from hayrick.volume.superblock import FORMAT_VERSION

_SIDE_FILES = ("-journal", "-wal", "-shm")
NEW_TABLES = f"{TABLES} PRAGMA user_version = {FORMAT_VERSION};"


def draft_of(path: Path) -> Path:
    return path.with_name(path.name + ".tmp")


def side_files(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in _SIDE_FILES]


def create_empty(disk: Disk, path: Path) -> None:
    for each in (path, *side_files(path)):
        disk.remove(each)
    disk.publish(path, [], private=True)  # It will hold secret keys, and SQLite gives its side files the same mode.


def create_catalog(disk: Disk, path: Path, cluster_id: bytes) -> None:
    """Builds it under another name, so that a catalog is either absent or complete."""
    create_empty(disk, draft := draft_of(path))
    connection = Connection(draft, disk.sqlite_vfs)
    try:
        with connection as db:
            with db:
                db.execute(NEW_TABLES)
                db.execute("INSERT INTO cluster (id) VALUES (?)", (cluster_id,))
            db.pragma("journal_mode", "wal")
    finally:
        connection.close()
    disk.rename(draft, path)
    disk.sync_folder(path.parent)
