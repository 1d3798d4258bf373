"""The tables during one commit, with the steps that several edits share."""

from collections.abc import Iterable
from typing import Any

import apsw

from hayrick.buckets import BucketSettings
from hayrick.catalog.meter import Meter
from hayrick.catalog.reader import Value
from hayrick.catalog.records import decode_settings, no_such_bucket
from hayrick.errors import LeaseLost, Unavailable
from hayrick.volume.address import unpack_address


class BelowKeyFloor(Unavailable):
    """The needle was written before a sweep for orphans began. Write it again."""


class Transaction:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self.meter = Meter(db)
        self.key_floors: dict[int, int] = {}
        self.changed_settings = False
        self._settings: dict[str, BucketSettings] = {}

    def run(self, sql: str, *values: Value) -> int:
        """Gives the number of rows changed."""
        self._db.execute(sql, values)
        return self._db.changes()

    def run_many(self, sql: str, rows: Iterable[tuple[Value, ...]]) -> None:
        self._db.executemany(sql, rows)

    def rows(self, sql: str, *values: Value) -> list[Any]:
        return self._db.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Value) -> Any:
        """The only row, or its only column, or None."""
        return self._db.execute(sql, values).get

    def settings(self, bucket: str) -> BucketSettings:
        if bucket not in self._settings:
            if (packed := self.value("SELECT settings FROM buckets WHERE bucket = ?", bucket)) is None:
                raise no_such_bucket(bucket)
            self._settings[bucket] = decode_settings(packed)
        return self._settings[bucket]

    def forget_settings(self, bucket: str) -> None:
        self._settings.pop(bucket, None)

    def before_changing_settings(self) -> None:
        self.meter.save()
        self.changed_settings = True

    def add_pieces(self, upload: bytes, pieces: list[bytes]) -> None:
        self.run_many("INSERT OR REPLACE INTO pieces VALUES (?, ?)", [(each, upload) for each in pieces])

    def take_pieces(self, upload: bytes) -> list[bytes]:
        return [address for (address,) in self.rows("DELETE FROM pieces WHERE upload = ? RETURNING address", upload)]

    def release(self, addresses: list[bytes]) -> list[bytes]:
        self.run_many("INSERT OR IGNORE INTO released VALUES (?)", zip(addresses))
        return addresses

    def close_upload(self, upload: bytes) -> bool:
        return bool(self.run("DELETE FROM open_uploads WHERE upload = ?", upload))

    def check_open(self, upload: bytes) -> None:
        if not self.value("SELECT 1 FROM open_uploads WHERE upload = ?", upload):
            raise LeaseLost("The upload showed no sign of life for too long and was abandoned. Send it again.")

    def check_floor(self, address: bytes) -> None:
        volume_id, key, _ = unpack_address(address)
        if volume_id not in self.key_floors:
            self.key_floors[volume_id] = self.value("SELECT key_floor FROM volumes WHERE id = ?", volume_id) or 0
        if key < self.key_floors[volume_id]:
            raise BelowKeyFloor("The write met a sweep for orphans. Send it again.")
