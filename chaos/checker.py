"""Holds a history against the promises in the docs. Pure: no clock, no socket.

A write that failed or went unanswered may take effect at any later time, or never. By name it does so at most once,
since a commit is never repeated. By id it may show on one copy and be cut back again, and the gateway repeats it. A
replacement names the version that it replaces, so once seen it cannot follow a newer write; a delete can.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from chaos.history import UNANSWERED, Call, History
from chaos.ordering import Step, first_unexplained

LOST_WRITE = "lost write"
DELETED_DATA_BACK = "deleted data back"
WRONG_BYTES = "wrong bytes"
FALSE_404 = "404 for live data"
STALE_READ = "stale read"
UNFENCED_WRITER = "unfenced writer"
COPIES_DIFFER = "copies differ"
WRONG_STATUS = "wrong status"
TROUBLE = "trouble"
TOO_LITTLE = "too little"

WRITES_PER_S_MIN = 2
_ABSENT, _PRESENT = "absent", "present"  # The second stands for any value.
_OUTAGES = (UNANSWERED, 503, 507)
_REFUSALS = {"id": (404,), "name": (404,), "file": (404, 409, 412)}
_NEEDED_CALLS = {
    "id": ("put", "replace", "delete", "get", "list"),
    "name": ("put", "delete", "get", "list"),
    "file": ("open", "append", "get"),
}


class Violation(NamedTuple):
    rule: str
    detail: str


class _Write(NamedTuple):
    value: str
    start: float
    acknowledged: float
    placed_by: float  # Any write that begins later comes after it.
    call: Call | None


_Sighting = tuple[Call, str]  # A read, and what it saw.
_BEFORE_ALL = _Write(_ABSENT, -inf, -inf, -inf, None)


def check(history: History) -> list[Violation]:
    return [*broken_promises(history), *shortfalls(history)]


def broken_promises(history: History) -> Iterator[Violation]:
    by_key: dict[tuple[str, str], list[Call]] = defaultdict(list)
    listings = [call for call in history.calls if call.verb == "list" and call.is_ok]
    for call in history.calls:
        if not (call.is_ok or call.status in _OUTAGES or call.status in _REFUSALS[call.space]):
            yield Violation(WRONG_STATUS, _show(call))
        elif call.is_final and call.status in _OUTAGES:
            yield Violation(LOST_WRITE, f"{_show(call)}, though all was healed")
        if call.key and call.verb != "list":
            by_key[call.space, call.key].append(call)
    for listing in listings:
        if listing.space == "name":  # An id that nobody was told may be listed; a name that nobody wrote may not.
            for name in listing.entries:
                by_key.setdefault(("name", name), [])
    for (space, key), calls in by_key.items():
        if space == "file":
            yield from _check_file(calls)
        else:
            covering = [each for each in listings if each.space == space and key.startswith(each.key)]
            yield from _check_value(history, space, key, calls, covering)
    for copies in history.copies:
        if not copies.are_identical(history.copies_wanted):
            yield Violation(COPIES_DIFFER, f"volume {copies.volume}: {copies.digests}")
    for trouble in history.troubles:
        yield Violation(TROUBLE, trouble)


def shortfalls(history: History) -> Iterator[Violation]:
    """Why a run that broke no promise would still mean nothing."""
    done = [call for call in history.calls if call.is_ok and not call.is_final]
    if (writes := sum(call.is_write for call in done)) < (wanted := WRITES_PER_S_MIN * history.seconds):
        yield Violation(TOO_LITTLE, f"{writes} writes were acknowledged, of the {wanted:g} needed")
    kinds = {(call.space, call.verb) for call in done}
    for space, verbs in _NEEDED_CALLS.items():
        yield from (Violation(TOO_LITTLE, f"no {v} by {space} succeeded") for v in verbs if (space, v) not in kinds)
    if not any(call.is_cached for call in done):
        yield Violation(TOO_LITTLE, "no read came from the cache")
    opens = [call for call in done if call.verb == "open"]
    if not any(
        call.verb == "append" and call.status not in _OUTAGES and _ousted(call, opens) for call in history.calls
    ):
        yield Violation(TOO_LITTLE, "no writer that had lost its lease was answered")
    for kind in sorted({each.kind for each in history.faults} - {each.kind for each in history.faults if each.bite}):
        yield Violation(TOO_LITTLE, f"no {kind} had any effect")
    if not history.faults:
        yield Violation(TOO_LITTLE, "there was no fault")
    volumes = {each.volume for each in history.copies}
    if not volumes:
        yield Violation(TOO_LITTLE, "no copies were compared")
    elif 2 * len(early := {each.volume for each in history.copies if not each.is_scrubbed}) < len(volumes):
        yield Violation(TOO_LITTLE, f"{len(early)} of {len(volumes)} volumes were compared before the scrub")
    written = {call.key for call in done if call.is_write}
    if unread := written - {call.key for call in history.calls if call.is_final and call.verb == "get"}:
        yield Violation(TOO_LITTLE, f"{len(unread)} keys were not read after the healing")


def staleness_allowed_s(history: History, read: Call) -> float:
    """--cache-ttl for a hit, and --dead-after from a gateway without its catalog, which may have filled the cache."""
    if (read.space, read.verb) != ("id", "get"):
        return 0
    cached_s = history.cache_ttl_s if read.is_cached else 0
    was_cut_off = any(
        (fault.without_catalog if read.is_cached else read.gateway in fault.without_catalog)
        and fault.start <= read.end
        and read.start - cached_s - history.dead_after_s <= fault.end
        for fault in history.faults
    )
    return cached_s + (history.dead_after_s if was_cut_off else 0)


def _check_value(history: History, space: str, key: str, calls: list[Call], listings: list[Call]) -> list[Violation]:
    sightings = [(call, seen) for call in calls if (seen := _seen_by(call))]
    sightings += [(listing, listing.entries.get(key, _ABSENT) or _PRESENT) for listing in listings]
    writes = [_BEFORE_ALL, *(_as_write(call, sightings) for call in calls if call.is_write and call.was_sent)]
    found = list(_check_each_read(history, key, writes, sightings))  # This can say which write was missed.
    return found if found or space == "id" else _check_order(key, writes, sightings)


def _check_order(key: str, writes: list[_Write], sightings: list[_Sighting]) -> list[Violation]:
    steps = [Step(False, seen, read.start, read.end) for read, seen in sightings]
    steps += [Step(True, write.value, write.start, write.acknowledged) for write in writes if write.call]
    if not (unexplained := first_unexplained(steps, _ABSENT)):
        return []
    at, possible = unexplained
    read, seen = sightings[at]
    detail = f"{key} was {seen} for {_show(read)}, though all before it left {' or '.join(sorted(possible))}"
    return [Violation(_rule_broken(read, seen, is_deleted=possible == {_ABSENT}), detail)]


def _check_each_read(
    history: History, key: str, writes: list[_Write], sightings: list[_Sighting]
) -> Iterator[Violation]:
    for read, seen in sightings:
        others = [write for write in writes if write.call is not read and write.start <= read.end]
        # Working out the allowance takes longer, and few reads need it.
        if _fault_in(read, seen, others, 0) and (
            found := _fault_in(read, seen, others, staleness_allowed_s(history, read))
        ):
            rule, newer = found
            after = f", after {_show(newer.call)}" if newer and newer.call else ""
            yield Violation(rule, f"{key} was {seen} for {_show(read)}{after}")


def _as_write(call: Call, sightings: list[_Sighting]) -> _Write:
    if call.verb == "delete":  # "It is gone already" promises as much as "it is gone now".
        acknowledged = call.end if call.is_ok or call.status == 404 else inf
        return _Write(_ABSENT, call.start, acknowledged, acknowledged, call)
    acknowledged = call.end if call.is_ok else inf
    placed_by = min([acknowledged, *(read.end for read, seen in sightings if seen == call.value)])
    return _Write(call.value, call.start, acknowledged, placed_by, call)


def _seen_by(call: Call) -> str | None:
    """Changing a blob also tells whether it was there."""
    if call.status == 404:
        return _ABSENT
    if call.is_ok and call.verb == "get":
        return call.value
    return _PRESENT if call.is_ok and call.verb == "replace" else None


def _fault_in(read: Call, seen: str, writes: list[_Write], allowed_s: float) -> tuple[str, _Write | None] | None:
    """The rule that the read broke, and the write that it should have shown."""
    sources = [each for each in writes if each.value == seen or (seen == _PRESENT and each.value != _ABSENT)]
    if not sources:
        return WRONG_BYTES, None
    settled = [each for each in writes if each.call and each.acknowledged < read.start - allowed_s]
    if read.space == "id" and seen != _ABSENT:  # No write brings an id back, not even a late one.
        for each in settled:
            if each.value == _ABSENT:
                return DELETED_DATA_BACK, each
    newest = max(settled, key=lambda each: each.start, default=None)
    if newest is None or any(source.placed_by >= newest.start for source in sources):
        return None
    return _rule_broken(read, seen, is_deleted=newest.value == _ABSENT), newest


def _rule_broken(read: Call, seen: str, *, is_deleted: bool) -> str:
    if is_deleted:
        return DELETED_DATA_BACK
    return LOST_WRITE if read.is_final else FALSE_404 if seen == _ABSENT else STALE_READ


def _check_file(calls: list[Call]) -> Iterator[Violation]:
    opens = [call for call in calls if call.verb == "open" and call.is_ok]
    appends = {(str(call.offset), call.value): call for call in calls if call.verb == "append"}
    reads = [call for call in calls if call.verb == "get" and (call.is_ok or call.status == 404)]
    known_since = {record: call.end for record, call in appends.items() if call.is_ok}
    for read in reads:
        for record in read.entries.items():
            if record in appends and appends[record].start <= read.end:
                known_since[record] = min(read.end, known_since.get(record, inf))
            else:
                yield Violation(WRONG_BYTES, f"offset {record[0]} held {record[1]} for {_show(read)}")
    for record in known_since:
        if successor := _ousted(appends[record], opens):
            yield Violation(UNFENCED_WRITER, f"{_show(appends[record])} was stored, after {_show(successor)}")
    for read in reads:
        missing = [each for each, at in known_since.items() if at < read.start and each not in read.entries.items()]
        if read.status == 404 and any(each.end < read.start for each in opens):
            yield Violation(LOST_WRITE if read.is_final else FALSE_404, _show(read))
        elif missing:
            yield Violation(
                LOST_WRITE if read.is_final else STALE_READ, f"{_show(read)} lacks {_show(appends[missing[0]])}"
            )


def _ousted(append: Call, opens: Sequence[Call]) -> Call | None:
    """The opening that had taken the lease away before the append was sent."""
    later = (each for each in opens if each.key == append.key and each.fence > append.fence)
    return next((each for each in later if each.end < append.start), None)


def _show(call: Call) -> str:
    answer = " ".join(filter(None, (str(call.status or "no answer"), "cached" * call.is_cached, call.error)))
    what = " ".join(filter(None, (call.verb, call.key or f"by {call.space}", call.value * call.is_write)))
    return f"[{what} at {call.gateway}, {call.start:.3f}-{call.end:.3f} s: {answer}]"
