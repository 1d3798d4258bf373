"""Calls to stores, from any thread, over connections that are kept open."""

import http.client
import select
import socket
import ssl
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from msgspec.msgpack import Decoder

from hayrick.errors import Error, Invalid, Unavailable
from hayrick.limits import MiB
from hayrick.node import frames
from hayrick.node.hello import SECRET_VARIABLE
from hayrick.node.messages import Answer, Call, Failure, Refused

Key = TypeVar("Key")

WRONG_SECRET = f"its {SECRET_VARIABLE} is another"

_IDLE_MAX = 32
_BYTES_PER_S_MIN = 8 * MiB


class Unreachable(Unavailable):
    """The store did not answer. It may have done what it was asked."""


class _NotReached(Unreachable, Refused):
    """The call was never sent."""


def allowing_for(size: int, timeout_s: float) -> float:
    return timeout_s + size / _BYTES_PER_S_MIN


class _Connection:
    def __init__(self, url: str, authorization: str, tls: Callable[[], ssl.SSLContext], timeout_s: float) -> None:
        parts = urlsplit(url)
        self.socket = socket.create_connection((parts.hostname, parts.port or 0), timeout_s)
        try:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if parts.scheme == "https":
                self.socket = tls().wrap_socket(self.socket, server_hostname=parts.hostname)
            self.socket.sendall(
                f"GET {frames.PATH} HTTP/1.1\r\nhost: {parts.netloc}\r\nauthorization: {authorization}\r\n"
                f"connection: upgrade\r\nupgrade: {frames.PROTOCOL}\r\n\r\n".encode()
            )
            with http.client.HTTPResponse(self.socket) as answer:
                answer.begin()
            if answer.status == http.client.UNAUTHORIZED:
                raise ConnectionError(WRONG_SECRET)
            if answer.status != http.client.SWITCHING_PROTOCOLS:
                raise ConnectionError(f"it answered {answer.status} {answer.reason}")
        except BaseException:
            self.socket.close()
            raise
        self.stream = frames.reader(self.socket)
        self._poll = select.poll()
        self._poll.register(self.socket, select.POLLIN)

    def has_ended(self) -> bool:
        """For one that is idle, on which nothing else can arrive."""
        return bool(self._poll.poll(0))

    def close(self) -> None:
        self.stream.close()
        self.socket.close()


class Pending(Generic[Answer]):
    """A call on its way. Ask for its `result` exactly once, or `abandon` it."""

    def __init__(self, links: "Links", url: str, call: Call[Answer], timeout_s: float) -> None:
        self._links = links
        self._url = url
        self._decode = _decoder(type(call))
        self._outcome: _Connection | Error
        try:
            connection = links.take(url, timeout_s)
        except (OSError, http.client.HTTPException) as error:
            self._outcome = _NotReached(self._describe(error))
            return
        try:
            frames.send(connection.socket, call)
            self._outcome = connection
        except OSError as error:
            connection.close()
            self._outcome = Unreachable(self._describe(error))

    def result(self) -> Answer | Error:
        connection = self._outcome
        if isinstance(connection, Error):
            return connection
        try:
            body, is_failure = frames.receive(connection.stream)
        except OSError as error:
            connection.close()
            return Unreachable(self._describe(error))
        self._links.give_back(self._url, connection)
        if is_failure:
            return _decode_failure(body).error()
        answer: Answer = self._decode(body)
        return answer

    def abandon(self) -> None:
        if isinstance(self._outcome, _Connection):
            self._outcome.close()

    def _describe(self, error: Exception) -> str:
        return f"The store at {self._url} is out of reach: {getattr(error, 'strerror', None) or error}."


class Links:
    def __init__(self, secret: str, ca_file: Path | None = None) -> None:
        self.authorization = frames.authorization(secret)
        self.tls = cache(partial(trust, ca_file))
        self._idle: defaultdict[str, deque[_Connection]] = defaultdict(deque)

    def begin(self, url: str, call: Call[Answer], timeout_s: float) -> Pending[Answer]:
        return Pending(self, url, call, timeout_s)

    def ask(self, url: str, call: Call[Answer], timeout_s: float) -> Answer | Error:
        return self.begin(url, call, timeout_s).result()

    def ask_all(self, calls: Mapping[Key, tuple[str, Call[Answer]]], timeout_s: float) -> dict[Key, Answer | Error]:
        """All are sent before any is waited for."""
        sent = {key: self.begin(url, call, timeout_s) for key, (url, call) in calls.items()}
        return {key: pending.result() for key, pending in sent.items()}

    def take(self, url: str, timeout_s: float) -> _Connection:
        idle = self._idle[url]
        while True:
            try:
                connection = idle.pop()
            except IndexError:
                return _Connection(url, self.authorization, self.tls, timeout_s)
            if not connection.has_ended():
                if connection.socket.gettimeout() != timeout_s:
                    connection.socket.settimeout(timeout_s)
                return connection
            connection.close()

    def give_back(self, url: str, connection: _Connection) -> None:
        if len(idle := self._idle[url]) < _IDLE_MAX:
            idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        idle, self._idle = self._idle, defaultdict(deque)
        for connections in idle.values():
            for connection in connections:
                connection.close()


def trust(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        why = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise Invalid(f"Cannot use {ca_file} for --tls-ca: {why}.") from None


@cache
def _decoder(kind: type[Call[Any]]) -> Callable[[bytes], Any]:
    return Decoder(kind.answer).decode


_decode_failure = Decoder(Failure).decode
