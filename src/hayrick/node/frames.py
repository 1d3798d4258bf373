"""How calls travel. A connection begins as HTTP, is upgraded, and then carries one call and its answer at a time:

length:u64 | crc32c:u32 | is_failure:u8 | MessagePack
"""

import hmac
import socket
import struct
from io import BufferedReader

from crc32c import crc32c
from msgspec.msgpack import Encoder

from hayrick.limits import KiB
from hayrick.volume.superblock import FORMAT_VERSION

PATH = "/v1/store"
PROTOCOL = f"hayrick/{FORMAT_VERSION}"
_BUFFER_BYTES = 256 * KiB

_HEADER = struct.Struct("<QI?")
_BIN_32 = struct.Struct(">BI")  # How MessagePack begins a long string of bytes.
_JOINED_BYTES_MAX = 256 * KiB
_encode = Encoder().encode


def authorization(secret: str) -> str:
    """The header's value. It stands for the secret, which may be any text."""
    return "Bearer " + hmac.new(secret.encode(errors="surrogateescape"), b"hayrick cluster", "sha256").hexdigest()


def send(connection: socket.socket, message: object, is_failure: bool = False) -> None:
    if isinstance(message, bytes | memoryview) and len(message) > _JOINED_BYTES_MAX:  # Spares a copy.
        lead = _BIN_32.pack(0xC6, len(message))
        connection.sendall(_HEADER.pack(len(lead) + len(message), crc32c(message, crc32c(lead)), is_failure) + lead)
        connection.sendall(message)
        return
    body = _encode(message)
    header = _HEADER.pack(len(body), crc32c(body), is_failure)
    if len(body) <= _JOINED_BYTES_MAX:
        connection.sendall(header + body)
    else:
        connection.sendall(header)
        connection.sendall(body)


def reader(connection: socket.socket) -> BufferedReader:
    return BufferedReader(socket.SocketIO(connection, "rb"), _BUFFER_BYTES)


def receive(stream: BufferedReader) -> tuple[bytes, bool]:
    header = stream.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise ConnectionError("the connection was closed")
    length, crc, is_failure = _HEADER.unpack(header)
    body = stream.read(length)
    if len(body) < length:
        raise ConnectionError("the connection was closed")
    if crc32c(body) != crc:  # TCP's own checksum lets through about one error in 65,000.
        raise ConnectionError("a message was damaged on its way")
    return body, is_failure
