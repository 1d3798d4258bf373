"""The forms in which a caller can give bytes."""

from collections.abc import AsyncIterable, Iterable, Iterator
from typing import Protocol, cast, runtime_checkable

from hayrick.errors import Invalid
from hayrick.limits import MiB
from hayrick.model import Bytes

READ_BYTES = 1 * MiB


@runtime_checkable
class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class AsyncReadable(Protocol):
    async def read(self, size: int, /) -> bytes: ...


Source = Bytes | Readable | Iterable[Bytes]
AsyncSource = Source | AsyncReadable | AsyncIterable[Bytes]


def as_bytes(data: object) -> Bytes:
    """Any buffer, such as a NumPy array, as a flat run of bytes."""
    if type(data) is bytes:
        return data
    try:
        view = memoryview(data)  # type: ignore[arg-type]
    except TypeError:
        hint = " Encode the text first." if isinstance(data, str) else ""
        raise Invalid(f"The data must be bytes, not {type(data).__name__}.{hint}") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()


def as_source(source: Source) -> Source:
    """Leaves a file or an iterable as it is, and flattens a buffer."""
    try:
        return as_bytes(source)
    except Invalid:
        if isinstance(source, str) or not isinstance(source, Readable | Iterable):
            raise
        return source


def as_async_source(source: AsyncSource) -> AsyncSource:
    return source if isinstance(source, AsyncIterable) else as_source(cast(Source, source))


def chunks_of(source: Source) -> Iterator[Bytes]:
    if isinstance(source, Bytes):
        yield source
    elif isinstance(source, Readable):
        while chunk := as_bytes(source.read(READ_BYTES)):
            yield chunk
    else:
        yield from map(as_bytes, source)
