"""Files as classes of the `io` module."""

import io
import os
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from hayrick.client.coroutines import finish
from hayrick.client.files.calls import FileCalls
from hayrick.client.files.keeper import keeper
from hayrick.client.files.modes import Intent, check_open
from hayrick.client.files.reading import Reading
from hayrick.client.files.unwinding import failing_with_block
from hayrick.client.files.writing import Writing, bytes_to_write

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


def open_binary(calls: FileCalls, bucket: str, name: str, intent: Intent | None) -> "io.BufferedReader | FileWriter":
    keeper.end_forgotten(calls)
    if intent is None:
        return io.BufferedReader(_RawReader(finish(Reading.open(calls, bucket, name))))
    return FileWriter(finish(Writing.open(calls, bucket, name, intent)))


class _RawReader(io.RawIOBase):
    mode = "rb"

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.name = reading.name

    def readable(self) -> bool:
        check_open(self.closed)
        return True

    seekable = readable

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        with memoryview(buffer).cast("B") as view:
            data = finish(self._reading.take(len(view)))
            view[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return finish(self._reading.read())

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return finish(self._reading.seek(offset, whence))

    def tell(self) -> int:
        check_open(self.closed)
        return self._reading.position

    def close(self) -> None:
        self._reading.close()
        super().close()


class FileWriter(io.BufferedIOBase):
    """A file that is open for appending, or for replacing its name's value. Safe across threads. It cannot seek."""

    def __init__(self, writing: Writing, /) -> None:
        self._writing = writing
        self.name, self.mode = writing.name, writing.mode
        self._is_busy = False
        self._finalising_thread: int | None = None
        # A file that an `__exit__` opens, to report a failure say, is no part of the block that failed.
        self._earlier_failure = failing_with_block()
        keeper.keep(writing)

    def __repr__(self) -> str:
        return f"<hayrick.FileWriter name={self.name!r} mode={self.mode!r}>"

    @property
    def closed(self) -> bool:
        return self._writing.closed

    def writable(self) -> bool:
        check_open(self.closed)
        return True

    def tell(self) -> int:
        with self._writing.lock:
            return self._writing.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        # Pillow's TIFF writer seeks to where it stands. So does zipfile before it writes, to learn if it can go back.
        if whence != os.SEEK_SET or not self._writing.grant.size < offset == self.tell():
            raise io.UnsupportedOperation("A file that is being written cannot seek.")
        return offset

    def write(self, buffer: "ReadableBuffer", /) -> int:
        writing, data = self._writing, bytes_to_write(buffer)
        with writing.lock:
            if self._is_finalising():
                writing.hold(data)
            elif writing.has_room_for(data) and not self._is_busy:
                writing.check_usable()
                writing.hold(data)
            else:
                self._run(lambda: writing.write(data))
        return len(data)

    def flush(self) -> None:
        """When appending, makes all that was written durable and visible. If it fails, it can be called again."""
        if not self._is_finalising():
            self._run(self._writing.flush)

    def close(self) -> None:
        """Flushes or publishes the file, and gives up its lease. A `with` block that is failing publishes nothing."""
        if self._is_finalising():
            self._finalising_thread = None
        else:
            failure = failing_with_block()
            self._leave(has_failed=failure is not None and failure is not self._earlier_failure)

    def discard(self) -> None:
        """Closes the file without publishing it. When appending, what was sent already stays."""
        self._end(self._writing.discard)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._leave(has_failed=kind is not None)

    def __del__(self) -> None:
        keeper.forget(self._writing)

    def _dealloc_warn(self, _: object) -> None:
        """The `io` module's wrappers call this when they are collected, and then flush and close what they wrap.

        That is no clean close, so it is ignored: the file stays open for whoever else has it, or is collected next.
        """
        self._finalising_thread = threading.get_ident()

    def _is_finalising(self) -> bool:
        return self._finalising_thread is not None and self._finalising_thread == threading.get_ident()

    def _leave(self, *, has_failed: bool) -> None:
        self._end(self._writing.close_after_failure if has_failed else self._writing.close)

    def _end(self, ending: Callable[[], Coroutine[Any, Any, None]]) -> None:
        with self._writing.lock:
            try:
                if not self.closed:
                    self._run(ending)
            finally:
                if self.closed:
                    keeper.let_go(self._writing)

    def _run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        with self._writing.lock:
            if self._is_busy:  # From a signal handler, say.
                raise RuntimeError(f"reentrant call inside {self!r}")
            try:
                self._is_busy = True
                finish(work())
            finally:
                self._is_busy = False
