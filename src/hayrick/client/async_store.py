"""The handle that `hayrick.open_async` returns."""

from collections.abc import AsyncIterator
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

from hayrick.client import many, photos, upkeep
from hayrick.client.async_admin import AsyncAdmin
from hayrick.client.async_bucket import AsyncBucket
from hayrick.client.batching import BATCH_ITEMS, Many
from hayrick.client.files.nonblocking import end_files_of
from hayrick.client.source import as_bytes
from hayrick.client.upkeep import OnChecked, OnTasks, Rate
from hayrick.errors import Conflict, NotFound
from hayrick.model import Bytes, Duration, check_bucket_name, make_attributes
from hayrick.photos import Photo
from hayrick.reports import Report, Task, TaskKind

if TYPE_CHECKING:
    from hayrick.client.http.api import Api


class AsyncStore:
    """`Store` for asyncio: see there for each method. The `*_many` calls take async iterables too."""

    def __init__(self, api: "Api", /) -> None:
        self._api = api
        self.admin = AsyncAdmin(api)

    async def put(self, data: Bytes, *, content_type: str | None = None, ttl: Duration | None = None) -> str:
        return await self._api.put(as_bytes(data), make_attributes(content_type, ttl=ttl))

    async def get(self, blob_id: str, *, size: str | None = None) -> bytes:
        return await (self._api.get(blob_id) if size is None else self._api.get_size(blob_id, size))

    async def replace(
        self, blob_id: str, data: Bytes, *, content_type: str | None = None, ttl: Duration | None = None
    ) -> None:
        await self._api.replace(blob_id, as_bytes(data), make_attributes(content_type, ttl=ttl))

    async def delete(self, blob_id: str) -> None:
        await self._api.delete(blob_id)

    async def put_many(
        self, bodies: Many[Bytes], *, content_type: str | None = None, ttl: Duration | None = None
    ) -> list[str]:
        return await many.put_blobs(bodies, make_attributes(content_type, ttl=ttl), self._api.put_many, self._api.put)

    async def get_many(self, blob_ids: Many[str]) -> list[bytes | None]:
        return await many.fetch(blob_ids, self._api.get_many, self.get)

    async def delete_many(self, blob_ids: Many[str]) -> list[bool]:
        return await many.delete_blobs(blob_ids, self._api.delete_many)

    async def ids(self) -> AsyncIterator[str]:
        after = None
        while True:
            page = await self._api.ids(after, BATCH_ITEMS)
            for blob_id in page:
                yield blob_id
            if len(page) < BATCH_ITEMS:
                return
            after = page[-1]

    async def put_photo(self, data: Bytes, *, ttl: Duration | None = None) -> Photo:
        return (await self.put_photos([data], ttl=ttl))[0]

    async def put_photos(self, album: Many[Bytes], *, ttl: Duration | None = None) -> list[Photo]:
        return await photos.put_album(album, make_attributes(ttl=ttl), self._api.put_photos)

    async def photo(self, photo_id: str) -> Photo:
        return await self._api.photo(photo_id)

    async def replace_photo(self, photo_id: str, data: Bytes, *, ttl: Duration | None = None) -> Photo:
        return await self._api.replace_photo(photo_id, as_bytes(data), make_attributes(ttl=ttl))

    async def rotate_photo(self, photo_id: str, degrees: int) -> Photo:
        return await self._api.rotate_photo(photo_id, degrees)

    async def url(self, blob_id: str, *, size: str | None = None) -> str:
        return await self._api.url(blob_id, size)

    async def urls(self, blob_ids: Many[str]) -> list[str]:
        return await many.by_key(blob_ids, self._api.urls)

    async def bucket(self, name: str, *, create: bool = False) -> AsyncBucket:
        try:
            await self._api.check_bucket(check_bucket_name(name))
        except NotFound:
            if not create:
                raise
            try:
                await self._api.create_bucket(name)
            except Conflict:
                await self._api.check_bucket(name)
        return AsyncBucket(self._api, name)

    async def buckets(self) -> list[str]:
        return await self._api.buckets()

    async def delete_bucket(self, name: str) -> None:
        await self._api.delete_bucket(check_bucket_name(name))

    async def status(self) -> dict[str, Any]:
        return await self._api.status()

    async def compact(self, rate: Rate = None, progress: OnTasks = None) -> list[Task]:
        return await self._run("compact", rate, progress)

    async def scrub(self, rate: Rate = None, progress: OnTasks = None) -> list[Task]:
        return await self._run("scrub", rate, progress)

    async def tasks(self) -> list[Task]:
        return await self._api.tasks()

    async def fsck(self, *, repair: bool = False, forget: bool = False, progress: OnChecked = None) -> Report:
        with closing(await self._api.fsck(upkeep.fsck_mode(repair=repair, forget=forget))) as events:
            return await upkeep.report_of(events.read, progress)

    async def _run(self, kind: TaskKind, rate: Rate, progress: OnTasks) -> list[Task]:
        return await self.wait_for(await self._api.queue_tasks(kind, upkeep.bytes_per_s(rate)), progress)

    async def wait_for(self, tasks: list[Task], progress: OnTasks = None) -> list[Task]:
        from asyncio import sleep  # Too heavy for `import hayrick`.

        return await upkeep.wait_for(tasks, self.tasks, sleep, progress)

    async def close(self) -> None:
        await end_files_of(self._api.files)
        await self._api.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
