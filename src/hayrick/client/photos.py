"""The `*_many` calls for photos, written once for both forms of the API."""

from collections.abc import Awaitable, Callable, Sequence

from hayrick.client.batching import Many, Run, in_batches
from hayrick.client.many import by_key, sized_body
from hayrick.errors import Error
from hayrick.limits import MiB
from hayrick.model import Attributes, Bytes
from hayrick.photos import NOT_BEGUN, Photo

_ALBUM_BYTES = 128 * MiB


async def put_album(
    bodies: Many[Bytes],
    attributes: Attributes,
    put_photos: Callable[[list[Bytes], Attributes], Awaitable[Sequence[Photo | Error]]],
) -> list[Photo]:
    async def run(batch: list[Bytes]) -> list[Photo | Error]:
        outcomes = list(await put_photos(batch, attributes))
        while rest := [at for at, each in enumerate(outcomes) if isinstance(each, Error) and each.code == NOT_BEGUN]:
            try:
                more = await put_photos([batch[at] for at in rest], attributes)
            except Error as error:  # The caller must still learn of those that are stored.
                more = [error] * len(rest)
            for at, outcome in zip(rest, more, strict=True):
                outcomes[at] = outcome
        return outcomes

    return await in_batches(bodies, sized_body, run, _ALBUM_BYTES)


async def make_sizes(names: Many[str], make: Run[str, bool]) -> list[bool]:
    async def run(batch: list[str]) -> list[bool | Error]:
        outcomes: list[bool | Error] = []
        while rest := batch[len(outcomes) :]:
            outcomes += await make(rest)
        return outcomes

    return await by_key(names, run)
