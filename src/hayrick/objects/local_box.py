"""One box: a data folder opened by one process, with all the layers put together."""

import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from hayrick.catalog.edits import BeginLineage, ChangeRecord
from hayrick.catalog.sqlite import SqliteCatalog
from hayrick.directory.jobs import remove_leftovers
from hayrick.directory.local import LocalDirectory
from hayrick.directory.status import status
from hayrick.directory.tasks import Tasks
from hayrick.errors import Error, disk_errors
from hayrick.host import Host
from hayrick.limits import VOLUME_BYTES_DEFAULT
from hayrick.objects.audit import Audit
from hayrick.objects.box import Box
from hayrick.objects.file_intents import FileIntents
from hayrick.objects.mirror_role import become_mirror
from hayrick.objects.opening import open_catalog, refuse_if_in_cluster
from hayrick.objects.reconcile import Progress, Reconciler
from hayrick.objects.settings import Settings
from hayrick.objects.stored_settings import settings_edits
from hayrick.objects.upkeep import Chore, Seat, Upkeep
from hayrick.reports import Rebuilt, Task, TaskKind
from hayrick.services import Service, Services, State
from hayrick.store.folder import Folder
from hayrick.store.local import LocalStore
from hayrick.store.space import Space
from hayrick.topology import MODE_ID
from hayrick.upgrade import one_box
from hayrick.upgrading import UpgradeStatus


class LocalBox(Box):
    catalog: SqliteCatalog
    directory: LocalDirectory

    def __init__(
        self,
        root: Path,
        settings: Settings | None = None,
        host: Host | None = None,
        on_progress: Progress | None = None,
    ) -> None:
        """`on_progress` follows the reconciliation, if the catalog needs one."""
        settings = settings or Settings()
        self.host = host = host or Host()
        self.folder = folder = Folder(host, root.absolute())
        with disk_errors(f"open the data folder {root}"), ExitStack() as on_failure:
            folder.prepare()
            one_box.migrate(host, folder)
            self._in_use = host.disk.lock(folder.users_lock).shared()
            on_failure.enter_context(self._in_use)
            refuse_if_in_cluster(folder)
            space = Space(host, folder, settings.volume_bytes or VOLUME_BYTES_DEFAULT)
            space.free_ballast_for()
            with host.disk.lock(folder.locks / "format"):
                self.catalog = catalog = open_catalog(host, folder)
                on_failure.callback(catalog.close)
                catalog.fit_to_disk(space.capacity)
                self.store = LocalStore(host, folder, catalog.cluster_id, space, resident=settings.resident)
                self.directory = LocalDirectory(self.store, catalog)
                self._intents = FileIntents(host, folder.intents, catalog.watermark)
                remove_leftovers(self.store)
                self.reconciled = self._reconcile(on_progress) if folder.unreconciled.exists() else None
            if settings.mirror_of:
                become_mirror(catalog, settings.mirror_of)
            if changes := settings_edits(host, catalog, settings):
                self.directory.commit_from_reserve(changes)
            on_failure.pop_all()
        super().__init__(host, folder, catalog, self.directory, self._intents, settings.decoders)
        self.tasks = Tasks(self.store, self.directory, catalog)
        self._upkeep_seat, self._mirror_seat = (
            Seat(host.disk.lock(folder.locks / each)) for each in ("upkeep", "mirror")
        )
        chores = [
            Chore(self.store.close_retired, every_s=0),
            Chore(folder.previous.delete_some, every_s=0),
            Chore(space.survey, every_s=5),
            Chore(self.store.checkpoint, every_s=30),
            Chore(self._intents.withdraw, every_s=10),
        ]
        self.upkeep = Upkeep(host, self._is_in_charge, chores + self._chores, self._duties, self.tasks.step)

    def _reconcile(self, on_progress: Progress | None) -> Rebuilt:
        rebuilt = Reconciler(self.host, self.directory, self.catalog, self.catalog.commit).run(on_progress)
        for intent in self._intents.abandoned():  # They were about what the old catalog had not claimed.
            self._intents.remove(intent)
        self.catalog.commit_one(BeginLineage(self.host.now_ns()))
        self.catalog.accept_as_current()
        self.host.disk.remove(self.folder.unreconciled)
        self.host.disk.sync_folder(self.folder.current)
        return rebuilt

    def _is_in_charge(self) -> bool:
        return self._upkeep_seat.is_taken() and not self.directory.mode().is_held

    def may_follow(self) -> bool:
        """It has a seat of its own, since a program that has the folder open may hold the other."""
        return self._mirror_seat.is_taken() and not self.directory.mode().is_held

    def make_volume(self, volume_id: int) -> None:
        with disk_errors("create a volume"):
            if not self.folder.volume(volume_id).log.exists():
                self.store.create_volume(volume_id)
            self.directory.placement.list_volume(volume_id, is_closed=True)

    def outlast_old_mode(self) -> None:
        """They all do already."""

    def start(self) -> None:
        """Orphans go first: one that outlived a delete of its name could be adopted."""
        with suppress(Error, OSError):  # The background will try again, and say why.
            self.collector.sweep_after_unclean_stops()
        self.cache.follow_settings()
        self.upkeep.start()

    def let_go_in_child(self) -> None:
        """For a forked child, in which the parent's dead threads keep this box, and so its files, for good."""
        self.store.open_volumes.clear()
        with suppress(ValueError):  # A job that was in the middle of a step cannot be closed.
            self.tasks.stop()

    def open_volumes(self) -> None:
        """Recovers and maps as many volumes as may stay open, so that no request has to."""
        for volume_id in self.folder.volume_ids()[: self.store.open_max]:
            with suppress(Error):  # Status and the reads that need it will say what is wrong.
                self.store.volume(volume_id)

    def _queue_tasks(self, kind: TaskKind, bytes_per_s: int | None) -> list[Task]:
        return self.tasks.request(kind, bytes_per_s)

    def _gateways(self, origin: str) -> Services:
        """The way by which the asker came is the only one that is sure to be right for it."""
        state: State = "live" if self.health() == "ok" else "degraded"
        return Services(
            self.catalog.cluster_id.hex(), 0, [Service(socket.gethostname(), origin, state, ["leader"], "")]
        )

    def _stores(self, origin: str) -> list[Service]:
        is_writable = self.directory.is_on_a_writable_store(0)  # All volumes are on the one store.
        return [Service(socket.gethostname(), origin, "live", ["writable" if is_writable else "read-only"], "")]

    def start_upgrade(self, audit: Audit) -> UpgradeStatus | None:
        self.open_volumes()  # Any recovery comes before the pause.
        with closing(self.catalog.image()) as image:
            one_box.start(self.host, self.folder, self.catalog.cluster_id, image)
        self._note_upgrade_step(audit)
        return one_box.status(self.folder)

    def finalize_upgrade(self, audit: Audit) -> None:
        one_box.finalize(self.folder)
        self._note_upgrade_step(audit)

    def _note_upgrade_step(self, audit: Audit) -> None:
        with suppress(Error):  # The step has been taken, and a full disk is one reason for it.
            self.directory.commit_from_reserve([audit(ChangeRecord(MODE_ID, {}))])

    def health(self) -> str:
        return "degraded" if self.catalog.cluster.mode().is_filling else "ok"

    def status(self, url: str | None = None) -> dict[str, Any]:
        with disk_errors("read the data folder"):
            report = status(self.store, self.directory, self.catalog, url or self.folder.root.as_uri())
            return report | {"upgrade": msgspec.to_builtins(one_box.status(self.folder)), "caches": self.cache.states()}

    def close(self) -> None:
        self.upkeep.stop()
        super().close()
        self.tasks.stop()
        self._upkeep_seat.close()
        self._mirror_seat.close()
        self._intents.withdraw()
        self.directory.placement.give_up()
        self.store.close()
        with suppress(OSError):  # It is allowed to lag.
            self.catalog.watermark.sync()
        self.catalog.close()
        self._in_use.close()
