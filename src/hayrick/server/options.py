"""How a server is to run."""

import re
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

# A last label of digits would make it an IP address, which has no subdomains.
_DOMAIN = re.compile(r"(?=.{1,253}$)([a-z0-9_][a-z0-9_-]*\.)*(?!\d+$)[a-z0-9_][a-z0-9_-]*")


@dataclass(frozen=True)
class Options:
    folder: Path = DEFAULT_FOLDER
    listen: str = f"{DEFAULT_HOST}:{DEFAULT_PORT}"
    workers: int | None = None  # One for each core.
    cache_control: str = DEFAULT_CACHE_CONTROL
    client_timeout_s: float = limits.CLIENT_TIMEOUT_S_DEFAULT
    settings: Settings = field(default_factory=Settings)
    domain: str | None = None  # As `parse_domain` gives it.
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise Invalid("Give both --tls-cert and --tls-key, or neither. They may name the same file.")
        self.address()
        make_attributes(headers={"cache-control": self.cache_control})
        if self.workers is not None and not 1 <= self.workers <= limits.WORKERS_MAX:
            raise Invalid(f"The number of workers must be between 1 and {limits.WORKERS_MAX}, not {self.workers}.")
        if self.client_timeout_s <= 0:
            raise Invalid("The client timeout must be more than zero.")

    @property
    def scheme(self) -> str:
        return "https" if self.tls_cert else "http"

    def address(self) -> tuple[str, int]:
        """From `HOST:PORT`, `[::1]:PORT`, `HOST`, `:PORT`, `PORT` or `http://HOST:PORT/`."""
        text = self.listen.strip()
        try:
            parts = urlsplit(text if "://" in text else f"{self.scheme}://{':' * text.isdigit()}{text}")
            if parts.scheme not in ("http", "https") or parts.path.strip("/") or not parts.netloc:
                raise ValueError
            address = parts.hostname or DEFAULT_HOST, DEFAULT_PORT if parts.port is None else parts.port
        except ValueError:
            raise Invalid(f"{self.listen!r} is not an address to listen on. Write it like 127.0.0.1:8420.") from None
        if parts.scheme != self.scheme:
            needs = "Drop the http://, or the TLS flags" if self.tls_cert else "It needs --tls-cert and --tls-key"
            raise Invalid(f"Cannot listen on {text} and serve {self.scheme}. {needs}.")
        return address


def parse_domain(text: str) -> str:
    """`s3.example.com` from that, from `*.S3.Example.com.` or from `https://s3.example.com:8420/`."""
    stripped = text.strip()
    try:
        parts = urlsplit(stripped if "://" in stripped else f"//{stripped}")
        domain = (parts.hostname or "").removeprefix("*.").strip(".").encode("idna").decode()
        if parts.port == 0 or parts.path.strip("/") or parts.query or parts.username or not _DOMAIN.fullmatch(domain):
            raise ValueError
    except ValueError:
        raise Invalid(f"{text!r} is not a domain name. Write it like s3.example.com.") from None
    return domain
