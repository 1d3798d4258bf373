"""Decides which of the heads that survive on the volumes get their names.

Two heads of one name, or of one file under two names, are both alive only if a crash came before a commit or before
its tombstone. The later one wins. The loser is released, or it would win the next rebuild, should the winner be
deleted by then.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from hayrick.catalog import edits
from hayrick.catalog.catalog import Catalog
from hayrick.directory.directory import Directory
from hayrick.errors import Corrupt, Error, NotFound
from hayrick.host import Host
from hayrick.objects.heads import name_edit
from hayrick.objects.meta import HeadMeta, decode_head_meta, entries_of
from hayrick.objects.reading import FRONT
from hayrick.objects.uploads import new_upload_id
from hayrick.objects.walks import dead_among
from hayrick.volume.changes import Receipt
from hayrick.volume.needle import MANIFEST, Needle


class _Kin(NamedTuple):
    """Another head of the same file."""

    bucket: str
    name: bytes
    head: bytes


class Adoption:
    """For one commit, whose effects it has to remember because the catalog does not show them yet."""

    def __init__(self, host: Host, directory: Directory, catalog: Catalog, key_floor: int) -> None:
        self._host = host
        self._directory = directory
        self._catalog = catalog
        self._key_floor = key_floor
        self._holders: dict[tuple[str, bytes], bytes] = {}
        self._kin_by_origin: dict[bytes, _Kin] = {}
        self._superseded: set[bytes] = set()

    def edits_for(self, found: list[tuple[Needle, HeadMeta]]) -> list[edits.Edit]:
        for bucket in {meta.bucket for _, meta in found}:
            holders = self._catalog.heads_of(bucket, [meta.name for _, meta in found if meta.bucket == bucket])
            self._holders |= {(bucket, name): head for name, head in holders.items()}
        return [edit for head, meta in found for edit in self._edits_for(head, meta)]

    def _edits_for(self, head: Needle, meta: HeadMeta) -> list[edits.Edit]:
        address, holder = head.address, self._holders.get((meta.bucket, meta.name))
        if holder == address or address in self._superseded or self._catalog.is_released(address):
            return []
        kin = self._kin_of(meta.origin) if meta.origin else None
        if kin and self._catalog.has_piece(address) and not dead_among(self._directory, [kin.head]):
            return []  # It waits for a rename that was never committed.
        # A head below the floor that has no name was condemned by a sweep, and must take no pieces.
        wins = head.key >= self._key_floor and (kin is None or self._beats(head, kin.head, _rank))
        if wins and holder and not (kin and kin.head == holder):
            wins = self._beats(head, holder, _time)
        if wins is None:
            return []
        pieces = list(self._pieces(head))
        if not wins:
            return [edits.ReleaseRival(meta.bucket, meta.name, address, pieces)]
        if pieces and dead_among(self._directory, pieces):
            return []  # Its release had begun.
        return (self._supersede(kin) if kin else []) + self._claim(head, meta, pieces)

    def _kin_of(self, origin: bytes) -> _Kin | None:
        """The file's pieces are filed under its origin from its second head on."""
        if kin := self._kin_by_origin.get(origin):
            return kin
        if owner := self._catalog.owner_of(origin):
            return _Kin(owner[0], owner[1].name, owner[1].head)
        with suppress(Error):
            first = decode_head_meta(self._directory.read(origin, FRONT).meta)
            return _Kin(first.bucket, first.name, origin)
        return None

    def _beats(self, head: Needle, other: bytes, order: Callable[[Needle], tuple[object, ...]]) -> bool | None:
        """None if the other cannot be read. It may well be the newer, and an error is better than an old version."""
        try:
            return order(head) > order(self._directory.read(other, FRONT))
        except NotFound:
            return True
        except Error:
            return None

    def _supersede(self, kin: _Kin) -> list[edits.Edit]:
        """This releases its pieces too, and the claim that follows takes back those that are still listed."""
        self._superseded.add(kin.head)
        if self._holders.get((kin.bucket, kin.name)) == kin.head:
            del self._holders[kin.bucket, kin.name]
        return [edits.DeleteName(*kin), edits.ReleaseRival(*kin, [])]

    def _claim(self, head: Needle, meta: HeadMeta, pieces: list[bytes]) -> list[edits.Edit]:
        self._holders[meta.bucket, meta.name] = head.address
        if meta.origin:
            self._kin_by_origin[meta.origin] = _Kin(meta.bucket, meta.name, head.address)
        upload = meta.origin or (new_upload_id(self._host) if pieces or head.flags & MANIFEST else None)
        put = name_edit(meta, Receipt(head.address, head.time_ns), head.expires_ns, upload)
        put.is_adopted = True
        return [edits.AdoptPieces(upload, pieces), put] if upload else [put]

    def _pieces(self, needle: Needle) -> Iterator[bytes]:
        with suppress(Corrupt):  # The name still comes back, and answers Corrupt.
            for address, _ in entries_of(needle):
                yield address
                with suppress(Error):
                    yield from self._pieces(self._directory.read(address, FRONT))


def _time(head: Needle) -> tuple[object, ...]:
    return head.time_ns, head.address


def _rank(head: Needle) -> tuple[object, ...]:
    return decode_head_meta(head.meta).rank, *_time(head)
