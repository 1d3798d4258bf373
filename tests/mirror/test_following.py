"""A mirror copies everything, then follows, and can be read at every moment."""

from contextlib import suppress
from pathlib import Path

import pytest

from hayrick import orders
from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.edits import ABSENT, DeleteName, Edit
from hayrick.errors import Conflict, Corrupt, Denied, LeaseLost, PreconditionFailed, Unavailable
from hayrick.model import SECOND_NS, Attributes
from hayrick.objects.administration import administer
from hayrick.objects.heads import Target
from hayrick.volume.needle import Draft
from tests.mirror.pair import Mirror, Pair, check_equal, runner_for
from tests.photos.helpers import change_delivery
from tests.storage.background import check_totals, compact, finish_tasks, fsck
from tests.storage.catalogs import lose_catalog_and_rebuild
from tests.storage.harm import spoil_data, spoil_front
from tests.storage.ledger import BUCKET, get_blob, put_blobs, put_brief_blob, put_object
from tests.storage.parts import begin, complete
from tests.storage.striking import struck
from tests.storage.writers import OpenFile, contents, rename
from tests.support.fake_disk import Fault

pytestmark = pytest.mark.usefixtures("small_steps")


class Busy:
    """Keeps a source changing, and remembers all that each name has held."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._box, self._random = pair, pair.source, pair.random
        self._blobs = put_blobs(self._box, b"first")
        self._log = OpenFile(self._box)
        self._seen = set(contents(self._box).items())

    def act(self, count: int = 1) -> None:
        for _ in range(count):
            self._act_once()
            self._seen |= set(contents(self._box).items())

    def check_mirror(self) -> None:
        assert set(contents(self._pair.mirror.box).items()) <= self._seen

    def _act_once(self) -> None:
        box, random = self._box, self._random
        name, data = random.choice("abc"), random.randbytes(random.choice((0, 200, 2500)))
        match random.choice("put put parts delete rename append blobs replace unblob compact".split()):
            case "put":
                put_object(box, name, data)
            case "parts":
                complete(box, begin(box, name, parts := {1: b"one", 2: data + b"two"}), parts)
            case "delete":
                box.names.delete_many(BUCKET, [name])
            case "rename" if name in contents(box):
                rename(box, name, random.choice("abc"), overwrite=True)
            case "append":
                self._log.write(data[:700] + b"\n")
            case "blobs":
                self._blobs += put_blobs(box, data, data[:9])
            case "replace":
                box.blobs.replace(random.choice(self._blobs), Draft(data))
            case "unblob" if len(self._blobs) > 1:
                box.blobs.delete(self._blobs.pop(random.randrange(len(self._blobs))))
            case "compact":
                compact(box)


@pytest.mark.parametrize("seed", range(8))
def test_every_name_is_readable_whatever_the_source_does_between_two_questions(tmp_path: Path, seed: int) -> None:
    with Pair(tmp_path, seed) as pair:
        busy, mirror, random = Busy(pair), pair.mirror, pair.random
        busy.act(10)

        def meanwhile() -> None:
            if mirror.box.catalog.buckets():
                busy.check_mirror()
            busy.act(random.choice((0, 0, 0, 0, 1, 2)))

        pair.wire.before_each = meanwhile
        for _ in range(10):
            busy.act(random.randrange(5))
            with suppress(Unavailable):  # A compaction came between.
                mirror.round()
        if seed % 2:
            pair.catch_up()
            assert pair.wire.images <= 3
        mirror.order(orders.PromoteMirror())

        busy.check_mirror()
        check_totals(mirror.box)
        assert fsck(mirror.box) == []
        promoted = contents(mirror.box)
        mirror.machine.settings = pair.home.settings
        assert contents(lose_catalog_and_rebuild(mirror.machine)) == promoted


def test_users_grants_labels_and_the_audit_log_come_along(pair: Pair) -> None:
    def order(order: orders.Order) -> object:
        return administer(pair.source, order, ADMINISTRATOR)

    order(orders.AddUser(name="ann"))
    put_object(pair.source, "early", b"1", Attributes("image/png", {"by": "ann"}))
    pair.catch_up()
    key = order(orders.AddKey(user="ann"))
    order(orders.ChangeBucket(name=BUCKET, grants={"ann": "read"}))
    pair.source.names.label(BUCKET, b"early", ADMINISTRATOR, tags={"a": "b"})
    pair.source.blobs.delete(*put_blobs(pair.source, b"brief"))
    pair.catch_up()

    box = pair.mirror.box
    box.access.authorise(box.access.credential(key.access_key).caller, "read", BUCKET)
    assert box.catalog.accounts.audit(None, 100) == pair.source.catalog.accounts.audit(None, 100)
    order(orders.RevokeKey(access_key=key.access_key))
    pair.mirror.round()
    assert (box.access.credential(key.access_key), pair.wire.images) == (None, 1)


def test_it_has_its_sources_photo_sizes_until_it_is_given_others(pair: Pair) -> None:
    def after_the_source_takes(sizes: str) -> tuple[dict[str, int], str]:
        change_delivery(pair.source, photo_sizes=sizes, cdn="https://near.example.com")
        pair.catch_up()
        delivery = pair.mirror.box.directory.mode().delivery
        return delivery.photo_sizes, delivery.cdn

    change_delivery(pair.mirror.box, cdn=(far := "https://far.example.com"))
    assert after_the_source_takes("tile=64") == ({"tile": 64}, far)
    pair.source = lose_catalog_and_rebuild(pair.home)
    pair.mirror.round()
    pair.mirror.order(orders.ResumeMirror())
    assert after_the_source_takes("tile=96") == ({"tile": 96}, far)
    change_delivery(pair.mirror.box, photo_sizes="own=10")
    assert after_the_source_takes("tile=128") == ({"own": 10}, far)


@pytest.mark.parametrize(("own_sizes", "sizes"), [(None, {"tile": 64}), ("own=10", {"own": 10})])
def test_taking_photo_sizes_undoes_no_change_made_meanwhile(
    pair: Pair, monkeypatch: pytest.MonkeyPatch, own_sizes: str | None, sizes: dict[str, int]
) -> None:
    pair.catch_up()
    change_delivery(pair.source, photo_sizes="tile=64")
    catalog, far = pair.mirror.box.catalog, "https://far.example.com"

    def commit_after_an_operator(edits: list[Edit]) -> None:
        monkeypatch.undo()
        change_delivery(pair.mirror.box, cdn=far, photo_sizes=own_sizes)
        catalog.commit_all(edits)

    monkeypatch.setattr(catalog, "commit_all", commit_after_an_operator)
    pair.catch_up()
    delivery = pair.mirror.box.directory.mode().delivery
    assert (delivery.photo_sizes, delivery.cdn) == (sizes, far)


def test_an_edit_whose_needle_was_compacted_away_comes_with_its_release(pair: Pair) -> None:
    put_object(pair.source, "kept", b"kept")
    pair.catch_up()
    put_object(pair.source, "brief", b"brief")
    for number in range(9):
        put_object(pair.source, "kept", b"%d" % number)
    pair.source.names.delete(BUCKET, b"brief")
    compact(pair.source)
    seen = []
    pair.wire.before_each = lambda: seen.append(contents(pair.mirror.box))

    pair.mirror.round()
    pair.mirror.round()

    assert all(each in ({"kept": b"kept"}, {"kept": b"8"}) for each in seen)
    assert (contents(pair.mirror.box), pair.wire.images) == ({"kept": b"8"}, 1)


def test_a_compaction_at_the_source_sends_no_needle_again(pair: Pair) -> None:
    ids = put_blobs(pair.source, *[b"%d" % number * 100 for number in range(50)])
    pair.catch_up()
    pair.source.blobs.delete_many(ids[::2])
    pair.source.blobs.replace(ids[1], Draft(b"new"))
    compact(pair.source)
    pair.wire.data_bytes = 0
    pair.catch_up()
    assert pair.wire.data_bytes == len(b"new")


@pytest.mark.parametrize("why", ["trimmed", "too many after a hole", "refused"])
def test_it_starts_again_from_an_image(pair: Pair, monkeypatch: pytest.MonkeyPatch, why: str) -> None:
    put_object(source := pair.source, "gone", bytes(2500))
    busy = Busy(pair)
    pair.catch_up()
    rename(source, "gone", "moved")
    busy.act(15)
    source.names.delete(BUCKET, b"moved")
    if why == "trimmed":
        source.catalog.load([], [], [DeleteName(BUCKET, b"none")])
    elif why == "refused":
        pair.mirror.box.catalog.commit_one(DeleteName(BUCKET, b"gone"))
    else:
        monkeypatch.setattr("hayrick.mirror.edits._AT_ONCE_MAX", 5)
        compact(source)
    pair.wire.before_each = busy.check_mirror
    pair.mirror.catch_up()
    check_equal(pair.mirror.box, source)
    assert pair.wire.images == 2


@pytest.mark.parametrize("when", ["first copy", "following"])
def test_a_power_cut_at_any_step_drops_nothing(pair: Pair, when: str) -> None:
    source, mirror = pair.source, pair.mirror
    ids = put_blobs(source, b"kept", b"replaced", b"deleted")
    put_object(source, "old", b"old")
    if when == "following":
        pair.catch_up()
    source.blobs.replace(ids[1], Draft(b"new"))
    source.blobs.delete(ids[2])
    put_object(source, "brief", b"brief")
    source.names.delete_many(BUCKET, ["old", "brief"])
    compact(source)
    put_object(source, "new", bytes(1500))

    def follow(box) -> None:
        runner = runner_for(box, pair.wire)
        for _ in range(2):
            runner.run_once()

    for twin, _ in struck(mirror.machine, mirror.box, Fault.POWER_CUT, follow):
        again = Mirror(twin, pair.wire)
        assert not again.box.catalog.buckets() or contents(again.box) in ({"old": b"old"}, {"new": bytes(1500)})
        again.catch_up()
        check_equal(again.box, source)


def test_a_mirror_takes_no_writes_but_looks_after_its_own_volumes(pair: Pair) -> None:
    ids = put_blobs(pair.source, bytes(50_000), b"kept")
    put_object(pair.source, "brief", b"data", Attributes(ttl_ns=100 * SECOND_NS))
    log = OpenFile(pair.source).write(b"open")
    pair.catch_up()
    pair.source.blobs.delete(ids[0])
    pair.catch_up()
    box = pair.mirror.box

    for write in (
        lambda: put_blobs(box, b"new"),
        lambda: box.blobs.delete(ids[1]),
        lambda: box.blobs.replace(ids[1], Draft(b"new")),
        lambda: put_object(box, "name", b"new"),
        lambda: rename(box, "log", "other"),
        lambda: OpenFile(box, "other"),
        lambda: box.leases.renew(log.fence, ADMINISTRATOR),
        lambda: begin(box),
        lambda: box.buckets.create("other"),
        lambda: pair.mirror.order(orders.AddUser(name="ann")),
        lambda: fsck(box, "forget"),
    ):
        with pytest.raises(Denied, match="read-only mirror"):
            write()
    pair.mirror.machine.do_chores(box, after_s=7200)
    compact(box)
    assert (box.status()["bytes_reclaimable"], fsck(box, "repair")) == (0, [])
    pair.catch_up()


def test_a_blob_that_expired_here_returns_if_the_source_had_renewed_it(pair: Pair) -> None:
    blob_id, box = put_brief_blob(pair.source, b"old", 100), pair.mirror.box
    pair.catch_up()
    pair.source.blobs.replace(blob_id, Draft(b"renewed", ttl_ns=0))
    pair.home.clock.advance(200)
    finish_tasks(box)
    assert box.status()["needles"] == 0

    pair.catch_up()

    for upkeep in (lambda: None, box.directory.volume(int(blob_id[:16], 16)).rebuild_index, lambda: compact(box)):
        upkeep()
        assert (get_blob(box, blob_id), fsck(box)) == (b"renewed", [])
        check_totals(box)


@pytest.mark.parametrize("spoil", [spoil_data, spoil_front])
def test_damage_at_the_source_neither_spreads_nor_stops_it(pair: Pair, spoil) -> None:
    source, box = pair.source, pair.mirror.box
    (copied,) = put_blobs(source, b"copied")
    pair.catch_up()
    lost, later, last = put_blobs(source, b"lost", b"later", b"last")
    for blob_id in (copied, lost, last):
        spoil(pair.home, source.blobs.open(blob_id))

    for upkeep in (lambda: None, lambda: compact(source), lambda: compact(box)):
        upkeep()
        pair.mirror.catch_up()
        assert (get_blob(box, copied), get_blob(box, later)) == (b"copied", b"later")
        assert [type(each) for each in box.blobs.get_many([lost, last])] == [Corrupt, Corrupt]


def test_a_needle_that_the_source_can_read_again_is_fetched_again(pair: Pair) -> None:
    needle = pair.source.blobs.open(blob_id := put_blobs(pair.source, b"flaky")[0])
    spoil_data(pair.home, needle)
    pair.mirror.catch_up()
    spoil_data(pair.home, needle)
    pair.home.clock.advance(60)
    pair.catch_up()
    assert get_blob(pair.mirror.box, blob_id) == b"flaky"


def test_a_hole_in_every_long_round_does_not_starve_the_first_copy(pair: Pair) -> None:
    image = pair.wire.image

    def slow_image():
        yield from image()
        for version in (b"brief", b"last"):
            put_object(pair.source, "name", version)
        compact(pair.source)

    pair.wire.image = slow_image
    pair.catch_up()
    assert pair.wire.images == 1


@pytest.mark.parametrize("question", [1, 2, 3], ids=["standing", "stretch", "needles"])
def test_an_answer_that_comes_after_the_promotion_changes_nothing(pair: Pair, question: int) -> None:
    source, mirror, turns = pair.source, pair.mirror, iter(range(1, 100))
    (blob_id,) = put_blobs(source, b"old")
    pair.catch_up()
    source.blobs.replace(blob_id, Draft(b"the source's"))
    _, far_id = put_blobs(source, bytes(1 << 20), b"in a new volume")

    def promote_meanwhile() -> None:
        if next(turns) == question:
            mirror.order(orders.PromoteMirror())
            mirror.box.blobs.replace(blob_id, Draft(b"its own"))

    pair.wire.before_each = promote_meanwhile
    with pytest.raises(Conflict, match="another order"):
        mirror.round()
    assert get_blob(mirror.box, blob_id) == b"its own"
    assert put_blobs(mirror.box, b"new")[0][:16] != far_id[:16]


def test_a_promotion_adopts_no_write_that_the_source_refused(pair: Pair) -> None:
    put_object(pair.source, "name", b"acknowledged")
    pair.catch_up()
    (refusal,) = pair.source.names.put_many([(Target(BUCKET, b"name", only_head=ABSENT), b"refused")])
    pair.mirror.round()
    assert isinstance(refusal, PreconditionFailed) and pair.mirror.box.status()["needles"] == 2
    pair.mirror.attach(pair.mirror.machine.open())
    pair.mirror.order(orders.PromoteMirror())
    assert contents(pair.mirror.box) == {"name": b"acknowledged"}


def test_a_promoted_mirror_adopts_what_had_arrived_and_never_reuses_an_id(pair: Pair) -> None:
    source, mirror = pair.source, pair.mirror
    (old_id,), log = put_blobs(source, b"old"), OpenFile(source).write(b"one")
    pair.catch_up()
    log.write(b"two")
    put_object(source, "late", bytes(2500))

    def dies_before_the_edits() -> None:
        if mirror.box.status()["needles"] > source.status()["needles"]:
            raise Unavailable("The source is gone.")

    pair.wire.before_each = dies_before_the_edits
    with pytest.raises(Unavailable, match="gone"):
        mirror.round()
    assert contents(mirror.box) == {"log": b"one"}

    assert mirror.order(orders.PromoteMirror()).lag_s >= 10

    box = mirror.box
    assert contents(box) == {"log": b"onetwo", "late": bytes(2500)}
    assert put_blobs(box, b"new")[0][:16] != old_id[:16]
    box.blobs.replace(old_id, Draft(b"replaced"))
    log.box = box
    with pytest.raises(LeaseLost):
        log.write(b"three")
    mirror.round()
    assert (mirror.status(), get_blob(box, old_id)) == (None, b"replaced")
    assert mirror.machine.open().status()["mirror"] is None  # Though it is still told to be a mirror.
