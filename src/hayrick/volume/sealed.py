"""Small fixed records that end in a CRC32C of themselves."""

import struct

from crc32c import crc32c

from hayrick.model import Bytes

_CRC = struct.Struct("<I")
SEAL_BYTES = _CRC.size


def seal(body: bytes) -> bytes:
    return body + _CRC.pack(crc32c(body))


def unseal(record: Bytes) -> bytes | None:
    """The body, or None if the record is damaged, zeroed or half-written."""
    body = bytes(record[:-SEAL_BYTES])
    return body if body and seal(body) == record else None
