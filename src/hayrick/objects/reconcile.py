"""Makes a catalog agree with the volumes: adopts the heads that survive, and drops names whose head is dead.

It runs before anything else uses the catalog, and it can be run again after any interruption.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from hayrick.catalog import edits
from hayrick.catalog.catalog import Catalog, Commit
from hayrick.catalog.records import Part
from hayrick.directory.directory import Directory
from hayrick.errors import Error, unwrap
from hayrick.host import Host
from hayrick.model import batched
from hayrick.objects.adoption import Adoption
from hayrick.objects.meta import decode_head_meta, decode_size_meta
from hayrick.objects.reading import FRONT
from hayrick.objects.walks import dead_among, fronts_since, pages_of_multiparts, pages_of_released, pages_of_rows
from hayrick.reports import Rebuilt
from hayrick.volume.address import volume_name
from hayrick.volume.needle import HEAD, OWNED, SIZE, Needle

Progress = Callable[[int, int], None]  # Gets the volumes done and their number.

_HEADS_PER_COMMIT = 2000


class Reconciler:
    """It tombstones nothing. What it releases waits in the catalog's queue until the reconciliation is over."""

    def __init__(self, host: Host, directory: Directory, catalog: Catalog, commit: Commit) -> None:
        self._host = host
        self._directory = directory
        self._catalog = catalog
        self._commit = commit
        self.unread: list[int] = []  # Volumes.
        self._buckets = set(catalog.buckets())
        self._knew_names = bool(self._buckets)
        self._problems: list[str] = []
        self._adopted = 0
        self._sizes_seen: dict[int, range] = {}  # By volume, the keys among which they lie.

    def run(self, progress: Progress | None = None) -> Rebuilt:
        progress = progress or (lambda done, total: None)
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
        self._adopt_sizes()
        while leases := self._catalog.leases.after(0, _HEADS_PER_COMMIT):
            self._commit([edits.EndLease(held.lease.fence) for held in leases])
        if self._knew_names:
            self._spare_pieces()
        progress(len(volume_ids), len(volume_ids))
        return Rebuilt(len(self._buckets), self._adopted, dropped, self._problems)

    def adopt_since(self, volume_id: int, time_ns: int) -> None:
        """For a catalog that is known to lack nothing older."""
        self._adopt_all(
            volume_id, fronts_since(self._directory, volume_id, self._directory.key_count(volume_id), time_ns)
        )

    def _commit_one(self, edit: edits.Edit) -> None:
        unwrap(self._commit([edit])[0])

    def _adopt_from(self, volume_id: int, keys: range) -> None:
        first = next(self._directory.fronts(volume_id, keys), None)
        self._commit_one(edits.AddVolume(volume_id, first.time_ns if first else 0))
        unreadable: list[int] = []
        self._adopt_all(volume_id, self._directory.fronts(volume_id, keys, unreadable.append))
        if unreadable:
            name = volume_name(volume_id)
            self._problems.append(
                f"Volume {name} has {len(unreadable)} needles too damaged to say whether they were named."
            )

    def _adopt_all(self, volume_id: int, needles: Iterable[Needle]) -> None:
        for batch in batched(self._heads_among(volume_id, needles), _HEADS_PER_COMMIT):
            self._adopt(batch, self._catalog.key_floor(volume_id))

    def _heads_among(self, volume_id: int, needles: Iterable[Needle]) -> Iterator[Needle]:
        for needle in needles:
            if needle.flags & HEAD:
                yield needle
            elif _is_a_named_size(needle):
                seen = self._sizes_seen.get(volume_id, range(needle.key, 0))
                self._sizes_seen[volume_id] = range(min(seen.start, needle.key), max(seen.stop, needle.key + 1))

    def _adopt_sizes(self) -> None:
        """After all heads, since a size may lie in another volume than its photo."""
        for volume_id, keys in self._sizes_seen.items():
            for batch in batched(filter(_is_a_named_size, self._directory.fronts(volume_id, keys)), _HEADS_PER_COMMIT):
                self._commit([_adoption_of(each) for each in batch if not self._catalog.is_released(each.address)])

    def _adopt(self, heads: list[Needle], key_floor: int) -> None:
        found = [(head, decode_head_meta(head.meta)) for head in heads]
        for head, meta in found:
            if meta.bucket not in self._buckets:
                self._commit_one(edits.CreateBucket(meta.bucket, head.time_ns))
                self._buckets.add(meta.bucket)
        changes = Adoption(self._host, self._directory, self._catalog, key_floor).edits_for(found)
        # A name that was free is one more; a newer head for a name that was adopted before is not.
        for edit, end in zip(changes, self._commit(changes) if changes else [], strict=True):
            if isinstance(edit, edits.PutName) and end == []:
                self._adopted += 1
            elif isinstance(edit, edits.DeleteName) and not isinstance(end, Error):
                self._adopted -= 1

    def _spare_pieces(self) -> None:
        """A dead head may have handed its pieces to one on a volume that is away. If not, fsck finds them orphaned."""
        for released in pages_of_released(self._catalog):
            dead = dead_among(self._directory, released)
            if pieces := [each for each in released if each not in dead and self._is_a_piece(each)]:
                self._commit_one(edits.ForgetReleased(pieces))

    def _is_a_piece(self, address: bytes) -> bool:
        with suppress(Error):
            return not self._directory.read(address, FRONT).flags & (HEAD | SIZE)
        return False

    def _abort_overtaken_uploads(self, bucket: str) -> None:
        """An older catalog lists parts whose pieces have since died, or gone to an object that was just adopted."""
        for page in pages_of_multiparts(self._catalog, bucket):
            for multipart in page:
                if not all(map(self._is_whole, self._catalog.multiparts.parts(multipart.id))):
                    self._commit_one(edits.AbortMultipart(multipart.id))

    def _is_whole(self, part: Part) -> bool:
        pieces = self._catalog.pieces_of(part.upload)
        return len(pieces) == part.piece_count and not dead_among(self._directory, pieces)


def _is_a_named_size(needle: Needle) -> bool:
    return needle.flags & (OWNED | SIZE) == OWNED | SIZE


def _adoption_of(size: Needle) -> edits.Edit:
    meta = decode_size_meta(size.meta)
    return edits.PutSize(meta.bucket, meta.name, meta.parent, meta.alternate_key, size.address, is_adopted=True)
