"""Takes a store's connections, each in a thread, since every call ends in a read or a sync that waits."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from hmac import compare_digest
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

import msgspec

from hayrick.errors import Error, Unavailable
from hayrick.limits import CLIENT_TIMEOUT_S_DEFAULT
from hayrick.node import frames
from hayrick.node.messages import AnyCall, Failure

logger = logging.getLogger(__name__)

_STRANGERS_MAX = 256  # Connections that have not shown the secret yet.
_decode_call = msgspec.msgpack.Decoder(AnyCall).decode


class Listener:
    def __init__(
        self,
        listening: socket.socket,
        authorization: str,
        tls: ssl.SSLContext | None,
        answer: Callable[[AnyCall], object],
        is_healthy: Callable[[], bool],
    ) -> None:
        self._listening = listening
        self._tls = tls
        self._answer = answer
        self.authorization = authorization.encode()
        self.is_healthy = is_healthy
        self._strangers = threading.Semaphore(_STRANGERS_MAX)
        self._open: dict[threading.Thread, socket.socket] = {}
        self._closed = threading.Event()
        self._accepting = threading.Thread(target=self._accept, name="hayrick-accept", daemon=True)
        self._accepting.start()

    def close(self) -> None:
        """Returns once the calls under way have ended."""
        self._closed.set()
        with suppress(OSError):
            self._listening.shutdown(socket.SHUT_RDWR)
        self._listening.close()
        self._accepting.join(1)
        for connection in list(self._open.values()):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        for thread in list(self._open):
            thread.join()

    def _accept(self) -> None:
        while not self._closed.is_set():
            try:
                connection, _ = self._listening.accept()
            except OSError:  # Closed, or out of descriptors for now.
                self._closed.wait(0.1)
                continue
            if not self._strangers.acquire(blocking=False):
                connection.close()
                continue
            thread = threading.Thread(target=self._serve, args=(connection,), name="hayrick-call", daemon=True)
            self._open[thread] = connection
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            try:
                connection.settimeout(CLIENT_TIMEOUT_S_DEFAULT)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_side=True)
                    self._open[threading.current_thread()] = connection
                is_upgraded = _Door(connection, ("", 0), self).is_upgraded  # type: ignore[arg-type]
            finally:
                self._strangers.release()
            if is_upgraded:
                self._take_calls(connection)
        except OSError as error:
            logger.debug("A connection ended: %s", error)
        finally:
            connection.close()
            del self._open[threading.current_thread()]

    def _take_calls(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        with frames.reader(connection) as stream:
            while not self._closed.is_set():
                frames.send(connection, *self._outcome(frames.receive(stream)[0]))

    def _outcome(self, body: bytes) -> tuple[object, bool]:
        try:
            return self._answer(_decode_call(body)), False
        except Error as error:
            return Failure.of(error), True
        except Exception:
            logger.exception("A call failed.")
            return Failure.of(Unavailable("A store failed; its log says why.")), True


class _Door(BaseHTTPRequestHandler):
    """The one HTTP request that a connection begins with."""

    protocol_version = "HTTP/1.1"
    server: Any
    is_upgraded = False

    def handle(self) -> None:
        self.handle_one_request()

    def do_GET(self) -> None:
        if self.path.rstrip("/") == "/v1/health":
            if self.server.is_healthy():
                self._say(HTTPStatus.OK, {"status": "ok"})
            else:
                self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "No leader has spoken to this store yet.")
        elif not compare_digest(self.headers.get("authorization", "").encode(), self.server.authorization):
            self._refuse(HTTPStatus.UNAUTHORIZED, "This is a store, and needs the cluster secret. Ask a gateway.")
        elif (self.path, self.headers.get("upgrade")) != (frames.PATH, frames.PROTOCOL):
            self._refuse(HTTPStatus.UPGRADE_REQUIRED, f"This store speaks {frames.PROTOCOL}.")
        else:
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nupgrade: %b\r\n\r\n" % frames.PROTOCOL.encode())
            self.is_upgraded = True

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._say(status, {"error": status.phrase.replace(" ", ""), "message": message})

    def _say(self, status: HTTPStatus, value: object) -> None:
        body = msgspec.json.encode(value)
        self.send_response_only(status)
        for header in (("content-type", "application/json"), ("content-length", len(body)), ("connection", "close")):
            self.send_header(header[0], str(header[1]))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
