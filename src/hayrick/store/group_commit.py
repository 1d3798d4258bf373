"""Lets threads that write at the same time share one sync."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from hayrick.errors import Error, Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Ticket(Generic[Item, Result]):
    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.results: list[Result | Error] | None = None


class GroupCommit(Generic[Item, Result]):
    """A caller that finds nobody at work commits for all who wait, so a lone writer pays for no hand-over."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._waiting: list[_Ticket[Item, Result]] = []
        self._at_work = False

    def run(self, items: Sequence[Item], commit: Callable[[list[Item]], list[Result | Error]]) -> list[Result | Error]:
        """Returns one outcome per item. Every caller must pass an equivalent `commit`."""
        ticket: _Ticket[Item, Result] = _Ticket(items)
        group: list[_Ticket[Item, Result]] = []
        results: list[Result | Error] | None = None
        try:
            with self._lock:
                self._waiting.append(ticket)
                while self._at_work and ticket.results is None:
                    self._changed.wait()
                if ticket.results is None:
                    group, self._waiting, self._at_work = self._waiting, [], True
            if group:
                results = commit([item for member in group for item in member.items])
        finally:
            if group:
                self._hand_out(group, results)
        assert ticket.results is not None
        return ticket.results

    def _hand_out(self, group: list[_Ticket[Item, Result]], results: list[Result | Error] | None) -> None:
        with self._lock:
            start = 0
            for member in group:
                count = len(member.items)
                if results is None:
                    member.results = [Unavailable("The write was interrupted; it may or may not be stored.")] * count
                else:
                    member.results = results[start : start + count]
                start += count
            self._at_work = False
            if self._waiting or len(group) > 1:
                self._changed.notify_all()
