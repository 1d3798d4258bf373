"""Creates the file of a catalog on SQLite."""

from pathlib import Path

from hayrick.catalog.connections import Connection
from hayrick.catalog.schema import TABLES
from hayrick.host.disk import Disk
from hayrick.volume.superblock import FORMAT_VERSION

SIDE_FILES = ("-journal", "-wal", "-shm")


def create_catalog(disk: Disk, path: Path, cluster_id: bytes) -> None:
    """Builds it under another name, so that a catalog is either absent or complete."""
    draft = path.with_name(path.name + ".tmp")
    for suffix in ("", *SIDE_FILES):
        disk.remove(draft.with_name(draft.name + suffix))
    disk.publish(draft, [], private=True)  # It will hold secret keys, and SQLite gives its side files the same mode.
    connection = Connection(draft, disk.sqlite_vfs)
    try:
        with connection as db:
            with db:
                db.execute(f"{TABLES} PRAGMA user_version = {FORMAT_VERSION};")
                db.execute("INSERT INTO cluster (id) VALUES (?)", (cluster_id,))
            db.pragma("journal_mode", "wal")
    finally:
        connection.close()
    disk.rename(draft, path)
    disk.sync_folder(path.parent)
