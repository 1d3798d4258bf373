"""`hayrick.open` and `open_async`: they pick the backend, and load only the libraries that it needs."""

import os
import re
from pathlib import Path

from hayrick.client.async_store import AsyncStore
from hayrick.client.http.endpoint import RETRIES_DEFAULT, TIMEOUT_S_DEFAULT, make_endpoint
from hayrick.client.store import Store
from hayrick.errors import Invalid
from hayrick.units import parse_size

# Taken for a folder, a mistyped URL would quietly become a new, empty store.
_MEANT_AS_A_URL = re.compile(r"\s*(https?(:|//).*|(localhost|[\w-]+(\.[\w-]+)+|\[[\da-f:]+\]):\d+/?\s*)", re.IGNORECASE)


def is_url(at: str | os.PathLike[str]) -> bool:
    return isinstance(at, str) and ("://" in at or bool(_MEANT_AS_A_URL.fullmatch(at)))


def open(
    at: str | os.PathLike[str],
    *,
    access_key: str | None = None,
    secret_key: str | None = None,
    timeout_s: float = TIMEOUT_S_DEFAULT,
    retries: int = RETRIES_DEFAULT,
    volume_size: str | int | None = None,
) -> Store:
    """Opens a data folder in this process, creating it if need be, or connects to a server at an http(s) URL.

    The keys are for a URL, and default to HAYRICK_ACCESS_KEY and HAYRICK_SECRET_KEY. So are `timeout_s`, the longest
    silence to sit through, and `retries`, for what is safe to repeat. `volume_size` is for a folder.
    """
    if is_url(at):
        from hayrick.client.remote import Remote

        return Store(Remote(str(at), access_key, secret_key, timeout_s=timeout_s, retries=retries))

    from hayrick.client.embedded import Embedded
    from hayrick.objects.settings import Settings

    if not isinstance(at, str | os.PathLike) or not os.fspath(at):
        raise Invalid("Name a data folder or a server's URL.")
    settings = Settings() if volume_size is None else Settings(parse_size(volume_size))
    backend = Embedded(Path(at).expanduser(), settings)
    backend.box()  # A folder that cannot be opened should say so now.
    return Store(backend)


def open_async(
    url: str,
    *,
    access_key: str | None = None,
    secret_key: str | None = None,
    timeout_s: float = TIMEOUT_S_DEFAULT,
    retries: int = RETRIES_DEFAULT,
) -> AsyncStore:
    """The asyncio form of `open`, for a server. It connects when first used, so it needs no await itself."""
    from hayrick.client.http.api import Api
    from hayrick.client.http.caller import Caller
    from hayrick.client.http.nonblocking import NonBlocking

    return AsyncStore(Api(Caller(make_endpoint(url, access_key, secret_key, timeout_s, retries), NonBlocking)))
