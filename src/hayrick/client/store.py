"""The handle that `hayrick.open` returns."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, Self

from hayrick.client import many, photos, upkeep
from hayrick.client.admin import Admin
from hayrick.client.backend import Backend
from hayrick.client.batching import BATCH_ITEMS
from hayrick.client.bucket import Bucket
from hayrick.client.coroutines import awaitable, finish
from hayrick.client.files.keeper import keeper
from hayrick.client.paths import local_path
from hayrick.client.source import as_bytes
from hayrick.client.upkeep import OnChecked, OnTasks, Rate
from hayrick.errors import Conflict, Invalid, NotFound
from hayrick.limits import CHECKPOINTS_KEPT_DEFAULT
from hayrick.model import Bytes, Duration, check_bucket_name, make_attributes
from hayrick.photos import Photo
from hayrick.reports import Checkpoint, Report, Task, TaskKind


class Store:
    """Blobs by id, and buckets of named objects. Safe across threads, fork and pickling.

    A write has reached the disk when its call returns. A `*_many` call takes any iterable and sends it in batches. It
    stops after a batch in which an item failed, and raises that error with `results` set.

    A `ttl` is seconds, a timedelta, text like "7d", or "never". After it, the blob is gone as if deleted.
    """

    def __init__(self, backend: Backend, /) -> None:
        self._backend = backend
        self.admin = Admin(backend)

    def put(self, data: Bytes, *, content_type: str | None = None, ttl: Duration | None = None) -> str:
        """Stores a blob and returns its id. Whoever has the id can read the blob."""
        return self._backend.put(as_bytes(data), make_attributes(content_type, ttl=ttl))

    def get(self, blob_id: str, *, size: str | None = None) -> bytes:
        """With a `size`, such as "thumbnail", gives that size of a photo."""
        return self._backend.get(blob_id) if size is None else self._backend.get_size(blob_id, size)

    def replace(
        self, blob_id: str, data: Bytes, *, content_type: str | None = None, ttl: Duration | None = None
    ) -> None:
        """Without a `ttl`, the blob expires when it would have. For a photo, it does as `replace_photo`."""
        self._backend.replace(blob_id, as_bytes(data), make_attributes(content_type, ttl=ttl))

    def delete(self, blob_id: str) -> None:
        """Raises NotFound if there is no such blob. A photo's sizes go with it."""
        self._backend.delete(blob_id)

    def put_many(
        self, bodies: Iterable[Bytes], *, content_type: str | None = None, ttl: Duration | None = None
    ) -> list[str]:
        put_many, put = awaitable(self._backend.put_many), awaitable(self._backend.put)
        return finish(many.put_blobs(bodies, make_attributes(content_type, ttl=ttl), put_many, put))

    def get_many(self, blob_ids: Iterable[str]) -> list[bytes | None]:
        """In the order asked, with None where a blob is missing."""
        return finish(many.fetch(blob_ids, awaitable(self._backend.get_many), awaitable(self.get)))

    def delete_many(self, blob_ids: Iterable[str]) -> list[bool]:
        """True for each blob that was deleted, and False for each that was missing."""
        return finish(many.delete_blobs(blob_ids, awaitable(self._backend.delete_many)))

    def ids(self) -> Iterator[str]:
        """Every live blob, lazily. A photo comes once, without its sizes."""
        page = self._backend.ids(None, BATCH_ITEMS)
        yield from page
        while len(page) == BATCH_ITEMS:
            page = self._backend.ids(page[-1], BATCH_ITEMS)
            yield from page

    def put_photo(self, data: Bytes, *, ttl: Duration | None = None) -> Photo:
        """Stores an image as it is, with its sizes. Raises Invalid if it is not one."""
        return self.put_photos([data], ttl=ttl)[0]

    def put_photos(self, album: Iterable[Bytes], *, ttl: Duration | None = None) -> list[Photo]:
        """Up to 128 MiB and 1,000 photos go as one batch."""
        return finish(photos.put_album(album, make_attributes(ttl=ttl), awaitable(self._backend.put_photos)))

    def photo(self, photo_id: str) -> Photo:
        return self._backend.photo(photo_id)

    def replace_photo(self, photo_id: str, data: Bytes, *, ttl: Duration | None = None) -> Photo:
        """It keeps all its ids, and its sizes are made anew."""
        return self._backend.replace_photo(photo_id, as_bytes(data), make_attributes(ttl=ttl))

    def rotate_photo(self, photo_id: str, degrees: int) -> Photo:
        """Turns its sizes further clockwise, by a multiple of 90. The ids and the original's bytes stay."""
        return self._backend.rotate_photo(photo_id, degrees)

    def url(self, blob_id: str, *, size: str | None = None) -> str:
        """Where browsers should fetch it, through the CDN or not. The URL of a `size` does not open the original."""
        return self._backend.url(blob_id, size)

    def urls(self, blob_ids: Iterable[str]) -> list[str]:
        """It reads no blob, and so does not tell whether they exist."""
        return finish(many.by_key(blob_ids, awaitable(self._backend.urls)))

    def bucket(self, name: str, *, create: bool = False) -> Bucket:
        """Raises NotFound if the bucket is missing, unless told to create it, and Denied if it may not be listed."""
        try:
            self._backend.check_bucket(check_bucket_name(name))
        except NotFound:
            if not create:
                raise
            try:
                self._backend.create_bucket(name)
            except Conflict:  # It was made meanwhile, perhaps by another user.
                self._backend.check_bucket(name)
        return Bucket(self._backend, name)

    def buckets(self) -> list[str]:
        return self._backend.buckets()

    def delete_bucket(self, name: str) -> None:
        """Raises Conflict unless it is empty."""
        self._backend.delete_bucket(check_bucket_name(name))

    def status(self) -> dict[str, Any]:
        """What `hayrick status --json` prints."""
        return self._backend.status()

    def compact(self, rate: Rate = None, progress: OnTasks = None) -> list[Task]:
        """Gives back the space of all that was deleted, replaced or has expired. Returns a task for each such volume.

        `rate` is like "64MiB" a second, or "unlimited"; by default, the store's own. `progress` is given the tasks as
        they stand, again and again. They are durable: if the wait is interrupted, they go on while the store is open.
        """
        return self._run("compact", rate, progress)

    def scrub(self, rate: Rate = None, progress: OnTasks = None) -> list[Task]:
        """Verifies every stored byte, and waits as `compact` does. Damage is no error: see each `found_damage`."""
        return self._run("scrub", rate, progress)

    def wait_for(self, tasks: list[Task], progress: OnTasks = None) -> list[Task]:
        """Gives them as they ended, and raises if one failed."""
        return finish(upkeep.wait_for(tasks, awaitable(self.tasks), awaitable(time.sleep), progress))

    def tasks(self) -> list[Task]:
        """The latest task of each kind for each volume, finished or not."""
        return self._backend.tasks()

    def fsck(self, *, repair: bool = False, forget: bool = False, progress: OnChecked = None) -> Report:
        """Checks logs, indexes and names against each other, while the store is in use.

        `repair` mends what can be mended. `forget` also deletes what cannot, after setting its bytes aside.
        """
        with closing(self._backend.fsck(upkeep.fsck_mode(repair=repair, forget=forget))) as events:
            return finish(upkeep.report_of(awaitable(lambda: next(events, None)), progress))

    def _run(self, kind: TaskKind, rate: Rate, progress: OnTasks) -> list[Task]:
        return self.wait_for(self._backend.queue_tasks(kind, upkeep.bytes_per_s(rate)), progress)

    def close(self) -> None:
        """Files that are still open for appending are flushed and closed. Those that replace a name are dropped."""
        keeper.end_all_of(self._backend.files)
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def checkpoint(store: Store, folder: str | os.PathLike[str], *, keep: int = CHECKPOINTS_KEPT_DEFAULT) -> Checkpoint:
    """Saves an image of the store's catalog in a local folder, which keeps the last `keep`, for `hayrick.restore`.

    It holds the users' secret keys, and none of the data.
    """
    from hayrick.feed.checkpointer import take_checkpoint

    if not isinstance(store, Store):
        raise Invalid("A checkpoint is taken of what `hayrick.open` returns.")
    return take_checkpoint(store._backend.feed(), local_path(folder, "a folder for the checkpoints"), keep)
