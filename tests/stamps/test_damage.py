"""Damage in one copy is answered from another and mended. Damage in every copy is an error."""

from pathlib import Path

import pytest

from hayrick.errors import Corrupt, Unavailable, unwrap
from hayrick.node.messages import Describe, Fetch
from hayrick.volume.changes import Delete
from tests.stamps.cluster import Cluster
from tests.stamps.harms import (
    HARMS,
    Harm,
    check_all_copies_are_sound,
    data,
    flip,
    front,
    stamp_record,
    unreadable_data,
    unreadable_sector,
    victim_in,
)
from tests.stamps.ledger import Ledger
from tests.stamps.strikes import sample
from tests.support.fake_disk import Fault


@pytest.mark.parametrize("harm", HARMS)
def test_a_scrub_mends_one_copy(tmp_path: Path, harm: Harm) -> None:
    for position, loses_index in sample([(at, loses) for at in range(3) for loses in (False, True)], 1):
        with Cluster(tmp_path) as cluster:
            store = cluster.populate().stores[position]
            whole = store.logs()[cluster.volume]
            harm(cluster, store)
            if loses_index:
                store.kill()
                store.machine.host().disk.remove(store.log(cluster.volume).with_suffix(".idx"))
                store.start()
            for _ in range(6):  # Each read goes to another copy first.
                cluster.ledger.check_gateway()
            cluster.settle()
            assert not cluster.run("scrub").found_damage
            assert store.logs()[cluster.volume].startswith(whole)
            check_all_copies_are_sound(cluster)


@pytest.mark.parametrize("harm", HARMS)
def test_a_compaction_mends_the_primary(cluster: Cluster, harm: Harm) -> None:
    cluster.after_each_step = lambda: None  # A read would call for a scrub.
    harm(cluster, cluster.stores[0])
    cluster.queue("compact")
    cluster.step_until(lambda: cluster.task("compact").is_finished)
    if (
        cluster.task("compact").state == "failed"
    ):  # Writing to the sector did not cure it, so the copy must be replaced.
        assert harm is unreadable_sector
        cluster.settle()
        cluster.run("compact")
    assert not list(cluster.stores[0].folder.glob("*.damaged"))
    check_all_copies_are_sound(cluster)


@pytest.mark.parametrize("harm", HARMS)
def test_a_new_copy_is_sound_whichever_source_is_damaged(cluster: Cluster, harm: Harm) -> None:
    """All copies but the one that is being moved away are damaged, and no scrub has had its turn."""
    target, (source, *others) = cluster.add_store(), cluster.stores[:3]
    cluster.settle()
    cluster.after_each_step = lambda: None
    whole = source.logs()[cluster.volume]
    for store in others:
        harm(cluster, store)
    cluster.queue_copy(target, source)
    cluster.step_until(lambda: target.disk in cluster.placement().members)
    assert target.logs()[cluster.volume].startswith(whole)
    cluster.settle()
    cluster.run("scrub")
    check_all_copies_are_sound(cluster)


def test_a_read_that_meets_damage_has_it_mended(cluster: Cluster) -> None:
    data(cluster, cluster.stores[1])
    for _ in range(20):
        cluster.ledger.check_gateway()
    cluster.after_each_step = lambda: None
    cluster.step_until(lambda: (task := cluster.task("scrub")) and task.is_finished)
    cluster.check_copies_are_equal()


def test_copies_that_are_damaged_in_different_places_mend_each_other(cluster: Cluster) -> None:
    for nth, store in enumerate(cluster.stores):
        data(cluster, store, nth)
    cluster.ledger.check_gateway()
    assert not cluster.run("scrub").found_damage
    check_all_copies_are_sound(cluster)


@pytest.mark.parametrize("kind", ["write", "sync"])
def test_a_copy_that_cannot_be_mended_in_place_is_replaced(cluster: Cluster, kind: str) -> None:
    """A kernel refuses to write part of a page that it cannot read."""
    unreadable_sector(cluster, store := cluster.stores[1])
    for skip in range(2):
        store.machine.drive.plan(Fault.IO_ERROR, skip, kind=kind, suffix=".vol")
    cluster.run("scrub")
    store.machine.drive.cancel_plans()
    cluster.settle()
    check_all_copies_are_sound(cluster)


def test_a_stale_copy_with_a_damaged_stamp_catches_up(cluster: Cluster) -> None:
    stamp_record(cluster, stale := cluster.stores[2])
    stale.kill()
    assert not cluster.ledger.write_each_kind()
    stamp_record(cluster, cluster.stores[0])
    stale.start()
    cluster.settle()
    cluster.run("scrub")
    check_all_copies_are_sound(cluster)


@pytest.mark.parametrize("harm", [data, front, unreadable_data])
def test_damage_in_every_copy_is_an_error_and_costs_nothing_else(cluster: Cluster, harm: Harm) -> None:
    unwrap(cluster.ledger.replace(lost := cluster.ledger.live()[3], 4096))
    for store in cluster.stores:
        harm(cluster, store)
    del cluster.ledger.allowed[lost]

    def check_that_it_is_corrupt() -> None:
        with pytest.raises(Corrupt):
            cluster.gateway.blobs.open(lost.hex()).data()

    check_that_it_is_corrupt()
    assert cluster.run("scrub").found_damage
    check_that_it_is_corrupt()
    cluster.run("compact")
    assert list(cluster.stores[0].folder.glob("*.damaged"))
    check_that_it_is_corrupt()
    cluster.check_healed()
    check_that_it_is_corrupt()


def test_a_needle_that_is_lost_everywhere_does_not_keep_its_neighbour_from_being_mended(cluster: Cluster) -> None:
    cluster.after_each_step = lambda: None
    lost, neighbour = cluster.ledger.live()[3], victim_in(cluster, cluster.stores[0], 4)
    for store in cluster.stores:
        front(cluster, store)
    flip(cluster, cluster.stores[0], neighbour.offset + 10)
    del cluster.ledger.allowed[lost]
    cluster.run("compact")
    cluster.ledger.check_gateway()


@pytest.mark.parametrize("change", [Ledger.delete, Ledger.replace])
def test_a_change_to_a_blob_that_is_damaged_on_the_primary_waits_for_the_scrub(cluster: Cluster, change) -> None:
    address = cluster.ledger.live()[3]
    front(cluster, cluster.stores[0])
    cluster.after_each_step = lambda: None
    assert change(cluster.ledger, address) is None
    cluster.ledger.check(cluster.stores, all_served=True)


def test_a_change_is_told_of_damage_only_if_every_copy_has_it(cluster: Cluster) -> None:
    address, (primary, *others) = cluster.ledger.live()[3], cluster.stores
    cluster.gateway.directory.writes.pause = lambda _: cluster.clock.advance(5)  # No scrub gets its turn.
    front(cluster, primary)
    assert isinstance(cluster.gateway.directory.change([Delete(address)])[0], Unavailable)
    for store in others:
        front(cluster, store)
    assert isinstance(cluster.gateway.directory.change([Delete(address)])[0], Corrupt)


def test_a_compaction_drops_nothing_that_a_silent_copy_may_have(cluster: Cluster) -> None:
    primary, *others = cluster.stores
    cluster.after_each_step = lambda: None
    front(cluster, primary)
    for store in others:
        store.ignores = (Describe, Fetch)
    cluster.queue("compact")
    cluster.step_until(lambda: cluster.task("compact").is_finished)
    for store in others:
        store.ignores = ()
    cluster.ledger.check_gateway()
    cluster.check_healed()


def test_a_move_does_not_give_up_the_only_sound_copy(cluster: Cluster) -> None:
    target, (source, *others) = cluster.add_store(), cluster.stores[:3]
    cluster.settle()
    cluster.after_each_step = lambda: None
    for store in others:
        data(cluster, store)
    source.ignores = (Fetch,)
    for _ in range(4):  # The first source is drawn by chance.
        cluster.queue_copy(target, source)
        cluster.step_until(lambda: cluster.task("move").is_finished)
    source.ignores = ()
    cluster.ledger.check_gateway()


def test_a_compaction_does_not_spread_damage_from_its_tail(cluster: Cluster) -> None:
    cluster.after_each_step = lambda: None
    cluster.queue("compact")
    cluster.step_until(lambda: list(cluster.stores[0].folder.glob("*.next")))
    unwrap(cluster.ledger.put())
    data(cluster, cluster.stores[0], -1)
    cluster.step_until(lambda: cluster.task("compact").is_finished)
    cluster.ledger.check_gateway()
    cluster.check_healed()


def test_a_compaction_whose_new_file_is_damaged_leaves_the_old_files(cluster: Cluster) -> None:
    cluster.after_each_step = lambda: None
    primary, logs = cluster.stores[0], cluster.stores[1].logs()
    body = bytes(victim_in(cluster, primary).data())
    cluster.queue("compact")
    cluster.step_until(lambda: any(body in path.read_bytes() for path in primary.folder.glob("*.vol.next")))
    (draft,) = primary.folder.glob("*.vol.next")
    primary.machine.drive.damage(draft, draft.read_bytes().index(body), bytes([body[0] ^ 1]))
    cluster.step_until(lambda: cluster.task("compact").is_finished)
    assert cluster.task("compact").state == "failed" and cluster.stores[1].logs() == logs
    cluster.check_healed()


def test_one_needle_that_is_lost_everywhere_makes_no_store_count_as_failing(cluster: Cluster) -> None:
    cluster.after_each_step = lambda: None
    *others, _ = cluster.ledger.live()
    for address in others:
        assert cluster.ledger.delete(address) is None
    for store in cluster.stores:
        data(cluster, store, 0)
    for _ in range(20):
        cluster.step(2)
        assert not any(record.failing for record in cluster.gateway.maps.refresh().stores.values())


@pytest.mark.parametrize("kind", ["repair", "compact"])
def test_damage_is_not_passed_on_while_a_store_that_is_away_may_have_a_sound_copy(cluster: Cluster, kind: str) -> None:
    target, (*damaged, away) = cluster.add_store(), cluster.stores[:3]
    cluster.settle()
    cluster.after_each_step = lambda: None
    away.kill()
    cluster.step_until(lambda: away.disk in cluster.placement().away)
    for store in damaged:
        data(cluster, store)
    cluster.queue_copy(target) if kind == "repair" else cluster.queue("compact")
    cluster.step_until(lambda: cluster.task(kind).is_finished)
    assert cluster.task(kind).state == "failed"
    away.start()
    cluster.settle()
    cluster.run("scrub")
    check_all_copies_are_sound(cluster)
