"""Opens a folder's catalog, creating it for a new folder, and notices when it cannot be trusted."""

import logging
import shlex
from pathlib import Path

from hayrick.catalog.image_folder import images_in
from hayrick.catalog.sqlite import SqliteCatalog
from hayrick.catalog.sqlite_file import create_catalog, side_files
from hayrick.catalog.watermark import Watermark
from hayrick.errors import Conflict, Corrupt, Unavailable
from hayrick.host import Host
from hayrick.store.folder import Folder

logger = logging.getLogger(__name__)


def connect_catalog(host: Host, folder: Folder) -> SqliteCatalog:
    return SqliteCatalog(host, folder.catalog, folder.locks / "catalog", Watermark(host.disk, folder.watermark))


def connect_or_advise(host: Host, folder: Folder) -> SqliteCatalog:
    try:
        return connect_catalog(host, folder)
    except Corrupt as error:
        raise Corrupt(f"{error} {recovery_advice(folder)}") from None


def rename_catalog(host: Host, folder: Folder, new: Path) -> None:
    """Its write-ahead log goes too, or SQLite would play that into the next catalog."""
    for path, renamed in ((folder.catalog, new), *zip(side_files(folder.catalog), side_files(new), strict=True)):
        if path.exists():
            host.disk.rename(path, renamed)
    host.disk.sync_folder(folder.root)


def refuse_if_in_cluster(folder: Folder) -> None:
    if folder.in_cluster.exists():
        raise Conflict(
            f"{folder.root} belongs to a cluster, and its copies must not be opened by themselves. "
            "Use the URL of a gateway."
        )


def open_catalog(host: Host, folder: Folder) -> SqliteCatalog:
    """Call it under the folder's format lock."""
    cluster_id = folder.cluster_id()
    if not folder.catalog.exists():
        if folder.volume_ids():
            raise Unavailable(f"{folder.root} has volumes but no {folder.catalog.name}. {recovery_advice(folder)}")
        host.disk.remove(folder.watermark)
        create_catalog(host.disk, folder.catalog, cluster_id or host.random_bytes(16))
    catalog = connect_or_advise(host, folder)
    if cluster_id is None:
        folder.format(catalog.cluster_id)
    elif cluster_id != catalog.cluster_id:
        catalog.close()
        raise Unavailable(f"{folder.catalog} belongs to another store than the volumes. {recovery_advice(folder)}")
    if catalog.is_an_older_copy() and not folder.unreconciled.exists():
        logger.warning("%s is older than the volumes; bringing its names up to date from them.", folder.catalog)
        host.disk.publish(folder.unreconciled, [])
    return catalog


def recovery_advice(folder: Folder, flags: str = "") -> str:
    """A restore comes first: after a rebuild, new checkpoints push out those that have the users."""
    has_images = folder.images.is_dir() and images_in(folder.images)
    source, root = shlex.quote(str(folder.images)) if has_images else "CHECKPOINTS", shlex.quote(str(folder.root))
    return (
        f"If the catalog was lost, run `hayrick restore {source} {root}{flags}`. "
        f"With no checkpoint, `hayrick rebuild {root}{flags}` gets the names back, but not the users."
    )
