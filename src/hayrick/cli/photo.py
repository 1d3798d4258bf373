"""`hayrick photo …` and `hayrick url`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hayrick import Photo
from hayrick.cli.arguments import Duration, Name, argument, path_or_dash
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.terminal import say, say_json, say_table
from hayrick.errors import Invalid, disk_errors
from hayrick.limits import BLOB_BYTES_MAX
from hayrick.model import check_blob_size
from hayrick.photos import ORIGINAL

PhotoId = Annotated[str, argument("ID")]
_TURNS = {"right": 90, "left": 270, "90": 90, "180": 180, "270": 270, "-90": 270}


def put(
    file: Annotated[str, path_or_dash("FILE")],
    /,
    *,
    replace: Annotated[str | None, Parameter(metavar="ID")] = None,
    ttl: Duration = None,
    json: bool = False,
    at: At = DEFAULT_AT,
) -> None:
    """Store a photo with its sizes, and show their ids.

    Example: `hayrick photo put cat.heic`

    Args:
        file: A JPEG, PNG, WebP, GIF, TIFF or HEIC, or - for standard input.
        replace: The photo whose place it takes, under the same ids.
        ttl: How long it lives, like 12h or 30d, or never.
        json: As JSON.
    """
    with disk_errors(f"read {file}"), sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
        data = source.read(BLOB_BYTES_MAX + 1)
    check_blob_size(len(data))
    with open_store(at, create=replace is None) as store:
        photo = (
            store.put_photo(data, ttl=ttl) if replace is None else store.replace_photo(replace.strip(), data, ttl=ttl)
        )
    _show(photo, json)


def show(photo_id: PhotoId, /, *, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Show a photo's sizes, with their ids and dimensions.

    Example: `hayrick photo show ID`

    Args:
        photo_id: The id of the photo itself.
        json: As JSON.
    """
    with open_store(at) as store:
        _show(store.photo(photo_id.strip()), json)


def rotate(
    photo_id: PhotoId, turn: Annotated[str, argument("TURN")], /, *, json: bool = False, at: At = DEFAULT_AT
) -> None:
    """Turn a photo's sizes. The ids and the original's bytes stay as they are.

    Example: `hayrick photo rotate ID right`

    Args:
        photo_id: The id of the photo itself.
        turn: left, right, or 90, 180 or 270 degrees clockwise.
        json: As JSON.
    """
    if not (degrees := _TURNS.get(turn.strip().lower().removesuffix("°"))):
        raise Invalid(f"{turn!r} is not a turn. Write left, right, 90, 180 or 270.")
    with open_store(at) as store:
        _show(store.rotate_photo(photo_id.strip(), degrees), json)


def url(
    ids: Annotated[list[str], argument("ID")],
    /,
    *,
    size: Name = None,
    at: At = DEFAULT_AT,
) -> None:
    """Print the URL at which browsers should fetch each photo or blob, through the CDN or not.

    Example: `hayrick url ID --size thumbnail`

    Args:
        ids: Of photos, their sizes, or other blobs.
        size: Gives the URL of that size of each photo.
    """
    with open_store(at) as store:
        for each in ids:
            say(store.url(each.strip(), size=size))


def _show(photo: Photo, as_json: bool) -> None:
    if as_json:
        say_json(photo)
        return
    ids, pixels = {ORIGINAL: photo.id, **photo.sizes}, photo.dimensions
    say_table(
        [("Size", "Id", "Pixels"), *((name, ids[name], f"{pixels[name].width}x{pixels[name].height}") for name in ids)]
    )
