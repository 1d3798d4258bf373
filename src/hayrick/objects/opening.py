"""Opens a folder's catalog, creating it for a new folder, and notices when it cannot be trusted."""

import logging
import shlex
from pathlib import Path

from hayrick.catalog.sqlite import SqliteCatalog
from hayrick.catalog.sqlite_file import create_catalog
from hayrick.catalog.watermark import Watermark
from hayrick.errors import Conflict, Corrupt, Unavailable
from hayrick.host import Host
from hayrick.store.folder import Folder

logger = logging.getLogger(__name__)


def connect_catalog(host: Host, folder: Folder) -> SqliteCatalog:
    return SqliteCatalog(host, folder.catalog, folder.locks / "catalog", Watermark(host.disk, folder.watermark))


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
            raise Unavailable(f"{folder.root} has volumes but no {folder.catalog.name}. {_advice(folder.root)}")
        host.disk.remove(folder.watermark)
        create_catalog(host.disk, folder.catalog, cluster_id or host.random_bytes(16))
    try:
        catalog = connect_catalog(host, folder)
    except Corrupt as error:
        raise Corrupt(f"{error} {_advice(folder.root)}") from None
    if cluster_id is None:
        folder.format(catalog.cluster_id)
    elif cluster_id != catalog.cluster_id:
        catalog.close()
        raise Unavailable(f"{folder.catalog} belongs to another store than the volumes. {_advice(folder.root)}")
    if catalog.is_an_older_copy() and not folder.unreconciled.exists():
        logger.warning("%s is older than the volumes; bringing its names up to date from them.", folder.catalog)
        host.disk.publish(folder.unreconciled, [])
    return catalog


def _advice(root: Path) -> str:
    command = f"hayrick rebuild {shlex.quote(str(root))}"
    return f"Put the right catalog back, or get the names back from the volumes with `{command}`."
