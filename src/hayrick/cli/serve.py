"""`hayrick serve`."""

import logging
from pathlib import Path

from hayrick.objects.settings import Settings
from hayrick.server.options import DEFAULT_CACHE_CONTROL, DEFAULT_FOLDER, Options
from hayrick.units import parse_duration, parse_size


def serve(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    listen: str = Options.listen,
    workers: int | None = None,
    volume_size: str = "4GiB",
    cache_control: str = DEFAULT_CACHE_CONTROL,
    client_timeout: str = "20s",
) -> None:
    """Serve a data folder over HTTP."""
    from hayrick.server import serve as server

    logging.basicConfig()
    settings = Settings(parse_size(volume_size))
    options = Options(folder, listen, workers, cache_control, parse_duration(client_timeout), settings)
    server.serve(options, lambda started: print(f"Hayrick is serving {folder} at {started.url}", flush=True))
