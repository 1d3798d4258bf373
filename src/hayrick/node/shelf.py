"""One of a store's disks, and the copies on it."""

import logging
import threading
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress

from hayrick.errors import Corrupt, Error, disk_errors
from hayrick.host import Host
from hayrick.limits import VOLUME_BYTES_DEFAULT
from hayrick.model import SECOND_NS
from hayrick.node.heard import Heard
from hayrick.node.messages import Copy, DiskReport, Fill, Refused
from hayrick.node.news import News
from hayrick.node.replica import Replica
from hayrick.node.scraps import find_scraps
from hayrick.node.upgrading import keep_up, snapshot_id
from hayrick.store.folder import Folder
from hayrick.store.local import LocalStore
from hayrick.store.room import Room
from hayrick.store.space import Space
from hayrick.store.state import VolumeState
from hayrick.topology import Upgrades
from hayrick.volume.address import volume_name
from hayrick.volume.changes import is_full
from hayrick.volume.files import VolumeFiles
from hayrick.volume.mark import Note
from hayrick.volume.stamps import members_of
from hayrick.volume.view import Relay, View
from hayrick.volume.volume import Volume

logger = logging.getLogger(__name__)

_SCRAPS_KEPT_NS = 3600 * SECOND_NS  # For an interrupted copy to be taken up again.
_NEARLY_FULL = 0.75


class Shelf:
    def __init__(self, host: Host, folder: Folder, news: News, relay: Relay, share: int) -> None:
        """The store has `share` disks, among which its descriptors are divided."""
        self.host = host
        self.folder = folder
        self._news = news
        self.id = folder.disk_id()
        self.trouble = ""
        self.replicas: dict[int, Replica] = {}
        self.pull_turns: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)  # By volume.
        self.discarded: list[Volume | None] = []
        self._gone: dict[int, int] = {}  # The tick at which each went.
        cluster_id = folder.cluster_id()
        assert cluster_id and self.id
        self.space = Space(host, folder, VOLUME_BYTES_DEFAULT)
        self.space.free_ballast_for()
        self.store = LocalStore(host, folder, cluster_id, self.space, resident=True, relay=relay)
        self.store.open_max = max(2, self.store.open_max // share)
        self.room = Room(self.store)
        self.heard = Heard(host.disk, folder.current / "HEARD")
        self._is_full = False
        self.snapshot = snapshot_id(folder)
        self._upgrades: Upgrades | None = None  # Those that it has kept up with.
        for draft in folder.current.glob("*.next"):
            host.disk.remove(draft)
        for volume_id in folder.volume_ids():
            try:
                self.observe(volume_id)
            except Error as error:  # It is not reported, and so is made anew from the others.
                logger.error("%s", error)

    def replica(self, volume_id: int) -> Replica:
        if self.trouble or (replica := self.replicas.get(volume_id)) is None:
            raise Refused(f"Volume {volume_name(volume_id)} is not on the disk {self.folder.root}.")
        return replica

    def volume(self, volume_id: int, wait: bool = True) -> Volume:
        self.replica(volume_id)
        try:
            return self.store.volume(volume_id, wait)
        except Error as error:  # Above all not NotFound, which would pass for an answer about a blob.
            raise Refused(str(error)) from None

    def serving(self, volume_id: int, stamp: int, wait: bool = True) -> Volume:
        replica = self.replica(volume_id)
        if replica.confirmed < 0 or replica.state.totals.stamp < stamp:
            raise Refused(f"A copy of volume {volume_name(volume_id)} has not been confirmed as current.")
        return self.store.open_volumes.get(volume_id) or self.volume(volume_id, wait)

    def observe(self, volume_id: int, *, urgent: bool = False) -> Copy:
        """Brings what is reported of a volume up to date."""
        with (volume := self.store.volume(volume_id)).locked() as (view, note):
            return self.note(volume, view, note, urgent=urgent)

    def note(self, volume: Volume, view: View, note: Note, *, urgent: bool = False) -> Copy:
        """Like `observe`, for one who holds the lock."""
        old, totals = self.replicas.get(volume.id), note.durable.totals
        if old is None or (old.state.totals.stamp, old.file_id) != (totals.stamp, view.file_id):
            members, in_snapshot = members_of(view.log, totals), self.folder.is_in_snapshot(volume.id)
        else:
            members, in_snapshot = old.members, old.state.in_snapshot
        state = VolumeState(volume.id, *note.durable, note.failed, volume.mark.is_suspect, in_snapshot)
        with self._news.changed:
            replica = self.replicas.setdefault(volume.id, Replica(state, view.file_id, members))
            urgent |= self._fill(state) != self._fill(replica.state) or state.failed != replica.state.failed
            replica.state, replica.file_id, replica.members = state, view.file_id, members
            self._gone.pop(volume.id, None)
            return self.touch(replica, urgent=urgent)

    def touch(self, replica: Replica, *, urgent: bool = False) -> Copy:
        with self._news.changed:
            replica.tick = self._news.next_tick(urgent=urgent)
            return self._copy(replica)

    def suspect(self, volume_id: int) -> None:
        """A read has met damage, and has set the mark."""
        if (replica := self.replicas.get(volume_id)) and not replica.state.suspect:
            replica.state = replica.state._replace(suspect=True)
            self.touch(replica, urgent=True)

    def keep_up_with(self, upgrades: Upgrades) -> None:
        if upgrades != self._upgrades and not self.trouble:
            with disk_errors(f"take a snapshot of {self.folder.root}"):
                before, self.snapshot = self.snapshot, keep_up(self.host, self.folder, upgrades)
                if self.snapshot != before:
                    self._note_links()
            self._upgrades = upgrades

    def delete_finalized(self) -> None:
        if self.folder.previous.is_being_deleted:
            self.folder.previous.delete_some()
            self._note_links()

    def _note_links(self) -> None:
        self.space.survey()
        for volume_id, replica in list(self.replicas.items()):
            if (in_snapshot := self.folder.is_in_snapshot(volume_id)) != replica.state.in_snapshot:
                with self._news.changed:
                    replica.state = replica.state._replace(in_snapshot=in_snapshot)
                    self.touch(replica)

    def forget(self, volume_id: int) -> None:
        with self._news.changed:
            if replica := self.replicas.pop(volume_id, None):
                replica.step_down()
            self._gone[volume_id] = self._news.next_tick(urgent=True)
        self.let_go(volume_id)

    def let_go(self, volume_id: int) -> None:
        """Freeing a large file takes a while, so the last close is left to a chore: a fence may be waiting."""
        self.discarded.append(self.store.let_go(volume_id))

    def remove_files(self, files: VolumeFiles) -> None:
        with disk_errors("remove a copy"):
            self.host.disk.remove(files.log)
            self.host.disk.sync_folder(files.folder)  # A log must not come back without its mark.
            for path in (files.index, files.lock, files.path("claim"), files.path("idx.tmp")):
                self.host.disk.remove(path)

    def has_room(self, size: int) -> bool:
        space = self.space
        has_room = space.admits_quickly(size) or space.admits(size)
        if not (has_room or self._is_full):
            self._is_full = True
            self._news.next_tick(urgent=True)
        return has_room

    def changes_after(self, tick: int) -> tuple[list[Copy], list[tuple[int, int]]]:
        """Hold the news' lock."""
        copies = [self._copy(replica) for replica in self.replicas.values() if replica.tick > tick]
        return copies, [(self.id, volume_id) for volume_id, at in self._gone.items() if at > tick > 0]

    def report(self) -> DiskReport:
        self.check_alive()
        if not self.trouble:
            with suppress(OSError):
                space, (total, free) = self.space, self.host.disk.space(self.folder.current)
                self._is_full = not space.admits(space.volume_bytes // 64)
                sizes = total, free, space.reserved, self.folder.bytes_set_aside(), space.volume_bytes
                snapshot = self.snapshot, space.snapshot_bytes
                return DiskReport(self.id, "", *sizes, self._is_full, space.is_low(), *snapshot)
        return DiskReport(self.id, self.trouble or "It cannot be measured.")

    def check_alive(self) -> None:
        """A disk that has died, or was unmounted or wiped, stays out until the store is started again."""
        if self.trouble:
            return
        try:
            self.trouble = "" if self.folder.disk_id() == self.id else "Its files are gone."
        except (OSError, Corrupt) as error:
            self.trouble = f"It cannot be read: {getattr(error, 'strerror', error)}."
        if self.trouble:
            logger.error("The disk %s is dead. %s", self.folder.root, self.trouble)
            for volume_id in list(self.replicas):
                self.forget(volume_id)

    def tidy(self, in_use: Container[int]) -> None:
        """Notices files that went behind our back, and removes what unfinished work has left."""
        self._note_links()
        known = list(self.replicas)
        for volume_id in set(known).difference(self.folder.volume_ids()):
            if volume_id in self.replicas and not self.folder.volume(volume_id).log.exists():
                logger.error("The file of volume %s is gone from %s.", volume_name(volume_id), self.folder.root)
                self.forget(volume_id)
        for volume_id in find_scraps(self.folder.current):
            if volume_id not in in_use and (turn := self.pull_turns[volume_id]).acquire(blocking=False):
                try:
                    self._remove_old_scraps(volume_id)
                finally:
                    turn.release()

    def _remove_old_scraps(self, volume_id: int) -> None:
        scraps = find_scraps(self.folder.current, volume_name(volume_id)).get(volume_id, [])  # A copy may have ended.
        if scraps and all(self.host.now_ns() - path.stat().st_mtime_ns > _SCRAPS_KEPT_NS for path in scraps):
            self.remove_files(self.folder.volume(volume_id).incoming)
            for path in scraps:
                self.host.disk.remove(path)

    def _fill(self, state: VolumeState) -> Fill:
        size = self.space.volume_bytes
        if is_full(state.length, state.totals.next_key, size):
            return "full"
        return "nearly" if state.length >= _NEARLY_FULL * size else "open"

    def _copy(self, replica: Replica) -> Copy:
        standing = replica.confirmed, replica.role, self._fill(replica.state), replica.is_wanted
        return Copy(self.id, replica.state, replica.file_id, replica.members, *standing, replica.tick)


class Shelves(dict[int, Shelf]):
    """A store's disks, by id."""

    def __missing__(self, disk_id: int) -> Shelf:
        raise Refused(f"This store has no disk {disk_id:016x}.")
