"""Once the faults have ended: lets the cluster heal, reads every key, and records each copy's digest."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from chaos.clients import Client, Shared
from chaos.faults import call_off_drain
from chaos.history import UNANSWERED, Call, Copies, History, digest
from chaos.layout import GATEWAYS, STORES, url
from chaos.machines import folder_of
from chaos.talk import Talk, poll

_HEAL_S = 120
_SETTLE_S = 20
_STORE_AT = {url(store): store for store in STORES}


def wait_until_whole(talk: Talk) -> str:
    """Gives what is still amiss when the time is up."""
    return "" if poll(lambda: not _amiss(talk), _HEAL_S) else _amiss(talk)


def examine(history: History, shared: Shared, flipped: Collection[str]) -> None:
    talk = Talk(60)
    if amiss := wait_until_whole(talk):
        history.troubles.append(f"the cluster did not heal in {_HEAL_S} s: {amiss}")
    _read_everything(history, shared)
    if amiss:
        return
    # First before the scrub, which would also mend what replication got wrong.
    history.copies += _copies(talk, flipped, is_scrubbed=False)
    if not poll(lambda: talk.ask_any("POST", "/v1/scrub", rate="unlimited"), _SETTLE_S) or wait_until_whole(talk):
        history.troubles.append("the scrub did not end")
    history.copies += _copies(talk, (), is_scrubbed=True)
    history.troubles += _findings(talk)


def _amiss(talk: Talk) -> str:
    for gateway in GATEWAYS:
        if not (answer := talk.ask(gateway, "GET", "/v1/status")).is_ok:
            return f"{gateway} gives no status: {answer.body[:200]!r}"
        status = answer.json()
        states = {each["url"]: each["state"] for each in status["stores"]}
        for store in STORES:
            if states.get(url(store)) == "draining":  # An order that went unanswered has arrived after all.
                call_off_drain(store)
            if states.get(url(store)) != "live":
                return f"{store} is {states.get(url(store), 'unknown')}"
        for field in ("safe_mode", "volumes_short_of_copies", "tasks_unfinished"):
            if status[field]:
                return f"{field} is {status[field]}"
    return "" if status["volumes"] else "there is no volume"


def _read_everything(history: History, shared: Shared) -> None:
    client, deadline = Client(shared, "final", 30), shared.now() + _HEAL_S
    keys = sorted({(call.space, call.key) for call in history.calls if call.key and call.verb != "list"})
    reads: list[Callable[[], Call]] = [partial(client.get, *key) for key in keys]
    for read in (*reads, client.list_ids, partial(client.list_names, "names/")):
        poll(partial(_is_answered, read), min(_SETTLE_S, deadline - shared.now()))
        history.calls[-1].is_final = True


def _is_answered(read: Callable[[], Call]) -> bool:
    return read().status not in (UNANSWERED, 503)


def _copies(talk: Talk, leaving_out: Collection[str], *, is_scrubbed: bool) -> list[Copies]:
    """Tombstones and compactions go on in the background, so copies that differ get a while to agree."""
    found: dict[str, Copies] = {}

    def all_agree() -> bool:
        if not (status := talk.ask_any("GET", "/v1/status")):
            return False
        for volume in status["volumes"]:
            if volume["id"] not in leaving_out and not _agree(found.get(volume["id"]), status["copies"]):
                found[volume["id"]] = Copies(volume["id"], _digests(volume), is_scrubbed)
        return all(_agree(each, status["copies"]) for each in found.values())

    poll(all_agree, _SETTLE_S)
    return list(found.values())


def _agree(copies: Copies | None, wanted: int) -> bool:
    return copies is not None and copies.are_identical(wanted)


def _digests(volume: Any) -> dict[str, str]:
    digests = {}
    for store in map(_STORE_AT.__getitem__, volume["copies"]):
        with suppress(FileNotFoundError):
            digests[store] = digest((folder_of(store) / f"data/current/{volume['id']}.vol").read_bytes())
    return digests


def _findings(talk: Talk) -> list[str]:
    """Orphans are harmless. A check that a compaction cuts short is made again."""
    lines: list[Any] = []

    def has_finished() -> bool:
        answer = talk.ask(GATEWAYS[0], "POST", "/v1/fsck")
        lines[:] = map(json.loads, answer.body.splitlines() if answer.is_ok else ())
        return bool(lines and lines[-1].get("checked", {}).get("finished"))

    if not poll(has_finished, _SETTLE_S):
        return [f"fsck did not finish: {lines[-1:]}"]
    findings = (line["finding"] for line in lines if "finding" in line)
    return [f"fsck: {each['message']}" for each in findings if each["kind"] != "orphans" and not each.get("repaired")]
