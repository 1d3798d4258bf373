"""The one way in which names change: needles first, then the catalog, then tombstones for what it let go."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from msgspec import Struct

from hayrick.catalog.edits import Edit
from hayrick.catalog.transaction import BelowKeyFloor
from hayrick.directory.directory import Directory
from hayrick.errors import Error, NotFound, unwrap
from hayrick.objects.intents import Intents
from hayrick.store.group_commit import GroupCommit
from hayrick.volume.changes import Delete, Receipt
from hayrick.volume.needle import Draft

_ATTEMPTS_MAX = 4


class Claim(Struct, gc=False):
    """A needle to write, and the edit that will claim it."""

    draft: Draft
    edit_for: Callable[[Receipt], Edit]


class _NeedsSweep(Exception):
    pass


class Committer:
    def __init__(self, directory: Directory, intents: Intents) -> None:
        self._directory = directory
        self._intents = intents
        self._group: GroupCommit[Claim | Edit, Edit] = GroupCommit()

    def commit(self, items: Sequence[Claim | Edit]) -> list[Edit | Error]:
        """Gives, for each item, the edit that was committed or the reason why none was."""
        return self._group.run(items, self._commit_group) if items else []

    def commit_one(self, item: Claim | Edit) -> Edit:
        return unwrap(self.commit([item])[0])

    def check_writable(self) -> None:
        self._directory.check_writable()

    def bury(self, addresses: Sequence[bytes]) -> list[bytes]:
        """Tombstones needles of the catalog's. Returns those that are now dead."""
        outcomes = self._directory.change([Delete(address, owned=True) for address in addresses])
        return [each for each, end in zip(addresses, outcomes, strict=True) if isinstance(end, Receipt | NotFound)]

    def _commit_group(self, items: list[Claim | Edit], attempts: int = _ATTEMPTS_MAX) -> list[Edit | Error]:
        try:
            self._directory.check_writable()
            writes_needles = any(isinstance(item, Claim) for item in items)
            with suppress(_NeedsSweep), self._intents.writing() if writes_needles else nullcontext():
                outcomes, settled = self._write_and_commit(items)
                if not settled:
                    raise _NeedsSweep
        except Error as unknown:  # The commit may have happened, so nothing is tombstoned.
            return [unknown] * len(items)
        again = [at for at, outcome in enumerate(outcomes) if isinstance(outcome, BelowKeyFloor)]
        if again and attempts > 1:
            for at, outcome in zip(again, self._commit_group([items[at] for at in again], attempts - 1), strict=True):
                outcomes[at] = outcome
        return outcomes

    def _write_and_commit(self, items: list[Claim | Edit]) -> tuple[list[Edit | Error], bool]:
        """Also says whether each needle that was written is now claimed or dead."""
        doubts = self._directory.doubts
        receipts = iter(self._directory.add([item.draft for item in items if isinstance(item, Claim)]))
        outcomes: list[Edit | Error] = []
        written: dict[int, bytes] = {}
        for at, item in enumerate(items):
            if not isinstance(item, Claim):
                outcomes.append(item)
            elif isinstance(receipt := next(receipts), Error):
                outcomes.append(receipt)
            else:
                outcomes.append(item.edit_for(receipt))
                written[at] = receipt.address

        edits = {at: edit for at, edit in enumerate(outcomes) if not isinstance(edit, Error)}
        released: list[bytes] = []
        refused: list[bytes] = []
        for at, result in zip(
            edits, self._directory.commit_from_reserve(list(edits.values())) if edits else (), strict=True
        ):
            if not isinstance(result, Error):
                released += result
                continue
            outcomes[at] = result
            if at in written:
                refused.append(written[at])
        is_sure = self._directory.doubts == doubts
        if not (released or refused):
            return outcomes, is_sure
        dead = self.bury(released + refused)  # The catalog's queue covers what was released, but not what was refused.
        return outcomes, is_sure and set(refused).issubset(dead)
