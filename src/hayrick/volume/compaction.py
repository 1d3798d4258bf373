"""Rewrites a volume without its garbage, while everyone goes on reading and writing it.

All that the log does not show dead is copied to a new file, under the same keys, cookies and times. What is appended
meanwhile is copied too, the last of it under the lock, and then one rename puts the new file in place. Until then the
old file is the volume, and stopping at any point costs only the work.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from hayrick.errors import Corrupt, Unavailable, disk_errors, is_disk_full
from hayrick.host import Host
from hayrick.limits import MiB
from hayrick.model import Bytes, batched
from hayrick.units import format_size
from hayrick.volume.aside import DAMAGED, salvage, set_aside, set_needle_aside
from hayrick.volume.audit import (
    DEAD,
    GONE,
    UNSEEN,
    Audit,
    IndexMismatch,
    Job,
    Live,
    Step,
    data_if_intact,
    sequential,
    with_a_sound_index,
)
from hayrick.volume.batch import Batch, deleted_by
from hayrick.volume.files import VolumeFiles
from hayrick.volume.index import LOST, UNKNOWN, Index
from hayrick.volume.needle import DATA, Log, Needle, Streak
from hayrick.volume.position import Position
from hayrick.volume.scan import FRONT_GUESS_BYTES, Gap, scan
from hayrick.volume.superblock import LOG_START, Superblock
from hayrick.volume.trail import Trail
from hayrick.volume.view import View
from hayrick.volume.volume import Volume, swap_in

logger = logging.getLogger(__name__)

_BATCH_BYTES = 1 * MiB
_BATCH_NEEDLES = 256
_BATCH_SPAN_BYTES = 8 * MiB  # Of the old file. Each needle in a batch keeps alive the whole read that it came in.
_DEAD_KEYS_PER_BATCH = 8192
_WRITEBACK_BYTES = 4 * MiB  # The disk writes these while the next are copied, so a sync finds little left to do.
_SYNC_BYTES = 64 * MiB  # Syncing as it goes keeps a mountain of dirty pages from stalling other writers.


def compact(host: Host, volume: Volume, found_damage: Callable[[], None] = lambda: None) -> Job:
    """Only one may run on a volume at a time; the caller sees to that."""
    pid = os.getpid()
    with disk_errors(f"compact volume {volume.name}"):
        try:
            return (yield from with_a_sound_index(volume, lambda: _compact(host, volume, found_damage)))
        finally:
            if os.getpid() == pid:  # A forked child closes its copy of this job, while the parent's goes on.
                with suppress(OSError):
                    remove_drafts(host, volume.files)


def remove_drafts(host: Host, files: VolumeFiles) -> None:
    host.disk.remove(files.next_log)
    host.disk.remove(files.next_index)


def _compact(host: Host, volume: Volume, found_damage: Callable[[], None]) -> Job:
    rewrite = Rewrite(host, volume)
    yield from rewrite.copy()
    with volume.locked() as (current, (last, _)):
        reclaimed = rewrite.swap_in(current, last)
    volume.note()  # Moves this process over to the new file.
    if rewrite.has_damage:
        found_damage()
        volume.mark.set_suspect()  # A scrub of the old file is cut short, and must not have the last word.
    return describe_reclaimed(reclaimed)


def describe_reclaimed(size: int) -> str:
    return f"Reclaimed {format_size(max(0, size))}."


class Rewrite:
    """One attempt. Both of its steps raise IndexMismatch."""

    def __init__(self, host: Host, volume: Volume, *, is_replicated: bool = False) -> None:
        self._host = host
        self._volume = volume
        self._is_replicated = is_replicated
        self._old, (self._start, _) = volume.snapshot()
        self._new = _NewFile(host, volume.files, self._old.log.superblock, self._start)
        self._audit = Audit(self._old, self._start.length, self._start.totals.next_key)
        self._copied_to = self._start.length
        self.log = self._new.log

    @property
    def has_damage(self) -> bool:
        return self._new.has_damage or GONE in self._audit.fates

    def copy(self, *, refuses_damage: bool = False) -> Iterator[Step]:
        """Copies all but the last few writes."""
        volume, old, new, audit, length = self._volume, self._old, self._new, self._audit, self._start.length
        trail = Trail(old.log.file, length)
        for found in audit.skim():
            if isinstance(found, Step):
                trail.advance(found.offset)
                yield found
            elif isinstance(found, Streak):
                new.copy_streak(found)
            elif refuses_damage and (isinstance(found, Gap) or found.data is None):
                raise Corrupt(f"Volume {volume.name} is damaged.")
            elif isinstance(found, Live):
                new.copy(found.needle, found.data)
            else:
                path = volume.files.path(f"{old.file_id:x}-{found.offset}.{DAMAGED}")
                set_aside(self._host.disk, old.log.file, found.offset, found.end, path)
        for keys in batched(audit.keys(DEAD), _DEAD_KEYS_PER_BATCH):
            new.carry_deletes(keys)
            yield Step(length, _BATCH_BYTES)
        for key in audit.keys(GONE):
            logger.error("Volume %s has lost key %d to damage.", volume.name, key)
            new.index.store(key, 0, LOST)
        yield from self.catch_up()

    def catch_up(self) -> Iterator[Step]:
        for end in self._volume.tail_ends(self._copied_to):
            yield from self._copy_tail(end)
            self._copied_to = end
            self._new.sync()
        self._new.sync()

    def position(self) -> Position:
        """How much of the new file is written."""
        return self._new.position()

    def swap_in(self, current: View, last: Position, stamp: tuple[int, Sequence[int]] | None = None) -> int:
        """Needs the volume's lock. Gives the bytes reclaimed."""
        volume, new = self._volume, self._new
        if current.file_id != self._old.file_id:
            raise Unavailable(f"Volume {volume.name} was replaced during its compaction.")
        for _ in self._copy_tail(last.length):
            pass
        if stamp:
            new.stamp(*stamp)
        new.sync()
        if any(new.index.find(key)[1] == UNKNOWN for key in self._audit.keys(UNSEEN)):
            raise IndexMismatch  # It said that the tail had changed this key, and the tail did not.
        files, end = volume.files, new.position()
        swap_in(
            self._host.disk, files, volume.mark, (files.next_log, files.next_index), new.log.superblock.file_id, end
        )
        return last.length - end.length

    def _copy_tail(self, stop: int) -> Iterator[Step]:
        """Repeats what was appended, in order. It is not throttled, or it might never catch up."""
        old, new = self._old, self._new
        for count, found in enumerate(scan(sequential(old.log), self._copied_to, stop), 1):
            if isinstance(found, Gap):
                raise old.log.damage(found.offset)  # The next attempt meets it in the walk, which knows what to do.
            if found.kind == DATA:
                if (data := data_if_intact(found)) is None and self._is_replicated:
                    raise old.log.damage(found.offset)  # Or it would take the place of the others' sound bytes.
                new.copy(found, data, in_tail=True)
            for run in deleted_by(found):
                new.delete(run, found.time_ns)
            if count % _BATCH_NEEDLES == 0:
                yield Step(stop, 0)


class _NewFile:
    def __init__(self, host: Host, files: VolumeFiles, old: Superblock, start: Position) -> None:
        self._host = host
        self._files = files
        superblock = old._replace(file_id=host.random_id(), next_key=start.totals.next_key)
        self.log = Log(host.disk.create(files.next_log), superblock)
        try:
            # All the space at once, so that writers cannot take it away halfway.
            self.log.file.reserve(min(LOG_START + max(0, start.totals.live_bytes), start.length), 0)
        except OSError as error:
            if is_disk_full(error):
                raise
        self.log.file.write([superblock.encode()], 0)
        self.index = Index.create(host.disk, files.next_index, superblock, resident=False)
        self._batch = Batch(self.log, Position.start_of(superblock))
        self._span_start = self._sent_to = self._synced_to = 0
        self.has_damage = False

    def copy(self, needle: Needle, data: Bytes | None, in_tail: bool = False) -> None:
        if data is None:
            data = self._keep_damaged(needle)
        self._flush_if_far_from(needle.offset)
        if in_tail and needle.key in self._batch.deleted:  # A mirror has taken the key back.
            self._flush()
        batch = self._batch_without(needle.key) if in_tail else self._batch
        batch.copy(needle, data, self._length_of(needle.key) if in_tail else 0)
        self._flush_if_full()

    def copy_streak(self, streak: Streak) -> None:
        self._flush_if_far_from(streak.offset)
        self._batch.copy_streak(streak)
        self._flush_if_full()

    def carry_deletes(self, keys: list[int]) -> None:
        """A key that a log does not mention is lost, not deleted; so the dead stay listed."""
        self._batch.deleted.update(keys)
        self._flush()

    def delete(self, keys: range, time_ns: int) -> None:
        for key in keys:
            batch = self._batch_without(key)
            if key not in batch.deleted:
                batch.delete(key, self._length_of(key), time_ns)

    def sync(self) -> None:
        self._flush()
        if self._synced_to < self._batch.end:
            self.log.file.sync()
            self._sent_to = self._synced_to = self._batch.end
            self.index.checkpoint(self._batch.start)

    def stamp(self, stamp: int, members: Sequence[int]) -> None:
        self._flush()  # A stamp must begin its batch, since logs are cut back to there.
        self._batch.stamp(stamp, members, self._host.now_ns())

    def position(self) -> Position:
        return self._batch.start

    def _keep_damaged(self, needle: Needle) -> bytes:
        """The needle moves with its old checksums: it goes on answering Corrupt, and its id can still delete it."""
        path = set_needle_aside(self._host.disk, self._files, needle)
        logger.error("The needle %s is damaged; a copy of it is in %s.", needle.address.hex(), path.name)
        self.has_damage = True
        start = needle.offset + needle.data_start
        return salvage(needle.log.file, start, start + needle.size)

    def _batch_without(self, key: int) -> Batch:
        if key in self._batch.placed:
            self._flush()
        return self._batch

    def _length_of(self, key: int) -> int:
        offset, length = self.index.find(key)
        return self.log.needle_at(offset, FRONT_GUESS_BYTES).length if length > LOST else 0

    def _flush_if_far_from(self, old_offset: int) -> None:
        if old_offset - self._span_start >= _BATCH_SPAN_BYTES:
            self._flush()
            self._span_start = old_offset

    def _flush_if_full(self) -> None:
        batch = self._batch
        if batch.end - batch.start.length >= _BATCH_BYTES or len(batch.placed) >= _BATCH_NEEDLES:
            self._flush()

    def _flush(self) -> None:
        batch = self._batch
        if batch.parts or batch.deleted:
            end = batch.finish(self._host.now_ns())
            self.log.file.write(batch.parts, batch.start.length)
            self.index.make_room(batch.next_key)
            batch.store_slots(self.index)
            self._batch = Batch(self.log, end)
            if end.length - self._synced_to >= _SYNC_BYTES:
                self.sync()
            elif end.length - self._sent_to >= _WRITEBACK_BYTES:
                self.log.file.start_writeback(end.length - self._sent_to, self._sent_to)
                self._sent_to = end.length
