"""The catalog on SQLite."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import msgspec

from hayrick.catalog.apply import Transaction, no_such_bucket
from hayrick.catalog.connections import Connection
from hayrick.catalog.edits import Edit
from hayrick.catalog.schema import TABLES
from hayrick.errors import Corrupt, Error, NoSpace, Unavailable, disk_errors, unwrap
from hayrick.host.disk import Disk
from hayrick.volume.superblock import FORMAT_VERSION, check_format_version

EDITS_KEPT = 1_000_000
_TRIM_EVERY = 1000
_ROW = "SELECT name, head, size, etag, modified_ns FROM names"

_encode_edit = msgspec.msgpack.Encoder().encode
_decode_edit = msgspec.msgpack.Decoder(Edit).decode


class Row(NamedTuple):
    name: bytes
    head: bytes
    size: int
    etag: str
    modified_ns: int


def create_catalog(disk: Disk, path: Path, cluster_id: bytes) -> None:
    """Builds it under another name, so that a catalog is either absent or complete."""
    draft = path.with_name(path.name + ".tmp")
    for suffix in ("", "-journal", "-wal", "-shm"):
        disk.remove(draft.with_name(draft.name + suffix))
    connection = Connection(draft, disk.sqlite_vfs, apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE)
    try:
        with connection as db:
            with db:
                db.execute(f"{TABLES} PRAGMA user_version = {FORMAT_VERSION};")
                db.execute("INSERT INTO cluster VALUES (?)", (cluster_id,))
            db.pragma("journal_mode", "wal")
    finally:
        connection.close()
    disk.rename(draft, path)
    disk.sync_folder(path.parent)


class Catalog:
    """Safe across threads and processes. Readers never wait for a writer."""

    def __init__(self, disk: Disk, path: Path, lock_path: Path) -> None:
        self._path = path
        self._vfs = disk.sqlite_vfs
        self._writers = disk.lock(lock_path)  # A queue; SQLite's own busy handler polls and sleeps.
        self._writer = Connection(path, self._vfs)
        self._idle_readers: deque[Connection] = deque()
        version = self._value("PRAGMA user_version")
        if not version:
            raise Corrupt(f"The catalog {path.name} is empty.")
        check_format_version(version, path.name)
        self.cluster_id: bytes = self._value("SELECT id FROM cluster")
        # SQLite recovers from the page cache a commit whose writer died before its sync. Nobody may act on one that
        # a power cut could still take back, and a checkpoint syncs it first of all.
        with suppress(NoSpace, Unavailable):  # A disk that takes no writes must still be readable.
            self._rows("PRAGMA wal_checkpoint(PASSIVE)")

    def commit(self, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
        """Durably applies and logs the edits. Gives, for each, the addresses that it released or its refusal.

        If this raises, it is unknown whether they were committed.
        """
        with disk_errors("lock the catalog"), self._writers, self._writer as db:
            try:
                db.execute("BEGIN IMMEDIATE")
                outcomes = _apply_and_log(db, edits)
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    with suppress(apsw.Error):
                        db.execute("ROLLBACK")
        return outcomes

    def commit_one(self, edit: Edit) -> list[bytes]:
        return unwrap(self.commit([edit])[0])

    def find(self, bucket: str, name: bytes) -> Row | None:
        """Raises if the bucket itself is missing."""
        if found := self._rows(f"{_ROW} WHERE bucket = ? AND name = ?", bucket, name):
            return Row._make(found[0])
        self.check_bucket(bucket)
        return None

    def find_many(self, bucket: str, names: Sequence[bytes]) -> list[Row | None]:
        self.check_bucket(bucket)
        rows = self._rows(f"{_ROW} WHERE bucket = ? AND name IN ({','.join('?' * len(names))})", bucket, *names)
        found = {row[0]: Row._make(row) for row in rows}
        return [found.get(name) for name in names]

    def rows_between(self, bucket: str, start: bytes, stop: bytes, limit: int) -> list[Row]:
        sql = f"{_ROW} WHERE bucket = ? AND name >= ? AND name < ? ORDER BY name LIMIT ?"
        return list(map(Row._make, self._rows(sql, bucket, start, stop, limit)))

    def check_bucket(self, bucket: str) -> None:
        if not self._value("SELECT 1 FROM buckets WHERE bucket = ?", bucket):
            raise no_such_bucket(bucket)

    def buckets(self) -> dict[str, int]:
        """Each bucket's time of creation, in order of name."""
        return dict(self._rows("SELECT bucket, created_ns FROM buckets ORDER BY bucket"))

    def has_volume(self, volume_id: int) -> bool:
        return volume_id < 1 << 63 and bool(self._value("SELECT 1 FROM volumes WHERE id = ?", volume_id))

    def volume_ids(self) -> list[int]:
        return self._column("SELECT id FROM volumes")

    def has_piece(self, address: bytes) -> bool:
        return bool(self._value("SELECT 1 FROM pieces WHERE address = ?", address))

    def released(self, after: bytes, limit: int) -> list[bytes]:
        return self._column("SELECT address FROM released WHERE address > ? ORDER BY address LIMIT ?", after, limit)

    def uploads_silent_since(self, time_ns: int) -> list[bytes]:
        return self._column("SELECT upload FROM open_uploads WHERE alive_ns < ?", time_ns)

    def last_edit_number(self) -> int:
        return self._value("SELECT max(number) FROM edits") or 0

    def edits_after(self, number: int, limit: int) -> list[tuple[int, Edit]]:
        rows = self._rows("SELECT number, record FROM edits WHERE number > ? ORDER BY number LIMIT ?", number, limit)
        return [(number, _decode_edit(record)) for number, record in rows]

    def close(self) -> None:
        for connection in (*self._idle_readers, self._writer):
            connection.close()

    def _rows(self, sql: str, *values: int | str | bytes) -> list[Any]:
        try:
            connection = self._idle_readers.pop()
        except IndexError:
            connection = Connection(self._path, self._vfs)
        try:
            with connection as db:
                return db.execute(sql, values).fetchall()
        finally:
            self._idle_readers.append(connection)

    def _column(self, sql: str, *values: int | str | bytes) -> list[Any]:
        return [value for (value,) in self._rows(sql, *values)]

    def _value(self, sql: str, *values: int | str | bytes) -> Any:
        rows = self._rows(sql, *values)
        return rows[0][0] if rows else None


def _apply_and_log(db: apsw.Connection, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
    transaction = Transaction(db)
    outcomes: list[list[bytes] | Error] = []
    records = []
    for edit in edits:
        try:
            outcomes.append(transaction.apply(edit))
            records.append((_encode_edit(edit),))
        except Error as refusal:
            outcomes.append(refusal)
    if records:
        # SQLite numbers a row one past the highest, and the highest is never trimmed, so there are no gaps.
        db.executemany("INSERT INTO edits (record) VALUES (?)", records)
        last = db.last_insert_rowid()
        if last % _TRIM_EVERY < len(records):
            db.execute("DELETE FROM edits WHERE number <= ?", (last - EDITS_KEPT,))
    return outcomes
