"""Ways to damage one copy of a volume, and the check that none is left."""

from collections.abc import Callable

from hayrick.volume.address import unpack_address
from hayrick.volume.needle import COMMIT, DATA, PADDING, STAMP, TOMBSTONE, Needle
from hayrick.volume.scan import scan
from hayrick.volume.superblock import LOG_START
from tests.stamps.cluster import Cluster
from tests.stamps.store import Store

Harm = Callable[[Cluster, Store], None]


def records(cluster: Cluster, store: Store, kind: int) -> list[Needle]:
    view, (position, _) = store.node.shelves[store.disk].volume(cluster.volume).snapshot()
    return [each for each in scan(view.log, LOG_START, position.length) if getattr(each, "kind", 0) == kind]


def victim_in(cluster: Cluster, store: Store, nth: int = 3) -> Needle:
    key = unpack_address(cluster.ledger.live()[nth])[1]
    return [needle for needle in records(cluster, store, DATA) if needle.key == key][-1]


def flip(cluster: Cluster, store: Store, offset: int) -> None:
    path = store.log(cluster.volume)
    store.machine.drive.damage(path, offset, bytes([path.read_bytes()[offset] ^ 0x55]))


def data(cluster: Cluster, store: Store, nth: int = 3) -> None:
    needle = victim_in(cluster, store, nth)
    flip(cluster, store, needle.offset + needle.data_start + 100)


def front(cluster: Cluster, store: Store) -> None:
    flip(cluster, store, victim_in(cluster, store).offset + 10)


def tombstone(cluster: Cluster, store: Store) -> None:
    flip(cluster, store, records(cluster, store, TOMBSTONE)[0].offset + 10)


def last_commit(cluster: Cluster, store: Store) -> None:
    flip(cluster, store, records(cluster, store, COMMIT)[-1].offset + 10)


def stamp_record(cluster: Cluster, store: Store) -> None:
    needle = records(cluster, store, STAMP)[-1]
    flip(cluster, store, needle.offset + needle.data_start)


def padding_record(cluster: Cluster, store: Store) -> None:
    flip(cluster, store, records(cluster, store, PADDING)[0].end - 16)


def alignment(cluster: Cluster, store: Store) -> None:
    needle = next(each for each in records(cluster, store, DATA) if each.data_start + each.size < each.length)
    flip(cluster, store, needle.end - 1)


def superblock(cluster: Cluster, store: Store) -> None:
    flip(cluster, store, 20)


def whole_block(cluster: Cluster, store: Store) -> None:
    store.machine.drive.damage(store.log(cluster.volume), LOG_START + 4096, bytes(4096))


def unreadable_sector(cluster: Cluster, store: Store) -> None:
    store.machine.drive.make_unreadable(store.log(cluster.volume), victim_in(cluster, store).offset, 1)


def unreadable_data(cluster: Cluster, store: Store) -> None:
    """In a blob of 2 KiB or more, it spares the neighbours."""
    store.machine.drive.make_unreadable(store.log(cluster.volume), victim_in(cluster, store).offset + 1024, 1)


def unreadable_zeros(cluster: Cluster, store: Store) -> None:
    """The copy's digest stays right."""
    store.machine.drive.make_unreadable(store.log(cluster.volume), 1024, 1)


HARMS = [
    *(data, front, tombstone, last_commit, stamp_record, padding_record, alignment, superblock, whole_block),
    *(unreadable_sector, unreadable_zeros),
]


def _is_readable(cluster: Cluster, store: Store) -> bool:
    return not store.machine.drive.find(store.log(cluster.volume)).unreadable


def check_all_copies_are_sound(cluster: Cluster) -> None:
    members = [store for store in cluster.stores if store.disk in cluster.placement().members]
    assert all(_is_readable(cluster, store) for store in members)
    cluster.check_copies_are_equal()
    task = cluster.run("scrub")
    assert not task.found_damage
    assert "mended" not in task.message
    cluster.ledger.check(cluster.stores, all_served=True)
