"""Keeps account of uploads in parts, beside a ledger that takes over the objects that they become."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.records import Multipart
from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import Ledger, changing
from tests.storage.parts import Parts, begin, complete, joined, put_part, unfinished


class UploadLedger:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._possible: dict[bytes, list[Parts | None]] = {}  # By id. None stands for "no longer listed".
        self.completed: list[tuple[Multipart, Parts]] = []

    def begin(self, box: LocalBox, name: str, parts: Parts) -> None:
        self._possible[begin(box, name, parts).id] = [parts]

    def put_part(self, box: LocalBox, multipart: Multipart, number: int, data: bytes) -> None:
        with self._changing(multipart, self.parts_of(box, multipart) | {number: data}):
            put_part(box, multipart, number, data)

    def complete(self, box: LocalBox, multipart: Multipart, left_out: int) -> None:
        parts = self.parts_of(box, multipart)
        parts = {number: data for number, data in sorted(parts.items()) if number != left_out} or parts
        digests = b"".join(hashlib.md5(data).digest() for data in parts.values())
        self._ledger.etags[joined(parts)] = f"{hashlib.md5(digests).hexdigest()}-{len(parts)}"
        with self._changing(multipart, None), changing(self._ledger.objects, {multipart.name.decode(): joined(parts)}):
            complete(box, multipart, parts)
        self.completed.append((multipart, parts))

    def abort(self, box: LocalBox, multipart: Multipart) -> None:
        with self._changing(multipart, None):
            box.multiparts.abort(multipart, ADMINISTRATOR)

    def parts_of(self, box: LocalBox, multipart: Multipart) -> Parts:
        """The one of its possible states that the box lists."""
        listed = {part.number: part.md5 for part in box.catalog.multiparts.parts(multipart.id)}
        for parts in self._possible.get(multipart.id, []):
            if parts and listed == {number: hashlib.md5(data).digest() for number, data in parts.items()}:
                return parts
        raise AssertionError(f"The upload of {multipart.name!r} cannot have the parts {listed}.")

    def check(self, box: LocalBox) -> None:
        listed = {each.id: self.parts_of(box, each) for each in unfinished(box)}
        assert all(listed.get(upload) in possible for upload, possible in self._possible.items()), "An upload is lost."

    @contextmanager
    def _changing(self, multipart: Multipart, parts: Parts | None) -> Iterator[None]:
        self._possible[multipart.id].append(parts)
        yield
        self._possible[multipart.id] = [parts]
