"""One connection, for one thread at a time.

It has an event loop of its own, which runs in the caller's thread while a statement is under way. So a call costs no
switch of threads, and an idle session has no thread.
"""

import asyncio
import math
import selectors
from collections.abc import Awaitable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import asyncpg
from asyncpg.prepared_stmt import PreparedStatement

from hayrick.catalog.postgres.dialect import SCHEMA, decode_text, encode_text, translate
from hayrick.catalog.postgres.server import DRIVER_ERRORS, Connection, Server
from hayrick.catalog.postgres.watch import watch
from hayrick.catalog.schema import columns_by_table

T = TypeVar("T")

_WATCH_AFTER_S = 1.0
_STATEMENT_S_MAX = 30.0


class Session:
    """It raises the driver's errors, since one of ours would pass for an edit's refusal. After one, close it."""

    def __init__(self, server: Server) -> None:
        self._statement_s_max = _STATEMENT_S_MAX
        self._server = server
        self._loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        self._resolver = ThreadPoolExecutor(1, "hayrick-resolver")
        self._loop.set_default_executor(self._resolver)
        self._loop.set_exception_handler(_report)
        self._statements: dict[str, PreparedStatement[asyncpg.Record]] = {}
        self._watcher: asyncio.Task[Exception] | None = None
        try:
            self._connection: Connection = self._loop.run_until_complete(server.connect())
        except BaseException:
            self._close_loop()
            raise
        self._knows_text = False

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._wait(self._prepared(sql).fetch(*values))

    def run(self, sql: str, *values: object) -> int:
        """Gives the number of rows changed."""
        self.rows(sql, *values)
        return int((self._statements[sql].get_statusmsg() or "").rpartition(" ")[2])

    def pages(self, sql: str, rows_max: int) -> Iterator[list[tuple[Any, ...]]]:
        """Inside a transaction, for an answer that may not fit in memory."""
        self._teach_text()
        self.run_script(f"DECLARE paged NO SCROLL CURSOR FOR {sql}")
        fetch = self._wait(self._connection.prepare(f"FETCH {rows_max} FROM paged"))
        while rows := self._wait(fetch.fetch()):
            yield list(map(tuple, rows))
        self.run_script("CLOSE paged")

    def run_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._wait(self._prepared(sql).executemany(rows))

    def run_script(self, script: str) -> None:
        self._wait(self._connection.execute(script))

    def allow_whole_tables(self) -> None:
        """Inside a transaction. The session has no limit of time from then on, so close it afterwards."""
        self._statement_s_max = math.inf
        self.run_script("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on")

    def copy_into(self, table: str, rows: list[Any]) -> None:
        self._teach_text()
        columns = [each.name for each in columns_by_table()[table]]
        self._wait(self._connection.copy_records_to_table(table, records=rows, columns=columns, schema_name=SCHEMA))

    def close(self) -> None:
        """The server rolls back what was not committed."""
        self._connection.terminate()
        self._close_loop()

    def _prepared(self, sql: str) -> "PreparedStatement[asyncpg.Record]":
        if (statement := self._statements.get(sql)) is None:
            self._teach_text()
            statement = self._statements[sql] = self._wait(self._connection.prepare(translate(sql)))
        return statement

    def _teach_text(self) -> None:
        if not self._knows_text:
            self._wait(
                self._connection.set_type_codec(
                    "text", schema="pg_catalog", encoder=encode_text, decoder=decode_text, format="binary"
                )
            )
            self._knows_text = True

    def _wait(self, answer: Awaitable[T]) -> T:
        timer = self._loop.call_later(_WATCH_AFTER_S, self._start_watching)
        try:
            return self._loop.run_until_complete(answer)
        except Exception:
            if self._watcher and self._watcher.done():
                raise self._watcher.result() from None
            raise
        finally:
            timer.cancel()
            if self._watcher:
                self._watcher = None
                self._cancel_tasks()

    def _start_watching(self) -> None:
        self._watcher = self._loop.create_task(self._watch())

    async def _watch(self) -> Exception:
        cause = await watch(self._server, self._connection.get_server_pid(), self._statement_s_max)
        self._connection.terminate()  # Cancelling would need the server, and could cut short a wait for its standby.
        return cause

    def _cancel_tasks(self) -> None:
        for task in asyncio.all_tasks(self._loop):
            task.cancel()
            with suppress(asyncio.CancelledError, Exception):
                self._loop.run_until_complete(task)

    def _close_loop(self) -> None:
        self._cancel_tasks()
        self._loop.run_until_complete(asyncio.sleep(0))  # Sockets close in a callback.
        self._resolver.shutdown()
        self._loop.close()


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """When the driver is stopped while it connects, it fails a future of its own that nothing awaits any more."""
    if not ("future" in context and isinstance(context.get("exception"), DRIVER_ERRORS)):
        loop.default_exception_handler(context)
