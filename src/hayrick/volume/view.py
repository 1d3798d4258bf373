"""A volume's log and index as one process has them open, and the writes that keep the two in step."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import NoReturn

from hayrick.errors import Corrupt, NoSpace, Unavailable, is_disk_full
from hayrick.host import Host
from hayrick.limits import KiB, MiB
from hayrick.metrics.work import count_sync
from hayrick.model import SECOND_NS, Bytes
from hayrick.volume.address import no_such_blob, volume_name
from hayrick.volume.aside import TORN, set_aside
from hayrick.volume.batch import Batch
from hayrick.volume.files import VolumeFiles
from hayrick.volume.index import DELETED, LOG_BYTES_MAX, LOST, UNKNOWN, Index
from hayrick.volume.mark import Mark, Note
from hayrick.volume.needle import DATA, Log, Needle, Streak
from hayrick.volume.position import Position
from hayrick.volume.replay import apply_all, replay
from hayrick.volume.scan import FRONT_GUESS_BYTES
from hayrick.volume.superblock import Superblock, read_superblock

logger = logging.getLogger(__name__)

_CHECKPOINT_BYTES = 256 * MiB  # The most that a restart has to replay.
_RESERVE_STEP_BYTES_MIN, _RESERVE_STEP_BYTES_MAX = 64 * KiB, 64 * MiB
_COPY_BYTES = 1 * MiB

# Entering refuses a copy that may not write. What it gives sends the batch on, and leaving waits for the answers.
Relay = Callable[[Superblock, Batch, Position], AbstractContextManager[Callable[[], None]]]
Copied = tuple[Position, list[Needle | Streak] | None]  # Where a copy ends, and its needles if none was damaged.


class View:
    """Readers use `log`, `index` and `generation` freely. Making one, and every method, needs the volume's lock.

    The order of a write is: log, sync, mark, slots, applied position. A process that dies on the way leaves the log
    longer than that position, and `catch_up` finishes its work.
    """

    def __init__(self, host: Host, files: VolumeFiles, cluster_id: bytes, mark: Mark, *, resident: bool) -> None:
        self._host = host
        self._files = files
        self._mark = mark
        self._resident = resident
        self._name = f"Volume {volume_name(files.volume_id)}"
        self._reserved_to = self._checkpoint_due = 0
        self._own_last: tuple[bytes, Note] | None = None  # How this view's last batch left the shared state.
        file = host.disk.open(files.log)
        superblock = read_superblock(file, self._name)
        if (superblock.cluster_id, superblock.volume_id) != (cluster_id, files.volume_id):
            raise Unavailable(f"The file {files.log.name} belongs to another store, or was renamed.")
        self.log = Log(file, superblock, on_damage=mark.set_suspect)
        self.file_id = superblock.file_id
        self.generation = mark.generation[0]
        if files.index.exists():
            self.index = Index(host.disk, host.disk.open(files.index), self.file_id, resident=resident)
        elif mark.ceiling:
            self._cut_to_ceiling()
        else:
            self.rebuild_index()

    def catch_up(self) -> Note:
        """Recovers from whatever stopped the last writer. Returns where the log stands."""
        if self._own_last:
            state, last = self._own_last
            if state == self._shared_state() and last.durable.length == self.log.file.size():
                return last
        if self._mark.ceiling:
            self._cut_to_ceiling()
        note = self._mark.read(self.file_id)
        position = self.index.position()
        size = self._trusted_size(note)
        if position is None or position.length > size:
            return self.rebuild_index()
        if note and note.durable == position and position.length == size and self._mark.is_exact():
            return note
        return self._replay(self.index, position)

    def rebuild_index(self) -> Note:
        disk, draft = self._host.disk, self._files.path("idx.tmp")
        index = Index.create(disk, draft, self.log.superblock, resident=self._resident)
        note = self._replay(index, Position.start_of(self.log.superblock))
        index.checkpoint(note.durable)
        self._mark.retire_files()
        disk.rename(draft, self._files.index)
        self.index = index
        self.generation = self._mark.generation[0]
        return note

    def locate(self, key: int, position: Position) -> tuple[int, int]:
        """The offset and rounded-up length of a live needle."""
        if key >= position.totals.next_key:
            raise no_such_blob()
        if self.index.find(key)[1] == UNKNOWN:
            logger.warning("%s has a damaged index; rebuilding it from the log.", self._name)
            self.rebuild_index()
        offset, length = self.index.find(key)
        if length == DELETED:
            raise no_such_blob()
        if length == LOST:
            self._mark.set_suspect()
            raise Corrupt(f"{self._name} has lost key {key} to damage.")
        return offset, length

    def front_of(self, key: int, position: Position) -> Needle:
        offset, length = self.locate(key, position)
        needle = self.log.needle_at(offset, min(length, FRONT_GUESS_BYTES))
        if needle.key != key or needle.kind != DATA:
            raise self.log.damage(offset)
        return needle

    def commit(self, batch: Batch, volume_bytes: int = 0, relay: Relay | None = None) -> Position:
        """Makes the batch durable and then visible, or neither. Space is reserved ahead, up to `volume_bytes`."""
        if self._own_last is None and self.log.superblock.next_key:
            self._secure_note(batch.start)
        if batch.next_key > batch.start.totals.next_key and self._reserved_to < min(batch.end, volume_bytes):
            step = min(max(batch.end // 8, _RESERVE_STEP_BYTES_MIN), _RESERVE_STEP_BYTES_MAX)
            self._reserved_to = min(batch.end + step, volume_bytes)
            with suppress(OSError):  # The batch itself may still fit.
                self.log.file.reserve(self._reserved_to - batch.start.length, batch.start.length)
        end = self._append(batch, self.index, relay)
        self._own_last = self._shared_state(), Note(end)
        if end.length >= self._checkpoint_due:
            covered = self.index.covered()  # Another process may have moved it on.
            self._checkpoint_due = covered.length + _CHECKPOINT_BYTES if covered else 0
            if end.length >= self._checkpoint_due:
                self.checkpoint(end)
        return end

    def checkpoint(self, position: Position) -> None:
        """Shortens the next replay. It cannot fail: all that it protects can be had from the log."""
        if self.index.covered() == position:
            return
        with suppress(OSError):
            self._mark.sync()
        try:
            self.index.checkpoint(position)
        except OSError as error:
            # A second sync would succeed without writing the slots, so this index must never be trusted again.
            logger.warning("%s could not sync its index (%s); it will be rebuilt.", self._name, error.strerror)
            self.index.disown()

    def cut_back(self, length: int) -> Note:
        """Drops batches that the other copies do not have."""
        self._own_last = None
        self._mark.set_ceiling(length)
        return self.catch_up()

    def extend(self, position: Position, copy: Callable[[], Copied]) -> Note:
        """`copy` writes many batches at once, so a crash could leave holes in them. The ceiling then drops them all."""
        self._own_last = None
        self._mark.set_ceiling(position.length)
        end, needles = copy()
        self.log.file.truncate(end.length)
        self._sync(position)
        self._mark.write(self.file_id, Note(end))
        self._mark.set_ceiling(0)
        if needles is not None:  # Spares reading them again.
            self.index.note_applied(apply_all(self.log, self.index, position, needles, end))
        return self.catch_up()

    def overwrite(self, parts: list[Bytes], offset: int, position: Position) -> None:
        """Puts back the bytes that belong there."""
        self.log.file.write(parts, offset)
        self._sync(position)

    def _cut_to_ceiling(self) -> None:
        ceiling, note, file = self._mark.ceiling, self._mark.read(self.file_id), self.log.file
        self._reserved_to = 0
        file.truncate(min(ceiling, file.size()))
        file.sync()
        if note and note.durable.length > ceiling:
            # The index has slots of what was cut off, and once the note is gone nothing would give that away.
            self._host.disk.remove(self._files.index)
            self._host.disk.sync_folder(self._files.folder)
            self._mark.forget_note()
        if note is None or not self._files.index.exists():
            self.rebuild_index()
            self._host.disk.sync_folder(self._files.folder)
        self._mark.set_ceiling(0)

    def _secure_note(self, position: Position) -> None:
        """A compaction may have stopped short of syncing its note, without which a torn write passes for damage."""
        self._mark.write(self.file_id, Note(position))
        with suppress(OSError):
            self._mark.sync()

    def _shared_state(self) -> bytes:
        return self._mark.raw() + self.index.raw_header()

    def _append(self, batch: Batch, index: Index, relay: Relay | None = None) -> Position:
        end = batch.finish(self._host.now_ns())
        if end.length > LOG_BYTES_MAX:
            raise NoSpace(f"{self._name} cannot grow any further until it is compacted.")
        index.make_room(batch.next_key)
        if relay:
            with relay(self.log.superblock, batch, end) as send:
                self._write(batch)
                send()
                self._make_durable(batch, end)
        else:
            self._write(batch)
            self._make_durable(batch, end)
        batch.store_slots(index)
        index.note_applied(end)
        return end

    def _make_durable(self, batch: Batch, end: Position) -> None:
        began_ns = self._host.steady_ns()
        self._sync(batch.start)
        took_s = (self._host.steady_ns() - began_ns) / SECOND_NS
        count_sync(took_s, len(batch.placed) + len(batch.deleted), end.length - batch.start.length)
        self._mark.write(self.file_id, Note(end))
        if batch.replaced:
            # Without this proof, damage to the batch would pass for a torn write and bring the old bytes back.
            with suppress(OSError):
                self._mark.sync()

    def _write(self, batch: Batch) -> None:
        try:
            self.log.file.write(batch.parts, batch.start.length)
        except OSError as error:
            if not is_disk_full(error):
                self._fail(batch.start, error)
            self._cut(batch.start)
            raise

    def _sync(self, last_good: Position) -> None:
        try:
            self.log.file.sync()
        except OSError as error:
            self._fail(last_good, error)

    def _cut(self, position: Position) -> None:
        self._reserved_to = 0
        try:
            self.log.file.truncate(position.length)
        except OSError as error:
            self._fail(position, error)
        self._sync(position)

    def _fail(self, last_good: Position, error: OSError) -> NoReturn:
        """The page cache may go on showing bytes that the disk never took, so the file's end is fenced off."""
        self._mark.write(self.file_id, Note(last_good, failed=True))
        self._mark.set_suspect()
        with suppress(OSError):
            self._mark.sync()
        logger.error("%s failed to write (%s) and takes no writes until it is compacted.", self._name, error.strerror)
        raise error

    def _trusted_size(self, note: Note | None) -> int:
        if note and note.failed:
            return note.durable.length
        # A log that has shrunk has lost acknowledged bytes. They count as a gap, and their offsets stay taken.
        return max(self.log.file.size(), note.durable.length if note else 0)

    def _replay(self, index: Index, start: Position) -> Note:
        self._sync_orphans()
        note = self._mark.read(self.file_id)
        durable = note.durable if note else None
        position, torn_deletes = replay(self.log, index, start, self._trusted_size(note), durable)
        failed = bool(note and note.failed)
        if not failed and self.log.file.size() != position.length:
            self._set_tail_aside(position.length)
            self._cut(position)
        self._mark.write(self.file_id, Note(position, failed))
        if note is None:
            self._mark.sync()  # Only with a note on the disk can the next torn write be told from damage.
        index.note_applied(position)
        if torn_deletes and not position.totals.stamp:  # A copy must not write what the others lack.
            position = self._delete_again(index, position, torn_deletes)
        return Note(position, failed)

    def _sync_orphans(self) -> None:
        """Nothing becomes visible before it is durable, and that goes for what a dead writer left too."""
        file, note = self.log.file, self._mark.read(self.file_id)
        if note and (note.failed or file.size() <= note.durable.length):
            return
        if note is None or not self._mark.is_exact():
            file.sync()  # Acknowledged batches may lie past a stale mark, so a failure here must fence nothing off.
            if note is None:
                self._host.disk.sync_folder(self._files.folder)  # A compaction may have died just after its rename.
            return
        try:
            # The writer may have died of a failed sync, which leaves pages clean but unwritten. Dirty them again.
            for offset in range(note.durable.length, file.size(), _COPY_BYTES):
                file.write([file.read(_COPY_BYTES, offset)], offset)
            file.sync()
        except OSError as error:
            with suppress(OSError):
                self._fail(note.durable, error)

    def _set_tail_aside(self, start: int) -> None:
        size = self.log.file.size()
        if size < start:
            return
        path = self._files.path(f"{start}-{self._host.now_ns()}.{TORN}")
        logger.warning("%s ends in a write that never finished; moving it to %s.", self._name, path.name)
        try:
            set_aside(self._host.disk, self.log.file, start, size, path)
        except OSError as error:  # Nobody was promised these bytes, so a full disk must not keep the volume shut.
            logger.warning("%s could not keep that copy: %s.", self._name, error.strerror)

    def _delete_again(self, index: Index, position: Position, keys: list[int]) -> Position:
        batch = Batch(self.log, position)
        for key in keys:
            offset, length = index.find(key)
            if key < position.totals.next_key and length != DELETED:
                try:
                    length = self.log.needle_at(offset, FRONT_GUESS_BYTES).length if length > LOST else 0
                except Corrupt:
                    length = 0
                batch.delete(key, length, self._host.now_ns())
        return self._append(batch, index) if batch.deleted else position
