"""`hayrick.open`, `open_async`, `rebuild` and `restore`: each loads only the libraries that it needs."""

import os
from collections.abc import Callable

from hayrick.client.async_store import AsyncStore
from hayrick.client.http.endpoint import RETRIES_DEFAULT, TIMEOUT_S_DEFAULT, make_endpoint
from hayrick.client.paths import is_url, local_path, stopped_folder
from hayrick.client.store import Store
from hayrick.errors import Invalid
from hayrick.extras import needing
from hayrick.limits import VOLUME_BYTES_DEFAULT
from hayrick.model import Duration
from hayrick.policy import policy_changes
from hayrick.reports import Rebuilt, Restored
from hayrick.units import parse_size


def open(
    at: str | os.PathLike[str],
    *,
    access_key: str | None = None,
    secret_key: str | None = None,
    timeout_s: float = TIMEOUT_S_DEFAULT,
    retries: int = RETRIES_DEFAULT,
    discover: bool = True,
    volume_size: str | int | None = None,
    compact_at: str | float | None = None,
    erase_within: Duration | None = None,
    scrub_every: Duration | None = None,
    task_rate: str | int | None = None,
    lease_soft: Duration | None = None,
    lease_hard: Duration | None = None,
) -> Store:
    """Opens a data folder in this process, creating it if need be, or connects to a server at an http(s) URL.

    The keys are for a URL, and default to HAYRICK_ACCESS_KEY and HAYRICK_SECRET_KEY. So are `timeout_s`, the longest
    silence to sit through, and `retries`, for what is safe to repeat. `volume_size` is for a folder.

    Several URLs of one store, with commas between, are tried in order. If one is a gateway's own, and not a load
    balancer's or a tunnel's, the calls are spread over that cluster's gateways, unless `discover` is False.

    The last six set a folder's upkeep, like "25%", "7d", "30d" and "64MiB", and its leases' limits, like "60s" and
    "20m". They are stored in it, and stay in force for every process until they are changed.
    """
    changes = policy_changes(compact_at, erase_within, scrub_every, task_rate, lease_soft, lease_hard)
    if is_url(at):
        from hayrick.client.remote import Remote

        if changes:
            raise Invalid(
                "compact_at, erase_within, scrub_every, task_rate, lease_soft and lease_hard are for a folder, "
                "not a URL. Give them to `hayrick serve`, as --compact-at and so on."
            )
        return Store(Remote(str(at), access_key, secret_key, timeout_s=timeout_s, retries=retries, discover=discover))

    from hayrick.client.embedded import Embedded
    from hayrick.objects.settings import Settings

    volume_bytes = VOLUME_BYTES_DEFAULT if volume_size is None else parse_size(volume_size)
    backend = Embedded(
        local_path(at, "a data folder or a server's URL"), Settings(volume_bytes, policy_changes=changes)
    )
    backend.box()  # A folder that cannot be opened should say so now.
    return Store(backend)


def open_async(
    url: str,
    *,
    access_key: str | None = None,
    secret_key: str | None = None,
    timeout_s: float = TIMEOUT_S_DEFAULT,
    retries: int = RETRIES_DEFAULT,
    discover: bool = True,
) -> AsyncStore:
    """The asyncio form of `open`, for a server. It connects when first used, so it needs no await itself."""
    from hayrick.client.http.api import Api
    from hayrick.client.http.caller import Caller

    with needing("async", "The asyncio client"):
        from hayrick.client.http.nonblocking import NonBlocking

    endpoint = make_endpoint(url, access_key, secret_key, timeout_s, retries, discover=discover)
    return AsyncStore(Api(Caller(endpoint, NonBlocking)))


def rebuild(
    folder: str | os.PathLike[str], progress: Callable[[int, int], None] | None = None, *, catalog: str | None = None
) -> Rebuilt:
    """Gets the buckets and names of a data folder back from its volumes. Nothing may have the folder open.

    `progress` is given how much is done, and of how much. For a cluster it only prepares the catalog, which
    `catalog` names if it is in PostgreSQL.
    """
    from hayrick.objects.rebuild import rebuild as rebuild_folder

    return rebuild_folder(stopped_folder(folder, "A rebuild"), progress, catalog=catalog)


def restore(
    checkpoints: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    progress: Callable[[int, int], None] | None = None,
    *,
    catalog: str | None = None,
    force: bool = False,
) -> Restored:
    """Makes a data folder's catalog from the newest sound image in `checkpoints`, or from that one image.

    It then goes on as `rebuild` does, so that later writes and deletes hold. Only `force` replaces a sound catalog.
    """
    from hayrick.objects.restore import restore as restore_folder

    images, root = local_path(checkpoints, "a folder of checkpoints"), stopped_folder(folder, "A restore")
    return restore_folder(images, root, progress, catalog=catalog, force=force)
