"""Imports from a tar in one pass, so it may be compressed, or come down a pipe."""

import bz2
import gzip
import lzma
import stat
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from io import BufferedReader
from typing import Any, Self

from hayrick.model import SECOND_NS
from hayrick.transfer.archives import DAMAGE, damaged, member_chunks, member_name
from hayrick.transfer.batches import CHUNK_BYTES, SMALL_BYTES_MAX
from hayrick.transfer.source import File, not_a_file
from hayrick.transfer.tally import Refused, Tally

# Not tarfile's own: on a pipe, those skip gzip's checksum and stop after the first of several streams.
_DECOMPRESSORS: dict[bytes, Callable[[BufferedReader], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
_MODES = {
    tarfile.SYMTYPE: stat.S_IFLNK,
    tarfile.FIFOTYPE: stat.S_IFIFO,
    tarfile.CHRTYPE: stat.S_IFCHR,
    tarfile.BLKTYPE: stat.S_IFBLK,
}

Chunks = Iterator[bytes]


class _Member(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        """tarfile takes a damaged or missing header for the end, and says nothing."""
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None


def _decompressed(raw: BufferedReader) -> Any:
    start = raw.peek()
    return next((opener(raw) for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), raw)


def is_tar(raw: BufferedReader) -> bool:
    try:
        tarfile.TarInfo.frombuf(_decompressed(raw).read(tarfile.BLOCKSIZE), "utf-8", "surrogateescape")
    except DAMAGE:
        return False
    finally:
        raw.seek(0)
    return True


class TarSource:
    def __init__(self, raw: BufferedReader, label: str, tally: Tally) -> None:
        self._raw = raw
        self._label = label
        self._tally = tally

    def files(self) -> Iterator[File[Chunks]]:
        try:
            stream = _decompressed(self._raw)
            mode: Any = "r:" if self._raw.seekable() else "r|"
            with tarfile.open(fileobj=stream, mode=mode, tarinfo=_Member, encoding="utf-8") as archive:
                while member := archive.next():
                    archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
                    try:
                        if not member.isdir():
                            yield _file(archive, member)
                    except Refused as refusal:
                        self._tally.fail(member.name, refusal)
            while rest := stream.read(CHUNK_BYTES):  # A compressor's checksum comes last.
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("there is more data after its end mark")
        except DAMAGE as error:
            self._tally.fail(self._label, f"{damaged(error)}. Import a sound copy with --resend")

    def read(self, files: Sequence[File[Chunks]]) -> list[bytes]:
        return [b"".join(file.handle) for file in files]

    def stream(self, file: File[Chunks]) -> Chunks:
        return file.handle


def _file(archive: tarfile.TarFile, member: tarfile.TarInfo) -> File[Chunks]:
    name, modified_ns = member_name(member.name), _modified_ns(member)
    if member.islnk():
        return File(name, 0, modified_ns, iter(()), same_as=member_name(member.linkname))
    if not member.isreg():
        raise not_a_file(_MODES.get(member.type, 0))
    chunks = member_chunks(lambda: archive.extractfile(member), member.size)
    if member.size > SMALL_BYTES_MAX:
        return File(name, member.size, modified_ns, chunks)
    return File(name, member.size, modified_ns, iter(list(chunks)), held_bytes=member.size)


def _modified_ns(member: tarfile.TarInfo) -> int:
    with suppress(KeyError, ArithmeticError, ValueError):
        return int(Decimal(member.pax_headers["mtime"]) * SECOND_NS)  # A float would lose the last digits.
    try:
        return int(member.mtime) * SECOND_NS
    except (OverflowError, ValueError):
        raise Refused("Its time is not a number") from None
