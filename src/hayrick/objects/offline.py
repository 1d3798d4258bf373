"""What a rebuild, a restore and a rollback share: they replace a catalog while nothing serves it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from hayrick.catalog.catalog import Catalog
from hayrick.cluster.leadership import check_nobody_leads
from hayrick.errors import Conflict, Corrupt, Invalid, Unavailable
from hayrick.host import Host
from hayrick.objects.local_box import LocalBox
from hayrick.objects.opening import connect_catalog, rename_catalog
from hayrick.objects.reconcile import Progress
from hayrick.reports import Rebuilt
from hayrick.store.folder import Folder


@contextmanager
def sole_use(host: Host, folder: Folder, verb: str) -> Iterator[None]:
    folder.prepare()
    with (
        closing(host.disk.lock(folder.users_lock)) as users,
        closing(host.disk.lock(folder.locks / "server")) as server,
    ):
        if not (users.acquire(wait=False) and server.acquire(wait=False)):
            raise Conflict(f"{folder.root} is in use. Stop its server and any program that has it open, then {verb}.")
        yield


def is_a_store(folder: Folder) -> bool:
    return folder.exists() or bool(folder.volume_ids())


def cluster_id_of(folder: Folder) -> bytes:
    if (cluster_id := folder.cluster_id() or folder.cluster_id_in_volumes()) is None:
        raise Corrupt(f"{folder.root} has no volume that can be read.")
    return cluster_id


def has_sound_catalog(host: Host, folder: Folder, cluster_id: bytes) -> bool:
    if not folder.catalog.exists():
        return False
    try:
        with closing(connect_catalog(host, folder)) as catalog:
            return catalog.cluster_id == cluster_id and not catalog.integrity_problems()
    except (Corrupt, Unavailable):  # The second is what a sector that cannot be read comes to.
        return False


def move_catalog_aside(host: Host, folder: Folder) -> str | None:
    """Gives where it went, if there was one."""
    aside = folder.catalog.with_name(f"catalog-{host.now_ns()}.old")
    had_catalog = folder.catalog.exists()
    rename_catalog(host, folder, aside)
    return str(aside) if had_catalog else None


def check_held_the_catalog(folder: Folder) -> None:
    """For a cluster's folder, when no database was named."""
    if not folder.watermark.exists():
        raise Invalid(f"The catalog of this cluster is not in {folder.root}. Name it with --catalog.")


def connect_database(host: Host, folder: Folder, url: str, cluster_id: bytes, verb: str) -> Catalog:
    """An empty one gets the tables."""
    from hayrick.catalog.postgres import connect_postgres

    if folder.catalog.exists():
        raise Conflict(
            f"{folder.root} has a catalog of its own. {verb.capitalize()} that, then move it with `hayrick serve`."
        )
    return connect_postgres(host, url, cluster_id)


def check_own_and_stopped(catalog: Catalog, cluster_id: bytes, verb: str) -> None:
    if catalog.cluster_id != cluster_id:
        raise Conflict("That database holds the catalog of another cluster. Nothing was changed.")
    check_nobody_leads(catalog.cluster.lease, catalog.cluster.mode(), verb)


def pending(catalog: Catalog, old_catalog: str | None) -> Rebuilt:
    """A cluster is reconciled by its next leader."""
    return Rebuilt(len(catalog.buckets()), 0, 0, [], old_catalog, is_pending=True)


def reconcile_box(host: Host, folder: Folder, progress: Progress | None, old_catalog: str | None) -> Rebuilt:
    """For a folder that is marked as unreconciled, and no longer locked."""
    with closing(LocalBox(folder.root, host=host, on_progress=progress)) as box:
        if box.reconciled is None:
            raise Conflict(f"Another program opened {folder.root} and finished the work.")
        return replace(box.reconciled, old_catalog=old_catalog)
