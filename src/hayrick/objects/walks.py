"""Goes through the catalog a page at a time, and through the volumes, for upkeep and for the checks between them."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.records import PAST_ALL, Multipart, Row
from hayrick.directory.directory import Directory
from hayrick.errors import NotFound
from hayrick.model import batched
from hayrick.objects.listing import list_multiparts
from hayrick.volume.needle import Needle

_PAGE_ROWS = 1000


def pages_of_rows(catalog: Catalog) -> Iterator[tuple[str, list[Row]]]:
    return ((bucket, rows) for bucket in catalog.buckets() for rows in pages_under(catalog, bucket, b"", _PAGE_ROWS))


def pages_under(catalog: Catalog, bucket: str, prefix: bytes, count: int) -> Iterator[list[Row]]:
    start = prefix
    while rows := catalog.rows_between(bucket, start, prefix + PAST_ALL, count):
        yield rows
        start = rows[-1].name + b"\0"


def pages_of_multiparts(catalog: Catalog, bucket: str) -> Iterator[list[Multipart]]:
    return batched(
        (each for each in list_multiparts(catalog, bucket, "", "", "", None) if not isinstance(each, str)), 100
    )


def pages_of_released(catalog: Catalog) -> Iterator[list[bytes]]:
    after = b""
    while released := catalog.released(after, _PAGE_ROWS):
        yield released
        after = released[-1]


def fronts_since(directory: Directory, volume_id: int, key_count: int, time_ns: int) -> Iterator[Needle]:
    """Newest first."""
    return takewhile(
        lambda needle: needle.time_ns >= time_ns, directory.fronts(volume_id, range(key_count - 1, -1, -1))
    )


def dead_among(directory: Directory, addresses: Sequence[bytes]) -> set[bytes]:
    troubles = zip(addresses, directory.troubles(addresses), strict=True)
    return {address for address, trouble in troubles if isinstance(trouble, NotFound)}
