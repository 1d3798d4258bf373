"""Two ways to talk to a server: whole requests through http.client, and exact bytes through a socket."""

import http.client
import json
import secrets
import socket
import struct
from base64 import b64encode
from contextlib import closing, suppress
from typing import NamedTuple

from tests.support.server import ACCESS_KEY, SECRET_KEY

TIMEOUT_S = 30


def basic(access_key, secret_key):
    return "Basic " + b64encode(f"{access_key}:{secret_key}".encode()).decode()


SIGNED = {"authorization": basic(ACCESS_KEY, SECRET_KEY)}


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.status, self.headers.get("x-hayrick-error")

    def essence(self):
        """Without what depends on the moment or on the connection."""
        kept = {name: value for name, value in self.headers.items() if name not in ("date", "connection")}
        if request_id := kept.get("x-amz-request-id"):
            return Answer(self.status, kept | {"x-amz-request-id": ""}, self.body.replace(request_id.encode(), b""))
        return self._replace(headers=kept)


class Client:
    """Each request has a connection of its own, and carries `headers`."""

    def __init__(self, port, headers=SIGNED):
        self.port = port
        self.headers = headers

    def ask(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)) as connection:
            connection.request(method, path, body, self.headers | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, dict(response.getheaders()), response.read())

    def get(self, path, headers=None):
        return self.ask("GET", path, headers=headers)

    def put(self, path, body=b"", headers=None):
        answer = self.ask("PUT", path, body, headers)
        assert answer.status == 200, answer
        return answer

    def new_blob(self, body, headers=None):
        """Returns its path, as the next two do."""
        answer = self.ask("POST", "/v1/blobs", body, headers)
        assert answer.status == 201, answer
        return answer.headers["location"]

    def new_bucket(self):
        path = f"/bucket-{secrets.token_hex(6)}"
        self.put(path)
        return path

    def new_object(self, body, headers=None):
        path = f"{self.new_bucket()}/name"
        self.put(path, body, headers)
        return path

    def batch(self, route, **message):
        answer = self.ask("POST", f"/v1/batch/{route.lstrip('/')}", json.dumps(message))
        assert answer.status == 200, answer
        return answer.json()["results"]

    def needle_count(self):
        return self.get("/v1/status").json()["needles"]


def request(method, path, body=None, headers=None, version="1.1"):
    """The bytes of a request with credentials. A header that is None is left out."""
    fields = {"host": "test"} | SIGNED | ({} if body is None else {"content-length": len(body)}) | (headers or {})
    given = (f"{name}: {value}" for name, value in fields.items() if value is not None)
    lines = [f"{method} {path} HTTP/{version}", *given, "", ""]
    return "\r\n".join(lines).encode("latin-1") + (body or b"")


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class Line:
    """One connection, with nothing between the test and its bytes."""

    def __init__(self, port, buffer_bytes=None):
        self.socket = socket.socket()
        self.socket.settimeout(TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if buffer_bytes:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
        self.socket.connect(("127.0.0.1", port))
        self.reader = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def head(self):
        status_line = self.reader.readline()
        assert status_line.startswith(b"HTTP/1.1 "), status_line
        fields = (line.decode("latin-1")[:-2].split(": ", 1) for line in iter(self.reader.readline, b"\r\n"))
        return Answer(int(status_line.split()[1]), dict(fields), b"")

    def answer(self):
        head = self.head()
        return head._replace(body=self.reader.read(int(head.headers.get("content-length", 0))))

    def ask(self, data):
        self.send(data)
        return self.answer()

    def rest(self):
        """All that comes until the server ends the connection."""
        received = bytearray()
        with suppress(ConnectionResetError):
            while data := self.reader.read1(1 << 20):
                received += data
        return bytes(received)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.reader.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
