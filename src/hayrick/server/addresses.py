"""Addresses to listen on and to be reached at, as people type them."""

import socket
from urllib.parse import urlsplit

from hayrick.errors import Invalid

DEFAULT_HOST = "127.0.0.1"
_WILDCARDS = ("0.0.0.0", "::")


def parse_address(text: str, scheme: str, default_port: int, what: str) -> tuple[str, str, int]:
    """The scheme, host and port of `HOST:PORT`, `[::1]:PORT`, `HOST`, `:PORT`, `PORT` or `http://HOST:PORT/`."""
    stripped = text.strip()
    try:
        parts = urlsplit(stripped if "://" in stripped else f"{scheme}://{':' * stripped.isdigit()}{stripped}")
        if parts.scheme not in ("http", "https") or parts.path.strip("/") or not parts.netloc:
            raise ValueError
        return parts.scheme, parts.hostname or DEFAULT_HOST, default_port if parts.port is None else parts.port
    except ValueError:
        raise Invalid(f"{text!r} is not {what}. Write it like 127.0.0.1:{default_port or 8421}.") from None


def listen_address(text: str, scheme: str, default_port: int) -> tuple[str, int]:
    given, host, port = parse_address(text, scheme, default_port, "an address to listen on")
    if given != scheme:
        needs = "Drop the http://, or the TLS flags" if scheme == "https" else "It needs --tls-cert and --tls-key"
        raise Invalid(f"Cannot listen on {text.strip()} and serve {scheme}. {needs}.")
    return host, port


def make_url(scheme: str, host: str, port: int) -> str:
    try:
        host = host if ":" in host else host.encode("idna").decode()
    except UnicodeError:
        raise Invalid(f"{host!r} is not a host name.") from None
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def advertised(advertise: str | None, scheme: str, listener: socket.socket) -> str:
    """The URL at which other machines reach a store."""
    host, port, *_ = listener.getsockname()
    if advertise is None:
        return make_url(scheme, socket.gethostname() if host in _WILDCARDS else host, port)
    given, host, port = parse_address(advertise, scheme, port, "a URL to advertise")
    if host in _WILDCARDS or given != scheme:
        raise Invalid(f"Others cannot reach this store at {advertise.strip()}. Give its {scheme}:// URL, with a name.")
    return make_url(scheme, host, port)
