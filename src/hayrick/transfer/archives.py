"""What tars and zips have in common: untrusted names, and many ways to be damaged."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from hayrick.transfer.batches import CHUNK_BYTES
from hayrick.transfer.tally import Refused, reason_of

DAMAGE = (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def damaged(error: Exception) -> Refused:
    return Refused(f"The archive is damaged ({reason_of(error)})")


def member_name(path: str) -> str:
    """Without the `./` that archivers add."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/"):
        raise Refused("Its path is absolute")
    if ".." in parts:
        raise Refused("Its path contains '..'")
    if not parts:
        raise Refused("It has no name")
    return "/".join(parts)


def member_chunks(open_member: Callable[[], IO[bytes] | None], size: int) -> Iterator[bytes]:
    try:
        member = open_member()
        assert member is not None
        with member:
            while chunk := member.read(CHUNK_BYTES):
                size -= len(chunk)
                yield chunk
        if size:
            raise EOFError("a member is shorter than its header says")
    except NotImplementedError:
        raise Refused("Its compression method is not supported; unpack the archive first") from None
    except DAMAGE as error:
        raise damaged(error) from None
