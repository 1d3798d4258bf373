"""One box: a data folder opened by one process, with all the layers put together."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hayrick import limits
from hayrick.catalog.sqlite import Catalog, create_catalog
from hayrick.directory.directory import Directory
from hayrick.errors import Error, Unavailable, disk_errors
from hayrick.host import Host
from hayrick.objects.blobs import Blobs
from hayrick.objects.collector import Collector
from hayrick.objects.committer import Committer
from hayrick.objects.intents import Intents
from hayrick.objects.names import Names
from hayrick.objects.settings import Settings
from hayrick.objects.status import status
from hayrick.objects.upkeep import Chore, Upkeep
from hayrick.objects.uploads import Uploads
from hayrick.store.folder import Folder
from hayrick.store.local import LocalStore


class Box:
    """Safe across threads. It does not survive a fork: the child opens its own."""

    def __init__(self, root: Path, settings: Settings | None = None, host: Host | None = None) -> None:
        settings = settings or Settings()
        self.host = host = host or Host()
        self.folder = folder = Folder(host, root.absolute())
        with disk_errors(f"open the data folder {root}"):
            self.catalog = catalog = _open_catalog(host, folder)
        self.store = LocalStore(host, folder, catalog.cluster_id, settings.volume_bytes, resident=settings.resident)
        self.directory = directory = Directory(self.store, catalog)
        self._intents = intents = Intents(host, folder.root / "intents", catalog)
        committer = Committer(directory, catalog, intents)
        uploads = Uploads(host, committer)
        self.blobs = Blobs(directory)
        self.names = Names(host, directory, catalog, committer, uploads)
        self.collector = Collector(host, directory, catalog, committer, intents)
        chores = [
            Chore(self.store.close_retired, every_s=1),
            Chore(self.store.checkpoint, every_s=30),
            Chore(intents.withdraw, every_s=10),
            Chore(uploads.keep_alive, every_s=limits.UPLOAD_SILENCE_S_MAX / 6),
            Chore(self.collector.run_once, every_s=1, elected_only=True),
        ]
        self.upkeep = Upkeep(host, host.disk.lock(folder.locks / "upkeep"), chores)

    def open_volumes(self) -> None:
        """Recovers and maps as many volumes as may stay open, so that no request has to."""
        for volume_id in self.folder.volume_ids()[: self.store.open_max]:
            with suppress(Error):  # Status and the reads that need it will say what is wrong.
                self.store.volume(volume_id)

    def status(self, url: str | None = None) -> dict[str, Any]:
        with disk_errors("read the data folder"):
            return status(self.store, self.directory, url or self.folder.root.as_uri())

    def close(self) -> None:
        self.upkeep.stop()
        self._intents.withdraw()
        self.directory.placement.give_up()
        self.store.close()
        self.catalog.close()


def _open_catalog(host: Host, folder: Folder) -> Catalog:
    folder.prepare()
    with host.disk.lock(folder.locks / "format"):
        cluster_id = folder.cluster_id()
        if not folder.catalog.exists():
            if folder.volume_ids():
                raise Unavailable(f"{folder.root} has volumes but no {folder.catalog.name}. Put the catalog back.")
            create_catalog(host.disk, folder.catalog, cluster_id or host.random_bytes(16))
        catalog = Catalog(host.disk, folder.catalog, folder.locks / "catalog")
        if cluster_id is None:
            folder.format(catalog.cluster_id)
        elif cluster_id != catalog.cluster_id:
            catalog.close()
            raise Unavailable(f"{folder.catalog} belongs to another store than the volumes beside it.")
    return catalog
