"""`hayrick ls`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

from cyclopts import Parameter

from hayrick import Bucket, Entry
from hayrick.cli.arguments import argument
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.places import Place
from hayrick.cli.terminal import json_array, local_time, say


def ls(
    where: Annotated[str | None, argument("BUCKET/PREFIX")] = None,
    /,
    *,
    recursive: Annotated[bool, Parameter(alias=["-r", "-R"])] = False,
    long: Annotated[bool, Parameter(alias="-l")] = False,
    json: bool = False,
    at: At = DEFAULT_AT,
) -> None:
    """List the buckets, or the names in one.

    Example: `hayrick ls -l photos/2026`

    Args:
        where: A bucket, a folder in it, an object, or else the start of a name.
        recursive: Every name below it, instead of one level of folders.
        long: With sizes in bytes, and times.
        json: As a JSON array.
    """
    with open_store(at) as store:
        if where is None:
            lines: Iterable[str] = store.buckets()
            if json:
                lines = json_array({"name": name} for name in lines)
        else:
            place = Place.parse(where)
            entries = _entries(store.bucket(place.bucket), place, "" if recursive else "/")
            if json:
                lines = json_array(map(_as_json, entries))
            else:
                lines = (_long_line(entry) if long else entry.name for entry in entries)
        for line in lines:
            say(line)


def _entries(bucket: Bucket, place: Place, delimiter: str) -> Iterator[Entry]:
    for entries in (place.contents(bucket, delimiter), bucket.list(place.name, delimiter=delimiter)):
        if first := next(entries, None):
            return chain([first], entries)
    if place.name:
        raise place.empty()
    return iter(())


def _long_line(entry: Entry) -> str:
    size, time = ("-", "") if entry.is_prefix else (entry.size, local_time(entry.modified_ns))
    return f"{size:>12}  {time:19}  {entry.name}"


def _as_json(entry: Entry) -> dict[str, object]:
    if entry.is_prefix:
        return {"name": entry.name, "is_prefix": True}
    return {
        "name": entry.name,
        "is_prefix": False,
        "size": entry.size,
        "etag": entry.etag,
        "modified": entry.modified.isoformat(),
        "modified_ns": entry.modified_ns,
    }
