"""`hayrick put`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from hayrick import limits
from hayrick.cli.arguments import Duration, argument, path_or_dash
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.places import Place
from hayrick.cli.tallying import new_tally
from hayrick.cli.terminal import progress, say
from hayrick.errors import Invalid
from hayrick.model import check_blob_size, duration_ns, encode_name
from hayrick.transfer.batches import CHUNK_BYTES
from hayrick.transfer.content_types import content_type_of
from hayrick.units import format_size


def put(
    file: Annotated[str, path_or_dash("FILE")],
    target: Annotated[str | None, argument("BUCKET/NAME")] = None,
    /,
    *,
    content_type: str | None = None,
    ttl: Duration = None,
    at: At = DEFAULT_AT,
) -> None:
    """Store one file, by name or as a blob.

    Example: `hayrick put cat.jpg photos/2026/`

    Args:
        file: The file, or - for standard input.
        target: Where it goes; the bucket is created if need be. A bucket, or a name that ends in /, takes the file's
            own name. Without a target, the file becomes a blob and its id is printed.
        content_type: By default, it follows from the name.
        ttl: How long it lives, like 12h or 30d, or never. By default, as its bucket says.
    """
    duration_ns(ttl)  # Refuses a bad one before a store or a bucket is made.
    is_piped = file == "-"
    if not is_piped and Path(file).is_dir():
        raise Invalid(f"{file or '.'} is a folder. To store all of it, use: hayrick import FOLDER BUCKET")
    place = None if target is None else _named(Place.parse(target), None if is_piped else Path(file).name)
    content_type = content_type or (place and content_type_of(place.name)) or content_type_of(file)
    with open(0 if is_piped else file, "rb") as opened:
        if place is None:
            data = opened.read(limits.BLOB_BYTES_MAX + 1)
            check_blob_size(len(data))
            with open_store(at, create=True) as store:
                say(store.put(data, content_type=content_type, ttl=ttl))
            return
        tally = new_tally()
        chunks: Iterator[bytes] = iter(partial(opened.read, CHUNK_BYTES), b"")
        with open_store(at, create=True) as store, progress(lambda: f"Sent {format_size(tally.copied_bytes)}"):
            store.bucket(place.bucket, create=True).put(
                place.name, tally.counting(chunks), content_type=content_type, ttl=ttl
            )
    say(str(place))


def _named(place: Place, file_name: str | None) -> Place:
    if place.name == place.folder:
        if file_name is None:
            raise Invalid(f"Standard input has no name. Give one: {Place(place.bucket, f'{place.name}NAME')}")
        place = Place(place.bucket, place.name + file_name)
    encode_name(place.name)
    return place
