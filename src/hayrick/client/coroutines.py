"""Lets the blocking API run the same logic as the asyncio one.

That logic is written once, as coroutines that await only what they are handed. Handed blocking functions, they never
suspend, so they need no event loop and do not disturb one that is running.
"""

from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("A blocking call awaited something that needs an event loop.")


def awaitable(blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return blocking(*args, **kwargs)

    return call
