"""Queries from any thread. They never wait for a writer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

Value = int | str | bytes | None


def row_limit(limit: int) -> int:
    """A negative limit is none."""
    return limit if limit >= 0 else (1 << 63) - 1


class Reader(ABC):
    """Statements are in SQLite's dialect, as far as `postgres.dialect` can translate it."""

    @abstractmethod
    def rows(self, sql: str, *values: Value) -> list[Any]: ...

    @abstractmethod
    def rows_named(self, sql: str, names: Sequence[bytes], *values: Value) -> list[Any]:
        """Narrows a query that ends in its WHERE clause to these names."""

    def column(self, sql: str, *values: Value) -> list[Any]:
        return [value for (value,) in self.rows(sql, *values)]

    def value(self, sql: str, *values: Value) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None
