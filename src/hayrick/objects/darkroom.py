"""This process's share of the decoders."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hayrick.errors import Error
from hayrick.imaging.pool import Decoders

Item = TypeVar("Item")
Result = TypeVar("Result")


class Darkroom(Decoders):
    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | Error]:
        """As many at a time as there are decoders. Each item that fails gets its own error."""

        def outcome(item: Item) -> Result | Error:
            try:
                return work(item)
            except Error as error:
                return error

        if min(len(items), self.width) <= 1:
            return list(map(outcome, items))
        with ThreadPoolExecutor(self.width, "hayrick-album") as threads:
            return list(threads.map(outcome, items))
