"""Reads one version of an object, whatever happens to its name meanwhile."""

from collections.abc import Iterator

from hayrick.catalog.records import Row
from hayrick.directory.directory import Directory, Pinned
from hayrick.errors import Corrupt, NotFound
from hayrick.model import Attributes, Bytes
from hayrick.objects.meta import MANIFEST_ENTRY, HeadMeta, decode_head_meta
from hayrick.objects.reading import FRONT, WINDOW, needle_chunks
from hayrick.volume.needle import MANIFEST, Needle

_Part = tuple[Pinned, int]  # With its size.


class StoredObject:
    """Locating the pieces up front pins their files, so a later delete or compaction cannot cut a read short.

    Raises NotFound if the object is being deleted already.
    """

    def __init__(self, directory: Directory, row: Row, head: Needle, wait: bool) -> None:
        self._directory = directory
        self.row = row
        self._head = head
        self._parts = self._locate_parts(head, wait)

    @property
    def meta(self) -> HeadMeta:
        return decode_head_meta(self._head.meta)

    @property
    def attributes(self) -> Attributes:
        return self.meta.attributes

    def whole(self, wait: bool = True) -> Bytes:
        """All of it at once, which is only for an object no larger than a piece."""
        return b"".join(self.chunks(0, self.row.size, wait)) if self._parts else self._head.data(wait)

    def chunks(self, start: int, stop: int, wait: bool = True) -> Iterator[Bytes]:
        """A range of the object, in chunks no larger than a piece."""
        return self._chunks(self._head, self._parts, start, stop, wait)

    def _chunks(self, needle: Needle, parts: list[_Part], start: int, stop: int, wait: bool) -> Iterator[Bytes]:
        if not needle.flags & MANIFEST:
            yield from needle_chunks(needle, start, stop, wait)
        for read, size in parts:
            low, high = max(start, 0), min(stop, size)
            if low < high:
                try:
                    part = read(WINDOW if high - low == size else FRONT, wait)
                    inner = self._locate_parts(part, wait)
                except NotFound:
                    raise Corrupt("Part of the object is gone: it was deleted during the read, or damaged.") from None
                yield from self._chunks(part, inner, low, high, wait)
            start, stop = start - size, stop - size

    def _locate_parts(self, needle: Needle, wait: bool) -> list[_Part]:
        if not needle.flags & MANIFEST:
            return []
        entries = dict(MANIFEST_ENTRY.iter_unpack(needle.data(wait)))
        return list(zip(self._directory.pin(list(entries), wait), entries.values(), strict=True))
