"""How a server is to run."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from hayrick import limits
from hayrick.errors import Invalid
from hayrick.model import make_attributes
from hayrick.objects.settings import Settings

DEFAULT_FOLDER = Path("hayrick-data")
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8420
DEFAULT_CACHE_CONTROL = "public, max-age=3600"


@dataclass(frozen=True)
class Options:
    folder: Path = DEFAULT_FOLDER
    listen: str = f"{DEFAULT_HOST}:{DEFAULT_PORT}"
    workers: int | None = None  # One for each core.
    cache_control: str = DEFAULT_CACHE_CONTROL
    client_timeout_s: float = limits.CLIENT_TIMEOUT_S_DEFAULT
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        self.address()
        make_attributes(headers={"cache-control": self.cache_control})
        if self.workers is not None and not 1 <= self.workers <= limits.WORKERS_MAX:
            raise Invalid(f"The number of workers must be between 1 and {limits.WORKERS_MAX}, not {self.workers}.")
        if self.client_timeout_s <= 0:
            raise Invalid("The client timeout must be more than zero.")

    def address(self) -> tuple[str, int]:
        """From `HOST:PORT`, `[::1]:PORT`, `HOST`, `:PORT`, `PORT` or `http://HOST:PORT/`."""
        text = self.listen.strip()
        try:
            parts = urlsplit(text if "://" in text else f"http://{':' * text.isdigit()}{text}")
            if parts.scheme != "http" or parts.path.strip("/") or not parts.netloc:
                raise ValueError
            return parts.hostname or DEFAULT_HOST, DEFAULT_PORT if parts.port is None else parts.port
        except ValueError:
            raise Invalid(f"{self.listen!r} is not an address to listen on. Write it like 127.0.0.1:8420.") from None
