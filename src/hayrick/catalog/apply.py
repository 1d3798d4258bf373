"""What each edit does to the tables. An edit is checked before it changes anything, so a refusal leaves no trace."""

from typing import Any, assert_never

import apsw
from msgspec.msgpack import encode

from hayrick.catalog import edits
from hayrick.errors import Conflict, LeaseLost, NotFound, PreconditionFailed, Unavailable
from hayrick.reports import Task
from hayrick.volume.address import unpack_address, volume_name


class BelowKeyFloor(Unavailable):
    """The needle was written before a sweep for orphans began. Write it again."""


def no_such_bucket(bucket: str) -> NotFound:
    return NotFound(f"There is no bucket {bucket!r}.", "NoSuchBucket")


def _task_row(task: Task) -> tuple[str, str, int, bool, bytes]:
    return task.kind, task.volume, task.created_ns, task.is_finished, encode(task)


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
                sql = "INSERT OR IGNORE INTO buckets (bucket, created_ns) VALUES (?, ?) RETURNING 1"
                if not self._value(sql, edit.bucket, edit.created_ns):
                    raise Conflict(f"The bucket {edit.bucket!r} exists already.", "BucketAlreadyOwnedByYou")
            case edits.DeleteBucket():
                self._delete_bucket(edit.bucket)
            case edits.AddVolume():
                run("INSERT OR IGNORE INTO volumes (id, verified_ns) VALUES (?, ?)", (edit.volume_id, edit.created_ns))
            case edits.DropVolume():
                run("DELETE FROM volumes WHERE id = ?", (edit.volume_id,))
                run("DELETE FROM tasks WHERE volume = ?", (volume_name(edit.volume_id),))
            case edits.MarkVerified():
                run("UPDATE volumes SET verified_ns = max(verified_ns, ?) WHERE id = ?", (edit.time_ns, edit.volume_id))
            case edits.SetBucketTtl():
                self._check_bucket(edit.bucket)
                run("UPDATE buckets SET ttl_ns = ? WHERE bucket = ?", (edit.ttl_ns, edit.bucket))
            case edits.AdoptPieces():
                run("INSERT INTO open_uploads VALUES (?, 0)", (edit.upload,))
                self._add_pieces(edit)
                self._db.executemany("DELETE FROM released WHERE address = ?", zip(edit.pieces))
            case edits.ReleaseRival():
                return self._release_rival(edit)
            case edits.SetPolicy():
                run("UPDATE cluster SET policy = ?", (encode(edit.policy),))
            case edits.QueueTask(task):
                run("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?)", _task_row(task))
            case edits.UpdateTask(task):
                sql = "UPDATE tasks SET finished = ?4, record = ?5 WHERE kind = ?1 AND volume = ?2 AND created_ns = ?3"
                run(sql, _task_row(task))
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
        self._check_bucket(edit.bucket)
        released: list[bytes] = []
        row = edit.bucket, edit.name, edit.head, edit.size, edit.etag, edit.modified_ns, edit.upload, edit.expires_ns
        if not edit.only_head:  # Most names are new, and then this one statement is all.
            self._db.execute("INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if edit.only_head or not self._db.changes():
            released = self._release_name(edit)
            self._db.execute("INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if edit.upload:
            self._db.execute("DELETE FROM open_uploads WHERE upload = ?", (edit.upload,))
        return released

    def _release_name(self, edit: edits.PutName | edits.DeleteName) -> list[bytes]:
        self._check_bucket(edit.bucket)
        sql = "SELECT head, upload, expires_ns FROM names WHERE bucket = ? AND name = ?"
        head, upload, expires_ns = self._value(sql, edit.bucket, edit.name) or (edits.ABSENT, None, 0)
        if edit.only_head not in (None, edits.ABSENT if 0 < expires_ns <= edit.time_ns else head):
            raise PreconditionFailed("The object has changed.")
        if not head:
            return []
        return self._release([head, *self._take_pieces(upload)] if upload else [head])

    def _release_rival(self, edit: edits.ReleaseRival) -> list[bytes]:
        if self._value("SELECT head FROM names WHERE bucket = ? AND name = ?", edit.bucket, edit.name) == edit.head:
            return []
        unclaimed = [each for each in edit.pieces if not self._value("SELECT 1 FROM pieces WHERE address = ?", each)]
        return self._release([edit.head, *unclaimed])

    def _claim_pieces(self, edit: edits.ClaimPieces) -> None:
        if not edit.opens:
            self._check_open(edit.upload)
        for piece in edit.pieces:
            self._check_floor(piece)
        self._db.execute("INSERT OR REPLACE INTO open_uploads VALUES (?, ?)", (edit.upload, edit.time_ns))
        self._add_pieces(edit)

    def _add_pieces(self, edit: edits.ClaimPieces | edits.AdoptPieces) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO pieces VALUES (?, ?)", [(each, edit.upload) for each in edit.pieces]
        )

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
