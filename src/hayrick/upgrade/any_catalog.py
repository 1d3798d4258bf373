"""A catalog whose format may not be this release's: an older one to migrate, or a newer one to roll back.

It relies only on what every format keeps: the version, the cluster's id and lease, the Mode's row and the edit log.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from crc32c import crc32c

from hayrick.catalog.connections import Connection
from hayrick.catalog.edits import Edit
from hayrick.catalog.image import PAGE_ROWS, ROW_ORDERS, Cover, EditMark, Image, Page, Paged, encode_image
from hayrick.catalog.records import decode_lease, decode_mode
from hayrick.catalog.schema import columns_by_table
from hayrick.catalog.sqlite import SqliteCatalog
from hayrick.catalog.sqlite_file import create_catalog, side_files
from hayrick.catalog.watermark import Watermark
from hayrick.errors import Corrupt, Unavailable
from hayrick.host import Host
from hayrick.model import batched
from hayrick.store.folder import Folder
from hayrick.store.migrations import Migration
from hayrick.topology import MODE_ID, Lease, Mode
from hayrick.volume.superblock import FORMAT_VERSION

SET_MODE = f"""INSERT INTO map VALUES ({MODE_ID}, (SELECT coalesce(max(version), 0) + 1 FROM map), ?)
    ON CONFLICT (id) DO UPDATE SET version = excluded.version, record = excluded.record"""


class AnyCatalog(ABC):
    name: str

    @abstractmethod
    def rows(self, sql: str) -> list[Any]: ...

    @abstractmethod
    def format_version(self) -> int:
        """0 if there is no catalog."""

    @abstractmethod
    def migrate(self, steps: Sequence[Migration], mode: Mode | None) -> None:
        """In one transaction, which also stores the Mode."""

    @abstractmethod
    def replace_with(self, image: Image, then: Sequence[Edit]) -> None:
        """Whole or not at all. Nobody may have the catalog open."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _columns(self) -> list[tuple[str, str]]:
        """The table and the name of each that belongs in an image, in order."""

    @abstractmethod
    def _frozen(self) -> AbstractContextManager[Paged]: ...

    def cluster_id(self) -> bytes:
        return bytes(self.rows("SELECT id FROM cluster")[0][0])

    def mode(self) -> Mode:
        rows = self.rows(f"SELECT record FROM map WHERE id = {MODE_ID}")
        return decode_mode(rows[0][0] if rows else None)

    def last_edit(self) -> EditMark:
        rows = self.rows(f"SELECT number, record FROM edits {ROW_ORDERS['edits']}")
        return EditMark(rows[0][0], crc32c(rows[0][1])) if rows else EditMark()

    def records_after(self, number: int) -> Iterator[tuple[int, bytes]]:
        with self._frozen() as paged:
            for page in paged(f"SELECT number, record FROM edits WHERE number > {number:d} ORDER BY number"):
                yield from page

    def lease(self) -> Lease:
        return decode_lease(self.rows("SELECT lease FROM cluster")[0][0])

    def image(self, time_ns: int) -> Generator[bytes, None, None]:
        """As the release that wrote the catalog would make it. Nobody may be writing."""
        columns: dict[str, list[str]] = {}
        for table, name in self._columns():
            columns.setdefault(table, []).append(f'"{name}"')
        cover, version = Cover(self.cluster_id(), self.mode().lineage, self.last_edit(), time_ns), self.format_version()
        with self._frozen() as paged:
            pages = (
                Page(table, page)
                for table, names in columns.items()
                for page in paged(f"SELECT {', '.join(names)} FROM {table} {ROW_ORDERS.get(table, '')}")
            )
            yield from encode_image(cover, pages, version)


class AnySqlite(AnyCatalog):
    def __init__(self, host: Host, folder: Folder) -> None:
        self._host = host
        self._folder = folder
        self._connection = Connection(folder.catalog, host.disk.sqlite_vfs)
        self.name = str(folder.catalog)

    def rows(self, sql: str) -> list[Any]:
        with self._connection as db:
            return db.execute(sql).fetchall()

    def format_version(self) -> int:
        try:
            return int(self.rows("PRAGMA user_version")[0][0]) if self._folder.catalog.exists() else 0
        except Corrupt:
            return 0

    def migrate(self, steps: Sequence[Migration], mode: Mode | None) -> None:
        with self._connection as db, db:
            for step in steps:
                db.execute(step.sqlite).fetchall()
            if mode:
                db.execute(SET_MODE, (msgspec.msgpack.encode(mode),))
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def replace_with(self, image: Image, then: Sequence[Edit]) -> None:
        disk, folder = self._host.disk, self._folder
        draft, watermark = folder.root / "catalog.rollback", folder.root / "catalog.rollback.watermark"
        build_sqlite(self._host, folder, draft, watermark, image, then)
        if self.format_version():  # The old one must be whole without its write-ahead log, in case this stops here.
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        self.close()
        for path in (watermark, folder.watermark, *side_files(folder.catalog)):
            disk.remove(path)
        disk.sync_folder(folder.current)
        disk.sync_folder(folder.root)
        disk.rename(draft, folder.catalog)
        disk.sync_folder(folder.root)
        Watermark(disk, folder.watermark)  # It shows that the cluster's catalog is here.

    def close(self) -> None:
        self._connection.close()

    def _columns(self) -> list[tuple[str, str]]:
        return self.rows(
            """SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""
        )

    @contextmanager
    def _frozen(self) -> Iterator[Paged]:
        with closing(Connection(self._folder.catalog, self._host.disk.sqlite_vfs)) as connection, connection as db:
            yield lambda sql: batched(db.execute(sql), PAGE_ROWS)


def build_sqlite(host: Host, folder: Folder, path: Path, watermark: Path, image: Image, then: Sequence[Edit]) -> None:
    """Makes a catalog that is all in that one file."""
    disk = host.disk
    for each in (*side_files(path), path, watermark):
        disk.remove(each)
    disk.sync_folder(path.parent)
    create_catalog(disk, path, image.cover.cluster_id)
    with closing(SqliteCatalog(host, path, folder.locks / "catalog", Watermark(disk, watermark))) as catalog:
        catalog.load(image.pages(), columns_by_table(), then)
    with closing(Connection(path, disk.sqlite_vfs)) as connection, connection as db:
        if db.pragma("wal_checkpoint", "TRUNCATE")[0]:  # Closing does this too, but would not report a failure.
            raise Unavailable(f"Another program has {path} open.")
    disk.sync_folder(path.parent)


def open_any(host: Host, folder: Folder, url: str | None) -> AnyCatalog:
    if url is None:
        return AnySqlite(host, folder)
    from hayrick.upgrade.any_postgres import AnyPostgres

    return AnyPostgres(url)
