"""Copies a bucket's objects into a folder. As with import, size and time tell what is there already."""

from collections.abc import Iterator

from hayrick.client.bucket import Bucket
from hayrick.errors import Corrupt, Error, NoSpace, NotFound, is_disk_full
from hayrick.model import Entry
from hayrick.transfer.batches import SMALL_BYTES_MAX, in_batches, is_unchanged, outcomes_of
from hayrick.transfer.tally import Refused, Tally, reason_of
from hayrick.transfer.target import Target


def export_objects(bucket: Bucket, prefix: str, target: Target, tally: Tally) -> None:
    def fail(entry: Entry, error: Exception) -> None:
        if isinstance(error, OSError) and is_disk_full(error):
            raise NoSpace(f"Cannot write {entry.name}: {reason_of(error)}. Make room and export again.")
        tally.fail(entry.name, error)

    def needed() -> Iterator[Entry]:
        last_files: list[str] = []  # Those that could still stand where a later name needs a folder.
        for entry in bucket.list(prefix):
            name = entry.name.removeprefix(prefix)
            last_files = [file for file in last_files if name.startswith(file)]
            try:
                if clash := next((file for file in last_files if name.startswith(f"{file}/")), None):
                    raise Refused(f"{clash} is a file, so it cannot be a folder too")
                if entry.name.endswith("/"):
                    _make_folder(target, name, entry)
                    continue
                found = target.existing(name)
                last_files.append(name)
                if found and is_unchanged(entry, found.st_size, found.st_mtime_ns):
                    tally.add(unchanged=1)
                else:
                    yield entry
            except (Refused, OSError) as error:
                fail(entry, error)

    for batch in in_batches(needed(), lambda entry: entry.size):
        small = [entry.name for entry in batch if entry.size <= SMALL_BYTES_MAX]
        fetched = dict(zip(small, outcomes_of(bucket.get_many, small), strict=True))
        for entry in batch:
            try:
                chunks = [_body(fetched[entry.name])] if entry.name in fetched else bucket.stream(entry.name)
                target.write(entry.name.removeprefix(prefix), tally.counting(chunks), entry.modified_ns)
                tally.add(copied=1)
            except (Refused, OSError, Corrupt, NotFound) as error:
                fail(entry, error)


def _make_folder(target: Target, name: str, marker: Entry) -> None:
    if marker.size:
        raise Refused("Its name ends in / like a folder's, but it holds bytes")
    if name:  # Otherwise it stands for the target itself.
        target.make_folder(name.removesuffix("/"))


def _body(outcome: bytes | Error | None) -> bytes:
    if not isinstance(outcome, bytes):
        raise Refused(str(outcome or "It was deleted during the export"))
    return outcome
