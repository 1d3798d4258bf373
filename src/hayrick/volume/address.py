"""An address is volume:u64 | key:u32 | cookie:u64, big-endian so that addresses sort by volume and key.

A blob's id is its address in lower-case hex.
"""

import struct
from binascii import a2b_hex

from hayrick.errors import NotFound

_ADDRESS = struct.Struct(">QIQ")
ADDRESS_BYTES = _ADDRESS.size
COOKIE_DIGITS = 16

pack_address = _ADDRESS.pack
unpack_address = _ADDRESS.unpack


def no_such_blob() -> NotFound:
    """One answer for every way of missing, so that it tells nothing about which ids exist."""
    return NotFound("There is no such blob.")


def parse_id(blob_id: str) -> bytes:
    try:
        address = a2b_hex(blob_id)
    except (ValueError, TypeError):
        raise no_such_blob() from None
    # One spelling only: a cache in front must not hold copies that an invalidation would miss.
    if len(address) != ADDRESS_BYTES or address.hex() != blob_id:
        raise no_such_blob()
    return address


def volume_name(volume_id: int) -> str:
    return f"{volume_id:016x}"
