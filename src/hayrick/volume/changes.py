"""What can be asked of a volume, and the checks that each request must pass under the append lock."""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from hayrick.errors import Conflict, Corrupt, Error, NotFound, PreconditionFailed, Unavailable
from hayrick.limits import SIZES_MAX
from hayrick.model import Bytes
from hayrick.volume.address import no_such_blob, pack_address, unpack_address
from hayrick.volume.batch import Batch
from hayrick.volume.needle import OWNED, PHOTO, SIZE, Draft, Needle


class Replace(Struct, gc=False):
    address: bytes
    draft: Draft
    only_time_ns: int | None = None  # Refuse unless the needle there has this time.


class Delete(Struct, gc=False):
    address: bytes
    owned: bool = False  # The catalog asks, about a needle of its own.
    only_time_ns: int | None = None
    expired: bool = False  # Only if its time is up. To all other changes, such a needle is gone already.
    sizes: int | None = None  # So many keys before it go too. Without this, no part of a photo is deleted.


class Graft(Struct, array_like=True, tag=True, gc=False):
    """A needle of a mirror's source, to be kept under the same id and with the same times and checksums."""

    key: int
    cookie: int
    time_ns: int
    expires_ns: int
    data: memoryview
    meta: bytes
    flags: int
    chunk_shift: int
    crcs: bytes
    replaces_ns: int | None = None  # The time that the key must have here, or 0 for no live needle. None: a new key.

    @staticmethod
    def of(needle: Needle, data: Bytes) -> "Graft":
        identity = needle.key, needle.cookie, needle.time_ns, needle.expires_ns
        return Graft(*identity, memoryview(data), bytes(needle.meta), needle.flags, needle.chunk_shift, needle.crcs)

    @property
    def draft(self) -> Draft:
        return Draft(self.data, self.meta, self.flags, None, self.chunk_shift, self.crcs)


class Bury(Struct, array_like=True, tag=True, gc=False):
    """Keys that are dead at a mirror's source, whether or not they ever came here."""

    keys: list[int]
    next_key: int = 0  # Any key below it that has still not come is lost.


class Receipt(Struct, gc=False):
    address: bytes
    time_ns: int


class VolumeFull(Unavailable):
    """This volume hands out no more keys; another one will."""


class PartOfAPhoto(Conflict):
    """The change is for one needle, and a photo's needles change together."""

    code = "PartOfAPhoto"


Change = Draft | Replace | Delete | Graft | Bury
Outcome = Receipt | Error

_COOKIE = struct.Struct("<Q")
COOKIE_BYTES = _COOKIE.size
_KEYS_MAX = (1 << 32) - 1 - SIZES_MAX
_LOG_BYTES_PER_KEY_MIN = 64  # Compaction frees bytes but never keys, and a dead key's slot is still 8 bytes.


def is_full(length: int, next_key: int, volume_bytes: int) -> bool:
    return length >= volume_bytes or next_key >= _KEYS_MAX or next_key >= volume_bytes // _LOG_BYTES_PER_KEY_MIN


def drafts_in(changes: Sequence[Change]) -> list[Draft]:
    """What they need room for."""
    return [each if isinstance(each, Draft) else each.draft for each in changes if not isinstance(each, Delete | Bury)]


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
                    for size_cookie, size in change.sizes:  # First, so that a mirror with the photo has them too.
                        batch.add(size_cookie, now_ns, size)
                    key = batch.add(cookie, now_ns, change)
                    outcomes.append(Receipt(pack_address(self._volume_id, key, cookie), now_ns))
                continue
            if isinstance(change, (Graft, Bury)):
                outcomes.append(self._graft(change) if isinstance(change, Graft) else self._bury(change))
                continue
            _, key, cookie = unpack_address(change.address)
            if key in batch.replaced:
                break
            try:
                outcomes.append(Receipt(change.address, self._alter(change, key, cookie)))
            except Error as error:
                outcomes.append(error.with_traceback(None))  # Or a cycle through this frame keeps the file open.
        return outcomes

    def _graft(self, graft: Graft) -> Outcome:
        batch, key = self._batch, graft.key
        time_ns, length = self._version_of(key)
        if time_ns != graft.replaces_ns or key in batch.placed or key in batch.deleted:
            return PreconditionFailed("The mirror's copy of a needle changed meanwhile.")
        batch.graft(key, graft.cookie, graft.time_ns, graft.expires_ns, graft.draft, length)
        return Receipt(b"", graft.time_ns)

    def _bury(self, bury: Bury) -> Outcome:
        batch, keys = self._batch, bury.keys
        if not batch.placed.keys().isdisjoint(keys):
            return PreconditionFailed("The mirror's copy of a needle changed meanwhile.")
        for key in set(keys) - batch.deleted:
            try:
                length = self._front_of(key).length
            except NotFound:
                if key < batch.start.totals.next_key:
                    continue
                length = 0
            except Corrupt:
                length = 0
            batch.delete(key, length, self._now_ns)
        batch.next_key = max(batch.next_key, bury.next_key)
        return Receipt(b"", self._now_ns)

    def _version_of(self, key: int) -> tuple[int | None, int]:
        """Its time, as in `Graft.replaces_ns`, and its length."""
        if key >= self._batch.start.totals.next_key:
            return None, 0
        try:
            old = self._front_of(key)
        except (NotFound, Corrupt):
            return 0, 0
        return old.time_ns, old.length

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
        time_ns = self._time_after(old)
        if isinstance(change, Delete):
            if old.flags & (PHOTO | SIZE) and change.sizes is None and not (owned or change.expired):
                raise PartOfAPhoto("It is part of a photo.")
            died_ns = min(self._now_ns, old.expires_ns or self._now_ns)
            self._delete_sizes(range(key - (change.sizes or 0), key), died_ns)
            self._batch.delete(key, old.length, died_ns)
        else:
            if (old.flags ^ change.draft.flags) & (PHOTO | SIZE):
                raise PartOfAPhoto("It is part of a photo.")
            self._replace_sizes(old, change.draft.sizes)
            self._batch.replace(old, time_ns, change.draft)
        return time_ns

    def _time_after(self, old: Needle) -> int:
        """A version is known by its time, whatever the clock does."""
        return max(self._now_ns, old.time_ns + 1)

    def _delete_sizes(self, keys: range, died_ns: int) -> None:
        for key in keys:
            try:
                if size := self._size_at(key):
                    self._batch.delete(key, size.length, died_ns)
            except Corrupt:
                self._batch.delete(key, 0, died_ns)

    def _replace_sizes(self, photo: Needle, sizes: Sequence[tuple[int, Draft]]) -> None:
        olds: dict[int, Needle | None] = {}
        for key in (keys := range(photo.key - len(sizes), photo.key)):  # A read may raise: so all of them first.
            with suppress(Corrupt):
                olds[key] = self._size_at(key)
        for key, (cookie, draft) in zip(keys, sizes, strict=True):
            if key not in olds:
                self._batch.replace_lost_size(key, cookie, photo, self._time_after(photo), draft)
            elif old := olds[key]:
                self._batch.replace(old, self._time_after(old), draft)

    def _size_at(self, key: int) -> Needle | None:
        """None if fsck has given up on it, as it does when the original is damaged too."""
        try:
            return None if key in self._batch.deleted else self._front_of(key)
        except NotFound:
            return None
