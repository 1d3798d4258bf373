"""Makes a catalog from a checkpoint, and has it reconciled with the volumes.

Cut off anywhere, it leaves the old catalog, none, or the new one whole and marked as unreconciled.
"""

from contextlib import closing
from pathlib import Path

from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import BeginRestore, ChangeRecord, Edit, RecordCheckpoint
from hayrick.catalog.image_folder import read_image
from hayrick.catalog.schema import columns_by_table
from hayrick.catalog.scratch import Scratch
from hayrick.catalog.sqlite_file import draft_of
from hayrick.errors import Conflict, Corrupt, NotFound, Unavailable, disk_errors
from hayrick.host import Host
from hayrick.objects import offline
from hayrick.objects.audit import audited
from hayrick.objects.opening import connect_catalog
from hayrick.objects.reconcile import Progress
from hayrick.objects.restore_choice import Choice, choose
from hayrick.reports import Rebuilt, Restored
from hayrick.store.folder import Folder
from hayrick.topology import MODE_ID, UNRECONCILED

_IS_LIVE = "CatalogInUse"
_UNLESS_FORCED = "`hayrick rebuild` brings it up to date with the volumes; --force replaces it, and keeps it aside."


def restore(
    checkpoints: Path,
    root: Path,
    progress: Progress | None = None,
    host: Host | None = None,
    catalog: str | None = None,
    *,
    force: bool = False,
) -> Restored:
    host = host or Host()
    folder = Folder(host, root.absolute())
    with disk_errors(f"restore {root} from {checkpoints}"):
        is_new = not offline.is_a_store(folder)  # A gateway may have been lost with its folder.
        choice = choose(checkpoints, None if is_new else offline.cluster_id_of(folder))
        is_cluster = bool(catalog) or folder.in_cluster.exists() or (is_new and choice.is_of_a_cluster)
        if is_new and not (choice.is_of_a_cluster or catalog):
            raise NotFound(f"{root} is not a data folder: it has no volumes, and a checkpoint holds no data.")
        if choice.is_of_a_cluster and not is_cluster:
            raise Conflict(
                f"{choice.path} is from after {root} became part of a cluster, and names volumes on other stores. "
                "Restore it into a gateway's folder or with --catalog, or name an older image."
            )
        job = _Job(host, folder, choice, is_cluster=is_cluster, force=force)
        with offline.sole_use(host, folder, "restore"):
            if catalog:
                rebuilt = job.into_database(catalog)
            elif is_cluster:
                rebuilt = job.into_gateway(is_new=is_new)
            else:
                old_catalog = job.into_file()
    if not is_cluster:
        rebuilt = offline.reconcile_box(host, folder, progress, old_catalog)
    return Restored(str(choice.path), choice.cover.time_ns, choice.passed_over, rebuilt, choice.is_of_a_mirror)


class _Job:
    def __init__(self, host: Host, folder: Folder, choice: Choice, *, is_cluster: bool, force: bool) -> None:
        self._host = host
        self._folder = folder
        self._choice = choice
        self._cluster_id = choice.cover.cluster_id
        self._is_cluster = is_cluster
        self._force = force

    def into_file(self) -> str | None:
        """Gives where the old catalog went."""
        host, folder = self._host, self._folder
        if not self._force and offline.has_sound_catalog(host, folder, self._cluster_id):
            raise Conflict(f"{folder.catalog} is sound, so nothing was changed. {_UNLESS_FORCED}", _IS_LIVE)
        with closing(Scratch(host.disk, draft_of(folder.catalog))) as scratch:
            with read_image(self._choice.path) as image:
                scratch.load(image.pages(), self._edits())
            if not self._is_cluster:  # A cluster's mark is in the catalog itself.
                host.disk.publish(folder.unreconciled, [])
            old_catalog = offline.move_catalog_aside(host, folder)
            scratch.publish(folder.catalog)
        return old_catalog

    def into_gateway(self, *, is_new: bool) -> Rebuilt:
        host, folder = self._host, self._folder
        if is_new:  # In this order, so that after a cut it is either still new or known to be the catalog's place.
            host.disk.publish(folder.watermark, [])
            host.disk.publish(folder.in_cluster, [])
            folder.format(self._cluster_id)
        offline.check_held_the_catalog(folder)
        old_catalog = self.into_file()
        with closing(connect_catalog(host, folder)) as catalog:
            return offline.pending(catalog, old_catalog)

    def into_database(self, url: str) -> Rebuilt:
        with closing(offline.connect_database(self._host, self._folder, url, self._cluster_id, "restore")) as catalog:
            offline.check_own_and_stopped(catalog, self._cluster_id, "restore")
            old_catalog = self._keep_aside(catalog) if catalog.has_been_used() else None
            catalog.commit_one(ChangeRecord(MODE_ID, UNRECONCILED))  # If the load is cut off, this is what stays.
            with read_image(self._choice.path) as image:
                catalog.load(image.pages(), list(columns_by_table()), self._edits())
            return offline.pending(catalog, old_catalog)

    def _keep_aside(self, catalog: Catalog) -> str:
        """As an image, which can be restored in its turn."""
        if not self._force:
            raise Conflict(f"That database holds a catalog, so nothing was changed. {_UNLESS_FORCED}", _IS_LIVE)
        path = self._folder.root / f"catalog-{self._host.now_ns()}.image"
        try:
            with closing(catalog.image()) as chunks:
                self._host.disk.publish(path, chunks, private=True)
        except (Corrupt, Unavailable) as error:
            raise type(error)(f"{error} So it cannot be kept aside. Restore into a new database instead.") from None
        return str(path)

    def _edits(self) -> list[Edit]:
        choice = self._choice
        edits: list[Edit] = [
            audited(BeginRestore(), ADMINISTRATOR, self._host.now_ns(), "restore", choice.path.name),
            RecordCheckpoint(choice.cover.mark),
        ]
        return [*edits, ChangeRecord(MODE_ID, UNRECONCILED)] if self._is_cluster else edits
