"""One box: a data folder opened by one process, with all the layers put together."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hayrick import limits
from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.edits import SetPolicy
from hayrick.directory.directory import Directory
from hayrick.directory.jobs import remove_leftovers
from hayrick.directory.tasks import Tasks
from hayrick.errors import Error, disk_errors
from hayrick.host import Host
from hayrick.objects.access import Access
from hayrick.objects.audit import audited
from hayrick.objects.blobs import Blobs
from hayrick.objects.buckets import Buckets
from hayrick.objects.collector import Collector
from hayrick.objects.committer import Committer
from hayrick.objects.intents import Intents
from hayrick.objects.lifecycle import Lifecycles
from hayrick.objects.multiparts import Multiparts
from hayrick.objects.names import Names
from hayrick.objects.opening import open_catalog
from hayrick.objects.reconcile import Reconciler
from hayrick.objects.settings import Settings
from hayrick.objects.status import status
from hayrick.objects.upkeep import Chore, Upkeep
from hayrick.objects.uploads import Uploads, new_upload_id
from hayrick.reports import Rebuilt, Task, TaskKind
from hayrick.store.folder import Folder
from hayrick.store.local import LocalStore
from hayrick.store.space import Space


class Box:
    """Safe across threads. It does not survive a fork: the child opens its own."""

    def __init__(
        self,
        root: Path,
        settings: Settings | None = None,
        host: Host | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """`on_progress` follows the reconciliation, if the catalog needs one."""
        settings = settings or Settings()
        self.host = host = host or Host()
        self.folder = folder = Folder(host, root.absolute())
        with disk_errors(f"open the data folder {root}"), ExitStack() as on_failure:
            folder.prepare()
            self._in_use = host.disk.lock(folder.users_lock).shared()
            on_failure.enter_context(self._in_use)
            space = Space(host, folder, settings.volume_bytes)
            space.free_ballast_for()
            with host.disk.lock(folder.locks / "format"):
                self.catalog = catalog = open_catalog(host, folder)
                on_failure.callback(catalog.close)
                catalog.fit_to_disk(space.capacity)
                self.store = LocalStore(host, folder, catalog.cluster_id, space, resident=settings.resident)
                self.directory = Directory(self.store, catalog)
                self._intents = Intents(host, folder.root / "intents", catalog.watermark)
                remove_leftovers(self.store)
                self.reconciled = self._reconcile(on_progress) if folder.unreconciled.exists() else None
            if (policy := replace(catalog.policy(), **settings.policy_changes)) != catalog.policy():
                record = ADMINISTRATOR, host.now_ns(), "change-policy", "", json.dumps(settings.policy_changes)
                self.directory.commit_from_reserve([audited(SetPolicy(policy), *record)])
            on_failure.pop_all()
        self._assemble()

    def _reconcile(self, on_progress: Callable[[int, int], None] | None) -> Rebuilt:
        reconciler = Reconciler(self.directory, self.catalog, partial(new_upload_id, self.host))
        rebuilt = reconciler.run(on_progress or (lambda done, total: None))
        for intent in self._intents.abandoned():  # They were about what the old catalog had not claimed.
            self._intents.remove(intent)
        self.catalog.accept_as_current()
        self.host.disk.remove(self.folder.unreconciled)
        self.host.disk.sync_folder(self.folder.current)
        return rebuilt

    def _assemble(self) -> None:
        host, store, directory, catalog = self.host, self.store, self.directory, self.catalog
        intents = self._intents
        self.committer = committer = Committer(directory, intents)
        uploads = Uploads(host, committer)
        self.blobs = Blobs(directory, committer, host.now_ns)
        self.collector = Collector(host, directory, catalog, committer, intents)
        self.access = access = Access(host, catalog)
        self.buckets = Buckets(host, catalog, committer, self.collector)
        self.names = Names(host, directory, catalog, access, committer, uploads)
        self.multiparts = Multiparts(host, directory, catalog, access, committer, uploads)
        self.lifecycles = Lifecycles(host, catalog, access, committer, self.multiparts)
        self.tasks = Tasks(store, directory, catalog)
        chores = [
            Chore(store.close_retired, every_s=0),
            Chore(access.forget, every_s=2),
            Chore(store.space.survey, every_s=5),
            Chore(uploads.buffers.free_idle, every_s=10),
            Chore(store.checkpoint, every_s=30),
            Chore(intents.withdraw, every_s=10),
            Chore(uploads.keep_alive, every_s=limits.UPLOAD_SILENCE_S_MAX / 6),
        ]
        duties = [Chore(self.collector.run_once, every_s=1), Chore(self.lifecycles.step, every_s=0)]
        self.upkeep = Upkeep(host, host.disk.lock(self.folder.locks / "upkeep"), chores, duties, self.tasks)

    def start(self) -> None:
        """Starts the background work. Orphans go first: one that outlived a delete of its name could be adopted."""
        with suppress(Error, OSError):  # The background will try again, and say why.
            self.collector.sweep_after_unclean_stops()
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

    def request(self, kind: TaskKind, bytes_per_s: int | None = None) -> list[Task]:
        """Queues a compaction or a scrub of the whole store, for whichever process runs the tasks."""
        self.collector.run_once()  # So that what is expired or released counts as garbage.
        return self.tasks.request(kind, bytes_per_s)

    def status(self, url: str | None = None) -> dict[str, Any]:
        with disk_errors("read the data folder"):
            return status(self.store, self.directory, self.catalog, url or self.folder.root.as_uri())

    def close(self) -> None:
        self.upkeep.stop()
        self._intents.withdraw()
        self.directory.placement.give_up()
        self.store.close()
        with suppress(OSError):  # It is allowed to lag.
            self.catalog.watermark.sync()
        self.catalog.close()
        self._in_use.close()
