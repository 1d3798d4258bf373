"""`hayrick.open`: picks the backend, and loads only the libraries that it needs."""

import os
from pathlib import Path

from hayrick.client.store import Store
from hayrick.errors import Invalid
from hayrick.units import parse_size


def is_url(at: str | os.PathLike[str]) -> bool:
    return isinstance(at, str) and "://" in at


def open(
    at: str | os.PathLike[str],
    *,
    access_key: str | None = None,
    secret_key: str | None = None,
    volume_size: str | int | None = None,
) -> Store:
    """Opens a data folder in this process, creating it if need be, or connects to a server at an http(s) URL.

    The keys are for a URL, and default to HAYRICK_ACCESS_KEY and HAYRICK_SECRET_KEY. `volume_size` is for a folder.
    """
    if is_url(at):
        from hayrick.client.remote import Remote

        return Store(Remote(str(at), access_key, secret_key))

    from hayrick.client.embedded import Embedded
    from hayrick.objects.settings import Settings

    if not os.fspath(at):
        raise Invalid("Name a data folder or a server's URL.")
    settings = Settings() if volume_size is None else Settings(parse_size(volume_size))
    backend = Embedded(Path(at).expanduser(), settings)
    backend.box()  # A folder that cannot be opened should say so now.
    return Store(backend)
