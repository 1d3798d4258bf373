"""Finds the server that a URL names and connects to it. No error repeats the URL, which may hold a password."""

import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from hayrick.catalog.postgres.dialect import SCHEMA
from hayrick.errors import Denied, Error, Invalid, NotFound, Unavailable

if TYPE_CHECKING:
    Connection = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

ANSWER_S_MAX = 2.0
STALL_S_MAX = 3  # How long a client may leave its transaction waiting.
DRIVER_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

_URL = re.compile(r"(postgres(?:ql)?://)(?:([^/?#]*)@)?([^/?#@]*)((?:/[^?#@]*)?(?:\?[^#@]*)?)", re.IGNORECASE)
_HOST = re.compile(r"(\[[^\]]+\]|[^:\[\]]*)(?::(\d{1,5}))?")
_SETTINGS = {
    "application_name": "hayrick",
    "search_path": SCHEMA,
    "idle_in_transaction_session_timeout": f"{STALL_S_MAX}s",
    "lock_timeout": "0",
    "statement_timeout": "0",
    # A plan that was made while a table was small must stay good as it grows.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
}


class Crowded(Unavailable):
    """The server is up, but takes no more connections."""


class Server:
    def __init__(self, url: str) -> None:
        if not (parts := _URL.fullmatch(url)):
            raise _bad_url()
        scheme, login, hosts, rest = parts.groups()
        scheme, rest = scheme.lower(), re.sub(r"^(/[^?]+?)/+(?=\?|$)", r"\1", rest)
        if not all((found := _HOST.fullmatch(each)) and int(found[2] or 0) < 1 << 16 for each in hosts.split(",")):
            raise _bad_url()
        login = f"{login.replace('@', '%40')}@" if login else ""
        # One URL for each host, since asyncpg would spend all its time on a first host that is frozen.
        self._urls = [f"{scheme}{login}{each}{rest}" for each in hosts.split(",")]
        self.name = f"PostgreSQL at {unquote(hosts)}" if hosts else "PostgreSQL"

    async def connect(self) -> Connection:
        causes = []
        for url in (urls := self._urls):
            try:
                connection = await asyncpg.connect(
                    url,
                    timeout=ANSWER_S_MAX,
                    server_settings=_SETTINGS,
                    target_session_attrs=SessionAttribute.read_write,
                )
            except (*DRIVER_ERRORS, ValueError) as error:
                if refusal := self._refusal(error):
                    raise refusal from None
                causes.append(describe(error))
            else:
                self._urls = [url, *(each for each in urls if each != url)]
                return connection
        raise Unavailable(f"Cannot reach {self.name}: {'; '.join(dict.fromkeys(causes))}.")

    def _refusal(self, error: Exception) -> Error | None:
        """None if another host may do better."""
        match error:
            case asyncpg.InvalidAuthorizationSpecificationError() | asyncpg.InsufficientPrivilegeError():
                return Denied(f"{self.name} refused the login: {describe(error)}.")
            case asyncpg.InvalidCatalogNameError():
                return NotFound(f"{self.name} says: {describe(error)}. Make it with `createdb`.", "NoSuchDatabase")
            case asyncpg.TooManyConnectionsError():
                return Crowded(f"{self.name} takes no more connections: {describe(error)}.")
            case asyncpg.UndefinedObjectError() | asyncpg.ClientConfigurationError():
                return Invalid(f"The URL of {self.name} has a bad option: {describe(error)}.")
            case ValueError() if not isinstance(error, OSError):  # A bad certificate is both.
                return _bad_url()
        return None


def describe(error: BaseException) -> str:
    match error:
        case TimeoutError():
            return "it does not answer"
        case ConnectionRefusedError():
            return "the connection was refused"
        case asyncpg.TargetServerAttributeNotMatched():
            return "it is not the primary"
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def _bad_url() -> Invalid:
    form = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
    return Invalid(f"The catalog's URL must look like {form}, with any / ? # @ % in its parts percent-encoded.")
