"""`hayrick get`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from hayrick import Store
from hayrick.cli.arguments import Name, argument, path_or_dash
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.places import Place, is_blob_id
from hayrick.cli.tallying import new_tally
from hayrick.cli.terminal import progress
from hayrick.errors import Invalid, disk_errors
from hayrick.transfer.whole_file import save
from hayrick.units import format_size


def get(
    what: Annotated[str, argument("ID|BUCKET/NAME")],
    file: Annotated[str, path_or_dash("FILE")] = "-",
    /,
    *,
    size: Name = None,
    at: At = DEFAULT_AT,
) -> None:
    """Fetch one blob or object.

    Example: `hayrick get photos/2026/cat.jpg cat.jpg`

    Args:
        what: A blob's id, or an object's bucket and name.
        file: The file to write, a folder to write it in, or - for standard output.
        size: Fetch that size of a photo, such as thumbnail.
    """
    with open_store(at) as store:
        chunks = _chunks(store, what, size)
        if file == "-":
            sys.stdout.buffer.writelines(chunks)
            return
        tally = new_tally()
        path = Path(file)
        if file.endswith("/") or path.is_dir():
            if size is not None:
                raise Invalid(f"{file} is a folder. Name the file for that size, or it could overwrite the original.")
            path /= what.rpartition("/")[2]
        with progress(lambda: f"Fetched {format_size(tally.copied_bytes)}"), disk_errors(f"write {path}"):
            save(path, tally.counting(chunks))


def _chunks(store: Store, what: str, size: str | None) -> Iterable[bytes]:
    if is_blob_id(what):
        return [store.get(what, size=size)]
    place = Place.parse(what)
    if not place.name:
        raise Invalid(f"{place} is a bucket. To fetch all of it, use: hayrick export {place} FOLDER")
    bucket = store.bucket(place.bucket)
    return bucket.stream(place.name) if size is None else [bucket.get(place.name, size=size)]
