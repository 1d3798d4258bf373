"""A bucket of named objects."""

import builtins
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import astuple, replace

from hayrick.client.backend import Backend
from hayrick.client.batching import goes_alone, none_where_missing, object_size, split
from hayrick.client.many import fetch_all, run_batches
from hayrick.client.source import Source, as_bytes, as_source
from hayrick.errors import Error, Invalid
from hayrick.model import Bytes, Entry, NewObject, ObjectInfo, check_time, make_attributes


class Bucket:
    """Names are any UTF-8 text of up to 1,024 bytes, and are kept exactly as given."""

    def __init__(self, backend: Backend, name: str) -> None:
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
    ) -> Entry:
        """Stores bytes, or streams a binary file or an iterable of chunks of any size. Failing leaves the old value."""
        attributes = make_attributes(content_type, metadata)
        return self._backend.put_object(self.name, name, as_source(data), attributes, check_time(modified_ns))

    def get(self, name: str) -> bytes:
        return b"".join(self.stream(name))

    def stream(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The bytes `[start:stop]` of one version of the object, in chunks of at most 8 MiB."""
        check_range(start, stop)
        return self._backend.read_object(self.name, name, start, stop)

    def stat(self, name: str) -> ObjectInfo:
        return self._backend.stat_object(self.name, name)

    def delete(self, name: str) -> None:
        """A name that is not there is no error."""
        self._backend.delete_object(self.name, name)

    def put_many(self, objects: Iterable[tuple[str, Bytes] | NewObject]) -> builtins.list[Entry]:
        def put(batch: list[NewObject]) -> Sequence[Entry | Error]:
            if goes_alone(object_size(new := batch[0])):
                name, data, content_type, metadata, modified_ns = astuple(new)
                return [self.put(name, data, content_type=content_type, metadata=metadata, modified_ns=modified_ns)]
            return self._backend.put_objects(self.name, batch)

        return run_batches(split(map(as_new_object, objects), object_size), put)

    def get_many(self, names: Iterable[str]) -> builtins.list[bytes | None]:
        """In the order asked, with None where an object is missing."""
        return fetch_all(names, lambda batch: self._backend.get_objects(self.name, batch), self.get)

    def find_many(self, names: Iterable[str]) -> builtins.list[Entry | None]:
        """The entries of those names, with None where an object is missing. No data is read."""
        return run_batches(split(names), lambda batch: none_where_missing(self._backend.find_objects(self.name, batch)))

    def delete_many(self, names: Iterable[str]) -> None:
        run_batches(split(names), lambda batch: self._backend.delete_objects(self.name, batch))

    def list(self, prefix: str = "", *, delimiter: str = "", after: str = "") -> Iterator[Entry]:
        """Lazily, in byte order. With a delimiter, each "folder" is one entry for which `is_prefix` is true."""
        while True:
            page = self._backend.list_page(self.name, prefix, delimiter, after)
            yield from page.entries
            if not page.truncated:
                return
            after = page.entries[-1].name


def as_new_object(item: tuple[str, Bytes] | NewObject) -> NewObject:
    if isinstance(item, NewObject):
        return item if type(item.data) is bytes else replace(item, data=as_bytes(item.data))
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise Invalid("Each item must be a (name, data) pair or a NewObject. For a dict, pass its items().")
    return NewObject(item[0], as_bytes(item[1]))


def check_range(start: int, stop: int | None) -> None:
    if start < 0 or (stop or 0) < 0:
        raise Invalid("A range counts from the object's start, so it cannot be negative.")
