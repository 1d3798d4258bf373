"""A bucket of named objects."""

import builtins
import io
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from operator import index
from typing import Any, Literal, TypeVar, Unpack, overload

from hayrick.client import many, photos
from hayrick.client.backend import Backend
from hayrick.client.coroutines import awaitable, finish
from hayrick.client.datasets.dataset import Dataset, Sample
from hayrick.client.files.blocking import FileWriter, open_binary
from hayrick.client.files.modes import FileOptions, WriteOptions, intent_of, text_options
from hayrick.client.files.text import TextFile
from hayrick.client.source import Source, as_source
from hayrick.errors import Invalid
from hayrick.model import (
    Bytes,
    Duration,
    Entry,
    NewObject,
    ObjectInfo,
    check_bucket_name,
    check_time,
    duration_ns,
    make_attributes,
)
from hayrick.photos import ORIGINAL, size_name
from hayrick.wire import Rename

T = TypeVar("T")


class Bucket:
    """Names are any UTF-8 text of up to 1,024 bytes, and are kept exactly as given."""

    def __init__(self, backend: Backend, name: str, /) -> None:
        self._backend = backend
        self.name = name

    def put(
        self,
        name: str,
        data: Source,
        *,
        content_type: str | None = None,
        metadata: dict[str, str] | None = None,
        modified_ns: int | None = None,
        ttl: Duration | None = None,
    ) -> Entry:
        """Stores bytes, or streams a binary file or an iterable of chunks of any size. Failing leaves the old value."""
        attributes = make_attributes(content_type, metadata, ttl=ttl)
        return self._backend.put_object(self.name, name, as_source(data), attributes, check_time(modified_ns))

    def get(self, name: str, *, size: str | None = None) -> bytes:
        """With a `size`, such as "thumbnail", gives that size of a photo, which is made and stored the first time."""
        if size is not None and size_name(size) != ORIGINAL:
            return self._backend.get_object_size(self.name, name, size_name(size))
        return b"".join(self.stream(name))

    def stream(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The bytes `[start:stop]` of one version of the object, in chunks of at most 8 MiB."""
        return self._backend.read_object(self.name, name, *checked_range(start, stop))

    @overload
    def open(self, name: str, mode: Literal["rb"] = "rb") -> io.BufferedReader: ...
    @overload
    def open(self, name: str, mode: Literal["wb", "xb", "ab"], **options: Unpack[WriteOptions]) -> FileWriter: ...
    @overload
    def open(
        self, name: str, mode: Literal["r", "w", "x", "a"], **options: Unpack[FileOptions]
    ) -> io.TextIOWrapper: ...
    @overload
    def open(self, name: str, mode: str, **options: Unpack[FileOptions]) -> Any: ...

    def open(self, name: str, mode: str = "rb", **options: Unpack[FileOptions]) -> Any:
        """A file object. Without the "b" it is text, in UTF-8 unless `encoding` is given.

        A writer holds the name's lease until it closes, and another gets LeaseHeld, which names the `holder`. In "ab",
        `flush` makes the data durable and visible. A "wb" file, or an "xb" one for a name that must be new, appears
        only at a clean close.
        """
        text, intent = text_options(mode, options), intent_of(mode, options)
        file = open_binary(self._backend.files, self.name, name, intent)
        return file if text is None else TextFile(file, mode, text)

    def rename(self, name: str, new_name: str, *, bucket: str | None = None, overwrite: bool = False) -> None:
        """Atomic, and into another `bucket` if one is given. Names that end in a slash rename that whole folder."""
        self._backend.rename(checked_rename(self.name, name, new_name, bucket, overwrite))

    def stat(self, name: str) -> ObjectInfo:
        return self._backend.stat_object(self.name, name)

    def delete(self, name: str) -> None:
        """A name that is not there is no error."""
        self._backend.delete_object(self.name, name)

    def put_many(
        self, objects: Iterable[tuple[str, Bytes] | NewObject], *, ttl: Duration | None = None
    ) -> builtins.list[Entry]:
        """`ttl` is for the items that have none of their own."""
        return finish(
            many.put_objects(
                self.name, objects, ttl, awaitable(self._backend.put_objects), awaitable(self._backend.put_object)
            )
        )

    def get_many(self, names: Iterable[str]) -> builtins.list[bytes | None]:
        """In the order asked, with None where an object is missing."""
        return self._get_many(names, keep_cached=True)

    def _get_many(self, names: Iterable[str], *, keep_cached: bool) -> builtins.list[bytes | None]:
        get_objects = self._backend.get_objects if keep_cached else self._backend.get_objects_once
        return finish(many.fetch(names, awaitable(partial(get_objects, self.name)), awaitable(self.get)))

    def find_many(self, names: Iterable[str]) -> builtins.list[Entry | None]:
        """The entries of those names, with None where an object is missing. No data is read."""
        return finish(many.find(names, awaitable(partial(self._backend.find_objects, self.name))))

    def delete_many(self, names: Iterable[str]) -> None:
        finish(many.by_key(names, awaitable(partial(self._backend.delete_objects, self.name))))

    def make_sizes(self, names: Iterable[str]) -> builtins.list[bool]:
        """Makes ahead whichever sizes the photos among them lack. Gives False for each that is no image."""
        return finish(photos.make_sizes(names, awaitable(partial(self._backend.make_sizes, self.name))))

    def list(self, prefix: str = "", *, delimiter: str = "", after: str = "") -> Iterator[Entry]:
        """Lazily, in byte order. With a delimiter, each "folder" is one entry for which `is_prefix` is true."""
        while True:
            page = self._backend.list_page(self.name, prefix, delimiter, after)
            yield from page.entries
            if not page.truncated:
                return
            after = page.entries[-1].name

    @overload
    def dataset(
        self,
        prefix: str = "",
        *,
        suffix: str | Iterable[str] | None = None,
        where: Callable[[str], object] | None = None,
        transform: None = None,
    ) -> Dataset[Sample]: ...
    @overload
    def dataset(
        self,
        prefix: str = "",
        *,
        suffix: str | Iterable[str] | None = None,
        where: Callable[[str], object] | None = None,
        transform: Callable[[Sample], T],
    ) -> Dataset[T]: ...

    def dataset(
        self,
        prefix: str = "",
        *,
        suffix: str | Iterable[str] | None = None,
        where: Callable[[str], object] | None = None,
        transform: Callable[[Sample], Any] | None = None,
    ) -> Dataset[Any]:
        """The objects under a prefix as samples for training, listed now. Raises NotFound if there are none.

        `suffix`, in any case, and `where`, which is given each name, choose among them. `transform` turns each Sample
        into what the dataset gives.
        """
        from hayrick.client.datasets.samples import list_samples  # It loads numpy.

        if not (transform is None or callable(transform)):
            raise Invalid(f"transform must be a function that takes a Sample, not a {type(transform).__name__}.")
        return Dataset(self, list_samples(self._backend, self.name, prefix, suffix, where), transform)

    def ttl(self) -> timedelta | None:
        """The time to live of an object that is put without one. None is forever."""
        return as_timedelta(self._backend.bucket_ttl_ns(self.name))

    def set_ttl(self, ttl: Duration | None) -> None:
        """For objects that are put from now on. "never" or None takes the default away."""
        self._backend.set_bucket_ttl(self.name, duration_ns(ttl) or 0)


def as_timedelta(ttl_ns: int) -> timedelta | None:
    return timedelta(microseconds=ttl_ns // 1000) if ttl_ns else None


def checked_range(start: int, stop: int | None) -> tuple[int, int | None]:
    try:
        start, stop = index(start), None if stop is None else index(stop)
    except TypeError:
        raise Invalid("A range is given in whole numbers of bytes.") from None
    if start < 0 or (stop or 0) < 0:
        raise Invalid("A range counts from the object's start, so it cannot be negative.")
    return start, stop


def checked_rename(bucket: str, name: str, new_name: str, new_bucket: str | None, overwrite: bool) -> Rename:
    order = Rename(bucket, name, new_name, "" if new_bucket is None else check_bucket_name(new_bucket), bool(overwrite))
    order.places()
    return order
