"""Pages of names, by prefix and delimiter."""

from collections.abc import Iterator
from itertools import islice

from hayrick.catalog.sqlite import Catalog
from hayrick.limits import PAGE_ENTRIES_MAX
from hayrick.model import Entry, Page, encode_text
from hayrick.objects.heads import entry_of

PAST_ALL = b"\xff"  # UTF-8 never has this byte, so x + this sorts after every name that starts with x.
_ROWS_AFTER_A_SKIP = 4


def list_page(
    catalog: Catalog, bucket: str, prefix: str = "", delimiter: str = "", after: str = "", limit: int = PAGE_ENTRIES_MAX
) -> Page:
    """Entries that sort after `after`. Names with the delimiter past the prefix fold into one entry, as in S3."""
    catalog.check_bucket(bucket)
    found = _entries(catalog, bucket, encode_text(prefix), encode_text(delimiter), encode_text(after), limit + 1)
    entries = list(islice(found, limit + 1))
    return Page(entries[:limit], truncated=len(entries) > limit > 0)


def _entries(
    catalog: Catalog, bucket: str, prefix: bytes, delimiter: bytes, after: bytes, wanted: int
) -> Iterator[Entry]:
    start, stop = max(prefix, after + b"\0"), prefix + PAST_ALL
    count = _ROWS_AFTER_A_SKIP if delimiter else wanted
    while rows := catalog.rows_between(bucket, start, stop, count):
        count = min(2 * count, wanted)
        for row in rows:
            cut = row.name.find(delimiter, len(prefix)) if delimiter else -1
            if cut < 0:
                yield entry_of(row)
                start = row.name + b"\0"
                continue
            folder = row.name[: cut + len(delimiter)]
            if folder > after:
                yield Entry(folder.decode(), 0, "", 0)
            start, count = folder + PAST_ALL, _ROWS_AFTER_A_SKIP  # Seek past the folder instead of reading it.
            break
