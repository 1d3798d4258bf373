"""The `*_many` calls, written once for both forms of the API. Each is handed the backend's methods that it needs."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from hayrick.client.batching import Many, Run, goes_alone, in_batches
from hayrick.client.source import as_bytes
from hayrick.errors import Error, Invalid, NotFound
from hayrick.model import Attributes, Bytes, Duration, Entry, NewObject, check_time, duration_ns, make_attributes

T = TypeVar("T")

GivenObject = tuple[str, Bytes] | NewObject


async def put_blobs(
    bodies: Many[Bytes],
    attributes: Attributes,
    put_many: Callable[[list[Bytes], Attributes], Awaitable[Sequence[str | Error]]],
    put: Callable[[Bytes, Attributes], Awaitable[str]],
) -> list[str]:
    async def run(batch: list[Bytes]) -> Sequence[str | Error]:
        if goes_alone(len(batch[0])):
            return [await _outcome(put(batch[0], attributes))]
        return await put_many(batch, attributes)

    return await in_batches(bodies, sized_body, run)


async def put_objects(
    bucket: str,
    objects: Many[GivenObject],
    ttl: Duration | None,
    put_many: Callable[[str, list[NewObject]], Awaitable[Sequence[Entry | Error]]],
    put: Callable[[str, str, Bytes, Attributes, int | None], Awaitable[Entry]],
) -> list[Entry]:
    async def put_alone(new: NewObject) -> Entry:
        attributes = make_attributes(new.content_type, new.metadata, ttl=new.ttl)
        return await put(bucket, new.name, new.data, attributes, check_time(new.modified_ns))

    async def run(batch: list[NewObject]) -> Sequence[Entry | Error]:
        if goes_alone(len(batch[0].data)):
            return [await _outcome(put_alone(batch[0]))]
        return await put_many(bucket, batch)

    duration_ns(ttl)  # A bad one is the call's fault, not each item's.
    return await in_batches(objects, partial(_sized_object, ttl), run)


async def fetch(
    keys: Many[str], get_many: Run[str, bytes], get: Callable[[str], Awaitable[bytes]]
) -> list[bytes | None]:
    async def run(batch: list[str]) -> list[bytes | Error | None]:
        outcomes: list[bytes | Error] = []
        while rest := batch[len(outcomes) :]:
            for key, outcome in zip(rest, await get_many(rest), strict=False):
                is_too_large = isinstance(outcome, Error) and outcome.code == "TooLargeForBatch"
                outcomes.append(await _outcome(get(key)) if is_too_large else outcome)
        return _none_where_missing(outcomes)

    return await by_key(keys, run)


async def find(names: Many[str], find_many: Run[str, Entry]) -> list[Entry | None]:
    async def run(batch: list[str]) -> list[Entry | Error | None]:
        return _none_where_missing(await find_many(batch))

    return await by_key(names, run)


async def delete_blobs(blob_ids: Many[str], delete_many: Run[str, None]) -> list[bool]:
    async def run(batch: list[str]) -> list[bool | Error]:
        return [False if isinstance(end, NotFound) else end or True for end in await delete_many(batch)]

    return await by_key(blob_ids, run)


async def by_key(keys: Many[str], run: Run[str, T]) -> list[T]:
    """For batches of ids or names."""
    return await in_batches(keys, lambda key: (key, 0), run)


async def _outcome(call: Awaitable[T]) -> T | Error:
    try:
        return await call
    except Error as error:
        return error


def _none_where_missing(outcomes: Sequence[T | Error]) -> list[T | Error | None]:
    return [None if isinstance(each, NotFound) and each.code != "NoSuchBucket" else each for each in outcomes]


def sized_body(body: Bytes) -> tuple[Bytes, int]:
    """Copies a buffer: its batch waits while later items are made, and the caller may fill it again for those."""
    data = body if type(body) is bytes else bytes(as_bytes(body))
    return data, len(data)


def _sized_object(ttl: Duration | None, item: GivenObject) -> tuple[NewObject, int]:
    if isinstance(item, NewObject):
        data, size = sized_body(item.data)
        if item.ttl is None and ttl is not None:
            item = replace(item, ttl=ttl)
        return item if data is item.data else replace(item, data=data), size
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise Invalid("Each item must be a (name, data) pair or a NewObject. For a dict, pass its items().")
    data, size = sized_body(item[1])
    return NewObject(item[0], data, ttl=ttl), size
