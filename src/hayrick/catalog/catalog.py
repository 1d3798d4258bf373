"""The catalog on SQLite."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path

import apsw
import msgspec

from hayrick.accounts import Usage
from hayrick.buckets import BucketSettings
from hayrick.catalog.apply import apply
from hayrick.catalog.connections import Connection
from hayrick.catalog.edits import Edit
from hayrick.catalog.meter import Allowance, allowances
from hayrick.catalog.queries import AccountQueries, ClusterQueries, MultipartQueries
from hayrick.catalog.reader import Reader
from hayrick.catalog.records import BucketRow, Row, decode_settings, no_such_bucket
from hayrick.catalog.schema import TABLES
from hayrick.catalog.transaction import Transaction
from hayrick.catalog.watermark import Watermark
from hayrick.errors import Corrupt, Error, NoSpace, Unavailable, disk_errors, unwrap
from hayrick.host import Host
from hayrick.host.disk import Disk
from hayrick.model import Entry
from hayrick.policy import Policy
from hayrick.reports import Task
from hayrick.volume.superblock import FORMAT_VERSION, check_format_version

EDITS_KEPT = 1_000_000
_TRIM_EVERY = 1000
_DISK_BYTES_PER_EDIT = 16_384
_DISK_BYTES_PER_WAL_PAGE = 1 << 20
_DISK_BYTES_PER_WAL_BYTE = 32
SIDE_FILES = ("-journal", "-wal", "-shm")
_LIVE = "FROM names WHERE bucket = ?1 AND (expires_ns = 0 OR expires_ns > ?2)"
_LIVE_ROWS = f"SELECT name, head, size, etag, modified_ns, upload, expires_ns, stored_ns, acl, tags {_LIVE}"
_BETWEEN = "AND name >= ? AND name < ? ORDER BY name LIMIT ?"
_FIND = f"{_LIVE_ROWS} AND name = ?"

_encode_edit = msgspec.msgpack.Encoder().encode
_decode_task = msgspec.msgpack.Decoder(Task).decode
_decode_edit = msgspec.msgpack.Decoder(Edit).decode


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


class Catalog:
    """Safe across threads and processes. Readers never wait for a writer."""

    def __init__(self, host: Host, path: Path, lock_path: Path, watermark: Watermark) -> None:
        self._now_ns = host.now_ns
        self.watermark = watermark
        self._edits_kept = EDITS_KEPT
        self._writers = host.disk.lock(lock_path)  # A queue; SQLite's own busy handler polls and sleeps.
        self._writer = Connection(path, host.disk.sqlite_vfs)
        self._reader = reader = Reader(path, host.disk.sqlite_vfs)
        self._rows, self._column, self._value = reader.rows, reader.column, reader.value
        self.accounts, self.multiparts = AccountQueries(reader), MultipartQueries(reader)
        self.cluster = ClusterQueries(reader)
        version = self._value("PRAGMA user_version")
        if not version:
            raise Corrupt(f"The catalog {path.name} is empty.")
        check_format_version(version, path.name)
        self.cluster_id: bytes = self._value("SELECT id FROM cluster")
        # SQLite recovers from the page cache a commit whose writer died before its sync. Nobody may act on one that
        # a power cut could still take back, and a checkpoint syncs it first of all.
        with suppress(NoSpace, Unavailable):  # A disk that takes no writes must still be readable.
            self._rows("PRAGMA wal_checkpoint(PASSIVE)")

    def fit_to_disk(self, capacity_bytes: int) -> None:
        """Keeps the write-ahead log and the edit log to a small share of a small disk."""
        self._edits_kept = min(EDITS_KEPT, max(_TRIM_EVERY, capacity_bytes // _DISK_BYTES_PER_EDIT))
        self._writer.wal_pages = min(self._writer.wal_pages, max(16, capacity_bytes // _DISK_BYTES_PER_WAL_PAGE))
        self._writer.wal_bytes_kept = min(self._writer.wal_bytes_kept, capacity_bytes // _DISK_BYTES_PER_WAL_BYTE)

    def is_an_older_copy(self) -> bool:
        return self.watermark.read() > self.last_edit_number()  # In this order, since others may be committing.

    def accept_as_current(self) -> None:
        self.watermark.write(self.last_edit_number())

    def integrity_problems(self) -> list[str]:
        try:
            return [line for line in self._column("PRAGMA integrity_check(10)") if line != "ok"]
        except Corrupt as error:
            return [str(error)]

    def commit(self, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
        """Durably applies and logs the edits. Gives, for each, the addresses that it released or its refusal.

        If this raises, it is unknown whether they were committed.
        """
        with disk_errors("lock the catalog"), self._writers, self._writer as db:
            try:
                db.execute("BEGIN IMMEDIATE")
                outcomes = _apply_all(tables := Transaction(db), edits)
                accepted = [edit for edit, end in zip(edits, outcomes, strict=True) if not isinstance(end, Error)]
                last_number = _log(db, accepted, self._edits_kept)
                db.execute("COMMIT")
                if last_number:
                    self.watermark.write(last_number)
                    if tables.changed_settings:
                        self.watermark.count_settings_change()
            finally:
                if db.in_transaction:
                    with suppress(apsw.Error):
                        db.execute("ROLLBACK")
        return outcomes

    def commit_one(self, edit: Edit) -> list[bytes]:
        return unwrap(self.commit([edit])[0])

    def find(self, bucket: str, name: bytes) -> Row | None:
        """Raises if the bucket itself is missing. Like the next three, it passes over a name that has expired."""
        if found := self._rows(_FIND, bucket, self._now_ns(), name):
            return Row._make(found[0])
        self.check_bucket(bucket)
        return None

    def find_many(self, bucket: str, names: Sequence[bytes]) -> list[Row | None]:
        self.check_bucket(bucket)
        rows = self._rows(f"{_LIVE_ROWS} AND name IN ({','.join('?' * len(names))})", bucket, self._now_ns(), *names)
        found = {row[0]: Row._make(row) for row in rows}
        return [found.get(name) for name in names]

    def rows_between(self, bucket: str, start: bytes, stop: bytes, limit: int) -> list[Row]:
        return list(map(Row._make, self._rows(f"{_LIVE_ROWS} {_BETWEEN}", bucket, self._now_ns(), start, stop, limit)))

    def entries_between(self, bucket: str, start: bytes, stop: bytes, limit: int) -> list[Entry]:
        sql = f"SELECT CAST(name AS TEXT), size, etag, modified_ns {_LIVE} {_BETWEEN}"
        return list(starmap(Entry, self._rows(sql, bucket, self._now_ns(), start, stop, limit)))

    def head_of(self, bucket: str, name: bytes) -> bytes | None:
        head: bytes | None = self._value("SELECT head FROM names WHERE bucket = ? AND name = ?", bucket, name)
        return head

    def heads_of(self, bucket: str, names: Sequence[bytes]) -> dict[bytes, bytes]:
        """By name. Like `head_of`, it counts a name that has expired."""
        sql = f"SELECT name, head FROM names WHERE bucket = ? AND name IN ({','.join('?' * len(names))})"
        return dict(self._rows(sql, bucket, *names))

    def expired(self, limit: int) -> list[tuple[str, bytes, bytes]]:
        """The bucket, name and head of each."""
        sql = "SELECT bucket, name, head FROM names WHERE expires_ns > 0 AND expires_ns <= ? LIMIT ?"
        return self._rows(sql, self._now_ns(), limit)

    def check_bucket(self, bucket: str) -> None:
        if not self._value("SELECT 1 FROM buckets WHERE bucket = ?", bucket):
            raise no_such_bucket(bucket)

    def bucket_settings(self, bucket: str) -> BucketSettings:
        if (packed := self._value("SELECT settings FROM buckets WHERE bucket = ?", bucket)) is None:
            raise no_such_bucket(bucket)
        return decode_settings(packed)

    def buckets(self, start: str = "", limit: int = -1) -> dict[str, BucketRow]:
        """In order of name."""
        sql = "SELECT bucket, created_ns, settings, bytes, objects FROM buckets WHERE bucket >= ? ORDER BY 1 LIMIT ?"
        return {
            bucket: BucketRow(created_ns, decode_settings(packed), Usage(*used))
            for bucket, created_ns, packed, *used in self._rows(sql, start, limit)
        }

    def allowances(self, bucket: str) -> list[Allowance]:
        return allowances(self._rows, bucket)

    def has_volume(self, volume_id: int) -> bool:
        return volume_id < 1 << 63 and bool(self._value("SELECT 1 FROM volumes WHERE id = ?", volume_id))

    def volume_ids(self) -> list[int]:
        return self._column("SELECT id FROM volumes")

    def key_floor(self, volume_id: int) -> int:
        return self._value("SELECT key_floor FROM volumes WHERE id = ?", volume_id) or 0

    def verified_ns(self) -> dict[int, int]:
        return dict(self._rows("SELECT id, verified_ns FROM volumes"))

    def policy(self) -> Policy:
        record = self._value("SELECT policy FROM cluster")
        return msgspec.msgpack.decode(record, type=Policy) if record else Policy()

    def tasks(self, *, unfinished_only: bool = False) -> list[Task]:
        """In the order in which they were queued."""
        sql = "SELECT record FROM tasks WHERE NOT (? AND finished) ORDER BY rowid"
        return [_decode_task(record) for record in self._column(sql, unfinished_only)]

    def pieces_of(self, upload: bytes) -> list[bytes]:
        return self._column("SELECT address FROM pieces WHERE upload = ?", upload)

    def is_released(self, address: bytes) -> bool:
        return bool(self._value("SELECT 1 FROM released WHERE address = ?", address))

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
        self._reader.close()
        self._writer.close()


def _apply_all(tables: Transaction, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
    outcomes: list[list[bytes] | Error] = []
    for edit in edits:
        try:
            outcomes.append(apply(tables, edit))
        except Error as refusal:
            outcomes.append(refusal)
    tables.meter.save()
    return outcomes


def _log(db: apsw.Connection, edits: Sequence[Edit], kept: int) -> int:
    """Gives the number of the last edit, or 0 if there is none."""
    if not edits:
        return 0
    # SQLite numbers a row one past the highest, and the highest is never trimmed, so there are no gaps.
    db.executemany("INSERT INTO edits (record) VALUES (?)", [(_encode_edit(edit),) for edit in edits])
    last = db.last_insert_rowid()
    if last % _TRIM_EVERY < len(edits):
        db.execute("DELETE FROM edits WHERE number <= ?", (last - kept,))
        db.execute("DELETE FROM audit WHERE is_delete AND number <= (SELECT max(number) FROM audit) - ?", (kept,))
    return last
