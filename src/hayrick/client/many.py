"""Runs the batches of a `*_many` call, one after another."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from hayrick.client.batching import extend, must_be_fetched_alone, none_where_missing, split
from hayrick.errors import Error

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_batches(batches: Iterable[list[Item]], run: Callable[[list[Item]], Sequence[Result | Error]]) -> list[Result]:
    results: list[Result] = []
    try:
        for batch in batches:
            extend(results, run(batch))
    except Error as error:
        error.results = error.results or results
        raise
    return results


def fetch_all(
    keys: Iterable[str], get_many: Callable[[list[str]], Sequence[bytes | Error]], get: Callable[[str], bytes]
) -> list[bytes | None]:
    def fetch_alone(key: str) -> bytes | Error:
        try:
            return get(key)
        except Error as error:
            return error

    def fetch(batch: list[str]) -> list[bytes | Error | None]:
        outcomes: list[bytes | Error] = []
        while rest := batch[len(outcomes) :]:
            answered = zip(rest, get_many(rest), strict=False)
            outcomes += [fetch_alone(key) if must_be_fetched_alone(each) else each for key, each in answered]
        return none_where_missing(outcomes)

    return run_batches(split(keys), fetch)
