"""Writes an object of any size, a piece at a time."""

import hashlib
from contextlib import suppress
from weakref import WeakValueDictionary

from hayrick.catalog.edits import AbortUpload, ClaimPieces
from hayrick.errors import Error, Unavailable
from hayrick.host import Host
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import Bytes, Entry
from hayrick.objects.committer import Claim, Committer
from hayrick.objects.heads import Target, entry_of, head, small_head
from hayrick.objects.meta import MANIFEST_ENTRY
from hayrick.volume.needle import MANIFEST, OWNED, Draft

MANIFEST_ENTRIES_MAX = 1024  # A full manifest becomes a needle in a manifest one level up.


def new_upload_id(host: Host) -> bytes:
    return host.random_bytes(16)


class Upload:
    """Nothing shows under the name until `finish`. Each piece is claimed as it is written, so a sweep spares it."""

    def __init__(self, host: Host, committer: Committer, target: Target) -> None:
        self._host = host
        self._committer = committer
        self._target = target
        self.id = new_upload_id(host)
        self._buffer = bytearray()
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._levels: list[list[tuple[bytes, int]]] = []  # Manifest entries, the level of the pieces first.
        self._began = self._lost_a_piece = False

    def has_room_for(self, size: int) -> bool:
        """Whether a `write` of that many bytes would return without touching the disk."""
        return len(self._buffer) + size <= PIECE_BYTES_MAX

    def write(self, data: Bytes) -> None:
        rest = memoryview(data)
        while not self.has_room_for(len(rest)):
            room = PIECE_BYTES_MAX - len(self._buffer)
            self._buffer += rest[:room]
            rest = rest[room:]
            self._write_piece()
        self._buffer += rest

    def finish(self) -> Entry:
        if not self._began:
            return entry_of(self._committer.commit_one(small_head(self._target, self._buffer)))
        self._write_piece()
        entries = [entry for level in reversed(self._levels) for entry in level]
        manifest, size = _manifest(entries)
        return entry_of(self._committer.commit_one(head(self._target, manifest, size, self._md5.hexdigest(), self.id)))

    def abort(self) -> None:
        """Gives the pieces up, unless a name has them by now."""
        if self._began:
            with suppress(Error):  # A silent upload is abandoned in time anyway.
                self._committer.commit_one(AbortUpload(self.id))

    def _write_piece(self) -> None:
        if self._lost_a_piece:
            raise Unavailable("Part of this upload was not stored. Send it again.")
        piece, self._buffer, self._lost_a_piece = self._buffer, bytearray(), True
        self._md5.update(piece)
        self._store(Draft(piece, flags=OWNED), len(piece), level=0)
        self._lost_a_piece = False

    def _store(self, draft: Draft, size: int, level: int) -> None:
        opens, self._began = not self._began, True
        claim = Claim(draft, lambda receipt: ClaimPieces(self.id, [receipt.address], receipt.time_ns, opens))
        edit = self._committer.commit_one(claim)
        assert isinstance(edit, ClaimPieces)
        if level == len(self._levels):
            self._levels.append([])
        self._levels[level].append((edit.pieces[0], size))
        if len(self._levels[level]) == MANIFEST_ENTRIES_MAX:
            manifest, size = _manifest(self._levels[level])
            self._levels[level] = []
            self._store(Draft(manifest, flags=OWNED | MANIFEST), size, level + 1)

    def keep_alive(self) -> None:
        if self._levels:
            self._committer.commit([ClaimPieces(self.id, [], self._host.now_ns())])  # Refused once it is closed.


class Uploads:
    """This process's uploads in progress."""

    def __init__(self, host: Host, committer: Committer) -> None:
        self._host = host
        self._committer = committer
        self._open: WeakValueDictionary[bytes, Upload] = WeakValueDictionary()

    def begin(self, target: Target) -> Upload:
        upload = Upload(self._host, self._committer, target)
        self._open[upload.id] = upload
        return upload

    def keep_alive(self) -> None:
        for reference in self._open.valuerefs():
            if upload := reference():
                upload.keep_alive()


def _manifest(entries: list[tuple[bytes, int]]) -> tuple[bytes, int]:
    return b"".join(MANIFEST_ENTRY.pack(*entry) for entry in entries), sum(size for _, size in entries)
