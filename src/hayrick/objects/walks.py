"""Goes through all names, a page at a time, for the checks that hold them against the volumes."""

from collections.abc import Iterator

from hayrick.catalog.sqlite import Catalog, Row
from hayrick.directory.directory import Directory
from hayrick.errors import Error, NotFound
from hayrick.objects.listing import PAST_ALL

_PAGE_ROWS = 1000


def pages_of_rows(catalog: Catalog) -> Iterator[tuple[str, list[Row]]]:
    for bucket in catalog.buckets():
        start = b""
        while rows := catalog.rows_between(bucket, start, PAST_ALL, _PAGE_ROWS):
            yield bucket, rows
            start = rows[-1].name + b"\0"


def trouble_with(directory: Directory, address: bytes) -> Error | None:
    """What the index says against a needle. NotFound means that it is dead."""
    try:
        directory.locate(address)
    except Error as error:
        return error
    return None


def is_dead(directory: Directory, address: bytes) -> bool:
    return isinstance(trouble_with(directory, address), NotFound)
