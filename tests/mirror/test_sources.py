"""A mirror follows one history of one store, and only as far as that store has acknowledged."""

import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from hayrick import orders
from hayrick.cluster import leader
from hayrick.errors import Conflict, NotFound, Unavailable
from hayrick.feed.questions import AskStretch
from hayrick.volume.address import pack_address
from hayrick.volume.changes import Delete, Replace
from hayrick.volume.needle import Draft
from tests.mirror.pair import Mirror, Pair, Wire
from tests.stamps.cluster import Cluster
from tests.storage.background import check_totals, compact, fsck
from tests.storage.catalogs import lose_catalog_and_rebuild
from tests.storage.ledger import BUCKET, get_blob, live_needles, put_blobs, put_object
from tests.storage.writers import contents
from tests.support.machine import Machine


@pytest.mark.parametrize("changes", ["names", "blobs alone"])
@pytest.mark.parametrize("how", ["a new lineage", "an old copy of the folder"])
def test_a_source_that_went_back_is_followed_only_when_told(pair: Pair, how: str, changes: str) -> None:
    source, mirror = pair.source, pair.mirror
    ids = put_blobs(source, b"deleted", b"replaced")
    put_object(source, "old", bytes(2500))
    source.close()
    with pair.home.rebooted_copy() as earlier, pair.home.rebooted_copy() as later:
        pair.source = source = later.open()
        source.blobs.delete(ids[0])
        source.blobs.replace(ids[1], Draft(b"new"))
        put_blobs(source, b"more")
        if changes == "names":
            put_blobs(source, bytes(1 << 20), b"in another volume")
            source.names.delete(BUCKET, b"old")
            put_object(source, "new", b"new")
        pair.catch_up()
        with pytest.raises(Conflict, match="not held"):
            mirror.order(orders.ResumeMirror())
        before = contents(mirror.box), mirror.box.status()["bytes_live"]
        pair.source = lose_catalog_and_rebuild(earlier) if how == "a new lineage" else earlier.open()
        put_blobs(pair.source, b"since")

        for _ in range(3):
            mirror.round()
        assert mirror.status()["state"] == "held" and "hayrick mirror follow" in mirror.status()["trouble"]
        assert (contents(mirror.box), mirror.box.status()["bytes_live"]) == before

        mirror.order(orders.ResumeMirror())
        put_blobs(pair.source, b"one", b"two", b"three")
        pair.wire.before_each = lambda: mirror.box.catalog.buckets() and contents(mirror.box)
        mirror.catch_up()
        pair.catch_up()
        assert [get_blob(mirror.box, each) for each in ids] == [b"deleted", b"replaced"]
        assert fsck(mirror.box) == []
        compact(mirror.box)
        check_totals(mirror.box)
        pair.catch_up()


@pytest.mark.parametrize("compacts", [False, True])
def test_a_copy_that_was_put_back_is_noticed_though_it_has_grown_past_the_mirror(pair: Pair, compacts: bool) -> None:
    put_blobs(pair.source, b"first")
    pair.source.close()
    with pair.home.rebooted_copy() as earlier, pair.home.rebooted_copy() as later:
        pair.source = later.open()
        (only_here,) = put_blobs(pair.source, b"only here")
        pair.catch_up()
        pair.source = earlier.open()
        pair.source.blobs.delete(put_blobs(pair.source, b"other", b"longer", bytes(50_000))[-1])
        if compacts:
            compact(pair.source)
        pair.mirror.round()
        assert (pair.mirror.status()["state"], get_blob(pair.mirror.box, only_here)) == ("held", b"only here")


def test_it_follows_neither_another_store_nor_a_mirror(pair: Pair, tmp_path: Path) -> None:
    put_object(pair.source, "name", b"data")
    pair.catch_up()
    with Machine(tmp_path, 7) as other, Machine(tmp_path, 8) as third:
        pair.source = other.open()
        with pytest.raises(Conflict, match="another store"):
            pair.mirror.round()
        with pytest.raises(Conflict, match="mirror itself"):
            Mirror(third, Wire(lambda: pair.mirror.box)).round()
    assert contents(pair.mirror.box) == {"name": b"data"}
    with pytest.raises(Conflict, match="must begin empty"):
        Mirror(pair.home, pair.wire)


def test_what_it_may_merely_lack_is_an_outage(pair: Pair) -> None:
    (deleted,), box = put_blobs(pair.source, b"deleted"), pair.mirror.box
    pair.source.blobs.delete(deleted)
    unknown = [pack_address(volume_id, 1, 0).hex() for volume_id in (int(deleted[:16], 16), 1)]
    with pytest.raises(Unavailable, match="first copy"):
        box.check_names_are_known()
    pair.catch_up()
    box.check_names_are_known()
    assert [get_blob(box, each) for each in unknown] == [None, None]

    pair.home.clock.advance(10)

    assert get_blob(box, deleted) is None
    assert [type(each) for each in box.blobs.get_many([deleted, *unknown])] == [NotFound, Unavailable, Unavailable]
    for blob_id in unknown:
        with pytest.raises(Unavailable, match="may be newer"):
            get_blob(box, blob_id)


def test_a_volume_out_of_reach_holds_up_the_names_but_not_the_other_volumes(pair: Pair, tmp_path: Path) -> None:
    source = pair.source
    (first,) = put_blobs(source, bytes(1 << 20))
    pair.catch_up()
    put_object(source, "name", b"data")
    (later,) = put_blobs(source, b"later")
    log = source.folder.volume(int(first[:16], 16)).log
    source.store.close()
    shutil.move(log, tmp_path / "away")

    with pytest.raises(Unavailable, match=first[:16]):
        pair.mirror.round()

    assert (contents(pair.mirror.box), get_blob(pair.mirror.box, later)) == ({}, b"later")
    fsck(source, "forget")
    pair.mirror.round()
    assert (pair.mirror.status()["state"], len(get_blob(pair.mirror.box, first))) == ("held", 1 << 20)


@pytest.mark.parametrize(
    "change", [Delete, lambda address: Replace(address, Draft(b"undone"))], ids=["delete", "replace"]
)
def test_a_change_that_is_undone_does_not_hide_what_was_acknowledged(tmp_path: Path, change) -> None:
    with Cluster(tmp_path, min_copies=1) as cluster, Machine(tmp_path) as far:
        gateway, far.clock = cluster.populate().gateway, cluster.clock
        mirror = Mirror(far, wire := Wire(lambda: gateway))
        mirror.catch_up()
        (primary, second, third), placement, ask = cluster.stores, cluster.placement(), wire.ask
        ((stored,),) = gateway.directory.writes.append(gateway.maps.last, [(placement, [Draft(b"acknowledged")])])

        def ask_after_a_failed_change(question):
            if isinstance(question, AskStretch):
                wire.ask = ask
                third.cut_power()
                gateway.directory.writes.append(gateway.maps.last, [(placement, [change(stored.address)])])
            return ask(question)

        wire.ask = ask_after_a_failed_change
        with pytest.raises(Unavailable, match="awaits a new stamp"):
            mirror.round()
        third.start()
        for store in (primary, second):
            store.cut_power()
        cluster.settle()
        mirror.catch_up()
        assert get_blob(mirror.box, stored.address.hex()) == b"acknowledged"


def test_a_write_that_not_every_member_has_is_not_mirrored(tmp_path: Path) -> None:
    with Cluster(tmp_path, min_copies=1) as cluster, Machine(tmp_path) as far:
        gateway, far.clock = cluster.populate().gateway, cluster.clock
        mirror = Mirror(far, Wire(lambda: gateway))
        mirror.catch_up()
        before = mirror.box.status()["needles"]
        primary, second, third = cluster.stores
        third.cut_power()
        placement, cluster_map = cluster.placement(), gateway.maps.last
        ((failed,),) = gateway.directory.writes.append(cluster_map, [(placement, [Draft(b"never acknowledged")])])
        assert isinstance(failed, Unavailable)

        with pytest.raises(Unavailable, match="awaits a new stamp"):
            mirror.round()
        third.start()
        with suppress(Unavailable):
            mirror.round()
        assert mirror.box.status()["needles"] == before

        for store in (primary, second):  # So the third decides, and gives that key out again.
            store.cut_power()
        cluster.settle()
        (blob_id,) = put_blobs(gateway, b"acknowledged")
        mirror.catch_up()
        assert get_blob(mirror.box, blob_id) == b"acknowledged"
        assert b"never acknowledged" not in [bytes(each.data()) for each in live_needles(mirror.box)]


def test_a_cluster_places_a_run_of_mirrored_volumes_evenly_by_one_survey(tmp_path: Path, monkeypatch) -> None:
    with Cluster(tmp_path, copies=2) as cluster:
        leading = cluster.populate(store_count=4).leader.gateway
        plans, plan = [], leader.plan_mirrored_volumes
        monkeypatch.setattr(leader, "plan_mirrored_volumes", lambda survey: plans.append(survey) or plan(survey))
        for volume_id in range(1, 13):
            leading.make_volume(volume_id)
        copies = Counter(disk for each in leading.maps.refresh().placements.values() for disk in each.members)
        assert len(plans) == 1 and len(copies) == 4 and max(copies.values()) - min(copies.values()) <= 1

        gone = cluster.stores[0]
        gone.cut_power()
        cluster.step_until(lambda: gone.disk not in leading.maps.refresh().live_disks)
        for volume_id in range(13, 17):
            leading.make_volume(volume_id)
            assert gone.disk not in leading.maps.refresh().members_of(volume_id)
