"""Gets the names back from the volumes when the catalog is missing, damaged or out of date."""

from contextlib import closing
from pathlib import Path

from hayrick.catalog.edits import ChangeRecord
from hayrick.catalog.sqlite_file import create_catalog
from hayrick.errors import NotFound, disk_errors
from hayrick.host import Host
from hayrick.objects import offline
from hayrick.objects.opening import connect_catalog
from hayrick.objects.reconcile import Progress
from hayrick.reports import Rebuilt
from hayrick.store.folder import Folder
from hayrick.topology import MODE_ID, UNRECONCILED


def rebuild(
    root: Path, progress: Progress | None = None, host: Host | None = None, catalog: str | None = None
) -> Rebuilt:
    """A sound catalog is kept, with its settings, and only brought up to date. Any other is moved aside."""
    host = host or Host()
    folder = Folder(host, root.absolute())
    with disk_errors(f"rebuild {root}"):
        if not offline.is_a_store(folder):
            raise NotFound(f"{root} is not a data folder: it has no volumes.")
        with offline.sole_use(host, folder, "rebuild"):
            cluster_id = offline.cluster_id_of(folder)
            if catalog or folder.in_cluster.exists():
                return _prepare_cluster(host, folder, cluster_id, catalog)
            host.disk.publish(folder.unreconciled, [])
            old_catalog = _replace_unless_sound(host, folder, cluster_id)
    return offline.reconcile_box(host, folder, progress, old_catalog)


def _prepare_cluster(host: Host, folder: Folder, cluster_id: bytes, url: str | None) -> Rebuilt:
    old_catalog = None
    if url:
        catalog = offline.connect_database(host, folder, url, cluster_id, "rebuild")
    else:
        offline.check_held_the_catalog(folder)
        old_catalog = _replace_unless_sound(host, folder, cluster_id)
        catalog = connect_catalog(host, folder)
    with closing(catalog):
        offline.check_own_and_stopped(catalog, cluster_id, "rebuild")
        catalog.commit_one(ChangeRecord(MODE_ID, UNRECONCILED))
        return offline.pending(catalog, old_catalog)


def _replace_unless_sound(host: Host, folder: Folder, cluster_id: bytes) -> str | None:
    """Gives where the old one went."""
    if offline.has_sound_catalog(host, folder, cluster_id):
        return None
    old_catalog = offline.move_catalog_aside(host, folder)
    create_catalog(host.disk, folder.catalog, cluster_id)
    return old_catalog
