"""What each edit does to the tables. An edit is checked before it changes anything, so a refusal leaves no trace."""

from typing import Any, assert_never

import apsw

from hayrick.catalog import edits
from hayrick.errors import Conflict, LeaseLost, NotFound, PreconditionFailed, Unavailable
from hayrick.volume.address import unpack_address


class BelowKeyFloor(Unavailable):
    """The needle was written before a sweep for orphans began. Write it again."""


def no_such_bucket(bucket: str) -> NotFound:
    return NotFound(f"There is no bucket {bucket!r}.", "NoSuchBucket")


class Transaction:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._buckets_seen: set[str] = set()
        self._key_floors: dict[int, int] = {}

    def apply(self, edit: edits.Edit) -> list[bytes]:
        """Returns the addresses that the edit released, or raises its refusal."""
        run = self._db.execute
        match edit:
            case edits.PutName():
                return self._put_name(edit)
            case edits.DeleteName():
                released = self._release_name(edit)
                run("DELETE FROM names WHERE bucket = ? AND name = ?", (edit.bucket, edit.name))
                return released
            case edits.ClaimPieces():
                self._claim_pieces(edit)
            case edits.AbortUpload():
                # Once a name has the pieces, the upload is closed and they are not its to give up.
                if self._value("DELETE FROM open_uploads WHERE upload = ? RETURNING 1", edit.upload):
                    return self._release(self._take_pieces(edit.upload))
            case edits.ForgetReleased():
                self._db.executemany("DELETE FROM released WHERE address = ?", zip(edit.addresses))
            case edits.CreateBucket():
                sql = "INSERT OR IGNORE INTO buckets VALUES (?, ?) RETURNING 1"
                if not self._value(sql, edit.bucket, edit.created_ns):
                    raise Conflict(f"The bucket {edit.bucket!r} exists already.", "BucketAlreadyOwnedByYou")
            case edits.DeleteBucket():
                self._delete_bucket(edit.bucket)
            case edits.AddVolume():
                run("INSERT OR IGNORE INTO volumes (id) VALUES (?)", (edit.volume_id,))
            case edits.RaiseKeyFloor():
                sql = "INSERT INTO volumes (id, key_floor) VALUES (?1, ?2)"
                run(f"{sql} ON CONFLICT DO UPDATE SET key_floor = max(key_floor, ?2)", (edit.volume_id, edit.key_floor))
                self._key_floors.clear()
            case _:
                assert_never(edit)
        return []

    def _put_name(self, edit: edits.PutName) -> list[bytes]:
        self._check_floor(edit.head)
        if edit.upload:
            self._check_open(edit.upload)
        released = self._release_name(edit)
        row = edit.bucket, edit.name, edit.head, edit.size, edit.etag, edit.modified_ns, edit.upload
        self._db.execute("INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        if edit.upload:
            self._db.execute("DELETE FROM open_uploads WHERE upload = ?", (edit.upload,))
        return released

    def _release_name(self, edit: edits.PutName | edits.DeleteName) -> list[bytes]:
        self._check_bucket(edit.bucket)
        sql = "SELECT head, upload FROM names WHERE bucket = ? AND name = ?"
        head, upload = self._value(sql, edit.bucket, edit.name) or (edits.ABSENT, None)
        if edit.only_head not in (None, head):
            raise PreconditionFailed("The object has changed.")
        if not head:
            return []
        return self._release([head, *self._take_pieces(upload)] if upload else [head])

    def _claim_pieces(self, edit: edits.ClaimPieces) -> None:
        if not edit.opens:
            self._check_open(edit.upload)
        for piece in edit.pieces:
            self._check_floor(piece)
        self._db.execute("INSERT OR REPLACE INTO open_uploads VALUES (?, ?)", (edit.upload, edit.time_ns))
        self._db.executemany("INSERT INTO pieces VALUES (?, ?)", [(piece, edit.upload) for piece in edit.pieces])

    def _delete_bucket(self, bucket: str) -> None:
        self._check_bucket(bucket)
        if self._value("SELECT 1 FROM names WHERE bucket = ? LIMIT 1", bucket):
            raise Conflict(f"The bucket {bucket!r} is not empty.", "BucketNotEmpty")
        self._db.execute("DELETE FROM buckets WHERE bucket = ?", (bucket,))
        self._buckets_seen.remove(bucket)

    def _take_pieces(self, upload: bytes) -> list[bytes]:
        rows = self._db.execute("DELETE FROM pieces WHERE upload = ? RETURNING address", (upload,))
        return [address for (address,) in rows]

    def _release(self, addresses: list[bytes]) -> list[bytes]:
        self._db.executemany("INSERT OR IGNORE INTO released VALUES (?)", zip(addresses))
        return addresses

    def _check_bucket(self, bucket: str) -> None:
        if bucket not in self._buckets_seen:
            if not self._value("SELECT 1 FROM buckets WHERE bucket = ?", bucket):
                raise no_such_bucket(bucket)
            self._buckets_seen.add(bucket)

    def _check_open(self, upload: bytes) -> None:
        if not self._value("SELECT 1 FROM open_uploads WHERE upload = ?", upload):
            raise LeaseLost("The upload showed no sign of life for too long and was abandoned. Send it again.")

    def _check_floor(self, address: bytes) -> None:
        volume_id, key, _ = unpack_address(address)
        if volume_id not in self._key_floors:
            self._key_floors[volume_id] = self._value("SELECT key_floor FROM volumes WHERE id = ?", volume_id) or 0
        if key < self._key_floors[volume_id]:
            raise BelowKeyFloor("The write met a sweep for orphans. Send it again.")

    def _value(self, sql: str, *values: int | str | bytes) -> Any:
        """The only row, or its only column, or None."""
        return self._db.execute(sql, values).get
