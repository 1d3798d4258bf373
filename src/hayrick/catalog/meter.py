"""Counts what each bucket holds, and keeps it within the quotas."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from hayrick.catalog.records import decode_settings, decode_user, no_such_bucket
from hayrick.errors import Denied
from hayrick.units import format_size

Query = Callable[..., list[Any]]


class Allowance(Struct):
    """A quota and what counts against it."""

    whose: str
    quota_bytes: int | None
    quota_objects: int | None
    bytes: int
    objects: int

    def check(self, more_bytes: int, more_objects: int) -> None:
        """What does not grow is let through, even above the quota."""
        if more_bytes > 0 and self.quota_bytes is not None and self.bytes + more_bytes > self.quota_bytes:
            raise self._refusal(f"{format_size(self.quota_bytes)}, with {format_size(self.bytes)} in use")
        if more_objects > 0 and self.quota_objects is not None and self.objects + more_objects > self.quota_objects:
            raise self._refusal(f"{self.quota_objects:,} objects")

    def _refusal(self, quota: str) -> Denied:
        return Denied(f"This would exceed the quota of {self.whose}: {quota}. Delete something first.", "QuotaExceeded")


def allowances(rows: Query, bucket: str) -> list[Allowance]:
    """The bucket's and its owner's, where they have a quota."""
    sql = "SELECT settings, bytes, objects, record FROM buckets LEFT JOIN users ON name = owner WHERE bucket = ?"
    if not (found := rows(sql, bucket)):
        raise no_such_bucket(bucket)
    packed_settings, size, count, packed_user = found[0]
    settings, limits = decode_settings(packed_settings), []
    if (settings.quota_bytes, settings.quota_objects) != (None, None):
        limits.append(Allowance(f"the bucket {bucket!r}", settings.quota_bytes, settings.quota_objects, size, count))
    if packed_user and ((user := decode_user(packed_user)).quota_bytes, user.quota_objects) != (None, None):
        sql = "SELECT CAST(sum(bytes) AS BIGINT), CAST(sum(objects) AS BIGINT) FROM buckets WHERE owner = ?"
        (used,) = rows(sql, user.name)
        limits.append(Allowance(f"the user {user.name!r}", user.quota_bytes, user.quota_objects, *used))
    return limits


class Meter:
    """For one commit. A bucket's row is written once, however many of its names change."""

    def __init__(self, rows: Query, run_many: Callable[[str, Iterable[tuple[Any, ...]]], None]) -> None:
        self._rows, self._run_many = rows, run_many
        self._allowances: dict[str, list[Allowance]] = {}
        self._shared: dict[str, Allowance] = {}  # An owner's buckets all count against one.
        self._growth: dict[str, list[int]] = {}

    def allowances(self, bucket: str) -> list[Allowance]:
        """Raises if there is no such bucket."""
        if (known := self._allowances.get(bucket)) is None:
            found = allowances(self._rows, bucket)
            known = self._allowances[bucket] = [self._shared.setdefault(each.whose, each) for each in found]
            self._growth[bucket] = [0, 0]
        return known

    def check(self, bucket: str, more_bytes: int, more_objects: int) -> None:
        for allowance in self.allowances(bucket):
            allowance.check(more_bytes, more_objects)

    def add(self, bucket: str, more_bytes: int, more_objects: int) -> None:
        for allowance in self.allowances(bucket):
            allowance.bytes += more_bytes
            allowance.objects += more_objects
        growth = self._growth[bucket]
        growth[0] += more_bytes
        growth[1] += more_objects

    def save(self) -> None:
        sql = "UPDATE buckets SET bytes = bytes + ?, objects = objects + ? WHERE bucket = ?"
        self._run_many(sql, [(*growth, bucket) for bucket, growth in self._growth.items() if any(growth)])
        self._allowances, self._shared, self._growth = {}, {}, {}
