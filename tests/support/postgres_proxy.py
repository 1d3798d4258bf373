"""A loopback proxy in front of the tests' PostgreSQL, which can lose a commit's answer or a whole connection."""

import select
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

_COMMIT = b"Q\0\0\0\x0bCOMMIT\0"


class PostgresProxy:
    """Connect to its `url` instead of the one given."""

    def __init__(self, url: str) -> None:
        self._upstream_port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._upstream_port}/", f":{self._listener.getsockname()[1]}/")
        self.round_trips = 0
        self.dropped = threading.Event()
        self._marker: bytes | None = None
        self._clients: list[socket.socket] = []
        self._silenced: list[socket.socket] = []
        self._relays: list[threading.Thread] = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self) -> "PostgresProxy":
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.drop_connections()
        for relay in self._relays:
            relay.join()

    def drop_after_commit(self, containing: bytes = b"") -> None:
        """The next transaction that sends these bytes is committed, but its client is cut off without the answer."""
        self.dropped.clear()
        self._marker = containing

    def drop_connections(self) -> None:
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def silence_connections(self) -> None:
        """Those that are open now pass nothing more, as when a firewall has forgotten them."""
        self._silenced = list(self._clients)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients.append(client)
                self._relays.append(relay := threading.Thread(target=self._relay, args=[client], daemon=True))
                relay.start()

    def _relay(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._upstream_port)) as server:
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transaction, last_source = bytearray(), server
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if client in self._silenced:
                    continue
                self.round_trips += source is client and last_source is server
                last_source = source
                (server if source is client else client).sendall(data)
                if source is client and (marker := self._marker) is not None:
                    transaction += data
                    if transaction.endswith(_COMMIT):
                        if marker in transaction and self._marker is not None:
                            self._marker = None
                            server.recv(1 << 16)  # So the commit is over before the client learns of the loss.
                            self.dropped.set()
                            return
                        transaction.clear()
