"""Clients that race each other for the same keys, through any gateway, and record each request."""

import time
from collections.abc import Callable
from itertools import count
from random import Random
from typing import Any
from urllib.parse import urlencode

from chaos.history import UNANSWERED, Call, Space, Verb, digest, shorten
from chaos.layout import BUCKET, GATEWAYS, LEASE_SOFT_S
from chaos.talk import Answer, Talk
from hayrick.files import Packet

_TIMEOUT_S = 3  # Shorter than many faults, so that abandoned writes are still under way when newer ones come.
_PAUSE_S = 0.1
_SHUN_S = 1.5
_SIZES = {16: 30, 700: 35, 5000: 30, 70_000: 4, 200_000: 1}  # With their weights.
_RECENT = 12
_NAMES_IN_A_FOLDER, _FOLDER_S = 10, 8  # A failed write may land at any time, so the clients keep moving on.
_KEYS_PER_DELETED = 4  # A failed delete can excuse a key's loss, so most keys never get one.
_PAGE = 1000
_LENGTH_BYTES = 4


class Shared:
    """What the clients have in common. Appending to a list needs no lock."""

    def __init__(self, calls: list[Call], now: Callable[[], float]) -> None:
        self.calls = calls
        self.now = now
        self.ids: list[str] = []
        self.files: list[str] = []
        self.is_over = False


class Client:
    def __init__(self, shared: Shared, seed: str, timeout_s: float = _TIMEOUT_S) -> None:
        self._shared = shared
        self._seed = seed
        self._dice = Random(seed)
        self._talk = Talk(timeout_s)
        self._shunned_until = dict.fromkeys(GATEWAYS, 0.0)
        self._undeleted: dict[Space, str] = {}

    def keep_writing(self) -> None:
        steps = {self._put_blob: 25, self._replace_blob: 20, self._delete_blob: 8, self._put_name: 20}
        self._keep(steps | {self._delete_name: 8})

    def keep_reading(self) -> None:
        self._keep({self._get_blob: 60, self._get_name: 22, self._get_file: 8, self._list_names: 8, self.list_ids: 1})

    def keep_appending(self) -> None:
        """Each file passes to a second writer, after which the first tries to go on."""
        for number in count():
            if self._shared.is_over:
                return
            self._shared.files.append(name := f"files/{self._seed}-{number}")
            old_fence = self._append_some(name, "first")
            time.sleep(LEASE_SOFT_S)
            if (grant := self._open(name, "second")) and old_fence:
                self._append(name, old_fence, grant["size"])
            if fence := self._append_some(name, "second"):
                self._talk.ask(self._gateway(), "POST", f"/v1/files/release?fence={fence}")

    def get(self, space: Space, key: str) -> Call:
        call, answer = self._call(space, "get", key, "GET", _target(space, key))
        if answer.is_ok and space == "file":
            call.entries = _records_in(answer.body)
        elif answer.is_ok:
            call.value = digest(answer.body)
        return call

    def list_names(self, prefix: str) -> Call:
        def entries(page: Any) -> dict[str, str]:
            return {entry["name"]: shorten(entry["etag"]) for entry in page["entries"]}

        return self._list("name", prefix, f"/v1/buckets/{BUCKET}?prefix={prefix}&", entries)

    def list_ids(self) -> Call:
        return self._list("id", "", "/v1/blobs?", lambda page: dict.fromkeys(page["ids"], ""))

    def _keep(self, weights: dict[Callable[[], Any], int]) -> None:
        while not self._shared.is_over:
            self._dice.choices(list(weights), list(weights.values()))[0]()
            self._pause()

    def _put_blob(self) -> None:
        call, answer = self._call("id", "put", "", "POST", "/v1/blobs", self._body())
        if answer.is_ok:
            call.key = answer.json()["id"]
            self._shared.ids.append(call.key)

    def _replace_blob(self) -> None:
        if key := self._pick(self._shared.ids):
            self._call("id", "replace", key, "PUT", _target("id", key), self._body())

    def _delete_blob(self) -> None:
        if key := self._pick(self._shared.ids[::_KEYS_PER_DELETED]):
            self._delete("id", key)

    def _get_blob(self) -> None:
        if key := self._pick(self._shared.ids):
            self.get("id", key)

    def _put_name(self) -> None:
        self._call("name", "put", key := self._name(), "PUT", _target("name", key), self._body())

    def _delete_name(self) -> None:
        self._delete("name", self._name(_KEYS_PER_DELETED))

    def _delete(self, space: Space, new_key: str) -> None:
        """After a failure it stays with that key, so that an outage leaves few keys in doubt."""
        key = self._undeleted.pop(space, new_key)
        _, answer = self._call(space, "delete", key, "DELETE", _target(space, key))
        if not answer.is_ok and answer.status != 404:
            self._undeleted[space] = key

    def _get_name(self) -> None:
        self.get("name", self._name())

    def _get_file(self) -> None:
        if key := self._pick(self._shared.files):
            self.get("file", key)

    def _list_names(self) -> None:
        self.list_names(self._folder())

    def _list(self, space: Space, prefix: str, target: str, entries: Callable[[Any], dict[str, str]]) -> Call:
        """All its pages count as one call."""
        gateway, start, found, after = self._gateway(), self._shared.now(), {}, ""
        while (answer := self._talk.ask(gateway, "GET", f"{target}limit={_PAGE}{after}")).is_ok:
            found |= (page := entries(answer.json()))
            if len(page) < _PAGE:
                break
            after = f"&after={next(reversed(page))}"
        return self._record(Call(space, "list", prefix, gateway, start, 0, 0, entries=found), answer)

    def _open(self, name: str, token: str) -> Any:
        query = urlencode({"bucket": BUCKET, "name": name, "opening": "append", "holder": token, "token": token})
        while not self._shared.is_over:
            call, answer = self._call("file", "open", name, "POST", f"/v1/files/open?{query}")
            if answer.is_ok:
                call.fence = answer.json()["fence"]
                return answer.json()
            self._pause()
        return None

    def _append_some(self, name: str, token: str) -> int:
        """Gives the fence. After a failure it opens the file again, to learn the size."""
        fence, size = 0, None
        for _ in range(self._dice.randint(2, 8)):
            if size is None:
                if not (grant := self._open(name, token)):
                    break
                fence, size = grant["fence"], grant["size"]
            size = self._append(name, fence, size)
            self._pause()
        return fence

    def _append(self, name: str, fence: int, offset: int) -> int | None:
        """Gives the new size."""
        body = self._body()
        packet = Packet.of(offset, record := len(body).to_bytes(_LENGTH_BYTES) + body)
        target = f"/v1/files/packet?fence={fence}&offset={offset}&length={len(record)}"
        call, answer = self._call("file", "append", name, "POST", target, record + packet.crcs)
        call.value, call.fence, call.offset = digest(record), fence, offset
        return packet.end if answer.is_ok else None

    def _call(
        self, space: Space, verb: Verb, key: str, method: str, target: str, body: bytes | None = None
    ) -> tuple[Call, Answer]:
        call = Call(space, verb, key, self._gateway(), self._shared.now(), 0, 0, digest(body) if body else "")
        answer = self._talk.ask(call.gateway, method, target, body)
        return self._record(call, answer), answer

    def _record(self, call: Call, answer: Answer) -> Call:
        call.end, call.status, call.is_cached = self._shared.now(), answer.status, answer.is_cached
        if not answer.is_ok and answer.status != 404:
            call.error = answer.body[:400].decode(errors="replace")
        if answer.status == UNANSWERED:  # Or every client would soon be waiting for one paused gateway.
            self._shunned_until[call.gateway] = call.end + _SHUN_S
        self._shared.calls.append(call)
        return call

    def _gateway(self) -> str:
        now = self._shared.now()
        return self._dice.choice([each for each, until in self._shunned_until.items() if until <= now] or GATEWAYS)

    def _pick(self, keys: list[str]) -> str | None:
        return self._dice.choice(keys[-_RECENT:] if self._dice.random() < 0.6 else keys) if keys else None

    def _folder(self) -> str:
        newest = int(self._shared.now() / _FOLDER_S)
        return f"names/{newest if self._dice.random() < 0.7 else self._dice.randint(0, newest)}/"

    def _name(self, every: int = 1) -> str:
        return f"{self._folder()}{self._dice.randrange(0, _NAMES_IN_A_FOLDER, every)}"

    def _body(self) -> bytes:
        (size,) = self._dice.choices(list(_SIZES), list(_SIZES.values()))
        return self._dice.randbytes(self._dice.randint(size, 2 * size))

    def _pause(self) -> None:
        time.sleep(self._dice.uniform(0, 2 * _PAUSE_S))


def _target(space: Space, key: str) -> str:
    return f"/v1/blobs/{key}" if space == "id" else f"/{BUCKET}/{key}"


def _records_in(data: bytes) -> dict[str, str]:
    """Damaged bytes give some record that nobody wrote."""
    records, offset = {}, 0
    while offset < len(data):
        end = offset + _LENGTH_BYTES + int.from_bytes(data[offset : offset + _LENGTH_BYTES])
        records[str(offset)], offset = digest(data[offset:end]), end
    return records
