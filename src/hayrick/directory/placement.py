"""Gives this process a volume of its own for new needles, so that writers do not queue on one file."""

import threading
from contextlib import suppress

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import AddVolume
from hayrick.errors import Error, disk_errors
from hayrick.host.lock import Lock
from hayrick.store.local import LocalStore
from hayrick.volume.changes import is_full


class Placement:
    """The claim on a volume is only a preference: the volume's own lock keeps writers apart."""

    def __init__(self, store: LocalStore, catalog: Catalog) -> None:
        self._store = store
        self._catalog = catalog
        self._choosing = threading.Lock()
        self._claim: tuple[int, Lock] | None = None

    @property
    def current(self) -> int | None:
        claim = self._claim
        return claim[0] if claim else None

    def volume_id(self) -> int:
        if claim := self._claim:
            return claim[0]
        with self._choosing, disk_errors("choose a volume"):
            claim = self._claim or self._claim_existing() or self._claim_new()
            self.list_volume(claim[0])
            self._claim = claim
            return claim[0]

    def list_volume(self, volume_id: int, *, is_closed: bool = False) -> None:
        """Before its first id is given out, so that a lost file is an outage and never "not found"."""
        if not self._catalog.has_volume(volume_id):
            disk, folder = self._store.host.disk, self._store.folder
            disk.sync_folder(folder.current)  # Whoever created it may have stopped short of this.
            self._catalog.commit_one(AddVolume(volume_id, self._store.host.now_ns(), is_closed))

    def give_up(self, volume_id: int | None = None) -> None:
        """Drops the claim, if it is on that volume or none is named."""
        with self._choosing:
            if self._claim and volume_id in (None, self._claim[0]):
                self._claim[1].release()
                self._claim = None

    def _claim_existing(self) -> tuple[int, Lock] | None:
        folder, volume_bytes = self._store.folder, self._store.space.volume_bytes
        for volume_id in sorted(set(folder.volume_ids()) - self._catalog.closed_volume_ids()):
            if folder.volume(volume_id).log.stat().st_size < volume_bytes and (claim := self._try_claim(volume_id)):
                with suppress(Error):
                    (length, totals, gap_bytes), failed = self._store.volume(volume_id).note()
                    is_stray = totals.next_key and not self._catalog.has_volume(volume_id)  # Listing would hide that.
                    if not (failed or gap_bytes or is_stray or is_full(length, totals.next_key, volume_bytes)):
                        return claim
                claim[1].release()
        return None

    def _claim_new(self) -> tuple[int, Lock]:
        while not (claim := self._try_claim(self._store.create_volume())):
            pass  # Another process took it, and now has a volume; so this ends.
        return claim

    def _try_claim(self, volume_id: int) -> tuple[int, Lock] | None:
        lock = self._store.host.disk.lock(self._store.folder.volume(volume_id).path("claim"))
        return (volume_id, lock) if lock.acquire(wait=False) else None
