"""Makes a catalog agree with the volumes: adopts the heads that survive, and drops names whose head is dead.

It runs before anything else uses the catalog, and it can be run again after any interruption.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from hayrick.catalog import edits
from hayrick.catalog.catalog import Catalog, Commit
from hayrick.catalog.records import Part
from hayrick.directory.directory import Directory
from hayrick.errors import Corrupt, Error, NotFound, unwrap
from hayrick.model import batched
from hayrick.objects.heads import name_edit
from hayrick.objects.meta import MANIFEST_ENTRY, HeadMeta, decode_head_meta
from hayrick.objects.reading import FRONT
from hayrick.objects.walks import dead_among, pages_of_multiparts, pages_of_rows
from hayrick.reports import Rebuilt
from hayrick.volume.address import volume_name
from hayrick.volume.changes import Receipt
from hayrick.volume.needle import HEAD, MANIFEST, Needle

_HEADS_PER_COMMIT = 2000


class Reconciler:
    """It tombstones nothing. What it releases waits in the catalog's queue until the reconciliation is over."""

    def __init__(
        self, directory: Directory, catalog: Catalog, new_upload_id: Callable[[], bytes], commit: Commit
    ) -> None:
        self._commit = commit
        self.unread: list[int] = []  # Volumes.
        self._directory = directory
        self._catalog = catalog
        self._new_upload_id = new_upload_id
        self._buckets = set(catalog.buckets())
        self._problems: list[str] = []
        self._adopted = 0

    def run(self, progress: Callable[[int, int], None]) -> Rebuilt:
        """`progress` gets the volumes done and their number."""
        volume_ids = self._directory.volume_ids()
        for done, volume_id in enumerate(volume_ids):
            progress(done, len(volume_ids))
            try:
                key_count = self._directory.key_count(volume_id)
            except Error as error:
                # It is not added to the catalog, so that fsck asks for a rebuild if it can be read again.
                self._problems.append(f"{error} The names in it were not recovered.")
                self.unread.append(volume_id)
            else:
                self._adopt_from(volume_id, range(key_count))
        dropped = 0
        for bucket, rows in pages_of_rows(self._catalog):
            dead_heads = dead_among(self._directory, [row.head for row in rows])
            if dead := [edits.DeleteName(bucket, row.name, row.head) for row in rows if row.head in dead_heads]:
                self._commit(dead)
                dropped += len(dead)
        for bucket in self._buckets:
            self._abort_overtaken_uploads(bucket)
        progress(len(volume_ids), len(volume_ids))
        return Rebuilt(len(self._buckets), self._adopted, dropped, self._problems)

    def _commit_one(self, edit: edits.Edit) -> None:
        unwrap(self._commit([edit])[0])

    def _adopt_from(self, volume_id: int, keys: range) -> None:
        first = next(self._directory.fronts(volume_id, keys), None)
        self._commit_one(edits.AddVolume(volume_id, first.time_ns if first else 0))
        unreadable: list[int] = []
        heads = (each for each in self._directory.fronts(volume_id, keys, unreadable.append) if each.flags & HEAD)
        for batch in batched(heads, _HEADS_PER_COMMIT):
            self._adopt(batch, self._catalog.key_floor(volume_id))
        if unreadable:
            name = volume_name(volume_id)
            self._problems.append(
                f"Volume {name} has {len(unreadable)} needles too damaged to say whether they were named."
            )

    def _adopt(self, heads: list[Needle], key_floor: int) -> None:
        """A head below the floor that has no name was condemned by a sweep, and must take no pieces."""
        by_bucket: dict[str, list[tuple[Needle, HeadMeta]]] = {}
        for head in heads:
            meta = decode_head_meta(head.meta)
            by_bucket.setdefault(meta.bucket, []).append((head, meta))
        changes: list[edits.Edit] = []
        for bucket, found in by_bucket.items():
            if bucket not in self._buckets:
                self._commit_one(edits.CreateBucket(bucket, found[0][0].time_ns))
                self._buckets.add(bucket)
            holders = self._catalog.heads_of(bucket, [meta.name for _, meta in found])
            for head, meta in found:
                holder = holders.get(meta.name)
                if holder == head.address or self._catalog.is_released(head.address):
                    continue
                wins = head.key >= key_floor and (holder is None or self._beats(head, holder))
                if wins and (claims := self._claims(head, meta)):
                    holders[meta.name] = head.address
                    changes += claims
                elif wins is False:  # Left alive, it would win the next rebuild, should the name be deleted by then.
                    pieces = list(self._pieces(head)) if head.flags & MANIFEST else []
                    changes.append(edits.ReleaseRival(bucket, meta.name, head.address, pieces))
        outcomes = self._commit(changes) if changes else []
        # A name that was free is one more; a newer head for a name that was adopted before is not.
        self._adopted += sum(
            isinstance(edit, edits.PutName) and end == [] for edit, end in zip(changes, outcomes, strict=True)
        )

    def _beats(self, head: Needle, holder: bytes) -> bool | None:
        """Two heads of one name are both alive only if a crash came between a commit and its tombstone.

        None if the holder cannot be read. It may well be the newer, and an error is better than an old version.
        """
        try:
            other = self._directory.read(holder, FRONT)
        except NotFound:
            return True
        except Error:
            return None
        return (head.time_ns, head.address) > (other.time_ns, holder)

    def _claims(self, head: Needle, meta: HeadMeta) -> list[edits.Edit]:
        put = name_edit(meta, Receipt(head.address, head.time_ns), head.expires_ns, None)
        put.is_adopted = True
        if not head.flags & MANIFEST:
            return [put]
        pieces = list(self._pieces(head))
        if dead_among(self._directory, pieces):
            return []  # Its release had begun.
        put.upload = self._new_upload_id()
        return [edits.AdoptPieces(put.upload, pieces), put]

    def _abort_overtaken_uploads(self, bucket: str) -> None:
        """An older catalog lists parts whose pieces have since died, or gone to an object that was just adopted."""
        for page in pages_of_multiparts(self._catalog, bucket):
            for multipart in page:
                if not all(map(self._is_whole, self._catalog.multiparts.parts(multipart.id))):
                    self._commit_one(edits.AbortMultipart(multipart.id))

    def _is_whole(self, part: Part) -> bool:
        pieces = self._catalog.pieces_of(part.upload)
        return len(pieces) == part.piece_count and not dead_among(self._directory, pieces)

    def _pieces(self, manifest: Needle) -> Iterator[bytes]:
        with suppress(Corrupt):  # The name still comes back, and answers Corrupt.
            for address, _ in MANIFEST_ENTRY.iter_unpack(manifest.data()):
                yield address
                with suppress(Error):
                    if (part := self._directory.read(address, FRONT)).flags & MANIFEST:
                        yield from self._pieces(part)
