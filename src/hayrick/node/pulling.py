"""Copies a volume from another store: repair, moves, compaction and the levelling of members are all this.

A copy with the same file is cut back to what the two share, and continued. Any other, and one whose cut would reach
into an upgrade's snapshot, is made beside it, as a volume of its own, and takes its place only when it is whole and
verified.
"""

from contextlib import closing, suppress
from functools import cache

from hayrick.errors import Error, NoSpace, Unavailable, disk_errors
from hayrick.model import Bytes
from hayrick.node import messages
from hayrick.node.jobs import Jobs
from hayrick.node.links import Links
from hayrick.node.messages import UNCONFIRMED, Copy, Offer, Pulled, Refused
from hayrick.node.shelf import Shelf
from hayrick.node.sources import Source, donors, recent_reigns
from hayrick.node.stamping import overtaken
from hayrick.volume.aside import salvage
from hayrick.volume.batch import COMMIT_BYTES_MIN
from hayrick.volume.copying import copy_batches
from hayrick.volume.mark import Mark, Note
from hayrick.volume.needle import Log
from hayrick.volume.position import Position
from hayrick.volume.stamps import Reign, common_length, reigns
from hayrick.volume.volume import Volume, create_log


class Pulling:
    def __init__(self, links: Links, jobs: Jobs) -> None:
        self._links = links
        self._jobs = jobs

    def describe(self, shelf: Shelf, call: messages.Describe) -> Offer:
        try:
            log, position, generation = self._offered(shelf, call.volume, call.file_id)
        except Error as error:
            if shelf.volume(call.volume).mark.ceiling:  # It cannot be cut back, so waiting for it might never end.
                raise Refused(str(error)) from None
            raise
        common = [common_length(reigns(log, position), theirs) for theirs in call.reigns]
        volume = shelf.volume(call.volume)
        is_rewrite = log.superblock.file_id != volume.snapshot()[0].file_id
        must_be_sound = is_rewrite and not self._jobs.rewrite(shelf, volume, call.file_id).has_damage
        return Offer(log.superblock, position, generation, common, must_be_sound)

    def fetch(self, shelf: Shelf, call: messages.Fetch) -> Bytes:
        log, position, generation = self._offered(shelf, call.volume, call.file_id)
        data = salvage(log.file, call.offset, min(call.offset + call.length, position.length))
        if not call.generation == generation == shelf.volume(call.volume).mark.generation[0]:
            raise Refused("The source of a copy was cut back or replaced meanwhile.")
        return data

    def pull(self, shelf: Shelf, call: messages.Pull) -> Pulled:
        with shelf.pull_turns[call.volume], disk_errors("copy a volume"):
            if shelf.trouble:
                raise Refused(f"The disk {shelf.folder.root} is dead.")
            own = None if call.anew or call.volume not in shelf.replicas else shelf.volume(call.volume)
            logs = [_standing(own), _standing(_incoming(shelf, call.volume))]
            source = Source(self._links, call.sources[0], call.volume, call.file_id, [each[2] for each in logs])
            offer = source.offer
            for (volume, file_id, _), common in zip(logs, offer.common_lengths, strict=True):
                if not (volume and file_id == offer.superblock.file_id):
                    continue
                common = common or _prefix(volume, source)
                if common and not (
                    volume is own and _would_cut_a_snapshot(shelf, volume, common, volume.note().durable)
                ):
                    break
            else:
                volume, common = _begin(shelf, offer), offer.position.length
            try:
                pulled = self._step(shelf, call, volume, source, common, is_in_place=volume is own)
            except Error:
                if volume is own:  # It may have been cut back, or have failed.
                    with suppress(Error):
                        shelf.observe(call.volume)
                raise
            if call.finishes and pulled.length == pulled.goal:
                if volume is not own:
                    try:
                        _install(shelf, volume, call.fence)
                    finally:  # Even after an error, the new log may be in place.
                        shelf.let_go(call.volume)
                        with suppress(Error):
                            shelf.observe(call.volume)
                pulled.copy = _fenced(shelf, call)
            return pulled

    def _step(
        self, shelf: Shelf, call: messages.Pull, volume: Volume, source: Source, common: int, *, is_in_place: bool
    ) -> Pulled:
        goal = source.offer.position
        with volume.locked() as (view, (position, _)):
            if is_in_place:
                if volume.mark.fence > call.fence:
                    raise overtaken(volume)
                if _would_cut_a_snapshot(shelf, volume, common, position):
                    raise Refused(f"An upgrade's snapshot has just taken volume {volume.name}.")
                if not call.finishes:  # It is no member, whatever it was told once.
                    shelf.replica(call.volume).confirmed = UNCONFIRMED
                shelf.replica(call.volume).step_down()
            if position.length > common:
                position = view.cut_back(common).durable
            start = position.length
            if start < goal.length:
                # The copy that is being replaced may give too, but one that is being continued is locked.
                peers = [peer for peer in call.sources[1:] if not (is_in_place and peer.disk == call.disk)]
                theirs = Log(view.log.file, view.log.superblock, read=source.read)
                others = cache(lambda: donors(self._links, peers, theirs, goal))
                if source.offer.must_be_sound:
                    others = cache(_refuse_damage)
                shelf.space.free_ballast_for()
                with closing(source.windows(start, call.bytes_min)) as windows:
                    position = copy_batches(view, position, goal, windows, others, call.bytes_min)
        if is_in_place:
            shelf.observe(call.volume)
            shelf.store.note_written(call.volume)
        return Pulled(position.length - start, position.length, goal.length)

    def _offered(self, shelf: Shelf, volume_id: int, file_id: int) -> tuple[Log, Position, int]:
        volume = shelf.volume(volume_id)
        with volume.locked() as (view, (position, _)):
            generation = volume.mark.generation[0]
        if file_id in (0, view.file_id):
            return view.log, position, generation
        rewrite = self._jobs.rewrite(shelf, volume, file_id)
        return rewrite.log, rewrite.position(), generation


def _would_cut_a_snapshot(shelf: Shelf, own: Volume, common: int, position: Position) -> bool:
    return position.length > common and shelf.folder.is_in_snapshot(own.id)


def _refuse_damage() -> list[Log]:
    raise Unavailable("A compaction's new file was damaged as soon as it was written, so the old files stay.")


def _standing(volume: Volume | None) -> tuple[Volume | None, int, list[Reign]]:
    """A log that may be continued, with its file id and its stamps."""
    if volume:
        with suppress(Error):
            view, (position, failed) = volume.snapshot()
            if not failed:
                return volume, view.file_id, recent_reigns(view.log, position)
    return None, 0, []


def _prefix(volume: Volume, source: Source) -> int:
    """For a broken chain of stamps: a log is a prefix of the source if that has its last commit too."""
    view, ((length, _, _), _) = volume.snapshot()
    if length > source.offer.position.length:
        return 0
    start = length - COMMIT_BYTES_MIN
    return length if salvage(view.log.file, start, length) == source.read(COMMIT_BYTES_MIN, start) else 0


def _incoming(shelf: Shelf, volume_id: int) -> Volume | None:
    files = shelf.folder.volume(volume_id).incoming
    with suppress(Error):
        if files.log.exists():
            return Volume(shelf.host, files, shelf.store.cluster_id)
    return None


def _begin(shelf: Shelf, offer: Offer) -> Volume:
    files = shelf.folder.volume(offer.superblock.volume_id).incoming
    shelf.remove_files(files)
    if offer.superblock.cluster_id != shelf.store.cluster_id:
        raise Refused("The source belongs to another cluster.")
    if shelf.space.free() + shelf.space.ballast_bytes() < offer.position.length:
        raise NoSpace(f"The disk {shelf.folder.root} has no room for a copy.")
    shelf.space.check_may_replace(files.volume_id, offer.position.length)
    shelf.space.free_ballast_for(offer.position.length)
    create_log(shelf.host, files, offer.superblock)
    return Volume(shelf.host, files, shelf.store.cluster_id)


def _install(shelf: Shelf, new: Volume, fence: int) -> None:
    disk, files = shelf.host.disk, shelf.folder.volume(new.id)
    new.checkpoint()
    view, (position, _) = new.snapshot()
    if new.id in shelf.replicas:
        with suppress(Error):
            shelf.volume(new.id).note()  # Ends a cut-back that an error interrupted.
    with disk.lock(files.lock):
        mark = Mark(disk.open(files.lock), disk.boot_id)
        if mark.fence > fence:
            raise overtaken(new)
        if replica := shelf.replicas.get(new.id):
            replica.step_down()
        if not replica or mark.ceiling:  # Whatever lies there could not be opened.
            disk.remove(files.log)
            disk.sync_folder(files.folder)
            mark.forget_note()
            mark.set_ceiling(0)
        # The two logs may have one file id and yet differ, so neither may ever meet the other's note or index.
        if (note := mark.read(view.file_id)) and not note.failed:
            mark.forget_note()
        mark.raise_fence(fence)
        mark.retire_files()
        disk.remove(files.index)
        for draft, path in ((new.files.log, files.log), (new.files.index, files.index)):
            disk.sync_folder(files.folder)
            disk.rename(draft, path)
        disk.sync_folder(files.folder)
        mark.write(view.file_id, Note(position))
        mark.sync()
        mark.set_suspect(new.mark.is_suspect)
    disk.remove(new.files.lock)


def _fenced(shelf: Shelf, call: messages.Pull) -> Copy:
    with (volume := shelf.volume(call.volume)).locked() as (view, note):
        if volume.mark.fence > call.fence:
            raise overtaken(volume)
        if volume.mark.fence < call.fence:
            volume.mark.raise_fence(call.fence)
        return shelf.note(volume, view, note)
