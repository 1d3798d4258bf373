"""A loopback proxy in front of the test server, which does one planned harm to each request in turn."""

import re
import socket
import socketserver
import ssl
import threading
from collections import deque
from contextlib import suppress


class Exchange:
    """One request, of which only the head has been read. A fault returns True to keep the connection open."""

    def __init__(self, proxy, head, handler):
        self.proxy, self.head, self._handler = proxy, head, handler

    def header(self, name):
        found = re.search(rb"\r\n%b: ([^\r]*)" % name, self.head, re.IGNORECASE)
        return found and found[1]

    def read_body(self):
        """As it came, framing included."""
        source = self._handler.rfile
        if not self.header(b"transfer-encoding"):
            return source.read(int(self.header(b"content-length") or 0))
        frames = []
        while line := source.readline():
            frames += line, source.read(int(line, 16) + 2)
            if not int(line, 16):
                break
        return b"".join(frames)

    def forward(self, body):
        with socket.create_connection(("127.0.0.1", self.proxy.upstream_port), 30) as upstream:
            upstream.sendall(self.head[:-2] + b"connection: close\r\n\r\n" + body)
            with upstream.makefile("rb") as answer:
                return answer.read().replace(b"connection: close\r\n", b"", 1)

    def answer(self, data):
        self._handler.wfile.write(data)
        return True


def relay(exchange):
    return exchange.answer(exchange.forward(exchange.read_body()))


def lose_request(exchange):
    exchange.read_body()


def lose_answer(exchange):
    exchange.forward(exchange.read_body())


def cut_request(exchange):
    body = exchange.read_body()
    with socket.create_connection(("127.0.0.1", exchange.proxy.upstream_port), 30) as upstream:
        upstream.sendall(exchange.head + body[: len(body) // 2])


def stall(exchange):
    exchange.proxy.closing.wait()


def flip(marker):
    return lambda exchange: exchange.answer(
        exchange.forward(exchange.read_body().replace(marker, marker.swapcase(), 1))
    )


def cut_answer(body_bytes, meanwhile=lambda: None):
    def fault(exchange):
        head, gap, body = exchange.forward(exchange.read_body()).partition(b"\r\n\r\n")
        meanwhile()
        exchange.answer(head + gap + body[:body_bytes])

    return fault


def without(header):
    def fault(exchange):
        exchange.head = re.sub(rb"(?i)\r\n%b: [^\r]*" % header, b"", exchange.head)
        return relay(exchange)

    return fault


def _canned(status, lines, body):
    return b"HTTP/1.1 %d X\r\n%bcontent-length: %d\r\n\r\n%b" % (status, lines, len(body), body)


def say(status, lines=b"", body=b""):
    def fault(exchange):
        exchange.read_body()
        return exchange.answer(_canned(status, lines, body))

    return fault


def refuse_unread(status):
    def fault(exchange):
        exchange.answer(_canned(status, b"", b""))
        stall(exchange)

    return fault


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        proxy = self.server
        proxy.connections += 1
        with suppress(OSError):
            while head := self._head():
                exchange = Exchange(proxy, head, self)
                proxy.seen.append(exchange)
                if not (proxy.faults.popleft() if proxy.faults else relay)(exchange):
                    return

    def _head(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := self.rfile.readline()):
                return None
            head += line
        return head


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, upstream_port, tls_files=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls_files)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls_files else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.upstream_port = upstream_port
        self.connections = 0
        self.closing = threading.Event()
        self.plan()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def plan(self, *faults):
        """Also forgets the requests seen so far."""
        self.faults, self.seen = deque(faults), []

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
