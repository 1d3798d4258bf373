"""Hayrick's file objects, in the shape that fsspec's callers expect."""

import errno
import io
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from hayrick import FileWriter
from hayrick.client.files.modes import check_open
from hayrick.filesystem.failures import failure, os_errors

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

logger = logging.getLogger(__name__)


class Reader(AbstractBufferedFile):  # type: ignore[misc]
    """The file as it was when opened. It needs none of fsspec's caches, since Hayrick's reader fetches ahead."""

    def __init__(
        self,
        fs: AbstractFileSystem,
        path: str,
        file: io.BufferedReader,
        *,
        block_size: int | None = None,
        cache_type: str | None = None,
        cache_options: dict[str, Any] | None = None,
    ) -> None:
        self._file, self._errors = file, os_errors(path)
        size = file.seek(0, os.SEEK_END)
        super().__init__(fs, path, "rb", block_size, True, cache_type or "none", cache_options, size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        with self._errors:
            self._file.seek(start)
            return self._file.read(max(0, min(end, self.size) - start))

    def readline(self, size: int | None = -1) -> bytes:
        """fsspec's own would read a whole block for each line."""
        left = max(0, self.size - self.tell())
        with self._errors:
            self._file.seek(self.tell())
            line = self._file.readline(left if size is None or size < 0 else min(size, left))
        self.seek(len(line), os.SEEK_CUR)
        return line

    def close(self) -> None:
        super().close()
        self._file.close()


class Writer(io.BufferedIOBase):
    """In a transaction, `close` only ends the writing, and `commit` or `discard` follows."""

    def __init__(self, fs: AbstractFileSystem, path: str, file: FileWriter, *, autocommit: bool) -> None:
        self.fs, self.path, self.mode, self.autocommit = fs, path, file.mode, autocommit
        self._file, self._errors = file, os_errors(path)
        self._sink: Any = file
        self._is_closed = self._is_finalising = False

    def __repr__(self) -> str:
        return f"<hayrick.filesystem.Writer path={self.path!r} mode={self.mode!r}>"

    def _compress_with(self, compressor: Callable[..., Any]) -> None:
        """Around this file, a compressor would leave it to the garbage collector to close it."""
        self._sink = compressor(self._file, mode=self.mode[0])

    @property
    def closed(self) -> bool:
        return self._is_closed or self._file.closed

    def writable(self) -> bool:
        return not self.closed

    def tell(self) -> int:
        return int(self._open_sink().tell())

    def write(self, buffer: "ReadableBuffer", /) -> int:
        with self._errors:
            return int(self._open_sink().write(buffer))

    def flush(self) -> None:
        with self._errors:
            self._open_sink().flush()

    def close(self) -> None:
        if self._is_finalising:
            self._is_finalising = False
            self._file.close()  # It has been warned too, so this ends nothing.
        elif not self.closed:
            self._is_closed = True
            try:
                if self._sink is not self._file:
                    with self._errors:
                        self._sink.close()
            except BaseException:
                self.discard()
                raise
            if self.autocommit:
                self.commit()

    def commit(self) -> None:
        if not self.closed:
            raise failure(errno.EBUSY, self.path, "A file must be closed before its transaction ends")
        with self._errors:
            self._file.close()

    def discard(self) -> None:
        self._file.discard()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or self.mode == "ab":
            self.close()
        else:
            self.discard()

    def __del__(self) -> None:
        """Other filesystems publish such a file, so whoever counts on that must learn why it is missing."""
        if not self.closed and self.mode != "ab":
            logger.warning("%r was not closed, so it keeps its old value. Write it in a `with` block.", self.path)

    def _dealloc_warn(self, wrapper: object) -> None:
        """A text wrapper that is being collected says so before it closes this, which is no clean close."""
        self._is_finalising = True
        self._file._dealloc_warn(wrapper)

    def _open_sink(self) -> Any:
        check_open(self.closed)
        return self._sink
