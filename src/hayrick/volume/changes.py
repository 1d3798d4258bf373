"""What can be asked of a volume, and the checks that each request must pass under the append lock."""

import struct
from collections.abc import Callable, Sequence

from msgspec import Struct

from hayrick.errors import Corrupt, Error, PreconditionFailed, Unavailable
from hayrick.volume.address import no_such_blob, pack_address, unpack_address
from hayrick.volume.batch import Batch
from hayrick.volume.needle import OWNED, Draft, Needle


class Replace(Struct, gc=False):
    address: bytes
    draft: Draft
    only_time_ns: int | None = None  # Refuse unless the needle there has this time.


class Delete(Struct, gc=False):
    address: bytes
    owned: bool = False  # The catalog asks, about a needle of its own.
    only_time_ns: int | None = None
    expired: bool = False  # Only if its time is up. To all other changes, such a needle is gone already.


class Receipt(Struct, gc=False):
    address: bytes
    time_ns: int


class VolumeFull(Unavailable):
    """This volume hands out no more keys; another one will."""


Change = Draft | Replace | Delete
Outcome = Receipt | Error

_COOKIE = struct.Struct("<Q")
COOKIE_BYTES = _COOKIE.size
_KEYS_MAX = (1 << 32) - 1
_LOG_BYTES_PER_KEY_MIN = 64  # Compaction frees bytes but never keys, and a dead key's slot is still 8 bytes.


def is_full(length: int, next_key: int, volume_bytes: int) -> bool:
    return length >= volume_bytes or next_key >= min(_KEYS_MAX, volume_bytes // _LOG_BYTES_PER_KEY_MIN)


class Admission:
    """Checks changes one by one, and puts those that pass into a batch."""

    def __init__(
        self, batch: Batch, volume_id: int, front_of: Callable[[int], Needle], now_ns: int, volume_bytes: int
    ) -> None:
        self._batch = batch
        self._volume_id = volume_id
        self._front_of = front_of
        self._now_ns = now_ns
        self._volume_bytes = volume_bytes

    def admit(self, changes: Sequence[Change], cookies: bytes) -> list[Outcome]:
        """Stops before a change to a key that the batch has replaced already: that one needs the next batch."""
        batch, now_ns = self._batch, self._now_ns
        outcomes: list[Outcome] = []
        for change, (cookie,) in zip(changes, _COOKIE.iter_unpack(cookies), strict=True):
            if isinstance(change, Draft):
                if is_full(batch.end, batch.next_key, self._volume_bytes):
                    outcomes.append(VolumeFull("The volume is full."))
                else:
                    key = batch.add(cookie, now_ns, change)
                    outcomes.append(Receipt(pack_address(self._volume_id, key, cookie), now_ns))
                continue
            _, key, cookie = unpack_address(change.address)
            if key in batch.replaced:
                break
            try:
                outcomes.append(Receipt(change.address, self._alter(change, key, cookie)))
            except Error as error:
                outcomes.append(error.with_traceback(None))  # Or a cycle through this frame keeps the file open.
        return outcomes

    def _alter(self, change: Replace | Delete, key: int, cookie: int) -> int:
        owned = isinstance(change, Delete) and change.owned
        if key in self._batch.deleted:
            raise no_such_blob()
        try:
            old = self._front_of(key)
        except Corrupt:
            if not owned:
                raise
            # No cookie is left to check, but the catalog does not guess addresses.
            self._batch.delete(key, 0, self._now_ns)
            return self._now_ns
        if old.cookie != cookie or bool(old.flags & OWNED) != owned:
            raise no_such_blob()
        if (0 < old.own_expiry_ns <= self._now_ns) != (isinstance(change, Delete) and change.expired):
            raise no_such_blob()
        if change.only_time_ns not in (None, old.time_ns):
            raise PreconditionFailed("The blob has changed.")
        time_ns = max(self._now_ns, old.time_ns + 1)  # A version is known by its time, whatever the clock does.
        if isinstance(change, Delete):
            self._batch.delete(key, old.length, min(self._now_ns, old.expires_ns or self._now_ns))
        else:
            self._batch.replace(old, time_ns, change.draft)
        return time_ns
