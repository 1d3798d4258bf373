"""Tombstones the catalog's needles that nothing points to: released ones, abandoned uploads, and orphans."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import AbortUpload, DeleteName, ForgetReleased, RaiseKeyFloor
from hayrick.directory.directory import Directory
from hayrick.errors import Error, NotFound, PreconditionFailed, unwrap
from hayrick.host import Host
from hayrick.limits import UPLOAD_SILENCE_S_MAX
from hayrick.model import SECOND_NS, batched
from hayrick.objects.committer import Committer
from hayrick.objects.intents import Intents
from hayrick.objects.meta import decode_head_meta, decode_size_meta
from hayrick.objects.walks import dead_among, fronts_since, pages_of_released
from hayrick.volume.needle import HEAD, OWNED, SIZE, Needle

logger = logging.getLogger(__name__)

_STEP = 1000


class Collector:
    def __init__(
        self, host: Host, directory: Directory, catalog: Catalog, committer: Committer, intents: Intents
    ) -> None:
        self._host = host
        self._directory = directory
        self._catalog = catalog
        self._committer = committer
        self._intents = intents

    def run_once(self) -> None:
        for upload in self._catalog.uploads_silent_since(self._host.now_ns() - UPLOAD_SILENCE_S_MAX * SECOND_NS):
            self._committer.commit_one(AbortUpload(upload))
        self.delete_expired_names()
        self.empty_queue()
        self.sweep_after_unclean_stops()

    def delete_expired_names(self) -> None:
        """Reads pass over them on time without this; it is what frees their space."""
        while expired := self._catalog.expired(_STEP):
            for outcome in self._committer.commit([DeleteName(*each, has_expired=True) for each in expired]):
                if not isinstance(outcome, PreconditionFailed):  # That one was overwritten meanwhile.
                    unwrap(outcome)

    def empty_queue(self) -> None:
        for released in pages_of_released(self._catalog):
            if dead := self._committer.bury(released):
                self._committer.commit_one(ForgetReleased(dead))

    def sweep(self, volume_id: int, since_ns: int = 0) -> bool:
        """Tombstones a volume's unclaimed needles that are no older than `since_ns`. False if some remain."""
        key_floor = self._directory.key_count(volume_id)
        recent = partial(fronts_since, self._directory, volume_id, key_floor, since_ns)
        if not any(self.unclaimed(recent())):
            return True
        if self._directory.stray_volume_ids():  # Its heads, and the pieces that they list, only look unclaimed.
            return False
        # Absence proves nothing while a commit could still arrive. The floor refuses any that does.
        self._committer.commit_one(RaiseKeyFloor(volume_id, key_floor))
        done = True
        for orphans in batched(self.unclaimed(recent()), _STEP):
            done &= len(self._committer.bury(orphans)) == len(orphans)
        return done

    def is_orphan(self, needle: Needle) -> bool:
        """For a report. Only a sweep can be sure."""
        is_due = 0 < needle.expires_ns <= self._host.now_ns()
        if is_due or self._is_claimed(needle) or self._catalog.is_released(needle.address):
            return False
        return not dead_among(self._directory, [needle.address])

    def unclaimed(self, needles: Iterable[Needle]) -> Iterator[bytes]:
        return (needle.address for needle in needles if needle.flags & OWNED and not self._is_claimed(needle))

    def _is_claimed(self, needle: Needle) -> bool:
        if needle.flags & SIZE:
            size = decode_size_meta(needle.meta)
            return needle.address in self._catalog.sizes_of(size.bucket, size.name).values()
        if not needle.flags & HEAD:
            return self._catalog.has_piece(needle.address)
        meta = decode_head_meta(needle.meta)
        return self._catalog.head_of(meta.bucket, meta.name) == needle.address

    def sweep_after_unclean_stops(self) -> None:
        self._intents.sweep_abandoned(self._directory.volume_ids, self.try_sweep)

    def try_sweep(self, volume_id: int, since_ns: int = 0) -> bool:
        try:
            return self.sweep(volume_id, since_ns)
        except NotFound:  # The volume was given up on.
            return True
        except (Error, OSError) as error:
            logger.debug("A sweep for orphans must wait: %s", error)
            return False
