"""A gateway: the objects of a cluster, as one process serves them."""

import logging
import socket
import threading
from contextlib import suppress
from typing import Any

from hayrick.catalog.catalog import Catalog, Commit
from hayrick.catalog.edits import QueueTask
from hayrick.catalog.roll import Member
from hayrick.cluster.directory import ClusterDirectory
from hayrick.cluster.leadership import Leadership
from hayrick.cluster.maps import Maps
from hayrick.cluster.planning import situation
from hayrick.cluster.registration import register
from hayrick.cluster.status import status, upgrade_status
from hayrick.cluster.survey import Survey, take_survey
from hayrick.cluster.timing import MAP_LEASE_S
from hayrick.directory.planner import plan_request
from hayrick.errors import Error, Unavailable
from hayrick.host import Host
from hayrick.host.lock import Lock
from hayrick.node.hello import Hello, Welcome
from hayrick.node.links import Links
from hayrick.objects.audit import Audit
from hayrick.objects.box import Box
from hayrick.objects.catalog_intents import CatalogIntents
from hayrick.objects.reconcile import Reconciler
from hayrick.objects.registry import Registry
from hayrick.objects.upkeep import Chore, Seat, Upkeep
from hayrick.reports import Task, TaskKind
from hayrick.services import CLUSTER_HEADER, Service, Services
from hayrick.store.folder import Folder
from hayrick.topology import Lease, Mode
from hayrick.upgrade.cluster import ClusterUpgrade
from hayrick.upgrade.images import Images
from hayrick.upgrading import UpgradeStatus

logger = logging.getLogger(__name__)


class Gateway(Box):
    directory: ClusterDirectory

    def __init__(
        self,
        host: Host,
        catalog: Catalog,
        links: Links,
        election: Lock,
        candidate: Lease,
        folder: Folder,
        decoders: int | None = None,
        zone: str = "",
    ) -> None:
        """`candidate` names this gateway, and is the same after a restart."""
        self.links = links
        self.maps = maps = Maps(host, catalog)
        maps.refresh()
        self._intents = CatalogIntents(host, catalog, maps)
        super().__init__(host, folder, catalog, ClusterDirectory(host, catalog, maps, links), self._intents, decoders)
        self.leadership = Leadership(host, catalog, maps, links, election, candidate, self._reconcile)
        member = Member(candidate.holder, candidate.url, socket.gethostname(), zone)
        self._registry = Registry(host, catalog, maps, Seat(host.disk.lock(folder.locks / "roll")), member)
        if catalog.roll:
            self.announcements = ((CLUSTER_HEADER, catalog.cluster_id.hex()),)
        images = Images(host, folder)
        self._upgrade = ClusterUpgrade(host, catalog, maps, links, images, self.outlast_old_mode)
        chores = [
            *self._chores,
            Chore(self._intents.withdraw_if_idle, every_s=0.5),
            Chore(folder.previous.delete_some, every_s=1),
            Chore(lambda: images.remove_ended(maps.last.mode.upgrades), every_s=2),
        ]
        self.upkeep = Upkeep(host, self.leadership.is_in_charge, chores, self._duties)
        self._stopping = threading.Event()
        self._refreshing = threading.Thread(target=self._keep_map_fresh, name="hayrick-map", daemon=True)

    def start(self) -> None:
        self._registry.run_if_due()
        self._refreshing.start()
        self.leadership.start()
        self.upkeep.start()

    def may_follow(self) -> bool:
        return self.leadership.is_in_charge()

    def make_volume(self, volume_id: int) -> None:
        if not (leader := self.leadership.leader):
            raise Unavailable("Another gateway has taken the lead.")
        leader.make_volume(volume_id)

    def outlast_old_mode(self) -> None:
        self.directory.writes.pause(MAP_LEASE_S)
        self.maps.refresh()

    def start_upgrade(self, audit: Audit) -> UpgradeStatus | None:
        self._upgrade.start(audit)
        return upgrade_status(self.survey())

    def finalize_upgrade(self, audit: Audit) -> None:
        self._upgrade.finalize(audit)

    def survey(self) -> Survey:
        return take_survey(self.maps.refresh(), self.links)

    def register(self, hello: Hello) -> Welcome:
        return register(self.host, self.catalog, self.maps.refresh(), self.links, hello)

    def queue(self, tasks: list[Task]) -> list[Task]:
        if tasks:
            self.catalog.commit([QueueTask(task) for task in tasks])
        return tasks

    def health(self) -> str:
        """While the catalog is down it still serves reads by id, so a load balancer must keep it."""
        cluster, outage = self.maps.for_reading()
        return "degraded" if _is_degraded(cluster.mode, outage) else "ok"

    def status(self, url: str | None = None) -> dict[str, Any]:
        volume_ids = self.directory.volume_ids()
        return status(self.catalog, self.survey(), volume_ids, self.host.now_ns()) | {"caches": self.cache.states()}

    def close(self) -> None:
        self._stopping.set()
        self.upkeep.stop()
        super().close()
        self.leadership.stop()
        if self._refreshing.is_alive():
            self._refreshing.join()
        self._registry.close()
        with suppress(Error):
            self._intents.withdraw()
        self.links.close()
        self.catalog.close()

    def _queue_tasks(self, kind: TaskKind, bytes_per_s: int | None) -> list[Task]:
        now = situation(self.survey(), self.host.now_ns(), self.catalog.policy(), {}, [])
        return self.queue(plan_request(now, kind, bytes_per_s))

    def _gateways(self, origin: str) -> Services:
        is_degraded = _is_degraded(self.maps.last.mode, self.maps.outage)
        gateways = self._registry.gateways(origin, "degraded" if is_degraded else "live")
        return Services(self.catalog.cluster_id.hex(), self._registry.age_s, gateways)

    def _stores(self, origin: str) -> list[Service]:
        return self._registry.stores()

    def _reconcile(self, commit: Commit) -> list[int]:
        reconciler = Reconciler(self.host, self.directory, self.catalog, commit)
        for problem in reconciler.run().problems:
            logger.warning("%s", problem)
        return reconciler.unread

    def _keep_map_fresh(self) -> None:
        while not self._stopping.wait(MAP_LEASE_S / 3):
            had_outage = self.maps.outage
            try:
                self.maps.refresh()
            except Error as error:
                if not had_outage:
                    logger.warning("Only reads by id are served for now. %s", error)
            else:
                if had_outage:
                    logger.info("The catalog is back.")
                self._registry.run_if_due()


def _is_degraded(mode: Mode, outage: Error | None) -> bool:
    return bool(outage) or mode.is_unreconciled or mode.is_filling
