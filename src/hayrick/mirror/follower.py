"""Follows a source in rounds, so that at every moment each name that the mirror lists can be read.

1. Ask the source for its last edit, and then for the lengths of its logs.
2. Copy the logs up to those lengths. All that the edits claim is here now, unless it left a hole.
3. Apply the edits. After a hole, that waits for a round which meets none, and goes to the last edit in one commit: by
   then the hole's needle has been released.
4. Do the deletes that earlier rounds deferred. Their releases came before this round's last edit.

An image stands in for the edits at first, and whenever they are gone. It is fetched before step 1 and loaded in step 3.
"""

import logging
from collections.abc import Generator, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from msgspec.structs import replace

from hayrick.catalog.apply import REFUSED
from hayrick.catalog.edits import ChangeRecord, ForgetDeferred, InheritPhotoSizes
from hayrick.catalog.image import Cover, EditMark, Image
from hayrick.catalog.image_folder import chunks_of
from hayrick.delivery import DEFAULT_DELIVERY
from hayrick.errors import Conflict, Error, Unavailable, disk_errors
from hayrick.feed.questions import AskCover, AskStanding, Standing
from hayrick.mirror.edits import Span, next_span
from hayrick.mirror.progress import Forked, Progress
from hayrick.mirror.source import Source
from hayrick.mirror.tailer import Tailer
from hayrick.mirroring import Following
from hayrick.model import SECOND_NS
from hayrick.objects.box import Box
from hayrick.topology import MODE_ID
from hayrick.volume.address import volume_name

logger = logging.getLogger(__name__)

_SAVE_EVERY_NS = SECOND_NS
_RETRY_EVERY_NS = 60 * SECOND_NS
_REST_S, _REST_S_PER_VOLUME = 0.1, 0.0005  # Each round makes the source look at all its volumes.
_LEVEL: dict[str, Any] = {"trouble": "", "edits_behind": 0, "bytes_behind": 0, "has_holes": False, "prunes": False}
_WAYS_ON = (
    "`hayrick mirror follow` makes this mirror the same again, and drops what the source no longer has; "
    "`hayrick mirror promote` keeps it."
)


class Follower:
    """It goes on from what the catalog says, and fails once anyone else has changed that. Then make another."""

    def __init__(self, box: Box, source: Source, state: Following, spool_folder: Path) -> None:
        self.rest_s = 0.0  # Until the next round.
        self._box = box
        self._catalog = box.catalog
        self._feed = source.feed
        self._spool_folder = spool_folder
        self._progress = Progress(box.catalog, state)
        self._tailer = Tailer(box, source, self._progress)
        self._save = self._progress.save
        self._shown_ns = self._retried_ns = 0
        self._is_ready_for_image = False
        self._image: Image | None = None

    @property
    def state(self) -> Following:
        return self._progress.state

    def round(self) -> Generator[None, None, None]:
        """Yields wherever it may be stopped."""
        try:
            yield from self._round()
        except Forked:
            self._hold("The source was put back from a copy.", reuses_keys=True)

    def note_trouble(self, error: Error) -> None:
        if self.state.trouble != str(error):
            logger.warning("The mirror cannot follow now, and will keep trying. %s", error)
            self._save(trouble=str(error))

    def _round(self) -> Iterator[None]:
        if self.state.last_edit is None and self._is_ready_for_image and not self._image:
            yield from self._fetch_image()
        began_ns, holes = self._box.host.now_ns(), self._tailer.holes
        deferred = self._catalog.cluster.last_deferred()
        standing = self._feed.ask(AskStanding(self.state.last_edit))
        if not self._may_follow(standing):
            return
        if (sizes := standing.photo_sizes) != self.state.photo_sizes:
            inherited = self.state.photo_sizes or DEFAULT_DELIVERY.photo_sizes
            self._save([InheritPhotoSizes(inherited, sizes)], photo_sizes=sizes)
        self.rest_s = _REST_S + _REST_S_PER_VOLUME * len(standing.extents)
        yield from self._tail_all(standing)
        self._is_ready_for_image = True
        if self.state.trouble:
            self._save(trouble="")
        if self._tailer.holes != holes or not (yield from self._apply_edits(standing.cover)):
            return
        yield from self._tidy(standing, deferred)
        if replace(self.state, **_LEVEL) != self.state or abs(began_ns - self.state.level_ns) >= _SAVE_EVERY_NS:
            self._save(level_ns=began_ns, settled_ns=standing.cover.time_ns, **_LEVEL)

    def _may_follow(self, standing: Standing) -> bool:
        cover, extents = standing.cover, standing.extents
        if self.state.source_id not in (b"", cover.cluster_id):
            raise Conflict("The source's URL now leads to another store. A mirror of that needs an empty folder.")
        if self.state.lineage is None:
            self._save(source_id=cover.cluster_id, lineage=cover.lineage)
        if cover.lineage != self.state.lineage:
            self._hold("The source was rolled back, restored or rebuilt.")
        elif not standing.has_the_edit or any(
            each and self._tailer.bytes_left(at, each) < 0 for at, each in extents.items()
        ):
            raise Forked
        elif gone := self._progress.tails.keys() - extents.keys():
            self._hold(f"The source no longer has volume {volume_name(min(gone))}.", reuses_keys=True)
        return not self.state.went_back

    def _hold(self, why: str, *, reuses_keys: bool = False) -> None:
        logger.error("%s %s", why, _WAYS_ON)
        self._save(went_back=True, reuses_keys=reuses_keys, trouble=f"{why} {_WAYS_ON}")

    def _tail_all(self, standing: Standing) -> Iterator[None]:
        """A volume that fails holds up the edits, but not the other volumes."""
        has_names = bool(self._image) or not self._box.directory.mode().is_filling
        failure: Error | None = None
        self._shown_ns = self._box.host.now_ns()
        for volume_id, extent in standing.extents.items():
            try:
                if extent is None:
                    raise Unavailable(f"The source cannot read its volume {volume_name(volume_id)}.")
                for _ in self._tailer.tail(volume_id, extent, has_names=has_names):
                    self._show_progress(standing, self.state.trouble if failure else "")
                    yield
            except Error as error:
                failure = failure or error
                self._feed.ask(AskCover())  # Or each volume in turn would wait for a source that is gone.
        if failure:
            raise failure

    def _show_progress(self, standing: Standing, trouble: str) -> None:
        if abs((now_ns := self._box.host.now_ns()) - self._shown_ns) >= _SAVE_EVERY_NS:
            left = sum(self._tailer.bytes_left(at, each) for at, each in standing.extents.items() if each)
            self._save(bytes_behind=left, edits_behind=self._edits_behind(standing.cover), trouble=trouble)
            self._shown_ns = now_ns

    def _fetch_image(self) -> Iterator[None]:
        self._save(has_holes=False)  # Those so far were released before the image's edit.
        with disk_errors("keep the source's image"):
            spool = TemporaryFile(dir=self._spool_folder)  # noqa: SIM115
            next(chunks := _read_back(spool))
            for chunk in self._feed.image():
                spool.write(chunk)
                yield
            self._image = Image(chunks, "The source's image")

    def _apply_edits(self, cover: Cover) -> Generator[None, None, bool]:
        """Gives whether they are all applied."""
        while self._image or (self.state.last_edit and self._edits_behind(cover)):
            image, self._image = self._image, None
            if not self._apply_some(cover, image):
                logger.info("The mirror starts again from an image of its source.")
                self._save(last_edit=None)
            yield
        return bool(self.state.last_edit)

    def _apply_some(self, cover: Cover, image: Image | None) -> bool:
        """False if only a newer image can bring the names up to date."""
        if image and (image.cover.cluster_id, image.cover.lineage) != (cover.cluster_id, cover.lineage):
            return False
        mark = image.cover.last_edit if image else EditMark(*self.state.last_edit or ())
        has_holes = self.state.has_holes
        span = Span([], mark) if image and not has_holes else next_span(self._feed, cover, mark, to_the_end=has_holes)
        if span is None:
            return False
        edits = [ChangeRecord(MODE_ID, {"is_filling": False}), *span.edits] if image else span.edits
        left = cover.last_edit.number - span.end.number
        try:
            self._save(
                edits, image.pages() if image else None, last_edit=tuple(span.end), has_holes=False, edits_behind=left
            )
        except Conflict as error:
            self._progress.check_unchanged()
            if error.code != REFUSED:
                raise
            logger.error("The mirror's catalog differs from its source's. %s", error)
            return False
        if image:
            logger.info("The mirror has the source's names as of its edit %d.", span.end.number)
        return True

    def _tidy(self, standing: Standing, last_deferred: int) -> Iterator[None]:
        catalog, tailer = self._catalog, self._tailer
        for volume_id, keys in catalog.cluster.deferred(last_deferred):
            yield from tailer.bury(volume_id, keys)
        if last_deferred:
            self._save([ForgetDeferred(last_deferred)])
        for volume_id in catalog.volume_ids() if self.state.prunes else ():
            extent = standing.extents.get(volume_id)
            yield from tailer.prune(volume_id, extent.next_key if extent else 0)
        if abs((now_ns := self._box.host.now_ns()) - self._retried_ns) >= _RETRY_EVERY_NS:
            self._retried_ns = now_ns
            yield from tailer.retry_unreadable()

    def _edits_behind(self, cover: Cover) -> int:
        return cover.last_edit.number - (self.state.last_edit or (0,))[0]


def _read_back(spool: IO[bytes]) -> Iterator[bytes]:
    """After a first, empty chunk. From then on, dropping this closes the file."""
    with spool, disk_errors("read the source's image"):
        yield b""
        spool.seek(0)
        yield from chunks_of(spool)
