"""Lifecycle rules delete what is due, and nothing else."""

import pytest

from hayrick.accounts import ADMINISTRATOR
from hayrick.buckets import BucketChange, Lifecycle, LifecycleRule
from hayrick.errors import Unavailable, unwrap
from hayrick.model import DAY_NS, SECOND_NS
from hayrick.objects import lifecycle
from hayrick.objects.heads import Target
from hayrick.objects.listing import list_page
from hayrick.objects.local_box import LocalBox
from tests.storage.catalogs import lose_catalog_and_rebuild
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_object, live_needles, put_object
from tests.storage.parts import before_commit, begin, check_usage, complete, unfinished
from tests.support.fake_disk import Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")

EVERYTHING = LifecycleRule("all", expire_days=1)
TEMPORARY = {"kind": "temporary"}


@pytest.fixture(autouse=True)
def short_pages(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(lifecycle, "_PAGE_ROWS", 2)


def set_rules(box: LocalBox, *rules: LifecycleRule, bucket: str = BUCKET) -> None:
    box.buckets.change(bucket, BucketChange(lifecycle=Lifecycle(list(rules))))


def put(box: LocalBox, *names: str, size: int = 1, bucket: str = BUCKET, **beside: object) -> None:
    for outcome in box.names.put_many([(Target(bucket, name.encode(), **beside), bytes(size)) for name in names]):
        unwrap(outcome)


def pass_midnights(machine: Machine, count: int, and_s: float = 1) -> None:
    machine.clock.advance((count * DAY_NS - machine.clock.now_ns() % DAY_NS) / SECOND_NS + and_s)


def survivors(box: LocalBox, bucket: str = BUCKET) -> list[str]:
    """After the rules have done all that they will for now."""
    assert any(not box.lifecycles.step() for _ in range(100))
    check_usage(box)
    return [entry.name for entry in list_page(box.catalog, bucket).entries]


def test_an_object_goes_at_the_midnight_after_its_days_are_over(machine: Machine, box: LocalBox) -> None:
    put_object(box, "large", bytes(5 * PIECE_BYTES))
    set_rules(box, LifecycleRule("two", expire_days=2))

    pass_midnights(machine, 3, and_s=-1)
    assert survivors(box) == ["large"]

    machine.do_chores(box, after_s=2)
    assert list(live_needles(box)) == []
    (entry,) = box.catalog.accounts.audit(None, 1)
    assert (entry.user, entry.action, entry.target, entry.detail) == (
        "(lifecycle)",
        "delete-object",
        "photos/large",
        "two",
    )


@pytest.mark.parametrize(
    ("filters", "gone"),
    [
        ([{"prefix": "a/"}], {"a/1", "a/b/1", "a/tagged"}),
        ([{"prefix": "a/b"}, {"prefix": "é"}], {"a/b/1", "é"}),
        ([{"prefix": "a", "size_above": 10}, {"prefix": "a/b"}], {"a/b/1"}),
        ([{"tags": TEMPORARY}], {"a/tagged", "tagged twice"}),
        ([{"tags": TEMPORARY | {"by": ""}}], {"tagged twice"}),
        ([{"prefix": "a/", "tags": TEMPORARY}], {"a/tagged"}),
        ([{"size_above": 10}], {"11"}),
        ([{"size_below": 1}], {"0"}),
        ([{"size_above": 1, "size_below": 11}], {"10"}),
        ([], set()),  # As when all its rules are disabled.
    ],
)
def test_a_filter_spares_all_that_it_does_not_match(machine: Machine, box: LocalBox, filters: list, gone: set) -> None:
    box.buckets.create("other")
    put(box, "a/1", bucket="other")
    put(box, "a", "a.", "a/1", "a/b/1", "a0", "é")
    put(box, "a/tagged", tags=TEMPORARY)
    put(box, "tagged twice", tags=TEMPORARY | {"by": ""})
    put(box, "tagged otherwise", tags={"kind": "kept"})
    for size in 0, 10, 11:
        put(box, str(size), size=size)
    names = set(survivors(box))
    set_rules(box, *(LifecycleRule(str(at), expire_days=1, **each) for at, each in enumerate(filters)))

    pass_midnights(machine, 2)

    assert set(survivors(box)) == names - gone
    assert survivors(box, "other") == ["a/1"]


def test_a_date_takes_objects_of_any_age(machine: Machine, box: LocalBox) -> None:
    set_rules(box, LifecycleRule("date", expire_at_ns=(machine.clock.now_ns() // DAY_NS + 5) * DAY_NS))
    put(box, "old")
    pass_midnights(machine, 5, and_s=-1)
    put(box, "new")
    assert survivors(box) == ["new", "old"]

    machine.clock.advance(2)

    assert survivors(box) == []


def test_age_counts_from_the_last_write_whatever_time_it_states(machine: Machine, box: LocalBox) -> None:
    put(box, "old", "overwritten")
    pass_midnights(machine, 1)
    put(box, "imported", "overwritten", modified_ns=SECOND_NS)
    set_rules(box := lose_catalog_and_rebuild(machine), EVERYTHING)

    pass_midnights(machine, 1)

    assert survivors(box) == ["imported", "overwritten"]


def test_a_new_rule_is_applied_the_same_day_and_then_costs_nothing(machine: Machine, box: LocalBox) -> None:
    put(box, "name")
    pass_midnights(machine, 9)
    assert survivors(box) == ["name"]

    set_rules(machine.open(), EVERYTHING)

    assert survivors(box) == []
    box.buckets.change(BUCKET, BucketChange(public=True))
    put(box, "new")
    assert not box.lifecycles.step()


RIVALS = {
    "overwritten": lambda box: put(box, "c", tags=TEMPORARY),
    "untagged": lambda box: box.names.label(BUCKET, b"c", ADMINISTRATOR, tags={}),
    "rule disabled": set_rules,
    "rule narrowed": lambda box: set_rules(box, LifecycleRule("narrow", prefix="d", expire_days=1)),
    "rules withdrawn": lambda box: box.buckets.change(BUCKET, BucketChange(lifecycle=None)),
}


@pytest.mark.parametrize("moment", ["between pages", "between a page and its commit"])
@pytest.mark.parametrize("change", RIVALS)
def test_a_change_during_the_pass_spares_the_object(
    machine: Machine, box: LocalBox, change: str, moment: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    put(box, *"abcde", tags=TEMPORARY)
    set_rules(box, LifecycleRule("tagged", tags=TEMPORARY, expire_days=1))
    pass_midnights(machine, 2)
    other = machine.open()
    assert box.lifecycles.step() and get_object(box, "b") is None

    if moment == "between pages":
        RIVALS[change](other)
    else:
        before_commit(monkeypatch, box, lambda: RIVALS[change](other))

    expected = {"overwritten": "c", "untagged": "c", "rule narrowed": "ce"}.get(change, "cde")
    assert survivors(box) == list(expected)
    assert "photos/c" not in [entry.target for entry in box.catalog.accounts.audit(None, 100)]


def test_a_pass_that_a_restart_cut_short_is_finished(machine: Machine, box: LocalBox) -> None:
    put(box, *"abcde")
    set_rules(box, EVERYTHING)
    pass_midnights(machine, 2)
    assert box.lifecycles.step()

    machine.reboot()

    assert survivors(machine.open()) == []


def test_a_page_that_could_not_be_committed_is_tried_again_the_same_day(machine: Machine, box: LocalBox) -> None:
    put(box, *"abc")
    set_rules(box, EVERYTHING)
    pass_midnights(machine, 2)
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix="-wal")

    with pytest.raises(Unavailable):
        box.lifecycles.step()

    assert survivors(box) == []


def test_a_bucket_deleted_during_the_pass_holds_up_no_other(machine: Machine, box: LocalBox) -> None:
    box.buckets.create("other")
    for bucket in "other", BUCKET:
        put(box, *"abc", bucket=bucket)
        set_rules(box, EVERYTHING, bucket=bucket)
    pass_midnights(machine, 2)
    assert box.lifecycles.step()

    box.names.delete("other", b"c")
    box.buckets.delete("other")

    assert survivors(box) == []


def test_abandoned_uploads_go_by_their_own_rule_alone(machine: Machine, box: LocalBox) -> None:
    put(box, "tmp/object")
    begin(box, "tmp/abandoned", {1: bytes(2 * PIECE_BYTES)})
    complete(box, begin(box, "tmp/completed", {1: b"data"}), {1: b"data"})
    elsewhere = begin(box, "kept/slow", {1: b"data"})
    set_rules(box, LifecycleRule("uploads", "tmp/", abort_days=1), LifecycleRule("objects", "kept/", expire_days=1))
    pass_midnights(machine, 1)
    young = begin(box, "tmp/young")
    assert survivors(box) and len(unfinished(box)) == 3

    pass_midnights(machine, 1)

    assert survivors(box) == ["tmp/completed", "tmp/object"]
    assert unfinished(box) == [elsewhere, young]
    assert PIECE_BYTES not in [needle.size for needle in live_needles(box)]


def test_an_upload_completed_at_the_last_moment_stays_whole(
    machine: Machine, box: LocalBox, monkeypatch: pytest.MonkeyPatch
) -> None:
    multipart, other = begin(box, parts={1: b"data"}), machine.open()
    set_rules(box, LifecycleRule("uploads", abort_days=1))
    pass_midnights(machine, 2)
    before_commit(monkeypatch, box, lambda: complete(other, multipart, {1: b"data"}))

    assert survivors(box) == ["name"]
    assert get_object(box, "name") == b"data"


def test_a_withdrawn_rule_begins_no_further_abort(
    machine: Machine, box: LocalBox, monkeypatch: pytest.MonkeyPatch
) -> None:
    uploads, other = [begin(box, name) for name in "abc"], machine.open()
    set_rules(box, LifecycleRule("uploads", abort_days=1))
    pass_midnights(machine, 2)
    before_commit(monkeypatch, box, lambda: set_rules(other))

    survivors(box)

    assert unfinished(box)[-2:] == uploads[1:]
