"""A gateway's reads: spread over the copies, and from another copy whenever one cannot answer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeVar

from hayrick.catalog.catalog import Catalog
from hayrick.cluster.cluster_map import ClusterMap
from hayrick.cluster.maps import Maps
from hayrick.cluster.remote_needle import remote_needle
from hayrick.cluster.shunning import Shunning
from hayrick.errors import Corrupt, Error, NotFound, Unavailable, unwrap
from hayrick.model import Bytes
from hayrick.node import messages
from hayrick.node.links import Links, Unreachable
from hayrick.node.messages import Call, Cold, Failure, Listed, PastTheEnd, Pin, Want
from hayrick.topology import Placement
from hayrick.volume.address import no_such_blob, unpack_address, volume_name
from hayrick.volume.needle import Needle
from hayrick.volume.superblock import Superblock

T = TypeVar("T")

_FIRST_TRY_S = 1.0  # Then another copy is asked. If none answers, all are asked again with patience.
_PAGE_KEYS_MIN, _PAGE_KEYS_MAX = 64, 4096


class _Answer(NamedTuple):
    disk: int
    value: Any


class Reads:
    def __init__(self, catalog: Catalog, maps: Maps, links: Links, shunning: Shunning) -> None:
        self._catalog = catalog
        self._maps = maps
        self._links = links
        self._shunning = shunning
        self._turns = count()

    def needles(
        self, addresses: Sequence[bytes], bytes_max: int, total_max: int, wait: bool = True, pin: Pin | None = None
    ) -> list[Needle | Error | None]:
        """None where `total_max` was used up. Without `wait`, one store is asked once, for what it has in memory."""

        def call(wants: list[Want]) -> messages.Read:
            return messages.Read(wants, bytes_max, total_max, wait)

        cluster_id, outcomes = self._catalog.cluster_id, []
        for address, answer in zip(addresses, self._ask(addresses, call, pin, only_once=not wait), strict=True):
            if isinstance(answer, _Answer):
                disk, found = answer
                superblock = Superblock(cluster_id, int.from_bytes(address[:8]), found.file_id, 0)
                outcome: Needle | Error | None = remote_needle(
                    superblock, found.offset, found.record, disk, self._range
                )
                outcomes.append(outcome)
            else:
                outcomes.append(answer)
        return outcomes

    def pins(self, addresses: Sequence[bytes]) -> list[Pin | Error]:
        answers = self._ask(addresses, messages.Locate)
        return [each.value.pin if isinstance(each, _Answer) else each or no_such_blob() for each in answers]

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

    def _listings(self, volume_id: int, keys: range) -> Iterator[Listed]:
        """From each copy that answers, of which there is at least one. The primary comes first: it has the most."""
        if volume_id not in self._maps.fresh().placements and (error := self.missing(volume_id)):
            raise error
        cluster, failures = self._maps.last, []
        placement = cluster.placements[volume_id]
        for disk in sorted(placement.members, key=lambda disk: disk not in cluster.live_disks):
            call = messages.Fronts(disk, volume_id, placement.stamp, (keys.start, keys.stop, keys.step))
            store = cluster.store_of.get(disk)
            answer = self._links.ask(store.url, call, 5 * cluster.timing.stale_s) if store else _UNREGISTERED
            if isinstance(answer, Error):
                failures.append(answer)
            else:
                yield answer
        if len(failures) == len(placement.members):
            raise _out_of_reach(volume_id, failures[0])

    def _range(self, needle: Needle, disk: int, start: int, stop: int) -> Bytes:
        def call(wants: list[Want]) -> messages.ReadRange:
            return messages.ReadRange(wants[0], needle.time_ns, start, stop)

        pin = needle.log.superblock.file_id, needle.offset, needle.length
        (answer,) = self._ask([needle.address], call, pin, first=disk)
        if isinstance(answer, NotFound):  # Its front has been read, and may have been acted on.
            raise Unavailable("It was deleted and compacted away during the read.")
        assert answer is not None
        data: Bytes = unwrap(answer).value
        return data

    def _ask(
        self,
        addresses: Sequence[bytes],
        call_for: Callable[[list[Want]], Call[Any]],
        pin: Pin | None = None,
        *,
        first: int = 0,
        only_once: bool = False,
    ) -> list[_Answer | Error | None]:
        """Asks for each address a copy at a time, with one call to each store in each round."""
        outcomes: list[_Answer | Error | None] = [None] * len(addresses)
        waiting: dict[int, list[int]] = defaultdict(list)  # Positions by volume.
        for at, address in enumerate(addresses):
            waiting[unpack_address(address)[0]].append(at)
        try:
            cluster, is_fresh = self._maps.for_reading()
        except Error as error:
            return [error] * len(addresses)
        for volume_id in waiting.keys() - cluster.placements.keys():
            if why := self._why_missing(volume_id, is_fresh):
                for at in waiting.pop(volume_id):
                    outcomes[at] = why
        cluster = self._maps.last
        errors: dict[int, list[Error]] = defaultdict(list)
        for timeout_s in (_FIRST_TRY_S, cluster.timing.stale_s):
            rank = self._ranking(cluster, first)
            turns = {
                each: sorted(_placement(cluster, each).members, key=lambda disk: rank.get(disk, (3, 0)), reverse=True)
                for each in waiting
            }
            errors.clear()
            while asking := {each: turns[each].pop() for each in waiting if turns[each]}:
                by_url: dict[str, tuple[list[Want], list[int]]] = defaultdict(lambda: ([], []))
                for volume_id, disk in asking.items():
                    if store := cluster.store_of.get(disk):
                        wants, positions = by_url[store.url]
                        stamp = cluster.placements[volume_id].stamp
                        wants += [Want(disk, stamp, addresses[at], pin) for at in waiting[volume_id]]
                        positions += waiting.pop(volume_id)
                calls = {url: (url, call_for(wants)) for url, (wants, _) in by_url.items()}
                for url, answers in self._links.ask_all(calls, timeout_s).items():
                    wants, positions = by_url[url]
                    for want, at, answer in zip(wants, positions, self._each(url, answers, len(wants)), strict=False):
                        if not isinstance(answer, Error):
                            outcomes[at] = _Answer(want.disk, answer)
                        elif isinstance(answer, PastTheEnd) and not is_fresh:
                            outcomes[at] = Unavailable(f"It may be newer than this gateway's map. {self._maps.outage}")
                        elif isinstance(answer, NotFound):
                            outcomes[at] = no_such_blob()
                        elif only_once or isinstance(answer, Cold):
                            outcomes[at] = answer
                        else:
                            errors[at].append(answer)
                            waiting[unpack_address(want.address)[0]].append(at)
            if not waiting:
                break
            cluster = self._newest(is_fresh)  # The members may have changed meanwhile.
        for volume_id, positions in waiting.items():
            for at in positions:
                others = [error for error in errors[at] if not isinstance(error, Corrupt)]
                is_lost = errors[at] and not others
                outcomes[at] = errors[at][0] if is_lost else _out_of_reach(volume_id, (others or [_UNREGISTERED])[0])
        return outcomes

    def _each(self, url: str, answers: Any, wanted: int) -> list[Any]:
        if isinstance(answers, Unreachable):
            self._shunning.shun(url)
        if isinstance(answers, Error):
            return [answers] * wanted
        if not isinstance(answers, list):
            return [answers]
        return [each.error() if isinstance(each, Failure) else each for each in answers]

    def _ranking(self, cluster: ClusterMap, first: int) -> dict[int, tuple[int, int]]:
        """The least is asked first. The stores take turns at that, so that one call can carry a whole batch."""
        shunned, salt = self._shunning.urls(), next(self._turns)
        return {
            disk: (
                2
                if disk not in cluster.live_disks
                else 1
                if store.url in shunned or store.failing
                else -(disk == first),
                hash((store.id, salt, store.id)),
            )
            for disk, store in cluster.store_of.items()
        }

    def _why_missing(self, volume_id: int, is_fresh: bool) -> Error | None:
        if not is_fresh:
            return Unavailable(f"Its volume may be newer than this gateway's map. {self._maps.outage}")
        try:
            return self.missing(volume_id)
        except Error as error:
            return Unavailable(str(error))

    def _newest(self, is_fresh: bool) -> ClusterMap:
        try:
            return self._maps.refresh(_FIRST_TRY_S) if is_fresh else self._maps.last
        except Error:
            return self._maps.last


_UNREGISTERED = Unavailable("No store has registered its disks.")


def _placement(cluster: ClusterMap, volume_id: int) -> Placement:
    """One without members, if the volume was given up on meanwhile."""
    return cluster.placements.get(volume_id) or Placement(volume_id, 0, ())


def _out_of_reach(volume_id: int, why: Error) -> Unavailable:
    return Unavailable(f"No copy of volume {volume_name(volume_id)} can be read now. {why}")
