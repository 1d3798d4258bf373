"""Imports from a zip, whichever system made it. Field numbers are those of PKWARE's APPNOTE."""

import re
import stat
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from zipfile import ZipFile, ZipInfo

from hayrick.model import SECOND_NS
from hayrick.transfer.archives import member_chunks, member_name
from hayrick.transfer.source import File, not_a_file
from hayrick.transfer.tally import Refused, Tally

DEFAULT_ENCODING = "cp437"  # The format's own, for a name that is not UTF-8.

_ENCRYPTED, _UTF8 = 0x1, 0x800
_MADE_ON_UNIX = 3
_NTFS_TIMES, _UNIX_TIMES, _OLD_UNIX_TIMES, _UNICODE_PATH = 0x000A, 0x5455, 0x5855, 0x7075
_NTFS_EPOCH_NS = -11_644_473_600 * SECOND_NS  # The year 1601.
_DRIVE = re.compile(r"^[A-Za-z]:(?=/)")
_FINDER_RECORD = re.compile(r"__MACOSX/(.*/)?\._[^/]*")  # Extended attributes, which macOS does not unpack as files.


class ZipSource:
    def __init__(self, archive: ZipFile, encoding: str, tally: Tally) -> None:
        self._archive = archive
        self._encoding = encoding
        self._tally = tally

    def files(self) -> Iterator[File[ZipInfo]]:
        for member in self._archive.infolist():
            extras = dict(_extra_fields(member.extra))
            path = _path(member, extras, self._encoding).replace("\\", "/")
            if path.endswith("/") or _FINDER_RECORD.fullmatch(path):
                continue
            try:
                mode = member.external_attr >> 16 if member.create_system == _MADE_ON_UNIX else 0
                if stat.S_ISLNK(mode):
                    raise not_a_file(mode)
                if member.flag_bits & _ENCRYPTED:
                    raise Refused("It is encrypted")
                yield File(member_name(_DRIVE.sub("", path)), member.file_size, _modified_ns(member, extras), member)
            except Refused as refusal:
                self._tally.fail(path, refusal)

    def read(self, files: Sequence[File[ZipInfo]]) -> list[bytes | Refused]:
        return [self._read(file) for file in files]

    def _read(self, file: File[ZipInfo]) -> bytes | Refused:
        try:
            return b"".join(self.stream(file))
        except Refused as refusal:
            return refusal

    def stream(self, file: File[ZipInfo]) -> Iterator[bytes]:
        return member_chunks(lambda: self._archive.open(file.handle), file.size)


def _extra_fields(extra: bytes) -> Iterator[tuple[int, bytes]]:
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        yield kind, extra[4 : 4 + size]
        extra = extra[4 + size :]


def _path(member: ZipInfo, extras: dict[int, bytes], encoding: str) -> str:
    if member.flag_bits & _UTF8:
        return member.orig_filename
    raw = member.orig_filename.encode(DEFAULT_ENCODING)
    if (field := extras.get(_UNICODE_PATH, b""))[1:5] == struct.pack("<I", zlib.crc32(raw)):
        raw = field[5:]
    try:
        return raw.decode()  # macOS writes UTF-8 without saying so.
    except UnicodeDecodeError:
        return raw.decode(encoding, "surrogateescape")


def _modified_ns(member: ZipInfo, extras: dict[int, bytes]) -> int:
    """The most exact time that it has. The basic one is local time, to two seconds."""
    with suppress(KeyError, struct.error):
        tag, ticks = struct.unpack_from("<4xH2xQ", extras[_NTFS_TIMES])
        if tag == 1 and ticks:
            return int(_NTFS_EPOCH_NS + ticks * 100)
    with suppress(KeyError, struct.error):
        # 32 bits end in 2038 if signed; the basic time tells which was meant.
        present, seconds = struct.unpack_from("<BI" if member.date_time[0] >= 2038 else "<Bi", extras[_UNIX_TIMES])
        if present & 1:
            return int(seconds * SECOND_NS)
    with suppress(KeyError, struct.error):
        return int(struct.unpack_from("<4xI", extras[_OLD_UNIX_TIMES])[0] * SECOND_NS)
    return int(time.mktime((*member.date_time, 0, 0, -1))) * SECOND_NS
