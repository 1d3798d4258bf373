"""Looks for one order of a key's reads and writes that explains them all: linearizability. Pure.

It goes through time with every state that the key may be in, and places each step as late as it can.
"""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple


class Step(NamedTuple):
    is_write: bool
    value: str
    start: float
    end: float  # Infinite for a write that failed, which takes effect once or never.


class _State(NamedTuple):
    value: str
    placed: frozenset[int]  # Those of the steps under way that are in the order already.


def first_unexplained(steps: Sequence[Step], initial: str) -> tuple[int, set[str]] | None:
    """The position of the first read to end that no order explains, and the values that the key could have had."""
    starts = [(step.start, False, at) for at, step in enumerate(steps)]
    ends = [(step.end, True, at) for at, step in enumerate(steps) if step.end < inf]
    states = {_State(initial, frozenset())}
    under_way: dict[int, Step] = {}
    for _, is_end, at in sorted(starts + ends):
        if not is_end:
            under_way[at] = steps[at]
            continue
        if not (survivors := set(_having_placed(at, states, under_way))):
            return at, {state.value for state in states}
        states = survivors
        del under_way[at]
    return None


def _having_placed(ending: int, states: set[_State], under_way: dict[int, Step]) -> Iterator[_State]:
    left, tried = list(states), set(states)
    while left:
        value, placed = left.pop()
        placed |= {at for at, step in under_way.items() if not step.is_write and step.value == value}
        if ending in placed:
            yield _State(value, placed - {ending})
            continue
        waiting = {at: step for at, step in under_way.items() if at not in placed}
        new = {_State(waiting[at].value, placed | {at}) for at in _writes_to_try(waiting)} - tried
        tried |= new
        left += new


def _writes_to_try(waiting: dict[int, Step]) -> list[int]:
    """A failed write is only of use to a read that waits for its value, and then any one with that value will do."""
    wanted = {step.value for step in waiting.values() if not step.is_write}
    failed = {step.value: at for at, step in waiting.items() if step.end == inf and step.value in wanted}
    return [*failed.values(), *(at for at, step in waiting.items() if step.is_write and step.end < inf)]
