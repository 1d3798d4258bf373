"""Writes an object, or a part of one, of any size, a piece at a time."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from hayrick.catalog.edits import AbortUpload, ClaimPieces, Edit, PutPart
from hayrick.catalog.records import Multipart, Part
from hayrick.checksums import Checksum, bad_digest
from hayrick.errors import Error, Unavailable
from hayrick.host import Host
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import Bytes, Entry
from hayrick.objects.committer import Claim, Committer
from hayrick.objects.heads import Target, entry_of, head
from hayrick.objects.meta import MANIFEST_ENTRY
from hayrick.volume.changes import Receipt
from hayrick.volume.needle import MANIFEST, OWNED, Draft

MANIFEST_ENTRIES_MAX = 1024  # A full manifest becomes a needle in a manifest one level up.


def new_upload_id(host: Host) -> bytes:
    return host.random_bytes(16)


class Pieces:
    """Needles under one upload id, and their manifest. Each is claimed as it is written, so a sweep spares it."""

    def __init__(self, host: Host, committer: Committer) -> None:
        self._host = host
        self._committer = committer
        self.id = new_upload_id(host)
        self.count = 0  # Of those that it wrote itself, or tried to.
        self._is_open = False
        self._levels: list[list[tuple[bytes, int]]] = []  # Manifest entries, the level of the pieces first.

    def store(self, draft: Draft, size: int, level: int = 0) -> None:
        opens, self.count = not self.count, self.count + 1
        claim = Claim(draft, lambda receipt: ClaimPieces(self.id, [receipt.address], receipt.time_ns, opens))
        edit = self._committer.commit_one(claim)
        assert isinstance(edit, ClaimPieces)
        self._is_open = True
        self.add(edit.pieces[0], size, level)

    def add(self, address: bytes, size: int, level: int = 0) -> None:
        """Lists a needle that is claimed already."""
        if level == len(self._levels):
            self._levels.append([])
        self._levels[level].append((address, size))
        if len(self._levels[level]) == MANIFEST_ENTRIES_MAX:
            entries, self._levels[level] = self._levels[level], []
            self.store(Draft(_packed(entries), flags=OWNED | MANIFEST), sum(size for _, size in entries), level + 1)

    def manifest(self) -> bytes:
        return _packed([entry for level in reversed(self._levels) for entry in level])

    def abort(self) -> None:
        """Gives the pieces up, unless a name or a part has them by now."""
        if self.count:
            with suppress(Error):  # A silent upload is abandoned in time anyway.
                self._committer.commit_one(AbortUpload(self.id))

    def keep_alive(self) -> None:
        if self._is_open:
            self._committer.commit([ClaimPieces(self.id, [], self._host.now_ns())])  # Refused once it is closed.


class Stream:
    """Cuts bytes into pieces, and holds the last one back for whoever ends it."""

    def __init__(self, pieces: Pieces, committer: Committer, check_size: Callable[[int], None]) -> None:
        """`check_size` refuses a size that could never be committed, before the disk has to hold it."""
        self._pieces = pieces
        self._committer = committer
        self.check_size = check_size
        self._buffer = bytearray()
        self._size = 0  # Without the buffer.
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._lost_a_piece = False

    def has_room_for(self, size: int) -> bool:
        """Whether a `write` of that many bytes would return without touching the disk."""
        return len(self._buffer) + size <= PIECE_BYTES_MAX

    def write(self, data: Bytes) -> None:
        rest = memoryview(data)
        while not self.has_room_for(len(rest)):
            room = PIECE_BYTES_MAX - len(self._buffer)
            self._buffer += rest[:room]
            rest = rest[room:]
            self._store(self._take_piece())
        self._buffer += rest

    def abort(self) -> None:
        self._pieces.abort()

    def _take_piece(self, expected_md5: bytes | None = None) -> bytearray:
        if self._lost_a_piece:
            raise Unavailable("Part of this upload was not stored. Send it again.")
        piece, self._buffer, self._lost_a_piece = self._buffer, bytearray(), True
        self._size += len(piece)
        self.check_size(self._size)
        self._md5.update(piece)
        if expected_md5 not in (None, self._md5.digest()):
            raise bad_digest()
        return piece

    def _store(self, piece: bytearray) -> None:
        self._pieces.store(Draft(piece, flags=OWNED), len(piece))
        self._lost_a_piece = False


class Upload(Stream):
    """Nothing shows under the name until `finish`."""

    def __init__(self, pieces: Pieces, committer: Committer, check_size: Callable[[int], None], target: Target) -> None:
        super().__init__(pieces, committer, check_size)
        self._target = target

    def finish(self, checksum: Checksum | None = None, md5: bytes | None = None) -> Entry:
        """`checksum` is verified already, and is stored. `md5` is what the bytes must come to."""
        data: Bytes = (last := self._take_piece(md5))
        upload = None
        if self._pieces.count:
            self._store(last)
            data, upload = self._pieces.manifest(), self._pieces.id
        self._target.checksum = checksum
        return entry_of(self._committer.commit_one(head(self._target, data, self._size, self._md5.hexdigest(), upload)))


class PartUpload(Stream):
    def __init__(
        self, pieces: Pieces, committer: Committer, check_size: Callable[[int], None], multipart: Multipart, number: int
    ) -> None:
        super().__init__(pieces, committer, check_size)
        self.multipart = multipart
        self._number = number

    def finish(self, checksum: Checksum | None = None, md5: bytes | None = None) -> Part:
        """The last piece and the part are claimed together, so a small part costs one commit."""
        last, pieces = self._take_piece(md5), self._pieces

        def edit_for(receipt: Receipt) -> Edit:
            digests = self._md5.digest(), checksum
            part = Part(self._number, pieces.id, self._size, *digests, receipt.time_ns, pieces.count + 1)
            manifest = pieces.manifest() + _packed([(receipt.address, len(last))])
            return PutPart(self.multipart.id, part, receipt.address, manifest)

        edit = self._committer.commit_one(Claim(Draft(last, flags=OWNED), edit_for))
        assert isinstance(edit, PutPart)
        return edit.part


class Uploads:
    """This process's uploads in progress."""

    def __init__(self, host: Host, committer: Committer) -> None:
        self._host = host
        self._committer = committer
        self._open: WeakValueDictionary[bytes, Pieces] = WeakValueDictionary()

    def begin(self) -> Pieces:
        pieces = Pieces(self._host, self._committer)
        self._open[pieces.id] = pieces
        return pieces

    def keep_alive(self) -> None:
        for reference in self._open.valuerefs():
            if pieces := reference():
                pieces.keep_alive()


def _packed(entries: list[tuple[bytes, int]]) -> bytes:
    return b"".join(MANIFEST_ENTRY.pack(*entry) for entry in entries)
