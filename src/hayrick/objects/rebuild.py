"""Gets the names back from the volumes when the catalog is missing, damaged or out of date."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import ChangeRecord
from hayrick.catalog.sqlite_file import SIDE_FILES, create_catalog
from hayrick.errors import Conflict, Corrupt, Invalid, NotFound, Unavailable, disk_errors
from hayrick.host import Host
from hayrick.objects.local_box import LocalBox
from hayrick.objects.opening import connect_catalog
from hayrick.reports import Rebuilt
from hayrick.store.folder import Folder
from hayrick.topology import MODE_ID, UNRECONCILED

_RENEWAL_S_MAX = 2  # A leader renews its lease more often than this.


def rebuild(
    root: Path, progress: Callable[[int, int], None] | None = None, host: Host | None = None, catalog: str | None = None
) -> Rebuilt:
    """A sound catalog is kept, with its settings, and only brought up to date. Any other is moved aside."""
    host = host or Host()
    folder = Folder(host, root.absolute())
    with disk_errors(f"rebuild {root}"):
        if not (folder.exists() or folder.volume_ids()):
            raise NotFound(f"{root} is not a data folder: it has no volumes.")
        folder.prepare()
        users = host.disk.lock(folder.users_lock)
        server = host.disk.lock(folder.locks / "server")
        if not (users.acquire(wait=False) and server.acquire(wait=False)):
            users.close()
            raise Conflict(f"{root} is in use. Stop its server and any program that has it open, then rebuild.")
        try:
            cluster_id = folder.cluster_id() or folder.cluster_id_in_volumes()
            if cluster_id is None:
                raise Corrupt(f"{folder.root} has no volume that can be read.")
            if catalog or folder.in_cluster.exists():
                return _prepare_cluster(host, folder, cluster_id, catalog)
            host.disk.publish(folder.unreconciled, [])
            old_catalog = None
            if not _is_sound(host, folder, cluster_id):
                old_catalog = _move_catalog_aside(host, folder)
                create_catalog(host.disk, folder.catalog, cluster_id)
        finally:
            users.release()
            server.release()
    with closing(LocalBox(root, host=host, on_progress=progress)) as box:
        if box.reconciled is None:
            raise Conflict(f"Another program opened {root} and finished the rebuild.")
        return replace(box.reconciled, old_catalog=old_catalog)


def _prepare_cluster(host: Host, folder: Folder, cluster_id: bytes, url: str | None) -> Rebuilt:
    old_catalog = None
    if url:
        from hayrick.catalog.postgres import connect_postgres

        if folder.catalog.exists():
            raise Conflict(f"{folder.root} has a catalog of its own. Rebuild that, then move it with `hayrick serve`.")
        catalog: Catalog = connect_postgres(host, url, cluster_id)
    else:
        if not folder.watermark.exists():
            raise Invalid(f"The catalog of this cluster is not in {folder.root}. Name it with --catalog.")
        if not _is_sound(host, folder, cluster_id):
            old_catalog = _move_catalog_aside(host, folder)
            create_catalog(host.disk, folder.catalog, cluster_id)
        catalog = connect_catalog(host, folder)
    with closing(catalog):
        if catalog.cluster_id != cluster_id:
            raise Conflict("That database holds the catalog of another cluster. Nothing was changed.")
        if (lease := catalog.cluster.lease()).holder:
            time.sleep(_RENEWAL_S_MAX)
            if catalog.cluster.lease() != lease:
                raise Conflict(f"The gateway at {lease.url} is running. Stop every gateway, then rebuild.")
        catalog.commit_one(ChangeRecord(MODE_ID, UNRECONCILED))
        return Rebuilt(len(catalog.buckets()), 0, 0, [], old_catalog, is_pending=True)


def _is_sound(host: Host, folder: Folder, cluster_id: bytes) -> bool:
    if not folder.catalog.exists():
        return False
    try:
        with closing(connect_catalog(host, folder)) as catalog:
            return catalog.cluster_id == cluster_id and not catalog.integrity_problems()
    except (Corrupt, Unavailable):  # The second is what a sector that cannot be read comes to.
        return False


def _move_catalog_aside(host: Host, folder: Folder) -> str | None:
    """Its write-ahead log goes too, or SQLite would play that into the new catalog."""
    aside = folder.catalog.with_name(f"catalog-{host.now_ns()}.old")
    had_catalog = folder.catalog.exists()
    for suffix in ("", *SIDE_FILES):
        if (path := Path(f"{folder.catalog}{suffix}")).exists():
            host.disk.rename(path, Path(f"{aside}{suffix}"))
    host.disk.sync_folder(folder.root)
    return str(aside) if had_catalog else None
