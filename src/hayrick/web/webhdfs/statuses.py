"""Hadoop's JSON for files and directories."""

from collections.abc import Iterator
from itertools import islice

from msgspec.json import encode

from hayrick.limits import PAGE_ENTRIES_MAX, MiB
from hayrick.model import batched
from hayrick.objects.tree import Status, Summary
from hayrick.web.messages import Response, json_response, streamed_document
from hayrick.web.webhdfs.call import MILLISECOND_NS

Entries = Iterator[tuple[str, Status]]

_BLOCK_BYTES = 128 * MiB  # There are no blocks, but Hadoop splits its work by this.
_GROUP = "supergroup"


def file_status(name: str, status: Status, copies: int) -> dict[str, object]:
    is_file, posix = status.kind == "file", status.posix
    accessed_ns = status.modified_ns * is_file if posix.accessed_ns is None else posix.accessed_ns
    permission = (0o644 if is_file else 0o755) if posix.permission is None else posix.permission
    return {
        "accessTime": accessed_ns // MILLISECOND_NS,
        "blockSize": _BLOCK_BYTES * is_file,
        "group": posix.group or _GROUP,
        "length": status.size,
        "modificationTime": status.modified_ns // MILLISECOND_NS,
        "owner": posix.owner or status.bucket_owner,
        "pathSuffix": name,
        "permission": f"{permission:o}",
        "replication": copies * is_file,
        "type": status.kind.upper(),
    }


def whole_listing(entries: Entries, copies: int) -> Response:
    """One that is longer than a page is sent as it is read."""
    pages = batched((file_status(*entry, copies) for entry in entries), PAGE_ENTRIES_MAX)
    first: list[dict[str, object]] = next(pages, [])
    if len(first) < PAGE_ENTRIES_MAX:
        return json_response(200, {"FileStatuses": {"FileStatus": first}})

    def rest() -> Iterator[bytes]:
        yield from (b"," + encode(page)[1:-1] for page in pages)
        yield b"]}}"

    return streamed_document(b"application/json", rest(), b'{"FileStatuses":{"FileStatus":' + encode(first)[:-1])


def partial_listing(entries: Entries, copies: int) -> Response:
    """Counting the remaining entries would mean reading them, so it says only whether there are any."""
    page = [file_status(*entry, copies) for entry in islice(entries, PAGE_ENTRIES_MAX)]
    listing = {"partialListing": {"FileStatuses": {"FileStatus": page}}, "remainingEntries": int(any(entries))}
    return json_response(200, {"DirectoryListing": listing})


def content_summary(summary: Summary, copies: int) -> dict[str, int]:
    return {
        "directoryCount": summary.directories,
        "fileCount": summary.files,
        "length": summary.size,
        "quota": -1 if summary.quota_objects is None else summary.quota_objects,
        "spaceConsumed": summary.size * copies,
        "spaceQuota": -1 if summary.quota_bytes is None else summary.quota_bytes * copies,
    }
