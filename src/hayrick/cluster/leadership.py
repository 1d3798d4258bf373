"""Stands for the lead, keeps it, and gives it up. The catalog decides, so there is no consensus to get wrong."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from hayrick.catalog.apply_cluster import Deposed
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import ChangeRecord, Led, SwapLease
from hayrick.cluster.census import Census
from hayrick.cluster.cluster_map import ClusterMap
from hayrick.cluster.crew import Crew
from hayrick.cluster.leader import Leader
from hayrick.cluster.maps import Maps
from hayrick.cluster.rebuilding import Reconcile
from hayrick.cluster.term import Term
from hayrick.cluster.timing import Timing, to_ns
from hayrick.errors import Conflict, Error, unwrap
from hayrick.host import Host
from hayrick.host.lock import Lock
from hayrick.node.links import Links
from hayrick.topology import MODE_ID, STARTING, Lease, Mode

logger = logging.getLogger(__name__)

_TICK_S = 0.2
_CUT_OFF_STALES_MAX = 8
_REST_PER_WORK = 4  # With very many volumes a step takes long, and must leave time to serve.


def is_new(cluster: ClusterMap, catalog: Catalog) -> bool:
    """Then there is nothing to wait for."""
    return not (cluster.mode.is_unreconciled or cluster.placements or catalog.volume_ids())


def check_nobody_leads(read_lease: Callable[[], Lease], mode: Mode, then: str) -> None:
    """For an offline command. It waits for as long as a gateway would take to replace a leader that was killed."""
    if (before := read_lease()).holder:
        for _ in range(round((Timing.of(mode.dead_after_ns).stale_s + 1) / _TICK_S)):
            time.sleep(_TICK_S)
            if (after := read_lease()) != before:
                raise Conflict(f"The gateway at {after.url or before.url} is running. Stop every gateway, then {then}.")


class Leadership:
    def __init__(
        self,
        host: Host,
        catalog: Catalog,
        maps: Maps,
        links: Links,
        election: Lock,
        candidate: Lease,
        reconcile: Reconcile,
    ) -> None:
        """`election` picks one of a gateway's workers to stand."""
        self._host = host
        self._catalog = catalog
        self._maps = maps
        self._links = links
        self._election = election
        self._reconcile = reconcile
        self.make_crew: Callable[[], Crew] = Crew
        self.candidate = candidate
        self.leader: Leader | None = None
        self._stands = False
        self._lease = Lease()  # As last seen.
        self._since_ns = 0  # When it last changed.
        self._in_touch_ns = 0  # When it last reached most stores.
        self._resignations = 0  # Since then.
        self._census = Census()
        self._stands_back_until_ns = 0
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._complaint = ""

    def is_in_charge(self) -> bool:
        return self.leader is not None and not self._maps.last.mode.is_safe

    def start(self) -> None:
        """The lease has a thread of its own, so that a long step cannot lose it."""
        for work in (self._keep_lease, self._keep_leading):
            self._threads.append(thread := threading.Thread(target=work, name="hayrick-leader", daemon=True))
            thread.start()

    def run_once(self) -> None:
        """Tests call this instead of `start`."""
        self._see_to_the_lease()
        if self.leader:
            self.leader.step()

    def stop(self) -> None:
        self._stopping.set()
        if leader := self.leader:
            leader.crew.news.set()
        for thread in self._threads:
            thread.join()
        if self.leader:
            self._resign()
        self._election.close()

    def _keep_lease(self) -> None:
        pause_s = 0.0
        while not self._stopping.wait(pause_s):
            pause_s = _TICK_S / 2
            self._attempt(self._see_to_the_lease)

    def _keep_leading(self) -> None:
        while not self._stopping.is_set():
            if (leader := self.leader) is None:
                self._stopping.wait(_TICK_S / 10 if self._stands else _TICK_S)
                continue
            leader.crew.news.clear()
            began_ns = self._host.steady_ns()
            self._attempt(leader.step)
            self._stopping.wait(min(_REST_PER_WORK * (self._host.steady_ns() - began_ns) / 1e9, self._rest_s_max()))
            leader.crew.news.wait(_TICK_S)

    def _rest_s_max(self) -> float:
        """A step that was slow for waiting on the catalog has cost nothing."""
        return 0.01 + len(self._maps.last.placements) / 20_000

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (Error, OSError) as error:
            if str(error) != self._complaint:
                logger.warning("The Directory will try again: %s", error)
            self._complaint = str(error)
        except Exception:  # A bug in one step must not end the lead.
            logger.exception("The Directory failed.")
            self._stopping.wait(1)

    def _see_to_the_lease(self) -> None:
        self._stands = self._stands or self._election.acquire(wait=False)
        if not self._stands:
            return
        lease, now_ns, timing = self._catalog.cluster.lease(), self._host.steady_ns(), self._maps.last.timing
        if self.leader and (lease.epoch, lease.holder) != (self._lease.epoch, self.candidate.holder):
            logger.warning("This gateway no longer leads.")
            self._step_down()
        if lease != self._lease:
            self._lease, self._since_ns = lease, now_ns
        if self.leader and self._is_cut_off(self.leader, now_ns):
            logger.warning("Most stores do not answer this gateway, so it lets another lead, if there is one.")
            self._resignations = min(self._resignations + 1, _CUT_OFF_STALES_MAX)
            self._stands_back_until_ns = now_ns + to_ns(timing.heartbeat_s)
            self._resign()
        elif self.leader:
            if now_ns - self._since_ns >= to_ns(timing.stale_s / 4):
                self._catalog.commit_one(SwapLease(lease, new := replace(lease, renewals=lease.renewals + 1)))
                self._lease, self._since_ns = new, now_ns
        elif lease.holder in ("", self.candidate.holder) or now_ns - self._since_ns >= to_ns(timing.stale_s):
            with suppress(Deposed):
                if now_ns >= self._stands_back_until_ns:
                    self._take(lease)

    def _is_cut_off(self, leader: Leader, now_ns: int) -> bool:
        """It waits longer each time: the stores may really be down, and then someone has to lead."""
        if (reaches_most := leader.reaches_most_stores()) is not False:
            self._in_touch_ns = now_ns
        if reaches_most:
            self._resignations = 0
        stales = min(2 << self._resignations, _CUT_OFF_STALES_MAX)
        return now_ns - self._in_touch_ns >= to_ns(stales * self._maps.last.timing.stale_s)

    def _resign(self) -> None:
        self._step_down()
        with suppress(Error):  # Then the others wait for it to run out.
            self._catalog.commit([SwapLease(self._lease, Lease(epoch=self._lease.epoch))])

    def _take(self, old: Lease) -> None:
        # It also follows the clock, so that stores accept the leader of a catalog that was lost or put back.
        epoch = max(old.epoch + 1, self._host.now_ns() // 1000)
        new, cluster = replace(self.candidate, epoch=epoch), self._maps.refresh()
        fields = {"epoch": epoch, "waits_for": "" if is_new(cluster, self._catalog) else STARTING}
        for outcome in self._catalog.commit([SwapLease(old, new), Led(epoch, ChangeRecord(MODE_ID, fields))]):
            unwrap(outcome)
        self._lease, self._since_ns = new, self._host.steady_ns()
        self._in_touch_ns = self._since_ns
        stale_s = cluster.timing.stale_s
        # Or stores that are really gone would never be found dead, while gateways resign in turn.
        is_recent = self._since_ns - self._stands_back_until_ns < to_ns(2 * _CUT_OFF_STALES_MAX * stale_s)
        self._census = Census(self._census.failing_since_ns() if self._resignations and is_recent else None)
        self._maps.refresh()
        logger.info("This gateway leads the cluster.")
        term = Term(self._host, self._catalog, self._maps, self._links, epoch, self._census)
        self.leader = Leader(term, self.make_crew(), self._reconcile, takes_over=not cluster.mode.waits_for)

    def _step_down(self) -> None:
        leader, self.leader = self.leader, None
        if leader:
            leader.stop()
