"""Tells what kind of source a path is, and opens it."""

import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

from hayrick.errors import Invalid
from hayrick.transfer.archives import DAMAGE, damaged
from hayrick.transfer.folder_source import FolderSource, Found, walk
from hayrick.transfer.overlap import Readers
from hayrick.transfer.source import Source, not_a_file
from hayrick.transfer.tally import Tally
from hayrick.transfer.tar_source import TarSource, is_tar
from hayrick.transfer.zip_source import ZipSource

_TAR_NAME = re.compile(r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$", re.IGNORECASE)
_OTHER_TAR_NAME = re.compile(r"\.(tar\.(zst|lz4|lz|lzma|lzo|br|z)|tzst)$", re.IGNORECASE)


@contextmanager
def open_source(
    path: Path | None, zip_encoding: str, is_data_folder: Callable[[str], bool], tally: Tally
) -> Iterator[Source[Any]]:
    """No path means standard input. That, like any pipe, is taken to carry a tar."""
    try:
        b"a".decode(zip_encoding, "ignore")
    except LookupError:
        raise Invalid(f"{zip_encoding!r} is not an encoding. Write it like cp850, cp866 or shift_jis.") from None
    with ExitStack() as stack:

        def on_disk(found: Iterator[Found]) -> FolderSource:
            return FolderSource(found, stack.enter_context(closing(Readers())), tally)

        if path is None:
            yield TarSource(stack.enter_context(open(0, "rb", closefd=False)), "standard input", tally)
            return
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            os.scandir(path).close()  # An unreadable source should fail before a bucket is made for it.
            yield on_disk(walk(str(path), is_data_folder, tally))
            return
        if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
            raise Invalid(f"{path}: {not_a_file(mode)}. Import takes a folder, a tar, a zip or a file.")
        raw = stack.enter_context(path.open("rb"))
        if stat.S_ISFIFO(mode) or is_tar(raw) or _TAR_NAME.search(path.name):
            yield TarSource(raw, str(path), tally)
        elif _OTHER_TAR_NAME.search(path.name):
            raise Invalid(f"{path} is not gzip, bzip2 or xz. Decompress it into a pipe, and give - as the source.")
        elif _is_zip(path, raw):
            yield ZipSource(stack.enter_context(_open_zip(path, raw)), zip_encoding, tally)
        else:
            yield on_disk(iter([(path.name, os.path.realpath(path))]))


def _is_zip(path: Path, raw: BufferedReader) -> bool:
    """By its name if it has a suffix, because documents such as .docx and .epub are zips inside."""
    return path.suffix.lower() == ".zip" if path.suffix else zipfile.is_zipfile(raw)


def _open_zip(path: Path, raw: BufferedReader) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(raw)
    except (*DAMAGE, NotImplementedError) as error:
        raise Invalid(f"{path}: {damaged(error)}.") from None
