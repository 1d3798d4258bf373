"""A store's side of reads."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from hayrick.errors import Corrupt, Error, NotFound, Unavailable, WouldBlock
from hayrick.host import Host
from hayrick.model import SECOND_NS, Bytes
from hayrick.node import messages
from hayrick.node.messages import Cold, Failure, Found, Listed, PastTheEnd, Pinned, Want
from hayrick.node.shelf import Shelf, Shelves
from hayrick.volume.address import unpack_address
from hayrick.volume.announcing import announce_alone, runs_of
from hayrick.volume.needle import Log, Needle
from hayrick.volume.scan import FRONT_GUESS_BYTES
from hayrick.volume.tailing import Stretch, read_stretch
from hayrick.volume.volume import Place, read_place

_PINNED_NS = 15 * SECOND_NS
_DESCRIPTORS_PER_PIN = 3  # The log, and the mark that it reports damage to.
_PROBED_KEYS = 64
_KNOWN_BAD_MAX = 64
_PROBED_BYTES = 1 << 16
_COLD = Failure.of(Cold("The needle is not in memory."))


class Reading:
    def __init__(self, host: Host, shelves: Shelves) -> None:
        self._host = host
        self._shelves = shelves
        self._known_bad: deque[tuple[int, int]] = deque(maxlen=_KNOWN_BAD_MAX)  # volume, key
        self._pinned: dict[int, tuple[Log, int]] = {}  # Files that long reads are using, even after a compaction.
        self._pinned_max = host.disk.descriptor_limit() // 8 // _DESCRIPTORS_PER_PIN

    def read(self, call: messages.Read) -> list[Found | Failure]:
        """All misses are announced before any is waited for."""
        outcomes: list[Found | Failure] = []
        misses: list[int] = []
        places: list[Place] = []
        left = call.total_max
        for at, want in enumerate(call.wants):
            if left <= 0:
                break
            outcomes.append(outcome := self._found(want, call.bytes_max, wait=False))
            if isinstance(outcome, Found):
                left -= len(outcome.record)
            elif outcome is _COLD and call.wait:
                misses.append(at)
                with suppress(Error):  # The read will say why.
                    place = self._place(want, wait=True)
                    left -= min(place[2], call.bytes_max)
                    if self._shelves[want.disk].store.is_crowded:
                        announce_alone(place, call.bytes_max)
                    else:
                        places.append(place)
        for run in runs_of(places, call.bytes_max):
            run.announce()
        for at in misses:
            outcomes[at] = self._found(call.wants[at], call.bytes_max, wait=True)
        return outcomes

    def locate(self, wants: Sequence[Want]) -> list[Pinned | Failure]:
        outcomes: list[Pinned | Failure] = []
        for want in wants:
            try:
                log, offset, length = self._place(want, wait=True)
                outcomes.append(Pinned((self._pin(log), offset, length)))
            except Error as error:
                outcomes.append(self._failure(want, error))
        return outcomes

    def read_range(self, call: messages.ReadRange) -> Bytes:
        try:
            needle = self._needle(call.want, FRONT_GUESS_BYTES, wait=True)
            if needle.time_ns != call.time_ns:
                raise Unavailable("The blob was replaced and compacted away during the read.")
            self._pin(needle.log)
            return needle.read(call.start, call.stop)
        except Error as error:
            raise self._failure(call.want, error).error() from None

    def fronts(self, call: messages.Fronts) -> Listed:
        shelf = self._shelves[call.disk]
        volume = shelf.serving(call.volume, call.stamp)
        damaged: list[int] = []
        view, (position, _) = volume.snapshot()
        needles = list(volume.fronts(range(*call.keys), damaged.append))
        if any(needle.log.superblock.file_id != view.file_id for needle in needles):
            return self.fronts(call)  # A compaction ended meanwhile.
        if damaged:
            shelf.suspect(call.volume)
        fronts = [(needle.offset, memoryview(needle.record)[: needle.data_start]) for needle in needles]
        return Listed(view.file_id, position.totals.next_key, fronts, damaged)

    def tail(self, call: messages.Tail) -> Stretch:
        shelf = self._shelves[call.disk]
        stretch = read_stretch(shelf.serving(call.volume, call.stamp), call.reach)
        if stretch.has_damage:
            shelf.suspect(call.volume)
        return stretch

    def probe(self, shelf: Shelf) -> None:
        """Reads a needle of some volume from the disk itself, past the page cache."""
        if not (volume_ids := list(shelf.replicas)):
            return
        draw = self._host.random_id
        volume = shelf.volume(volume_ids[draw() % len(volume_ids)])
        view, (position, _) = volume.snapshot()
        key_count = position.totals.next_key
        first = draw() % max(1, key_count)
        for key in range(first, min(first + _PROBED_KEYS, key_count)):
            try:
                if (volume.id, key) not in self._known_bad:  # Meeting it again says nothing new about the disk.
                    log, offset, length = volume.locate(key)
                    log.file.forget(min(length, _PROBED_BYTES), offset)
                    needle = log.needle_at(offset, FRONT_GUESS_BYTES)
                    needle.read(0, min(needle.size, _PROBED_BYTES))
                    return
            except NotFound:
                continue
            except Corrupt:
                self._known_bad.append((volume.id, key))
                shelf.suspect(volume.id)
                raise
        view.log.file.forget(FRONT_GUESS_BYTES, 0)
        view.log.read_exactly(FRONT_GUESS_BYTES, 0)

    def unpin_idle(self) -> None:
        now_ns = self._host.steady_ns()
        self._pinned = {at: pin for at, pin in list(self._pinned.items()) if now_ns - pin[1] < _PINNED_NS}

    def _found(self, want: Want, bytes_max: int, wait: bool) -> Found | Failure:
        try:
            needle = self._needle(want, bytes_max, wait)
        except WouldBlock:
            return _COLD
        except Error as error:
            return self._failure(want, error)
        log, end = needle.log, needle.data_start + needle.size
        if want.pin or len(needle.record) < end:
            self._pin(log)
        return Found(log.superblock.file_id, needle.offset, memoryview(needle.record)[:end])

    def _needle(self, want: Want, bytes_max: int, wait: bool) -> Needle:
        _, key, cookie = unpack_address(want.address)
        return read_place(self._place(want, wait), key, cookie, bytes_max, wait)

    def _place(self, want: Want, wait: bool) -> Place:
        volume_id, key, _ = unpack_address(want.address)
        volume = self._shelves[want.disk].serving(volume_id, want.stamp, wait)
        if want.pin:
            file_id, offset, length = want.pin
            pinned = self._pinned.get(file_id)
            log = pinned[0] if pinned else volume.log
            if log.superblock.file_id == file_id:
                return log, offset, length
        return volume.locate(key, wait)

    def _pin(self, log: Log) -> int:
        """A read whose file is not kept goes by its key, and fails only if that was changed and compacted away."""
        file_id = log.superblock.file_id
        if file_id in self._pinned or len(self._pinned) < self._pinned_max:
            self._pinned[file_id] = log, self._host.steady_ns()
        return file_id

    def _failure(self, want: Want, error: Error) -> Failure:
        volume_id, key, _ = unpack_address(want.address)
        if isinstance(error, Corrupt):
            self._shelves[want.disk].suspect(volume_id)
        elif isinstance(error, NotFound):
            replica = self._shelves[want.disk].replicas.get(volume_id)
            if replica is None or key >= replica.state.totals.next_key:
                error = PastTheEnd(str(error))
        return Failure.of(error)
