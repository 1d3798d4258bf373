"""The Cache: blobs by id, in a pool of memcached. Names and misses never enter it.

A key is an HMAC of the whole id, and no value holds a cookie, so nobody learns an id there. A value is

    crc:u32 | good_until_ns:i64 | time_ns:i64 | expires_ns:i64 | meta_size:u32 | meta | data

`crc` covers the rest, and is seeded with the key. A reader takes a key's token *before* it reads the store, and a
change resets the key *after* it is durable, so a slow fill can never put back what was deleted.
"""

import hmac
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from crc32c import crc32c
from msgspec import Struct

from hayrick.directory.directory import Directory
from hayrick.errors import Error, WouldBlock
from hayrick.metrics.work import CACHE_HITS, CACHE_MISSES, count_event
from hayrick.model import SECOND_NS, Bytes
from hayrick.objects.meta import without_sizes
from hayrick.topology import Mode
from hayrick.volume.address import unpack_address
from hayrick.volume.needle import Needle

if TYPE_CHECKING:
    from hayrick.memcached import Pool

_CRC, _HEADER = struct.Struct("<I"), struct.Struct("<qqqI")
_META_START = _CRC.size + _HEADER.size


class Copy(Struct, gc=False):
    """A whole blob in memory, verified. It reads like a needle."""

    key: int
    time_ns: int
    expires_ns: int
    meta: Bytes
    body: Bytes
    is_hit: bool = False

    @property
    def size(self) -> int:
        return len(self.body)

    def data(self, wait: bool = True) -> Bytes:
        return self.body

    def read(self, start: int, stop: int, wait: bool = True) -> Bytes:
        return memoryview(self.body)[start:stop]


class Wish(NamedTuple):
    address: bytes
    is_direct: bool  # It did not come through the CDN.
    is_whole: bool  # All of the blob will be read.


Found = Needle | Copy | Error | None
Fetch = Callable[[list[int]], Sequence[Needle | Error | None]]  # From the store, for the wishes at these positions.


class Cache:
    """It follows the settings in the catalog, so that no process can change a blob behind the others' cache."""

    def __init__(self, directory: Directory, now_ns: Callable[[], int]) -> None:
        self._directory = directory
        self._now_ns = now_ns
        self._known: tuple[Mode | None, _Session | None] = None, None  # As one, so that threads cannot mix two.
        self.is_on = False  # For the fast lane, which cannot afford to ask. It may lag by a tick.

    def read(self, wishes: Sequence[Wish], fetch: Fetch, wait: bool) -> list[Found]:
        if not (session := self._current()):
            return list(fetch(list(range(len(wishes)))))
        pool, now_ns, keys = session.pool, self._now_ns(), [session.key_of(wish.address) for wish in wishes]
        items = pool.get(set(keys))
        found: list[Found] = [
            _unpack(key, wish.address, items[key].value, now_ns) if key in items else None
            for wish, key in zip(wishes, keys, strict=True)
        ]
        misses = [at for at, each in enumerate(found) if each is None]
        count_event(CACHE_HITS, len(found) - len(misses))
        if not misses:
            return found
        admitted = {keys[at] for at in misses if self._admits(wishes[at])}
        items |= pool.reserve(admitted - items.keys())
        fills = {}
        for at, needle in zip(misses, fetch(misses), strict=True):
            key, found[at] = keys[at], needle
            if isinstance(needle, Needle) and key in admitted and key in items:
                copy = _copy_of(needle, wait) if session.fits(key, needle.size, needle.meta) else None
                if copy:
                    found[at], fills[key] = copy, items[key]._replace(value=session.pack(key, copy, now_ns))
        pool.store(fills)
        # Whoever could not wait and got nothing asks again, and is counted then.
        count_event(CACHE_MISSES, sum(wait or isinstance(found[at], Needle | Copy) for at in misses))
        return found

    def push(self, uploads: Iterable[tuple[bytes, Copy]]) -> None:
        """New blobs, by address. One that was changed already has a placeholder, which this leaves."""
        if session := self._current():
            from hayrick.memcached import Item

            keyed, now_ns = ((session.key_of(address), copy) for address, copy in uploads), self._now_ns()
            session.pool.store(
                {
                    key: Item(session.pack(key, copy, min(now_ns, copy.time_ns)), None)
                    for key, copy in keyed
                    if session.fits(key, copy.size, copy.meta)
                }
            )

    def invalidate(self, addresses: Iterable[bytes]) -> None:
        if session := self._current():
            session.pool.reset(map(session.key_of, addresses))

    def follow_settings(self) -> None:
        self._current()

    def probe(self) -> None:
        if session := self._current():
            session.pool.probe()

    def states(self) -> list[dict[str, object]]:
        return session.pool.states() if (session := self._current()) else []

    def close(self) -> None:
        if session := self._known[1]:
            session.pool.close()

    def _admits(self, wish: Wish) -> bool:
        rule = self._directory.mode().delivery.cache_admit
        if rule == "neither" or not wish.is_whole:
            return wish.is_whole
        is_young = self._directory.is_on_a_writable_store(unpack_address(wish.address)[0])
        return wish.is_direct and is_young if rule == "both" else wish.is_direct or is_young

    def _current(self) -> "_Session | None":
        known_mode, old = self._known
        if (mode := self._directory.mode()) is known_mode:
            return old
        wanted = _Settings.of(mode)
        session = old if wanted == (old and old.settings) else wanted and _Session(wanted)
        self._known, self.is_on = (mode, session), bool(session)
        if old and old is not session:
            old.pool.close()
        return session


class _Settings(NamedTuple):
    nodes: tuple[str, ...]
    ttl_s: int
    secret: bytes

    @staticmethod
    def of(mode: Mode) -> "_Settings | None":
        """A new lineage has new keys: a rollback or a restore changes blobs without telling the cache."""
        if not mode.delivery.cache or mode.is_unreconciled:  # Then it has yet to get that lineage.
            return None
        return _Settings(mode.delivery.cache, mode.delivery.cache_ttl_s, f"{mode.cache_secret} {mode.lineage}".encode())


class _Session:
    def __init__(self, settings: _Settings) -> None:
        from hayrick import memcached  # Most stores have no cache.

        self.settings = settings
        self.pool: Pool = memcached.Pool(settings.nodes, settings.ttl_s)

    def key_of(self, address: bytes) -> bytes:
        return hmac.digest(self.settings.secret, address, "sha256")[:16].hex().encode()

    def fits(self, key: bytes, size: int, meta: Bytes) -> bool:
        return _META_START + len(meta) + size <= self.pool.value_bytes_max(key)

    def pack(self, key: bytes, copy: Copy, seen_ns: int) -> bytes:
        """Its life counts from when it was known to be right, however late a hung node comes to store it."""
        meta, good_until_ns = without_sizes(copy.meta), seen_ns + self.settings.ttl_s * SECOND_NS
        front = _HEADER.pack(good_until_ns, copy.time_ns, copy.expires_ns, len(meta)) + meta
        return b"".join((_CRC.pack(crc32c(copy.body, crc32c(key + front))), front, copy.body))


def _copy_of(needle: Needle, wait: bool) -> Copy | None:
    try:
        return Copy(needle.key, needle.time_ns, needle.expires_ns, needle.meta, needle.data(wait))
    except (Error, WouldBlock):  # Whoever reads the needle will meet that again.
        return None


def _unpack(key: bytes, address: bytes, value: bytes, now_ns: int) -> Copy | None:
    view = memoryview(value)
    if len(value) < _META_START or crc32c(view[_CRC.size :], crc32c(key)) != _CRC.unpack_from(value)[0]:
        return None
    good_until_ns, time_ns, expires_ns, meta_size = _HEADER.unpack_from(value, _CRC.size)
    if good_until_ns <= now_ns or 0 < expires_ns <= now_ns:
        return None
    data_start = _META_START + meta_size
    return Copy(unpack_address(address)[1], time_ns, expires_ns, value[_META_START:data_start], view[data_start:], True)
