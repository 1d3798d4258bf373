"""Opens a gateway's catalog, and turns a one-box folder into a cluster's."""

import logging
from contextlib import closing

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import ChangeRecord, Edit
from hayrick.catalog.sqlite_file import create_catalog
from hayrick.cluster.leadership import is_new
from hayrick.cluster.maps import Maps
from hayrick.errors import Conflict, Error, Invalid, NotFound, Unavailable
from hayrick.host import Host
from hayrick.node.upgrading import keep_up, roll_back_if_due
from hayrick.objects.local_box import LocalBox
from hayrick.objects.mirror_role import become_mirror
from hayrick.objects.opening import connect_catalog, connect_or_advise, recovery_advice, rename_catalog
from hayrick.objects.settings import Settings
from hayrick.objects.stored_settings import settings_edits
from hayrick.store.folder import Folder
from hayrick.topology import MODE_ID, STARTING, UNRECONCILED, Upgrades
from hayrick.upgrade import cluster as cluster_upgrade
from hayrick.upgrade.images import Images

logger = logging.getLogger(__name__)


def connect(host: Host, folder: Folder, url: str | None) -> Catalog:
    """For a folder that `prepare` has seen."""
    if url is None:
        return connect_catalog(host, folder)
    from hayrick.catalog.postgres import connect_postgres

    return connect_postgres(host, url, create=False)


def prepare(host: Host, folder: Folder, url: str | None, settings: Settings, holder: str) -> None:
    """Once for each start of a gateway, before its workers. It can be run again after any interruption."""
    if folder.catalog.exists() and not folder.in_cluster.exists():
        with closing(LocalBox(folder.root, host=host)) as box:  # What the box left unsettled, only it knows of.
            box.collector.sweep_after_unclean_stops()
    cluster_upgrade.migrate(host, folder, url)
    with closing(_open_postgres(host, folder, url) if url else _open_sqlite(host, folder)) as catalog:
        if folder.format_version() is None:
            folder.format(catalog.cluster_id)
        cluster_upgrade.settle(catalog, Images(host, folder))
        if settings.mirror_of:
            become_mirror(catalog, settings.mirror_of)
        cluster = Maps(host, catalog).refresh()
        fields = settings.mode_changes(cluster.mode)
        if catalog.cluster.lease().holder in ("", holder) and not is_new(cluster, catalog):
            fields["waits_for"] = STARTING  # From the first request on, not only once a worker leads.
        edits: list[Edit] = [ChangeRecord(MODE_ID, fields)] if fields else []
        catalog.commit(edits + settings_edits(host, catalog, settings))
    _keep_folder_up(host, folder, cluster.mode.upgrades, catalog.cluster_id)


def _keep_folder_up(host: Host, folder: Folder, upgrades: Upgrades, cluster_id: bytes) -> None:
    """As a store's disk would. Under --no-store nothing else sees to this folder's format."""
    with closing(host.disk.lock(folder.locks / "store")) as store:
        if (folder.previous.path.is_dir() or folder.migrations()) and store.acquire(wait=False):
            roll_back_if_due(folder, upgrades, cluster_id)
            keep_up(host, folder, upgrades)
            folder.migrate()


def _open_sqlite(host: Host, folder: Folder) -> Catalog:
    if not folder.catalog.exists():
        if folder.cluster_id(of_any_format=True) or folder.volume_ids():
            raise Invalid(
                f"{folder.root} belongs to a cluster, and has no {folder.catalog.name}. "
                f"Give the cluster's --catalog, or use `hayrick store`. {recovery_advice(folder)}"
            )
        create_catalog(host.disk, folder.catalog, host.random_bytes(16))
    catalog = connect_or_advise(host, folder)
    try:
        _check_same_cluster(folder, catalog, Unavailable)
        folder.give_to_cluster()
        if catalog.is_an_older_copy():
            catalog.commit_one(ChangeRecord(MODE_ID, UNRECONCILED))
    except BaseException:
        catalog.close()
        raise
    return catalog


def _open_postgres(host: Host, folder: Folder, url: str) -> Catalog:
    from hayrick.catalog.postgres import connect_postgres

    is_moving, cluster_id = folder.catalog.exists(), folder.cluster_id(of_any_format=True)
    try:
        catalog = connect_postgres(host, url, cluster_id, create=is_moving or not cluster_id)
    except NotFound as error:
        if error.code != "NoSuchCatalog":
            raise
        advice = recovery_advice(folder, " --catalog URL")
        raise NotFound(f"{error} But {folder.root} belongs to a cluster. {advice}") from None
    try:
        if is_moving:
            _move(host, folder, catalog)
        _check_same_cluster(folder, catalog, Conflict)
        folder.give_to_cluster()
    except BaseException:
        catalog.close()
        raise
    return catalog


def _move(host: Host, folder: Folder, target: Catalog) -> None:
    from hayrick.catalog.moving import copy_catalog

    if target.last_edit_number():  # Said before the folder is changed in any way.
        _check_same_cluster(folder, target, Conflict)
    with closing(_open_sqlite(host, folder)) as source:
        logger.info("Moving %s into PostgreSQL.", folder.catalog)
        copy_catalog(source, target)
    rename_catalog(host, folder, kept := folder.catalog.with_name("catalog.moved"))
    host.disk.remove(folder.watermark)
    logger.info("The catalog is in PostgreSQL now. %s is no longer used, and may be removed.", kept)


def _check_same_cluster(folder: Folder, catalog: Catalog, kind: type[Error]) -> None:
    if (own := folder.cluster_id(of_any_format=True)) and own != catalog.cluster_id:
        raise kind(
            f"{folder.root} belongs to another cluster ({own.hex()}) than the catalog ({catalog.cluster_id.hex()}). "
            "Nothing was changed. A box can move only into an empty database, before any other gateway uses that."
        )
