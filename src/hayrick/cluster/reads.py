"""A gateway's reads: spread over the copies, and from another copy whenever one cannot answer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count

from hayrick.catalog.catalog import Catalog
from hayrick.cluster.asking import (
    NO_HINTS,
    UNREGISTERED,
    Answer,
    Asking,
    CallFor,
    Hints,
    newer_than_the_map,
    out_of_reach,
)
from hayrick.cluster.maps import Maps
from hayrick.cluster.remote_needle import remote_needle
from hayrick.cluster.shunning import Shunning
from hayrick.errors import Error, NotFound, Unavailable, unwrap
from hayrick.model import Bytes
from hayrick.node import messages
from hayrick.node.links import Links
from hayrick.node.messages import Listed, Pin, Want
from hayrick.topology import Placement
from hayrick.volume.address import no_such_blob, volume_name
from hayrick.volume.needle import Needle
from hayrick.volume.superblock import Superblock

_FIRST_TRY_S = 1.0  # Then another copy is asked. If none answers, all are asked again with patience.
_PAGE_KEYS_MIN, _PAGE_KEYS_MAX = 64, 4096


class Reads:
    def __init__(self, catalog: Catalog, maps: Maps, links: Links, shunning: Shunning) -> None:
        self._catalog = catalog
        self._maps = maps
        self._links = links
        self._shunning = shunning
        self._turns = count()

    def needle(self, address: bytes, bytes_max: int, pin: Pin | None = None) -> Needle | Error:
        (found,) = self.needles([address], bytes_max, bytes_max, pin=pin)
        assert found is not None
        return found

    def needles(
        self,
        addresses: Sequence[bytes],
        bytes_max: int,
        total_max: int,
        wait: bool = True,
        pin: Pin | None = None,
        hints: Hints = NO_HINTS,
    ) -> list[Needle | Error | None]:
        """None where `total_max` was used up. Without `wait`, one store is asked once, for what it has in memory."""

        def call(wants: list[Want]) -> messages.Read:
            return messages.Read(wants, bytes_max, total_max, wait)

        def needle(address: bytes, answer: Answer) -> Needle:
            disk, found = answer
            superblock = Superblock(self._catalog.cluster_id, int.from_bytes(address[:8]), found.file_id, 0)
            return remote_needle(superblock, found.offset, found.record, disk, self._range)

        answers = zip(addresses, self._ask(addresses, call, pin, hints=hints, only_once=not wait), strict=True)
        return [needle(address, answer) if isinstance(answer, Answer) else answer for address, answer in answers]

    def pins(self, addresses: Sequence[bytes]) -> list[Pin | Error]:
        answers = self._ask(addresses, messages.Locate)
        return [each.value.pin if isinstance(each, Answer) else each or no_such_blob() for each in answers]

    def key_count(self, volume_id: int) -> int:
        return next(self._listings(volume_id, range(0))).next_key

    def fronts(self, volume_id: int, keys: range, on_damage: Callable[[int], None]) -> Iterator[Needle]:
        size = _PAGE_KEYS_MIN
        while keys:
            page, keys, size = keys[:size], keys[size:], min(4 * size, _PAGE_KEYS_MAX)
            needles: dict[int, Needle] = {}
            damaged = set(page)
            for listed in self._listings(volume_id, page):
                superblock = Superblock(self._catalog.cluster_id, volume_id, listed.file_id, 0)
                found = (remote_needle(superblock, *front, 0, self._range) for front in listed.fronts)
                needles |= {needle.key: needle for needle in found if needle.key in damaged}
                if not (damaged := damaged.intersection(listed.damaged)):
                    break
            for key in page:
                if key in needles:
                    yield needles[key]
                elif key in damaged:
                    on_damage(key)

    def missing(self, volume_id: int) -> Error | None:
        """Why the map lacks a volume; None if a newer one has it."""
        cluster = self._maps.refresh(_FIRST_TRY_S)
        if volume_id in cluster.placements:
            return None
        if cluster.mode.is_unreconciled or self._catalog.has_volume(volume_id):
            return Unavailable(f"No store has reported volume {volume_name(volume_id)} yet.")
        return no_such_blob()

    def placement(self, volume_id: int) -> Placement:
        if volume_id not in self._maps.fresh().placements and (error := self.missing(volume_id)):
            raise error
        return self._maps.last.placements[volume_id]

    def _listings(self, volume_id: int, keys: range) -> Iterator[Listed]:
        """From each copy that answers, of which there is at least one. The primary comes first: it has the most."""
        placement, cluster, failures = self.placement(volume_id), self._maps.last, []
        for disk in sorted(placement.members, key=lambda disk: disk not in cluster.live_disks):
            call = messages.Fronts(disk, volume_id, placement.stamp, (keys.start, keys.stop, keys.step))
            store = cluster.store_of.get(disk)
            answer = self._links.ask(store.url, call, 5 * cluster.timing.stale_s) if store else UNREGISTERED
            if isinstance(answer, Error):
                failures.append(answer)
            else:
                yield answer
        if len(failures) == len(placement.members):
            raise out_of_reach(volume_id, failures[0])

    def _range(self, needle: Needle, disk: int, start: int, stop: int) -> Bytes:
        def call(wants: list[Want]) -> messages.ReadRange:
            return messages.ReadRange(wants[0], needle.time_ns, start, stop)

        pin = needle.log.superblock.file_id, needle.offset, needle.length
        store = self._maps.last.store_of.get(disk)
        hints = {needle.log.superblock.volume_id: store.id} if store else NO_HINTS
        (answer,) = self._ask([needle.address], call, pin, hints=hints)
        if isinstance(answer, NotFound):  # Its front has been read, and may have been acted on.
            raise Unavailable("It was deleted and compacted away during the read.")
        assert answer is not None
        data: Bytes = unwrap(answer).value
        return data

    def _ask(
        self,
        addresses: Sequence[bytes],
        call_for: CallFor,
        pin: Pin | None = None,
        *,
        hints: Hints = NO_HINTS,
        only_once: bool = False,
    ) -> list[Answer | Error | None]:
        asking = Asking(self._links, self._shunning, addresses, call_for, pin)
        try:
            cluster, asking.outage = self._maps.for_reading()
        except Error as error:
            return [error] * len(addresses)
        for volume_id in asking.waiting.keys() - cluster.placements.keys():
            try:
                why = newer_than_the_map(asking.outage) if asking.outage else self.missing(volume_id)
            except Error as error:
                why = newer_than_the_map(error)
            if why:
                asking.fail(volume_id, why)
        asking.ask_each_copy(self._maps.last, next(self._turns), hints, _FIRST_TRY_S, only_one=only_once)
        if asking.waiting and not only_once:
            with suppress(Error):
                if not asking.outage:
                    self._maps.refresh(_FIRST_TRY_S)  # The members may have changed meanwhile.
            asking.ask_each_copy(self._maps.last, next(self._turns), hints, cluster.timing.stale_s, only_one=False)
        asking.give_up()
        return asking.outcomes
