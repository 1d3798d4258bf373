"""`hayrick import` and `hayrick export`."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from os.path import realpath
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hayrick.cli.arguments import Duration, argument, path_or_dash
from hayrick.cli.at import DEFAULT_AT, At, data_folder_test, has_store, open_store
from hayrick.cli.places import Place
from hayrick.cli.tallying import new_tally, showing
from hayrick.cli.terminal import say
from hayrick.errors import Invalid, disk_errors
from hayrick.model import duration_ns
from hayrick.transfer.exporting import export_objects
from hayrick.transfer.importing import Choices, import_files
from hayrick.transfer.opening import open_source
from hayrick.transfer.target import Target
from hayrick.transfer.zip_source import DEFAULT_ENCODING

InBucket = Annotated[str, argument("BUCKET/PREFIX")]


def import_(
    source: Annotated[str, path_or_dash("SOURCE")],
    into: InBucket,
    /,
    *,
    dry_run: Annotated[bool, Parameter(alias="-n")] = False,
    verify: bool = False,
    resend: bool = False,
    photos: bool = False,
    zip_encoding: str = DEFAULT_ENCODING,
    ttl: Duration = None,
    at: At = DEFAULT_AT,
) -> None:
    """Copy a folder, a tar or a zip into a bucket.

    Paths, times and content types are kept. Files whose size and time are stored already are skipped, so running it
    again resumes it, or sends only what has changed.

    Example: `hayrick import ~/Pictures photos/2026`

    Args:
        source: A folder, a tar (plain, gzip, bzip2 or xz), a zip or one file; - reads a tar from standard input.
        into: The bucket, which is created if need be, and the folder in it.
        dry_run: List what would be sent, and write nothing.
        verify: Read every file back, unchanged ones too, and compare it with the source.
        resend: Send even the files that look unchanged.
        photos: Make each photo's sizes now, instead of when they are first asked for. Unchanged files get them too.
        zip_encoding: The code page of names in a zip that are not UTF-8.
        ttl: How long each file that is sent lives, like 12h or 30d, or never. By default, as the bucket says.
    """
    duration_ns(ttl)  # Refuses a bad one before a store or a bucket is made.
    place, tally, is_data_folder = Place.parse(into), new_tally(), data_folder_test(at)
    path = None if source == "-" else _outside_the_store(source, is_data_folder)
    with ExitStack() as stack:
        files = stack.enter_context(open_source(path, zip_encoding, is_data_folder, tally))
        bucket = None
        if not dry_run or has_store(at):
            store = stack.enter_context(open_store(at, create=True))
            if not dry_run or place.bucket in store.buckets():
                bucket = store.bucket(place.bucket, create=not dry_run)
        with showing(tally, "Would import" if dry_run else "Imported"):
            choices = Choices(verify, resend, say if dry_run else None, ttl, photos and not dry_run)
            import_files(files, bucket, place.folder, choices, tally)


def export(what: InBucket, folder: Annotated[str, argument("FOLDER")], /, *, at: At = DEFAULT_AT) -> None:
    """Copy a bucket, or a folder in it, to a folder on disk.

    Times are restored. Files that are there already with the same size and time are skipped; nothing is deleted.

    Example: `hayrick export photos/2026 ~/restored`

    Args:
        what: The bucket, and the folder in it.
        folder: Where the files go. It is created if need be.
    """
    place, tally, is_data_folder = Place.parse(what), new_tally(), data_folder_test(at)
    path = _outside_the_store(folder, is_data_folder)
    with open_store(at) as store:
        bucket = store.bucket(place.bucket)
        if place.name and not any(bucket.list(place.folder)):
            is_object = any(place.contents(bucket))
            raise Invalid(f"{place} is one object; fetch it with hayrick get.") if is_object else place.empty()
        with disk_errors(f"use {folder} as a folder"):
            target = Target(path, is_data_folder)
        with closing(target), showing(tally, "Exported"):
            export_objects(bucket, place.folder, target, tally)


def _outside_the_store(given: str, is_data_folder: Callable[[str], bool]) -> Path:
    if not given:  # As from a shell variable that is not set. It would mean the current folder.
        raise Invalid("The path is empty. Write . for the current folder.")
    real = Path(realpath(given))
    if any(is_data_folder(str(each)) for each in (real, *real.parents)):
        raise Invalid(f"{given} is part of the store's own data folder.")
    return Path(given)
