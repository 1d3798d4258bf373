"""A pool of memcached nodes that never raises. A node that fails once is left alone until `probe` finds it well.

A key stays with its node even while that is down. Gateways that disagreed on where it lives would miss each other's
invalidations.
"""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from hashlib import blake2b
from typing import NamedTuple, TypeVar

from hayrick.addresses import parse_address
from hayrick.extras import needing
from hayrick.limits import MiB

with needing("cache", "A store that uses memcached"):
    from pymemcache.client.base import Client
    from pymemcache.exceptions import MemcacheError

logger = logging.getLogger(__name__)

T = TypeVar("T")

_PLACEHOLDER = b""
TIMEOUT_S = 0.25
_ITEM_OVERHEAD_BYTES = 256  # memcached counts its header and the key.
_OWED_KEYS_MAX = 10_000


class Item(NamedTuple):
    value: bytes
    token: bytes | None  # To store it: only if the key still has this version, or for None, no value at all.


class Pool:
    def __init__(self, addresses: Sequence[str], ttl_s: int) -> None:
        self._nodes = [_Node(each, ttl_s) for each in addresses]

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Item]:
        return self._gather(keys, _Node.get)

    def reserve(self, keys: Iterable[bytes]) -> dict[bytes, Item]:
        """Like `get`, after giving a placeholder to each key that has no value."""
        return self._gather(keys, _Node.reserve)

    def store(self, items: Mapping[bytes, Item]) -> None:
        for node, keys in self._by_node(items).items():
            node.attempt(partial(node.store, {key: items[key] for key in keys}))

    def reset(self, keys: Iterable[bytes]) -> None:
        """Makes each a new placeholder, which no `store` that was prepared before can overwrite."""
        for node, some in self._by_node(keys).items():
            if not node.attempt(partial(node.reset, some)):
                node.owe(some)

    def value_bytes_max(self, key: bytes) -> int:
        node = self._node_of(key)
        return node.item_bytes_max - _ITEM_OVERHEAD_BYTES if node.is_up else 0

    def probe(self) -> None:
        for node in self._nodes:
            node.probe()

    def states(self) -> list[dict[str, object]]:
        return [node.state() for node in self._nodes]

    def close(self) -> None:
        for node in self._nodes:
            node.close()

    def _node_of(self, key: bytes) -> "_Node":
        """Rendezvous hashing: a node that is added or removed moves only its own share of the keys."""
        nodes = self._nodes
        return nodes[0] if len(nodes) == 1 else max(nodes, key=lambda node: blake2b(node.seed + key).digest())

    def _by_node(self, keys: Iterable[bytes]) -> dict["_Node", list[bytes]]:
        found = defaultdict(list)
        for key in keys:
            found[self._node_of(key)].append(key)
        return found

    def _gather(
        self, keys: Iterable[bytes], ask: Callable[["_Node", list[bytes], Client], dict[bytes, Item]]
    ) -> dict[bytes, Item]:
        items: dict[bytes, Item] = {}
        for node, some in self._by_node(keys).items():
            items |= node.attempt(partial(ask, node, some)) or {}
        return items


class _Node:
    def __init__(self, address: str, ttl_s: int) -> None:
        self._address = address
        self._ttl_s = ttl_s
        self._idle: deque[Client] = deque()
        self._owed: deque[bytes] = deque(maxlen=_OWED_KEYS_MAX)  # Resets that it has missed.
        self._probing = threading.Lock()
        self.seed = address.encode()
        self.is_up = True
        self.item_bytes_max = 1 * MiB

    def attempt(self, work: Callable[[Client], T]) -> T | None:
        return self._run(work) if self.is_up else None

    def get(self, keys: list[bytes], client: Client) -> dict[bytes, Item]:
        return {key: Item(*found) for key, found in client.gets_many(keys).items()}

    def reserve(self, keys: list[bytes], client: Client) -> dict[bytes, Item]:
        for key in keys:
            client.add(key, _PLACEHOLDER, self._ttl_s, noreply=True)
        return self.get(keys, client)

    def store(self, items: dict[bytes, Item], client: Client) -> None:
        for key, (value, token) in items.items():
            if token is None:
                client.add(key, value, self._ttl_s, noreply=True)
            else:
                client.cas(key, value, token, self._ttl_s, noreply=True)
        client.version()  # One wait for all of them.

    def reset(self, keys: list[bytes], client: Client) -> bool:
        return not keys or not client.set_many(dict.fromkeys(keys, _PLACEHOLDER), self._ttl_s, noreply=False)

    def owe(self, keys: list[bytes]) -> None:
        self._owed += keys

    def probe(self) -> None:
        if (self._owed or not self.is_up) and self._probing.acquire(blocking=False):
            try:
                if self._run(self._catch_up) and not self.is_up:
                    logger.info("The cache at %s is back.", self._address)
                    self.is_up = True
            finally:
                self._probing.release()

    def state(self) -> dict[str, object]:
        stats = self.attempt(Client.stats) or {}
        names = {"items": b"curr_items", "bytes": b"bytes", "bytes_total": b"limit_maxbytes"}
        figures = {name: stats[theirs] for name, theirs in names.items() if theirs in stats}
        return {"address": self._address, "state": "live" if stats else "dead", **figures}

    def close(self) -> None:
        while client := self._take_idle():
            client.close()

    def _catch_up(self, client: Client) -> bool:
        client.version()
        owed = [self._owed.popleft() for _ in range(len(self._owed))]
        try:
            return self.reset(owed, client)
        except BaseException:
            self.owe(owed)
            raise

    def _take_idle(self) -> Client | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _run(self, work: Callable[[Client], T]) -> T | None:
        client = self._take_idle() or self._new_client()
        try:
            if client.sock is None:
                self.item_bytes_max = int(client.stats("settings").get(b"item_size_max", self.item_bytes_max))
            result = work(client)
        except (OSError, MemcacheError, ValueError, KeyError) as error:  # The last two: something else listens there.
            client.close()
            self.close()
            if self.is_up:
                logger.warning("Doing without the cache at %s for now: %r", self._address, error)
            self.is_up = False
            return None
        self._idle.append(client)
        return result

    def _new_client(self) -> Client:
        _, host, port = parse_address(self._address, "memcached", 0, "a cache's address")
        return Client((host, port), connect_timeout=TIMEOUT_S, timeout=TIMEOUT_S, no_delay=True)
