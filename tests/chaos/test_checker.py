"""Each rule of the checker fires on the smallest history that breaks it, and not on its lawful neighbour."""

import pytest
from msgspec.structs import replace

from chaos import checker
from chaos.checker import (
    COPIES_DIFFER,
    DELETED_DATA_BACK,
    FALSE_404,
    LOST_WRITE,
    STALE_READ,
    TOO_LITTLE,
    TROUBLE,
    UNFENCED_WRITER,
    WRONG_BYTES,
    WRONG_STATUS,
)
from chaos.history import UNANSWERED, Call, Copies, History, Struck

TTL_S, DEAD_AFTER_S = 3, 6


def call(space, verb, at, value="", status=200, *, took=1, key="k", gateway="gateway1", **more):
    return Call(space, verb, key, gateway, at, at + took, status, value, **more)


def history_of(*calls, **more):
    return History(1, 3, TTL_S, DEAD_AFTER_S, list(calls), **more)


def broken(*calls, **more):
    return [each.rule for each in checker.broken_promises(history_of(*calls, **more))]


@pytest.fixture(params=["id", "name"])
def space(request):
    return request.param


def overwritten(space, **more):
    """From "old" to "new", between 10 and 11."""
    return call(space, "put", 0, "old"), call(space, "replace" if space == "id" else "put", 10, "new", **more)


def test_a_read_shows_the_last_acknowledged_write(space):
    assert broken(*overwritten(space), call(space, "get", 11.1, "new")) == []
    assert broken(*overwritten(space), call(space, "get", 11.1, "old")) == [STALE_READ]
    assert broken(*overwritten(space), call(space, "get", 99, "old", is_final=True)) == [LOST_WRITE]


@pytest.mark.parametrize("value", ["old", "new"])
def test_a_read_during_a_write_may_show_either(space, value):
    assert broken(*overwritten(space), call(space, "get", 10.5, value)) == []


@pytest.mark.parametrize("value", ["new", "rival"])
def test_either_of_two_racing_writes_may_win(space, value):
    rival = replace(overwritten(space)[1], start=10.5, end=12, value="rival")
    assert broken(*overwritten(space), rival, call(space, "get", 20, value)) == []


@pytest.mark.parametrize("status", [UNANSWERED, 503, 507])
def test_a_failed_write_may_take_effect_at_any_later_time_or_never(space, status):
    writes = overwritten(space, status=status)
    later = replace(writes[1], start=30, end=31, value="later", status=200)
    assert broken(*writes, call(space, "get", 20, "old"), later, call(space, "get", 99, "new")) == []
    assert broken(*writes, later, call(space, "get", 99, "old")) == [STALE_READ]


def test_a_failed_delete_of_a_name_explains_one_disappearance():
    failed = call("name", "delete", 2, status=503)
    calls = call("name", "put", 0, "a"), failed, call("name", "put", 6, "b"), call("name", "get", 8, "b")
    early, final = call("name", "get", 4, status=404), call("name", "get", 99, status=404, is_final=True)
    assert broken(*calls, early) == broken(*calls, final) == broken(*calls, failed, early, final) == []
    assert broken(*calls, early, final) == [LOST_WRITE]
    assert broken(*calls, early, call("name", "list", 20, key="")) == [FALSE_404]


def test_a_failed_put_of_a_name_comes_only_once():
    calls = call("name", "put", 0, "a", 503), call("name", "delete", 4), call("name", "get", 6, status=404)
    early, final = call("name", "get", 2, "a"), call("name", "get", 99, "a", is_final=True)
    assert broken(*calls, early) == broken(*calls, final) == []
    assert broken(*calls, early, final) == [DELETED_DATA_BACK]


def test_a_failed_write_that_was_seen_cannot_follow_a_newer_one(space):
    writes = overwritten(space, status=503)
    later = replace(writes[1], start=30, end=31, value="later", status=200)
    assert broken(*writes, call(space, "get", 20, "new"), later, call(space, "get", 99, "new")) == [STALE_READ]


def test_a_failed_write_may_show_and_vanish_by_id_but_not_by_name(space):
    old, new = overwritten(space, status=503)
    for failed, shown in (new, {"value": "new"}), (replace(new, verb="delete"), {"status": 404}):
        found = broken(old, failed, call(space, "get", 20, **shown), call(space, "get", 22, "old"))
        assert len(found) == (space == "name")


def test_a_write_whose_connection_was_refused_explains_nothing(space):
    put, missing = call(space, "put", 0, "v"), call(space, "get", 5, status=404)
    for error, rules in (TimeoutError(), []), (ConnectionRefusedError(), [FALSE_404]):
        assert broken(put, call(space, "delete", 2, status=UNANSWERED, error=repr(error)), missing) == rules


def test_bytes_that_nobody_had_sent_are_wrong(space):
    assert broken(*overwritten(space), call(space, "get", 20, "other")) == [WRONG_BYTES]
    assert broken(*overwritten(space), call(space, "get", 5, "new")) == [WRONG_BYTES]


def test_live_data_is_never_404(space):
    put, missing = call(space, "put", 0, "v"), call(space, "get", 5, status=404)
    assert broken(put, missing) == [FALSE_404]
    assert broken(put, replace(missing, is_final=True)) == [LOST_WRITE]
    assert broken(put, replace(missing, status=503)) == []
    assert broken(put, call(space, "delete", 2, status=503), missing) == []


@pytest.mark.parametrize("verb", ["replace", "delete"])
def test_nor_is_it_for_a_change(verb):
    assert broken(call("id", "put", 0, "v"), call("id", verb, 5, status=404)) == [FALSE_404]


def test_deleted_data_stays_gone(space):
    gone = call(space, "put", 0, "v"), call(space, "delete", 2, status=204)
    assert broken(*gone, call(space, "get", 5, status=404)) == []
    assert broken(*gone, call(space, "get", 5, "v")) == [DELETED_DATA_BACK]


def test_a_late_write_may_bring_a_name_back_but_not_an_id(space):
    found = broken(*overwritten(space, status=503), call(space, "delete", 12), call(space, "get", 20, "new"))
    assert found == ([DELETED_DATA_BACK] if space == "id" else [])


def test_a_deleted_id_cannot_be_replaced():
    gone = call("id", "put", 0, "v"), call("id", "delete", 2)
    assert broken(*gone, call("id", "replace", 5, "w")) == [DELETED_DATA_BACK]


def test_a_delete_that_finds_nothing_settles_an_earlier_one():
    deletes = call("id", "delete", 2, status=503), call("id", "delete", 4, status=404)
    assert broken(call("id", "put", 0, "v"), *deletes, call("id", "get", 9, "v")) == [DELETED_DATA_BACK]


@pytest.mark.parametrize(
    ("is_cached", "cut_off", "allowed_s"),
    [
        (True, [], TTL_S),
        (False, ["gateway1"], DEAD_AFTER_S),
        (False, ["gateway2"], 0),
        (True, ["gateway2"], TTL_S + DEAD_AFTER_S),
    ],
)
def test_a_read_by_id_may_be_stale_for_the_stated_time_and_no_longer(is_cached, cut_off, allowed_s):
    faults = [Struck("partition", "", 9, 50, "", cut_off)]
    for late_s, rules in (-0.01, []), (0.01, [STALE_READ]):
        read = call("id", "get", 11 + allowed_s + late_s, "old", is_cached=is_cached)
        assert broken(*overwritten("id"), read, faults=faults) == rules


def test_an_outage_excuses_neither_names_nor_reads_at_other_times():
    def outage(start, end):
        return [Struck("kill", "postgres", start, end, "", ["gateway1"])]

    assert broken(*overwritten("name"), call("name", "get", 12, "old"), faults=outage(9, 50)) == [STALE_READ]
    for faults in outage(1, 2), outage(20, 30):
        assert broken(*overwritten("id"), call("id", "get", 12, "old"), faults=faults) == [STALE_READ]


@pytest.mark.parametrize(
    ("entries", "rules"),
    [({"k": "new"}, []), ({"k": "old"}, [STALE_READ]), ({}, [FALSE_404]), ({"k": "new", "x": "v"}, [WRONG_BYTES])],
)
def test_a_listing_is_a_read_of_each_name(entries, rules):
    assert broken(*overwritten("name"), call("name", "list", 20, key="", entries=entries)) == rules


def test_a_listing_says_nothing_of_other_prefixes():
    assert broken(*overwritten("name"), call("name", "list", 20, key="other/")) == []


def test_a_listing_of_ids_has_the_live_ones_and_perhaps_some_that_nobody_was_told():
    put, listing = call("id", "put", 0, "v"), call("id", "list", 9, key="", entries={"k": "", "untold": ""})
    assert broken(put, listing) == []
    assert broken(put, replace(listing, entries={})) == [FALSE_404]
    assert broken(put, call("id", "delete", 2), listing) == [DELETED_DATA_BACK]


FILE = call("file", "open", 0, fence=1), call("file", "append", 2, "a", fence=1, offset=0)


@pytest.mark.parametrize(
    ("read", "rules"),
    [
        ({"entries": {"0": "a"}}, []),
        ({"entries": {}}, [STALE_READ]),
        ({"entries": {}, "is_final": True}, [LOST_WRITE]),
        ({"entries": {"0": "a", "9": "a"}}, [WRONG_BYTES]),
        ({"status": 404}, [FALSE_404]),
    ],
)
def test_a_file_holds_each_acknowledged_record_once_and_in_its_place(read, rules):
    assert broken(*FILE, call("file", "get", 9, **read)) == rules


def test_a_failed_append_may_show_but_must_then_stay():
    failed = call("file", "append", 4, "b", 503, fence=1, offset=9)
    short, long = (call("file", "get", 0, entries=each) for each in ({"0": "a"}, {"0": "a", "9": "b"}))
    assert broken(*FILE, failed, replace(short, start=6, end=7), replace(long, start=8, end=9)) == []
    assert broken(*FILE, failed, replace(long, start=6, end=7), replace(short, start=8, end=9)) == [STALE_READ]


def test_a_writer_that_has_lost_its_lease_stores_nothing():
    taken, late = call("file", "open", 4, fence=2), call("file", "append", 6, "b", fence=1, offset=9)
    assert broken(*FILE, taken, replace(late, status=409)) == []
    assert broken(*FILE, taken, replace(late, start=4.5)) == []
    assert broken(*FILE, taken, late) == [UNFENCED_WRITER]
    shown = call("file", "get", 9, entries={"0": "a", "9": "b"})
    assert broken(*FILE, taken, replace(late, status=409), shown) == [UNFENCED_WRITER]


def test_copies_must_be_identical_and_all_there():
    assert broken(copies=[Copies("v", {"a": "1", "b": "1", "c": "1"})]) == []
    assert broken(copies=[Copies("v", {"a": "1", "b": "1", "c": "2"})]) == [COPIES_DIFFER]
    assert broken(copies=[Copies("v", {"a": "1", "b": "1"})]) == [COPIES_DIFFER]


def test_errors_that_no_outage_explains_fail_the_run():
    assert broken(call("id", "get", 0, status=500)) == [WRONG_STATUS]
    assert broken(call("id", "get", 0, status=503, is_final=True)) == [LOST_WRITE]
    assert broken(troubles=["a traceback"]) == [TROUBLE]


def enough():
    calls = [
        *FILE,
        call("file", "open", 4, fence=2),
        call("file", "append", 6, "b", 409, fence=1, offset=9),
        call("file", "get", 8, entries={"0": "a"}),
    ]
    for space in "id", "name":
        calls += [*overwritten(space), call(space, "get", 12, "new", is_cached=space == "id")]
        calls += [call(space, "delete", 14), call(space, "list", 16, key="")]
        calls += [call(space, "get", 20, status=404, is_final=True)]
    faults, copies = [Struck("kill", "store1", 1, 2, "it died")], [Copies("v", {"a": "1", "b": "1", "c": "1"})]
    return history_of(*calls, faults=faults, copies=copies)


def scrubbed(volume):
    return replace(enough().copies[0], volume=volume, is_scrubbed=True)


def without(is_dropped):
    return {"calls": [each for each in enough().calls if not is_dropped(each)]}


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"seconds": 120}, "writes were acknowledged"),
        ({"faults": []}, "no fault"),
        ({"faults": [*enough().faults, Struck("pause", "store1", 3, 4, "")]}, "no pause had any effect"),
        ({"copies": []}, "no copies"),
        ({"copies": [*enough().copies, *map(scrubbed, "vwx")]}, "1 of 3 volumes"),
        (without(lambda each: (each.space, each.verb) == ("name", "list")), "no list by name"),
        (without(lambda each: each.status == 409), "lost its lease"),
        (without(lambda each: each.is_final), "not read after the healing"),
        ({"calls": [replace(each, is_cached=False) for each in enough().calls]}, "cache"),
    ],
)
def test_a_run_that_did_too_little_fails(change, why):
    ((rule, detail),) = checker.check(replace(enough(), **change))
    assert rule == TOO_LITTLE and why in detail


def test_comparing_half_of_the_volumes_before_the_scrub_is_enough():
    assert checker.check(replace(enough(), copies=[*enough().copies, *map(scrubbed, "vw")])) == []


def test_a_saved_history_is_judged_the_same(tmp_path):
    enough().save(tmp_path / "history.json")
    assert (loaded := History.load(tmp_path / "history.json")) == enough()
    assert checker.check(loaded) == []
