"""The cache on two real memcached. Each box stands for a gateway, and its chores are stepped."""

import pytest
from msgspec import to_builtins

from hayrick import memcached, orders
from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.edits import ChangeRecord
from hayrick.errors import NotFound
from hayrick.limits import MiB
from hayrick.model import PLAIN
from hayrick.objects.administration import administer
from hayrick.objects.cache import Copy, Wish
from hayrick.objects.reading import WINDOW
from hayrick.topology import MODE_ID
from hayrick.volume.needle import Draft
from tests.checkpoint.steps import checkpoint, lose_catalog, run_restore
from tests.mirror.pair import Pair
from tests.photos.helpers import all_ids, change_delivery, put_photo
from tests.storage.catalogs import lose_catalog_and_rebuild
from tests.storage.ledger import put_blobs, put_brief_blob, put_object
from tests.support.memcached import Memcached
from tests.support.pictures import TRANSPARENT, corner_colours, jpeg, png


@pytest.fixture(autouse=True)
def cached(box, nodes):
    change_delivery(box, cache=[node.address for node in nodes])


def read(box, blob_id, is_direct=True):
    """The bytes, or None, and whether they came from the cache."""
    (found,) = box.blobs.open_each([(Wish(bytes.fromhex(blob_id), is_direct, True), 0)], WINDOW, True)
    return (None, False) if isinstance(found, NotFound) else (bytes(found.data()), type(found) is Copy and found.is_hit)


def empty(nodes):
    for node in nodes:
        node.client.flush_all()


def contents(nodes):
    return {key: value for node in nodes for key, value in node.contents().items() if value}


def test_uploads_are_pushed_and_spread_and_give_no_id_away(machine, box, nodes):
    blobs = [b"blob %d" % at for at in range(100)]
    ids, photo, other = put_blobs(box, *blobs), put_photo(box, jpeg(90, 60)), machine.open()

    assert [read(other, each) for each in ids] == [(blob, True) for blob in blobs]
    assert all(read(other, each)[1] for each in all_ids(photo))
    assert all(25 < len(node.contents()) < 80 for node in nodes)
    seen = b"".join(key.encode() + value for key, value in contents(nodes).items())
    cookies = [bytes.fromhex(each[-16:]) for each in ids + all_ids(photo)]
    assert not [each for each in cookies if each in seen or each[::-1] in seen or each.hex().encode() in seen]


def test_a_third_node_takes_only_its_own_share(box, nodes):
    ids = put_blobs(box, *[b"x"] * 300)
    with Memcached() as third:
        change_delivery(box, cache=[node.address for node in (third, *nodes)])
        misses = sum(not read(box, each)[1] for each in ids)
        assert 60 < misses == len(third.contents()) < 140


@pytest.mark.parametrize(
    ("rule", "admitted"),
    [
        ("either", {("direct", "writable"), ("direct", "read-only"), ("cdn", "writable")}),
        ("both", {("direct", "writable")}),
        ("neither", {("direct", "writable"), ("direct", "read-only"), ("cdn", "writable"), ("cdn", "read-only")}),
    ],
)
def test_admission(box, nodes, rule, admitted):
    change_delivery(box, cache_admit=rule)
    (blob_id,), found = put_blobs(box, b"blob"), set()
    for state in "writable", "read-only":
        administer(box, orders.SetSafeMode(state == "read-only"), ADMINISTRATOR)
        for way in "direct", "cdn":
            empty(nodes)
            assert read(box, blob_id, way == "direct") == (b"blob", False)
            found |= {(way, state)} if read(box, blob_id, way == "direct")[1] else set()
    assert found == admitted


def test_wrong_cookies_names_and_large_blobs_are_not_cached(box, nodes):
    (small,) = put_blobs(box, b"small")
    (large,) = put_blobs(box, bytes(MiB))
    put_object(box, "name", b"named")
    for _ in range(2):
        assert read(box, small[:-16] + "0" * 16) == (None, False)
        assert read(box, box.names.row("photos", b"name").head.hex()) == (None, False)
        assert read(box, large) == (bytes(MiB), False)
    assert len(contents(nodes)) == 1
    assert [each["state"] for each in box.cache.states()] == ["live", "live"]


def test_a_node_with_larger_items_takes_larger_blobs(box):
    with Memcached("-I", "4m") as roomy:
        change_delivery(box, cache=roomy.address)
        (_, large) = put_blobs(box, b"first contact") + put_blobs(box, bytes(3 * MiB))
        assert read(box, large) == (bytes(3 * MiB), True)


def test_a_change_by_any_process_invalidates_a_blob_and_all_of_a_photo(machine, box):
    (blob_id,), photo, other = put_blobs(box, b"old"), put_photo(box, jpeg(90, 60)), machine.open()
    other.blobs.replace(blob_id, Draft(b"new"))
    other.photos.replace(photo.id, (png(90, 60), PLAIN))
    assert [read(box, blob_id) for _ in range(2)] == [(b"new", False), (b"new", True)]
    assert {corner_colours(read(box, each)[0]) for each in all_ids(photo)} == {TRANSPARENT}

    other.blobs.delete_many([blob_id, photo.id])
    assert {read(box, each) for each in (blob_id, *all_ids(photo))} == {(None, False)}


@pytest.mark.parametrize("is_evicted", [False, True])
@pytest.mark.parametrize("new", [None, b"new"])
def test_a_slow_fill_cannot_put_back_what_was_changed_meanwhile(machine, box, nodes, monkeypatch, new, is_evicted):
    (blob_id,), other, read_each = put_blobs(box, b"old"), machine.open(), box.directory.read_each
    empty(nodes)

    def read_slowly(*wanted):
        monkeypatch.undo()
        found = read_each(*wanted)
        other.blobs.replace(blob_id, Draft(new)) if new else other.blobs.delete(blob_id)
        if is_evicted:
            empty(nodes)
        return found

    monkeypatch.setattr(box.directory, "read_each", read_slowly)
    assert read(box, blob_id) == (b"old", False)
    assert read(box, blob_id)[0] == read(other, blob_id)[0] == new


def test_a_damaged_or_misplaced_value_is_a_miss(box, nodes):
    ids = put_blobs(box, b"one", b"two")
    for harm in (lambda values: [each[:-1] + b"?" for each in values]), reversed, (lambda _: [b"x", b"y" * 99]):
        held = contents(nodes)
        for node in nodes:
            node.client.set_many(dict(zip(held, harm(list(held.values())), strict=True)))
        assert [read(box, each) for each in ids] == [(b"one", False), (b"two", False)]
        assert [read(box, each) for each in ids] == [(b"one", True), (b"two", True)]


def test_a_blob_expires_in_the_cache_too(machine, box):
    blob_id = put_brief_blob(box, b"brief", 10)
    assert read(box, blob_id) == (b"brief", True)
    machine.clock.advance(11)
    assert read(box, blob_id) == (None, False)


@pytest.mark.parametrize("harm", ["kill", "pause"])
def test_a_dead_or_hung_node_is_tried_once_and_then_left_until_it_is_back(machine, box, nodes, monkeypatch, harm):
    ids = put_blobs(box, *[b"blob"] * 40)
    on_the_other, failures, run = len(nodes[1].contents()), [], memcached._Node._run

    def run_and_count(node, work):
        result = run(node, work)
        failures.extend([] if node.is_up else [node])
        return result

    monkeypatch.setattr(memcached._Node, "_run", run_and_count)
    getattr(nodes[0], harm)()
    answers = [read(box, each) for each in ids]
    box.blobs.delete_many(ids[:20])
    put_blobs(box, *[b"more"] * 10)
    assert sorted(answers) == [(b"blob", False)] * (40 - on_the_other) + [(b"blob", True)] * on_the_other
    assert len(failures) == 1
    assert sorted(each["state"] for each in box.status()["caches"]) == ["dead", "live"]

    nodes[0].start() if harm == "kill" else nodes[0].resume()
    machine.do_chores(box, after_s=2)
    assert {read(machine.open(), each)[0] for each in ids[:20]} == {None}
    assert {(read(box, each), read(box, each))[1] for each in ids[20:]} == {(b"blob", True)}


def test_an_invalidation_that_is_never_sent_lasts_a_minute(machine, box, nodes):
    (blob_id,), doomed = put_blobs(box, b"old"), machine.open()
    for node in nodes:
        node.pause()
    doomed.cache.states()
    doomed.blobs.delete(blob_id)
    machine.kill(doomed)
    for node in nodes:
        node.resume()

    machine.clock.advance(59)
    assert read(box, blob_id) == (b"old", True)
    machine.clock.advance(1)
    assert read(box, blob_id) == (None, False)


def test_what_changed_while_the_cache_was_off_is_not_served_from_it(box, nodes):
    (blob_id,) = put_blobs(box, b"old")
    change_delivery(box, cache="off")
    box.blobs.delete(blob_id)
    change_delivery(box, cache=[node.address for node in nodes])
    assert read(box, blob_id) == (None, False)


def test_a_node_that_gets_its_share_back_does_not_serve_what_was_deleted_meanwhile(box, nodes):
    change_delivery(box, cache=nodes[0].address)
    ids = put_blobs(box, *[b"x"] * 20)
    change_delivery(box, cache=[node.address for node in nodes])
    box.blobs.delete_many(ids)
    change_delivery(box, cache=nodes[0].address)
    assert {read(box, each) for each in ids} == {(None, False)}


def test_a_shorter_life_holds_for_what_is_cached_already(box):
    (blob_id,) = put_blobs(box, b"blob")
    change_delivery(box, cache_ttl="1s")
    assert read(box, blob_id) == (b"blob", False)


def test_a_restore_does_not_bring_back_what_the_cache_held_at_the_checkpoint(machine, box):
    deleted, kept = put_blobs(box, b"deleted", b"kept")
    checkpoint(box)
    change_delivery(box, cache="off")
    box.blobs.delete(deleted)
    lose_catalog(machine)
    run_restore(machine)

    box = machine.open()
    assert read(box, deleted) == (None, False)
    assert [read(box, kept) for _ in range(2)] == [(b"kept", False), (b"kept", True)]


def test_a_restored_gateway_does_without_the_cache_until_it_has_new_keys(box):
    """A cluster is reconciled, and gets its new lineage, while it already serves reads by id."""
    (blob_id,), at_the_checkpoint = put_blobs(box, b"old"), box.directory.mode()
    change_delivery(box, cache="off")
    box.blobs.delete(blob_id)
    restored = {"delivery": to_builtins(at_the_checkpoint.delivery), "is_unreconciled": True}
    box.catalog.commit_one(ChangeRecord(MODE_ID, restored))
    assert read(box, blob_id) == (None, False)


def test_a_thread_that_is_late_with_old_settings_does_not_leave_them_in_force(box, nodes, monkeypatch):
    box.cache.follow_settings()
    change_delivery(box, cdn_share=0.5)
    old_mode = box.directory.mode()

    def be_overtaken(pool):
        monkeypatch.undo()
        pool.close()
        with monkeypatch.context() as patch:
            patch.setattr(box.directory, "mode", lambda: old_mode)
            box.cache.follow_settings()

    change_delivery(box, cache=nodes[0].address)
    monkeypatch.setattr(memcached.Pool, "close", be_overtaken)
    box.cache.follow_settings()
    assert [each["address"] for each in box.cache.states()] == [nodes[0].address]


def test_what_a_mirror_drops_to_follow_again_leaves_its_cache(tmp_path, nodes):
    with Pair(tmp_path, seed=1) as pair:
        mirror = pair.mirror
        change_delivery(mirror.box, cache=nodes[0].address, cache_ttl="1h")
        put_blobs(pair.source, b"first")
        pair.source.close()
        with pair.home.rebooted_copy() as earlier, pair.home.rebooted_copy() as later:
            pair.source = later.open()
            (dropped,) = put_blobs(pair.source, b"dropped")
            pair.catch_up()
            assert [read(mirror.box, dropped)[1] for _ in range(2)] == [False, True]
            pair.source = lose_catalog_and_rebuild(earlier)
            mirror.round()
            mirror.order(orders.ResumeMirror())
            pair.catch_up()
            assert read(mirror.box, dropped) == (None, False)
