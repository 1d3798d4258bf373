"""Files for asyncio."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Generic, Self, TypeVar

from hayrick.client.files.calls import FileCalls
from hayrick.client.files.keeper import keeper
from hayrick.client.files.modes import Intent, check_open
from hayrick.client.files.reading import Reading
from hayrick.client.files.writing import Writing, bytes_to_write
from hayrick.errors import Invalid
from hayrick.model import Bytes

File = TypeVar("File", "AsyncFileReader", "AsyncFileWriter")


class AsyncOpening(Generic[File]):
    """Serves both `await bucket.open(...)` and `async with bucket.open(...)`."""

    def __init__(self, open_file: Callable[[], Awaitable[File]], /) -> None:
        self._open: Callable[[], Awaitable[File]] = open_file

    def __await__(self) -> Generator[Any, None, File]:
        return self._open().__await__()

    async def __aenter__(self) -> File:
        self._file: File = await self._open()
        return self._file

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._file.__aexit__(kind)


async def open_file(calls: FileCalls, bucket: str, name: str, intent: Intent | None) -> Any:
    from asyncio import Lock, to_thread  # Too heavy for `import hayrick`.

    if keeper.has_forgotten(calls):
        await to_thread(keeper.end_forgotten, calls)
    if intent is None:
        return AsyncFileReader(await Reading.open(calls, bucket, name), Lock())
    return AsyncFileWriter(await Writing.open(calls, bucket, name, intent), Lock())


async def end_files_of(calls: FileCalls) -> None:
    from asyncio import to_thread

    if keeper.has_work_for(calls):
        await to_thread(keeper.end_all_of, calls)


class AsyncFileReader:
    """A file that is open for reading. Iterating gives its lines."""

    mode = "rb"

    def __init__(self, reading: Reading, turns: AbstractAsyncContextManager[None], /) -> None:
        self._reading = reading
        self._turns = turns
        self.name = reading.name
        self.closed = False

    async def read(self, size: int | None = -1, /) -> bytes:
        return await self._read(size, line=False)

    async def readline(self, size: int | None = -1, /) -> bytes:
        return await self._read(size, line=True)

    async def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        async with self._turns:
            check_open(self.closed)
            return await self._reading.seek(offset, whence)

    def tell(self) -> int:
        check_open(self.closed)
        return self._reading.position

    async def close(self) -> None:
        self.closed = True
        self._reading.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if line := await self.readline():
            return line
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _read(self, size: int | None, *, line: bool) -> bytes:
        async with self._turns:
            check_open(self.closed)
            return await self._reading.read(-1 if size is None else size, line=line)


class AsyncFileWriter:
    """`FileWriter` for asyncio: see there for each method. The tasks of one event loop may share it."""

    def __init__(self, writing: Writing, turns: AbstractAsyncContextManager[None], /) -> None:
        self._writing = writing
        self._turns = turns
        self.name, self.mode = writing.name, writing.mode
        keeper.keep(writing)

    @property
    def closed(self) -> bool:
        return self._writing.closed

    def tell(self) -> int:
        return self._writing.tell()

    async def write(self, buffer: Bytes, /) -> int:
        data = bytes_to_write(buffer)
        async with self._turn():
            await self._writing.write(data)
        return len(data)

    async def flush(self) -> None:
        async with self._turn():
            await self._writing.flush()

    async def close(self) -> None:
        await self._end(self._writing.close)

    async def discard(self) -> None:
        await self._end(self._writing.discard)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._end(self._writing.close if kind is None else self._writing.close_after_failure)

    def __del__(self) -> None:
        keeper.forget(self._writing)

    async def _end(self, ending: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async with self._turn():
            try:
                if not self.closed:
                    await ending()
            finally:
                keeper.let_go(self._writing)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """The other lock keeps out the thread that closes the store."""
        async with self._turns:
            if not self._writing.lock.acquire(blocking=False):
                raise Invalid("The store is closed.")
            try:
                yield
            finally:
                self._writing.lock.release()
