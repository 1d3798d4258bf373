"""Replication: the primary orders a batch, and it is acknowledged once every member has synced it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from hayrick.errors import Error, NoSpace, Unavailable
from hayrick.host import Host
from hayrick.model import SECOND_NS
from hayrick.node import messages
from hayrick.node.changes import from_wire
from hayrick.node.links import Links, Pending, allowing_for
from hayrick.node.messages import Failure, Refused, Stored
from hayrick.node.replica import Replica
from hayrick.node.shelf import Shelf, Shelves
from hayrick.volume.address import volume_name
from hayrick.volume.batch import Batch, Laid, RelayedBatch
from hayrick.volume.changes import Change, Delete, Outcome, Receipt, VolumeFull, drafts_in
from hayrick.volume.mark import Note
from hayrick.volume.needle import OWNED, Draft, Log
from hayrick.volume.position import Position
from hayrick.volume.scan import FRONT_GUESS_BYTES
from hayrick.volume.superblock import Superblock

logger = logging.getLogger(__name__)

_CROWDED_NS = 2 * SECOND_NS  # By then the leader has closed the volume.


class Writing:
    def __init__(self, host: Host, shelves: Shelves, links: Links) -> None:
        self._host = host
        self._shelves = shelves
        self._links = links
        self.answer_s = 6.0

    def append(self, call: messages.Append) -> list[Stored | Failure]:
        shelf = self._shelves[call.disk]
        replica = shelf.replica(call.volume)
        if replica.role != "leads" or replica.confirmed < call.stamp:
            self.nudge(messages.Nudge(call.disk, call.volume, call.stamp))
            raise _not_leading(call.volume)
        stamp = replica.confirmed
        outcomes = self._append(shelf, replica, [from_wire(change) for change in call.changes])
        shelf.observe(call.volume)
        # Another's failed batch may have left a delete here alone, so "not found" would promise too much.
        is_sure = replica.role == "leads" and replica.confirmed == stamp
        return [
            Stored(each.address, each.time_ns)
            if isinstance(each, Receipt)
            else Failure.of(each if is_sure or isinstance(each, Unavailable | NoSpace) else _not_leading(call.volume))
            for each in outcomes
        ]

    def follow(self, call: messages.Follow) -> bool:
        shelf, laid = self._shelves[call.disk], call.laid
        replica, volume = shelf.replica(call.volume), shelf.volume(call.volume)
        has_room = shelf.has_room(len(laid.data))
        if not has_room:
            shelf.space.free_ballast_for()
        try:
            with volume.locked() as (view, (position, failed)):
                stamp = laid.totals.stamp
                if failed or not volume.mark.fence == replica.confirmed == position.totals.stamp == stamp:
                    raise Refused(f"A copy of volume {volume.name} is no longer under that stamp.")
                if (view.file_id, position.length) != (call.file_id, laid.start):
                    raise Refused(f"A copy of volume {volume.name} is not level with its primary.")
                for offset in laid.carried:
                    _in_memory(view.log, laid.start, laid.data).needle_at(offset, FRONT_GUESS_BYTES).data()
                end = view.commit(RelayedBatch(view.log, position, laid), shelf.space.volume_bytes)
                shelf.note(volume, view, Note(end))
        except Error:
            shelf.observe(call.volume)
            raise
        shelf.store.note_written(call.volume)
        return has_room

    def nudge(self, call: messages.Nudge) -> None:
        shelf = self._shelves[call.disk]
        replica = shelf.replica(call.volume)
        if replica.state.totals.stamp <= call.stamp and not replica.is_wanted and replica.role == "follows":
            replica.is_wanted = True
            shelf.touch(replica, urgent=True)

    def bury_disowned(self, shelf: Shelf) -> None:
        for replica in list(shelf.replicas.values()):
            if replica.disowned and replica.role == "leads":
                deletes, replica.disowned = replica.disowned, []
                outcomes = self._append(shelf, replica, deletes)
                replica.disowned += [
                    d for d, end in zip(deletes, outcomes, strict=True) if isinstance(end, Unavailable)
                ]
                shelf.observe(replica.state.id)

    @contextmanager
    def relay(self, disk: int, superblock: Superblock, batch: Batch, end: Position) -> Iterator[Callable[[], None]]:
        """Runs under the volume's lock, around the primary's own write and sync."""
        shelf = self._shelves[disk]
        replica = shelf.replica(superblock.volume_id)
        if replica.role != "leads":
            raise _not_leading(superblock.volume_id)
        sent: list[Pending[bool]] = []

        def send() -> None:
            if replica.followers:
                laid = Laid.of(batch, end)
                timeout_s = allowing_for(len(laid.data), self.answer_s)
                for url, follower in replica.followers:
                    call = messages.Follow(follower, superblock.volume_id, superblock.file_id, laid)
                    sent.append(self._links.begin(url, call, timeout_s))

        is_durable = False
        try:
            yield send
            is_durable = True
        finally:
            answers = [pending.result() for pending in sent]
            failures = [answer for answer in answers if isinstance(answer, Error)]
            if failures or (sent and not is_durable):
                self._give_up(shelf, replica, batch)
        if failures:
            logger.warning("Volume %s needs a new stamp. %s", volume_name(superblock.volume_id), failures[0])
            raise Unavailable(f"The write did not reach every copy, and may or may not be stored. {failures[0]}")
        if not all(answers):
            replica.crowded_until_ns = self._host.steady_ns() + _CROWDED_NS

    def _give_up(self, shelf: Shelf, replica: Replica, batch: Batch) -> None:
        """The logs may differ now, and only a new stamp can make them one again."""
        replica.step_down()
        replica.is_wanted = True
        shelf.touch(replica, urgent=True)
        if not batch.has_grafts:  # Their ids are known: the source gave them out.
            replica.disowned += _new_needles(batch)

    def _append(self, shelf: Shelf, replica: Replica, changes: Sequence[Change]) -> list[Outcome]:
        volume = shelf.volume(replica.state.id)

        def write() -> list[Outcome]:
            return shelf.store.append(volume, changes)

        if not (drafts := drafts_in(changes)):
            shelf.space.free_ballast_for()
            return write()
        if replica.crowded_until_ns > self._host.steady_ns():
            return [NoSpace(f"A disk with a copy of volume {volume.name} is full.")] * len(changes)
        outcomes = shelf.room.if_they_fit(volume.id, drafts, write, rolls_over=isinstance(changes[0], Draft))
        if isinstance(outcomes[-1], VolumeFull) and not isinstance(changes[-1], Draft):
            return [_not_leading(volume.id) if isinstance(each, VolumeFull) else each for each in outcomes]
        return outcomes


def _not_leading(volume_id: int) -> Refused:
    return Refused(f"Volume {volume_name(volume_id)} takes no writes until its copies have a new stamp.")


def _in_memory(log: Log, start: int, data: memoryview) -> Log:
    return Log(log.file, log.superblock, read=lambda length, at: data[at - start : at - start + length])


def _new_needles(batch: Batch) -> list[Delete]:
    log = _in_memory(batch.log, batch.start.length, memoryview(b"".join(batch.parts)))
    needles = (
        log.needle_at(at, FRONT_GUESS_BYTES) for key, (at, _) in batch.placed.items() if key not in batch.replaced
    )
    return [Delete(needle.address, owned=bool(needle.flags & OWNED), sizes=0) for needle in needles]
