"""Copies what is new in the source's logs into this store's volumes, under the same ids.

A blob's delete is repeated at once. That of a catalog's needle is deferred, since names here may still point to it.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from hayrick.catalog.edits import DeferDeletes
from hayrick.feed.questions import AskNeedles, AskStretch, Needles
from hayrick.mirror.progress import Forked, Progress
from hayrick.mirror.source import Source
from hayrick.mirroring import Tail
from hayrick.model import batched
from hayrick.objects.box import Box
from hayrick.volume.address import volume_name
from hayrick.volume.changes import Bury, Graft
from hayrick.volume.needle import OWNED, Needle
from hayrick.volume.superblock import LOG_START
from hayrick.volume.tailing import STRETCH_KEYS, UNKNOWN_TIME, Extent, Reach, Stretch

logger = logging.getLogger(__name__)


class Tailer:
    """A stretch may be read twice, since tails are saved only now and then. It is then found to be applied."""

    def __init__(self, box: Box, source: Source, progress: Progress) -> None:
        self._box = box
        self._directory = box.directory
        self._source = source
        self._progress = progress
        self._unreadable: defaultdict[int, set[int]] = defaultdict(set)
        self.holes = 0  # Keys that were dead and compacted away before they could be copied.

    def bytes_left(self, volume_id: int, extent: Extent) -> int:
        """Negative if the source has less of that file than it once had."""
        return extent.length - self._tail_in(volume_id, extent).length if extent.next_key else 0

    def tail(self, volume_id: int, extent: Extent, *, has_names: bool) -> Iterator[None]:
        """Another file of the volume is read from its start, which compares every live key."""
        if not self.bytes_left(volume_id, extent):
            return
        if not self._box.catalog.has_volume(volume_id):
            self._progress.check_unchanged()
            self._box.make_volume(volume_id)
        tail, key_count = self._tail_in(volume_id, extent), self._directory.key_count(volume_id)
        self._check_history(any(self._directory.fronts(volume_id, range(extent.next_key, key_count))))
        reach = Reach(extent, tail.length, (tail.last_offset, tail.last_time_ns), key_count, has_names)
        coming = self._source.ask_ahead(AskStretch(self._progress.lineage, volume_id, reach))
        while reach.start < extent.length:
            stretch, known_keys = coming(), reach.known_keys
            self._check_history(stretch.is_forked)
            mentioned = [graft.key for graft in stretch.grafts] + stretch.stillborn + stretch.deleted
            next_key = extent.next_key if stretch.end >= extent.length else max(mentioned, default=-1) + 1
            reach = replace(reach, start=stretch.end, last=stretch.last, known_keys=max(known_keys, next_key))
            if reach.start < extent.length:
                coming = self._source.ask_ahead(AskStretch(self._progress.lineage, volume_id, reach))
            yield from self._renew(volume_id, {key: at for key, at in stretch.versions.items() if key < known_keys})
            yield from self._add(volume_id, range(known_keys, next_key), stretch, has_names)
            self._delete(volume_id, stretch.deleted, has_names)
            self._progress.advance(volume_id, Tail(extent.file_id, stretch.end, *stretch.last))
            yield

    def retry_unreadable(self) -> Iterator[None]:
        """The source's trouble with a needle may have passed."""
        for volume_id in list(self._unreadable):
            yield from self._renew(volume_id, dict.fromkeys(self._unreadable[volume_id], UNKNOWN_TIME))

    def bury(self, volume_id: int, keys: Iterable[int]) -> Iterator[None]:
        """For the catalog's needles, which are never in the cache."""
        for some in batched(keys, STRETCH_KEYS):
            self._write(volume_id, [Bury(some)])
            yield

    def prune(self, volume_id: int, next_key: int) -> Iterator[None]:
        """Deletes all from that key on, which the source has never given out."""
        for keys in batched(range(next_key, self._directory.key_count(volume_id)), STRETCH_KEYS):
            self._delete(volume_id, keys, has_names=False)
            yield

    def _tail_in(self, volume_id: int, extent: Extent) -> Tail:
        tail = self._progress.tails.get(volume_id)
        return tail if tail and tail.file_id == extent.file_id else Tail(extent.file_id, LOG_START)

    def _check_history(self, differs: bool) -> None:
        if differs and not self._progress.state.prunes:
            raise Forked

    def _add(self, volume_id: int, keys: range, stretch: Stretch, has_names: bool) -> Iterator[None]:
        """In the order of the keys, so that a crash leaves none out."""
        carried, stillborn = {graft.key: graft for graft in stretch.grafts}, set(stretch.stillborn)
        while page := keys[:STRETCH_KEYS]:
            missing = [key for key in page if key not in carried and key not in stillborn]
            found = self._fetch(volume_id, missing)
            if found.count < len(missing):
                page = range(page.start, missing[found.count])
            if found.dead and has_names:
                self.holes += len(found.dead)
                self._progress.save(has_holes=True)
            dead = [key for key in page if key in stillborn] + found.dead if stillborn else found.dead
            self._write(
                volume_id, [*(carried[key] for key in page if key in carried), *found.grafts, Bury(dead, page.stop)]
            )
            if keys := keys[len(page) :]:
                yield

    def _renew(self, volume_id: int, versions: dict[int, int]) -> Iterator[None]:
        """Takes the source's present version of each key that differs, even if it is older or was deleted here."""
        here = {key: each for key, each in self._directory.fronts_among(volume_id, sorted(versions)).items() if each}
        times = {key: needle.time_ns for key, needle in here.items()}
        keys = sorted(key for key, time_ns in versions.items() if times.get(key) != time_ns)
        while keys:
            found = self._fetch(volume_id, keys[:STRETCH_KEYS])
            newer = [each for each in found.grafts if each.time_ns != times.get(each.key)]
            self._check_history(any(each.key in here and each.cookie != here[each.key].cookie for each in newer))
            self._write(volume_id, [replace(each, replaces_ns=times.get(each.key, 0)) for each in newer])
            self._invalidate(here[each.key] for each in newer if each.key in here)
            keys = keys[found.count :]
            yield

    def _delete(self, volume_id: int, keys: list[int], has_names: bool) -> None:
        fronts = self._directory.fronts_among(volume_id, sorted(set(keys)))
        deferred = {key for key, needle in fronts.items() if has_names and (needle is None or needle.flags & OWNED)}
        if deferred:
            self._progress.save([DeferDeletes(volume_id, sorted(deferred))])
        if at_once := [key for key in fronts if key not in deferred]:
            self._write(volume_id, [Bury(at_once)])
            self._invalidate(fronts[key] for key in at_once)

    def _invalidate(self, needles: Iterable[Needle | None]) -> None:
        self._box.cache.invalidate(each.address for each in needles if each and not each.flags & OWNED)

    def _fetch(self, volume_id: int, keys: list[int]) -> Needles:
        if not keys:
            return Needles(0, [], [])
        found = self._source.feed.ask(AskNeedles(self._progress.lineage, volume_id, keys))
        answered, unreadable = {*found.dead, *(each.key for each in found.grafts)}, self._unreadable[volume_id]
        unreadable -= answered
        if lost := set(keys[: found.count]) - answered - unreadable:
            logger.error("The source cannot read %d needles of volume %s.", len(lost), volume_name(volume_id))
            unreadable |= lost
        return found

    def _write(self, volume_id: int, changes: Sequence[Graft | Bury]) -> None:
        if changes:
            self._progress.check_unchanged()  # The answer may have been long in coming, and the mirror promoted since.
            self._directory.graft(volume_id, changes)
