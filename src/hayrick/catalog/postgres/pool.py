"""A process's few sessions, and what becomes of a call when the server fails.

Work is tried once more if its connection was lost before COMMIT was sent, and never after. Once the server is known to
be down, calls fail at once, and a thread looks for it until it is back.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import asyncpg

from hayrick.catalog.postgres.dialect import translate
from hayrick.catalog.postgres.server import DRIVER_ERRORS, Crowded, Server, describe
from hayrick.catalog.postgres.session import Session
from hayrick.catalog.postgres.watch import Overdue, Silent
from hayrick.catalog.reader import Reader, Value
from hayrick.errors import Corrupt, Error, NoSpace, Unavailable

T = TypeVar("T")

_WRITERS_LOCK = int.from_bytes(b"hayrick")
_READERS_MAX = 3
_PROBE_EVERY_S = 0.2
_FAILURES = (*DRIVER_ERRORS, Silent, Overdue)
_CONNECTION_LOST = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.ReadOnlySQLTransactionError,  # It is no longer the primary.
)
QUEUE_AS_A_WRITER = f"""SELECT pg_advisory_xact_lock({_WRITERS_LOCK}),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"""
# Each statement must see what the lock's last holder committed, which a snapshot from before the wait would not.
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; {QUEUE_AS_A_WRITER}"


class Pool(Reader):
    def __init__(self, server: Server) -> None:
        """Connects. Only here is a wrong password or a missing database anything other than an outage."""
        self._server = server
        self._idle = deque([_off_loop(lambda: Session(server))])
        self._reading, self._writing = _turns(_READERS_MAX), _turns(1)
        self._outage: str | None = None
        self._prober: threading.Thread | None = None
        self._starting_prober, self._closing, self._stop_probing = threading.Lock(), threading.Lock(), threading.Event()

    def rows(self, sql: str, *values: Value | Sequence[bytes]) -> list[Any]:
        return self._use(self._reading, lambda session: session.rows(sql, *values))

    def rows_named(self, sql: str, names: Sequence[bytes], *values: Value) -> list[Any]:
        return self.rows(_for_each_name(sql, len(values) + 1), *values, names)

    def write(self, work: Callable[[Session], T]) -> T:
        """Does the work in a transaction, under the lock on which all writers queue. It may be started over."""

        def transact(session: Session) -> T:
            session.run_script(_BEGIN)
            result = work(session)
            try:
                session.run_script("COMMIT")
            except _FAILURES as error:
                self._note(error)
                message = f"{self._server.name} did not confirm a commit, which may have happened: {describe(error)}."
                raise Unavailable(message) from error
            return result

        return self._use(self._writing, transact)

    @contextmanager
    def long_transaction(self, isolation: str) -> Iterator[Session]:
        """For work on whole tables. It has a session of its own and no limit of time, and is tried only once."""
        session = Session(self._server)
        try:
            session.run_script(f"BEGIN ISOLATION LEVEL {isolation}")
            session.allow_whole_tables()
            yield session
            session.run_script("COMMIT")
        except _FAILURES as error:
            raise self._translate(error) from error
        finally:
            _off_loop(session.close)

    def close(self) -> None:
        """Waits for the calls under way."""
        with self._closing:
            all_turns = [self._writing, *[self._reading] * _READERS_MAX]
            for turns in all_turns:
                turns.get()
            try:
                self._stop_probing.set()
                if self._prober:
                    self._prober.join()
                self._stop_probing.clear()
                self._outage = None
                _off_loop(self._close_idle)
            finally:
                for turns in all_turns:
                    turns.put(None)

    def _use(self, turns: "SimpleQueue[None]", work: Callable[[Session], T]) -> T:
        if outage := self._outage:
            raise Unavailable(outage)
        turns.get()
        try:
            return _off_loop(lambda: self._attempt(work))
        finally:
            turns.put(None)

    def _attempt(self, work: Callable[[Session], T], *, is_retry: bool = False) -> T:
        session = self._take()
        try:
            result = work(session)
        except BaseException as error:
            session.close()
            if not isinstance(error, _FAILURES):
                raise
            if isinstance(error.__cause__, OverflowError | UnicodeError):  # The caller's mistake, as SQLite raises it.
                raise error.__cause__ from None
            self._note(error)
            if is_retry or not isinstance(error, _CONNECTION_LOST):
                raise self._translate(error) from error
        else:
            self._idle.append(session)
            return result
        self._close_idle()  # What ended one has likely ended all.
        return self._attempt(work, is_retry=True)

    def _take(self) -> Session:
        if outage := self._outage:  # It began while this call waited for its turn.
            raise Unavailable(outage)
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return Session(self._server)
        except Crowded:
            raise
        except OSError as error:  # This process is out of file descriptors, say.
            raise self._translate(error) from error
        except Error as error:
            self._begin_outage(str(error))
            raise Unavailable(str(error)) from None

    def _translate(self, error: BaseException) -> Error:
        message = f"Cannot use the catalog in {self._server.name}: {describe(error)}."
        if isinstance(error, asyncpg.DiskFullError):
            return NoSpace(message)
        if isinstance(error, asyncpg.DataCorruptedError | asyncpg.IndexCorruptedError):
            return Corrupt(message)
        return Unavailable(message)

    def _note(self, error: BaseException) -> None:
        if isinstance(error, Silent):
            self._begin_outage(str(self._translate(error)))

    def _begin_outage(self, cause: str) -> None:
        with self._starting_prober:
            if not self._outage:
                if self._prober:
                    self._prober.join()
                self._outage = cause
                self._prober = threading.Thread(target=self._probe, name="hayrick-catalog-probe", daemon=True)
                self._prober.start()

    def _probe(self) -> None:
        while not self._stop_probing.wait(_PROBE_EVERY_S):
            self._close_idle()
            try:
                self._idle.append(Session(self._server))
            except (Error, OSError) as error:
                self._outage = str(error)
            else:
                self._outage = None
                return

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _turns(count: int) -> "SimpleQueue[None]":
    """A semaphore, at a tenth of the cost of the one in `threading`."""
    turns: SimpleQueue[None] = SimpleQueue()
    for _ in range(count):
        turns.put(None)
    return turns


def _off_loop(function: Callable[[], T]) -> T:
    """A thread that is running an event loop cannot run a session's as well."""
    if asyncio._get_running_loop() is None:
        return function()
    with ThreadPoolExecutor(1, "hayrick-catalog") as thread:
        return thread.submit(function).result()


@cache
def _for_each_name(sql: str, position: int) -> str:
    """One probe of the index for each. Given `= ANY`, the planner may read all of a bucket that it thinks small."""
    one = f"{translate(sql)} AND name = wanted LIMIT 1"
    return f"SELECT found.* FROM unnest(${position}::BYTEA[]) wanted, LATERAL ({one}) found"
