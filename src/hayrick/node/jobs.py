"""Long work on one copy. The leader asks for each step, so it sets the pace, and a job that it forgets just ends."""

import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from hayrick.errors import Corrupt, Error, Unavailable, disk_errors
from hayrick.host import Host
from hayrick.model import SECOND_NS
from hayrick.node import messages
from hayrick.node.checking import check
from hayrick.node.links import Links
from hayrick.node.messages import Peer, Progress, Refused, Verdict, Work
from hayrick.node.shelf import Shelf
from hayrick.node.sources import donors
from hayrick.volume.audit import IndexMismatch, Step
from hayrick.volume.compaction import Rewrite, remove_drafts
from hayrick.volume.expiry import expire
from hayrick.volume.mending import mend
from hayrick.volume.volume import Volume

_IDLE_NS_MAX = 120 * SECOND_NS
_SLICE_NS = SECOND_NS // 5
_WRITTEN = Step(0, 0)  # From a rewrite whose new file has caught up.

Steps = Generator[Step, None, Verdict]


@dataclass
class _Job:
    steps: Steps
    used_ns: int
    place: tuple[int, int]  # disk, volume
    is_rewrite: bool
    turn: threading.Lock = field(default_factory=threading.Lock)


class Jobs:
    def __init__(self, host: Host, links: Links) -> None:
        self._host = host
        self._links = links
        self._jobs: dict[int, _Job] = {}
        self._rewrites: dict[tuple[int, int], tuple[Rewrite, int]] = {}  # With the generation that it began under.

    def advance(self, shelf: Shelf, call: messages.Advance) -> Progress:
        """A rewrite lives on after its verdict, until its file is stamped or the job is dropped."""
        place, now_ns = (call.disk, call.volume), self._host.steady_ns
        if not call.cost_min:
            self._drop(call.job)
            return Progress(0, 0)
        if work := call.work:
            is_rewrite = work.kind == "rewrite"
            for number, other in list(self._jobs.items()):
                if is_rewrite and other.is_rewrite and other.place == place:  # Both would write the same file.
                    self._drop(number)
            self._jobs[call.job] = _Job(self._steps(shelf, shelf.volume(call.volume), work), 0, place, is_rewrite)
        if (job := self._jobs.get(call.job)) is None:
            raise Refused("The store has lost track of the job. It was restarted, or left waiting for too long.")
        offset = cost = 0
        with job.turn, disk_errors("work on a volume"):
            job.used_ns = began_ns = now_ns()
            try:
                while cost < call.cost_min and now_ns() - began_ns < _SLICE_NS:
                    step = next(job.steps)
                    offset, cost = step.offset, cost + step.cost
                    if step is _WRITTEN:
                        return Progress(0, cost, Verdict(file_id=self._rewrites[place][0].log.superblock.file_id))
            except StopIteration as end:
                self._jobs.pop(call.job, None)
                shelf.observe(call.volume, urgent=True)
                return Progress(offset, cost, end.value or Verdict())
            except Exception:  # Its generator has ended, and must not pass for one that succeeded.
                self._jobs.pop(call.job, None)
                with suppress(Error):
                    shelf.observe(call.volume, urgent=True)
                raise
        return Progress(offset, cost)

    def rewrite(self, shelf: Shelf, volume: Volume, file_id: int) -> Rewrite:
        rewrite, generation = self._rewrites.get((shelf.id, volume.id), (None, 0))
        if not rewrite or rewrite.log.superblock.file_id != file_id or generation != volume.mark.generation[0]:
            raise Refused(f"Volume {volume.name} has no such file. It was replaced meanwhile.")
        for job in list(self._jobs.values()):
            if job.is_rewrite and job.place == (shelf.id, volume.id):
                job.used_ns = self._host.steady_ns()
        return rewrite

    def take_rewrite(self, shelf: Shelf, volume: Volume, file_id: int) -> Rewrite:
        rewrite = self.rewrite(shelf, volume, file_id)
        del self._rewrites[shelf.id, volume.id]
        return rewrite

    def volumes_in_use(self, shelf: Shelf) -> set[int]:
        return {job.place[1] for job in list(self._jobs.values()) if job.place[0] == shelf.id}

    def drop_idle(self) -> None:
        for number, job in list(self._jobs.items()):
            if job.used_ns and self._host.steady_ns() - job.used_ns > _IDLE_NS_MAX:
                self._drop(number)

    def close(self) -> None:
        for number in list(self._jobs):
            self._drop(number)

    def _drop(self, number: int) -> None:
        if job := self._jobs.pop(number, None):
            with job.turn:
                job.steps.close()

    def _steps(self, shelf: Shelf, volume: Volume, work: Work) -> Steps:
        match work.kind:
            case "check":
                return (yield from check(volume, work.digest_bytes))
            case "mend":
                yield from self._mend(volume, work.peers)
                return Verdict()
            case "expire":
                return Verdict((yield from expire(self._host, volume)))
            case "rewrite":
                return (yield from self._rewrite(shelf, volume, work.peers))

    def _mend(self, volume: Volume, peers: list[Peer]) -> Generator[Step, None, None]:
        view, (position, _) = volume.snapshot()
        others = cache(lambda: donors(self._links, peers, view.log, position))
        try:
            yield from mend(volume, others)
        except Error:
            volume.mark.set_suspect()  # So that a scrub comes back to it.
            raise

    def _rewrite(self, shelf: Shelf, volume: Volume, peers: list[Peer]) -> Steps:
        place = shelf.id, volume.id
        try:
            new_bytes = shelf.replica(volume.id).state.bytes_to_compact
            shelf.space.check_may_replace(volume.id, new_bytes)
            shelf.space.free_ballast_for(new_bytes)
            try:
                generation, rewrite = volume.mark.generation[0], Rewrite(self._host, volume, is_replicated=bool(peers))
                yield from rewrite.copy(refuses_damage=True)
            except (Corrupt, IndexMismatch) as error:
                if isinstance(error, IndexMismatch):
                    volume.rebuild_index()
                yield from self._mend(volume, peers)  # Raises unless what is left is lost in every copy.
                generation, rewrite = volume.mark.generation[0], Rewrite(self._host, volume, is_replicated=bool(peers))
                yield from rewrite.copy()
            self._rewrites[place] = rewrite, generation
            while True:
                yield _WRITTEN
                yield from rewrite.catch_up()
        except IndexMismatch:
            raise Unavailable(f"Volume {volume.name} reads differently each time; its disk is failing.") from None
        finally:
            self._rewrites.pop(place, None)
            with suppress(Error), volume.locked():  # Not while a stamp is putting them in place.
                remove_drafts(self._host, volume.files)
