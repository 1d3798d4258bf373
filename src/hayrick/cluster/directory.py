"""Takes each read and write to the stores that hold its volume."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import Edit
from hayrick.cluster import tailing
from hayrick.cluster.altering import Altering
from hayrick.cluster.maps import Maps
from hayrick.cluster.reads import Reads
from hayrick.cluster.shunning import Shunning
from hayrick.cluster.survey import take_survey
from hayrick.cluster.writes import Writes
from hayrick.directory.directory import Directory, Finish, Pinned
from hayrick.errors import Error, WouldBlock, unwrap
from hayrick.host import Host
from hayrick.limits import BATCH_BYTES_MAX
from hayrick.model import Bytes
from hayrick.node.links import Links
from hayrick.node.messages import Pin
from hayrick.topology import Mode
from hayrick.volume.address import unpack_address
from hayrick.volume.changes import Bury, Delete, Graft, Outcome, Replace
from hayrick.volume.needle import Draft, Needle
from hayrick.volume.tailing import Extent, Reach, Stretch


class ClusterDirectory(Directory):
    def __init__(self, host: Host, catalog: Catalog, maps: Maps, links: Links) -> None:
        self._catalog = catalog
        self._maps = maps
        self._links = links
        shunning = Shunning(host)
        self.reads = Reads(catalog, maps, links, shunning)
        self.writes = Writes(host, maps, links, shunning)
        self._altering = Altering(host, maps, self.reads, self.writes)

    def mode(self) -> Mode:
        """As last seen, which is less than a second ago unless the catalog is down."""
        return self._maps.last.mode

    def volume_ids(self) -> list[int]:
        return sorted({*self._catalog.volume_ids(), *self._maps.refresh().placements})

    def stray_volume_ids(self) -> list[int]:
        cluster, listed = self._maps.refresh(), set(self._catalog.volume_ids())
        return sorted((cluster.placements.keys() - listed) | listed.intersection(cluster.mode.unread))

    def stores_of(self, volume_id: int) -> list[int]:
        cluster = self._maps.last
        return [cluster.store_of[disk].id for disk in cluster.members_of(volume_id) if disk in cluster.live_disks]

    def is_on_a_writable_store(self, volume_id: int) -> bool:
        cluster = self._maps.last
        return not (cluster.mode.mirror_of or all(map(cluster.why_disk_is_closed, cluster.members_of(volume_id))))

    def key_count(self, volume_id: int) -> int:
        return self.reads.key_count(volume_id)

    def fronts(
        self, volume_id: int, keys: range, on_damage: Callable[[int], None] = lambda key: None
    ) -> Iterator[Needle]:
        return self.reads.fronts(volume_id, keys, on_damage)

    def read(self, address: bytes, bytes_max: int, wait: bool = True, pin: Pin | None = None) -> Needle:
        if not wait:
            raise WouldBlock
        return unwrap(self.reads.needle(address, bytes_max, pin))

    def read_each(self, wanted: Sequence[tuple[bytes, int]], bytes_max: int, wait: bool) -> list[Needle | Error | None]:
        hints = {unpack_address(address)[0]: store_id for address, store_id in wanted if store_id}
        return self.reads.needles([address for address, _ in wanted], bytes_max, BATCH_BYTES_MAX, wait, hints=hints)

    def read_many(
        self,
        addresses: Sequence[bytes | Error],
        bytes_max: int,
        finish: Finish,
        total_max: int,
        *,
        keep_cached: bool = True,
    ) -> list[Bytes | Error]:
        needles = iter(
            self.reads.needles([each for each in addresses if isinstance(each, bytes)], bytes_max, total_max)
        )
        results: list[Bytes | Error] = []
        for position, address in enumerate(addresses):
            if (found := address if isinstance(address, Error) else next(needles)) is None or total_max <= 0:
                break
            try:
                results.append(data := finish(position, unwrap(found), True))
                total_max -= len(data)
            except Error as error:
                results.append(error)
        return results

    def pin(self, addresses: Sequence[bytes], wait: bool = True) -> list[Pinned]:
        if not wait:
            raise WouldBlock
        pins = zip(addresses, self.reads.pins(addresses), strict=True)
        return [partial(self.read, address, pin=unwrap(pin)) for address, pin in pins]

    def troubles(self, addresses: Sequence[bytes]) -> list[Error | None]:
        return [each if isinstance(each, Error) else None for each in self.reads.pins(addresses)]

    def add(self, drafts: Sequence[Draft]) -> list[Outcome]:
        outcomes = self.writes.add(drafts)
        self.doubts = self.writes.doubts
        return outcomes

    def commit_from_reserve(self, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
        return self._catalog.commit(edits)

    def check_writable(self) -> None:
        self.writes.check_writable()

    def check_not_in_safe_mode(self) -> None:
        self.writes.check_not_in_safe_mode()

    def change(self, changes: Sequence[Replace | Delete]) -> list[Outcome]:
        return self._altering.change(changes)

    def extents(self) -> dict[int, Extent | None]:
        listed, survey = self._catalog.volume_ids(), take_survey(self._maps.refresh(), self._links)
        placements = survey.cluster.placements
        return {each: tailing.extent(survey, placements.get(each)) for each in sorted({*listed, *placements})}

    @contextmanager
    def firmly(self, volume_id: int) -> Iterator[None]:
        placement = self.reads.placement(volume_id)
        yield
        tailing.check_level(self._maps.last, self._links, placement)

    def stretch(self, volume_id: int, reach: Reach) -> Stretch:
        placement = self.reads.placement(volume_id)
        return tailing.stretch(self._maps.last, self._links, placement, reach)

    def graft(self, volume_id: int, changes: Sequence[Graft | Bury]) -> None:
        if changes:
            self._altering.graft(volume_id, changes)
