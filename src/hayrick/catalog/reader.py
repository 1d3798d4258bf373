"""Queries from any thread. They never wait for a writer."""

from collections import deque
from pathlib import Path
from typing import Any

from hayrick.catalog.connections import Connection

Value = int | str | bytes | None


class Reader:
    def __init__(self, path: Path, vfs: str | None) -> None:
        self._path = path
        self._vfs = vfs
        self._idle: deque[Connection] = deque()

    def rows(self, sql: str, *values: Value) -> list[Any]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(self._path, self._vfs)
        try:
            with connection as db:
                return db.execute(sql, values).fetchall()
        finally:
            self._idle.append(connection)

    def column(self, sql: str, *values: Value) -> list[Any]:
        return [value for (value,) in self.rows(sql, *values)]

    def value(self, sql: str, *values: Value) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def close(self) -> None:
        for connection in list(self._idle):
            connection.close()
