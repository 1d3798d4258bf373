"""One process's copy of the map, and how far it may be trusted."""

import threading

from hayrick.catalog.catalog import Catalog
from hayrick.cluster.cluster_map import ClusterMap
from hayrick.cluster.timing import MAP_LEASE_S, to_ns
from hayrick.errors import Error, Unavailable
from hayrick.host import Host

_LEASE_NS = to_ns(MAP_LEASE_S)
_QUEUE_S = 1.0  # How long a read waits for another thread's question to a catalog that may be frozen.


class Maps:
    def __init__(self, host: Host, catalog: Catalog) -> None:
        self._now_ns = host.steady_ns
        self._catalog = catalog
        self._asking = threading.Lock()
        self._confirmed_ns: int | None = None  # When the last question that was answered was put.
        self.outage: Error | None = None
        self.last = ClusterMap()

    def refresh(self, queue_s: float = -1) -> ClusterMap:
        """A map that is no older than this call."""
        began_ns = self._now_ns()
        if not self._asking.acquire(timeout=queue_s):
            self.outage = self.outage or Unavailable("The catalog does not answer.")
            raise self.outage.with_traceback(None)
        try:
            if self._confirmed_ns is None or self._confirmed_ns <= began_ns:
                asked_ns = self._now_ns()
                self.last = self._updated(self.last)
                self._confirmed_ns = asked_ns
            self.outage = None
            return self.last
        except Error as error:
            self.outage = Unavailable(str(error))
            raise
        finally:
            self._asking.release()

    def fresh(self) -> ClusterMap:
        """Within its lease."""
        if self._confirmed_ns is not None and self._now_ns() - self._confirmed_ns < _LEASE_NS and not self.outage:
            return self.last
        return self.refresh(_QUEUE_S)

    def for_reading(self) -> tuple[ClusterMap, Error | None]:
        """And why it is not fresh. While the catalog is down the last one serves, for --dead-after at most."""
        if not (outage := self.outage):
            try:
                return self.fresh(), None
            except Error as error:
                outage = error
        if self._confirmed_ns is None or self._now_ns() - self._confirmed_ns > self.last.mode.dead_after_ns:
            raise Unavailable(f"This gateway's map is too old to read by. {outage}")
        return self.last, outage

    def _updated(self, old: ClusterMap) -> ClusterMap:
        changes = self._catalog.cluster.map_from(old.version)
        if changes and changes[-1][0] == old.version:
            return old
        new = old.updated(changes)
        if old.version and (not changes or new.mode.epoch != old.mode.epoch):  # The catalog may have been put back.
            return ClusterMap().updated(self._catalog.cluster.map_from(0))
        return new
