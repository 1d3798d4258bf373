"""Intents on a cluster: rows in the catalog, since a gateway's disk dies with it. One that stays is abandoned."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import DeclareIntent, Edit, WithdrawIntent
from hayrick.cluster.maps import Maps
from hayrick.host import Host
from hayrick.model import SECOND_NS
from hayrick.objects.intents import Sweep

_CLOCK_SLACK_NS = 60 * SECOND_NS  # A needle has its store's time, and an intent its gateway's.
_LIFETIMES_TO_WAIT = 4


class _Own(NamedTuple):
    id: int
    since_ns: int
    declared_ns: int  # By the steady clock.


class CatalogIntents:
    """Sweeping too early costs only work: the key floor makes a slow writer write again."""

    def __init__(self, host: Host, catalog: Catalog, maps: Maps) -> None:
        self._host = host
        self._catalog = catalog
        self._maps = maps
        self._writing = threading.Lock()
        self._own: _Own | None = None
        self._unsettled_since_ns: int | None = None
        self._seen_ns: dict[int, int] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._writing:
            if self._own is None or self._has_run_out(self._own):
                self._renew(declares=True)
            assert self._own
            try:
                yield
            except BaseException:
                # It stays in the catalog. But it may have been swept while this write was slow, so another follows it.
                self._unsettled_since_ns = self._unsettled_since_ns or self._own.since_ns
                self._own = None
                raise

    def withdraw(self) -> None:
        with self._writing:
            if self._own or self._unsettled_since_ns:
                self._renew(declares=False)

    def withdraw_if_idle(self) -> None:
        if (own := self._own) is None or self._has_run_out(own):
            self.withdraw()

    def sweep_abandoned(self, volume_ids: Callable[[], list[int]], sweep: Sweep) -> None:
        now_ns, intents = self._host.steady_ns(), self._catalog.cluster.intents()
        self._seen_ns = seen_ns = {each: self._seen_ns.get(each, now_ns) for each in intents}
        if due := [each for each in intents if now_ns - seen_ns[each] >= _LIFETIMES_TO_WAIT * self._lifetime_ns()]:
            since_ns = min(intents[each] for each in due) - _CLOCK_SLACK_NS
            seen_ns.update(dict.fromkeys(due, now_ns))  # If a volume is out of reach, the next try waits as long.
            if not [volume_id for volume_id in volume_ids() if not sweep(volume_id, since_ns)]:
                self._catalog.commit([WithdrawIntent(each) for each in due])

    def _renew(self, *, declares: bool) -> None:
        host = self._host
        edits: list[Edit] = [WithdrawIntent(self._own.id)] if self._own else []
        if self._unsettled_since_ns:
            edits.append(DeclareIntent(host.random_id(), self._unsettled_since_ns))
        new = _Own(host.random_id(), host.now_ns(), host.steady_ns()) if declares else None
        if new:
            edits.append(DeclareIntent(new.id, new.since_ns))
        self._own = None
        self._catalog.commit(edits)
        self._own, self._unsettled_since_ns = new, None

    def _has_run_out(self, own: _Own) -> bool:
        return self._host.steady_ns() - own.declared_ns >= self._lifetime_ns()

    def _lifetime_ns(self) -> int:
        return round(self._maps.last.timing.stale_s * SECOND_NS)
