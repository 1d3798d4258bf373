"""A bucket of named objects, for asyncio."""

import builtins
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import closing
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from hayrick.client import many, photos
from hayrick.client.batching import Many
from hayrick.client.bucket import as_timedelta, checked_range, checked_rename
from hayrick.client.files.modes import WriteOptions, intent_of, text_options
from hayrick.client.files.nonblocking import AsyncFileReader, AsyncFileWriter, AsyncOpening, open_file
from hayrick.client.source import AsyncSource, as_async_source
from hayrick.errors import Invalid
from hayrick.model import Duration, Entry, ObjectInfo, check_time, duration_ns, make_attributes

if TYPE_CHECKING:
    from hayrick.client.http.api import Api


class AsyncBucket:
    """`Bucket` for asyncio: see there for each method."""

    def __init__(self, api: "Api", name: str, /) -> None:
        self._api = api
        self.name = name

    async def put(
        self,
        name: str,
        data: AsyncSource,
        *,
        content_type: str | None = None,
        metadata: dict[str, str] | None = None,
        modified_ns: int | None = None,
        ttl: Duration | None = None,
    ) -> Entry:
        """Also takes an async file or an async iterable of chunks. A plain file is read in a thread."""
        attributes = make_attributes(content_type, metadata, ttl=ttl)
        return await self._api.put_object(self.name, name, as_async_source(data), attributes, check_time(modified_ns))

    async def get(self, name: str, *, size: str | None = None) -> bytes:
        if size is not None:
            return await self._api.get_object_size(self.name, name, size)
        return await (await self._api.read_object(self.name, name, 0, None)).read_all()

    async def stream(self, name: str, start: int = 0, stop: int | None = None) -> AsyncGenerator[bytes, None]:
        with closing(await self._api.read_object(self.name, name, *checked_range(start, stop))) as download:
            while chunk := await download.read():
                yield chunk

    @overload
    def open(self, name: str, mode: Literal["rb"] = "rb") -> AsyncOpening[AsyncFileReader]: ...
    @overload
    def open(
        self, name: str, mode: Literal["wb", "xb", "ab"], **options: Unpack[WriteOptions]
    ) -> AsyncOpening[AsyncFileWriter]: ...

    def open(self, name: str, mode: str = "rb", **options: Unpack[WriteOptions]) -> AsyncOpening[Any]:
        """For `await` or `async with`. It has the binary modes only."""
        if text_options(mode, options) is not None:
            raise Invalid(f"Files for asyncio are binary: use {mode.strip('t') + 'b'!r}.")
        return AsyncOpening(partial(open_file, self._api.files, self.name, name, intent_of(mode, options)))

    async def rename(self, name: str, new_name: str, *, bucket: str | None = None, overwrite: bool = False) -> None:
        await self._api.rename(checked_rename(self.name, name, new_name, bucket, overwrite))

    async def stat(self, name: str) -> ObjectInfo:
        return await self._api.stat_object(self.name, name)

    async def delete(self, name: str) -> None:
        await self._api.delete_object(self.name, name)

    async def put_many(self, objects: Many[many.GivenObject], *, ttl: Duration | None = None) -> builtins.list[Entry]:
        return await many.put_objects(self.name, objects, ttl, self._api.put_objects, self._api.put_object)

    async def get_many(self, names: Many[str]) -> builtins.list[bytes | None]:
        return await many.fetch(names, partial(self._api.get_objects, self.name), self.get)

    async def find_many(self, names: Many[str]) -> builtins.list[Entry | None]:
        return await many.find(names, partial(self._api.find_objects, self.name))

    async def delete_many(self, names: Many[str]) -> None:
        await many.by_key(names, partial(self._api.delete_objects, self.name))

    async def make_sizes(self, names: Many[str]) -> builtins.list[bool]:
        return await photos.make_sizes(names, partial(self._api.make_sizes, self.name))

    async def list(self, prefix: str = "", *, delimiter: str = "", after: str = "") -> AsyncIterator[Entry]:
        while True:
            page = await self._api.list_page(self.name, prefix, delimiter, after)
            for entry in page.entries:
                yield entry
            if not page.truncated:
                return
            after = page.entries[-1].name

    async def ttl(self) -> timedelta | None:
        return as_timedelta(await self._api.bucket_ttl_ns(self.name))

    async def set_ttl(self, ttl: Duration | None) -> None:
        await self._api.set_bucket_ttl(self.name, duration_ns(ttl) or 0)
