"""What the catalog does differently on PostgreSQL."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hayrick.catalog.apply import Outcome, apply_after_load
from hayrick.catalog.catalog import Apply, Catalog
from hayrick.catalog.edits import Edit
from hayrick.catalog.image import PAGE_ROWS, Page, Paged
from hayrick.catalog.postgres.pool import QUEUE_AS_A_WRITER, Pool
from hayrick.catalog.postgres.roll import PostgresRoll
from hayrick.catalog.postgres.session import Session
from hayrick.catalog.postgres.transaction import PostgresTransaction
from hayrick.catalog.schema import TABLES
from hayrick.host import Host

SETTINGS_REUSE_S = 0.2
COUNT_SETTINGS_CHANGE = "UPDATE versions SET settings = settings + 1"

_CLOCK_RATE_MARGIN = 1.05


class PostgresCatalog(Catalog):
    """Close it before a fork."""

    def __init__(self, host: Host, pool: Pool) -> None:
        super().__init__(host, pool)
        self.pool = pool
        self.roll = PostgresRoll(pool)
        self.settings_version = self._recent_settings_version
        self._version_and_expiry = 0, float("-inf")

    def load(self, pages: Iterable[Page], tables: Collection[str], then: Sequence[Edit] = ()) -> None:
        with self.pool.long_transaction("READ COMMITTED") as session:
            for table in tables:
                session.run(f"DELETE FROM {table}")
            for page in pages:
                if page.table in tables:
                    session.copy_into(page.table, page.rows)
            session.run_script(f"ANALYZE {', '.join(tables)}")
            session.run_script(QUEUE_AS_A_WRITER)  # Only now, since a leader must go on renewing its lease.
            self._apply(then, apply_after_load, session)
        _outlast_caches()
        self.cluster_id = self.cover().cluster_id

    def _commit(self, edits: Sequence[Edit], apply: Apply) -> list[Outcome]:
        outcomes, outdated_caches = self.pool.write(partial(self._apply, edits, apply))
        if outdated_caches:
            _outlast_caches()
        return outcomes

    def _apply(self, edits: Sequence[Edit], apply: Apply, session: Session) -> tuple[list[Outcome], bool]:
        outcomes = apply(tables := PostgresTransaction(session, edits), edits, self._edits_kept)
        if tables.last_edit_number and tables.changed_settings:
            tables.run(COUNT_SETTINGS_CHANGE)
        return outcomes, tables.outdated_caches

    @contextmanager
    def _frozen(self) -> Iterator[Paged]:
        with self.pool.long_transaction("REPEATABLE READ READ ONLY") as session:
            yield partial(session.pages, rows_max=PAGE_ROWS)

    def integrity_problems(self) -> list[str]:
        """The pages themselves are for PostgreSQL's own tools to check."""
        expected = re.findall(r"CREATE (TABLE|INDEX) (\w+)", TABLES)
        is_missing = "SELECT to_regclass(?) IS NULL"
        return [f"The {kind.lower()} {name} is missing." for kind, name in expected if self._value(is_missing, name)]

    def close(self) -> None:
        self.pool.close()

    def _recent_settings_version(self) -> int:
        version, expiry = self._version_and_expiry
        if (now := time.monotonic()) >= expiry:  # The time counts from before the question.
            version = self._value("SELECT settings FROM versions")
            self._version_and_expiry = version, now + SETTINGS_REUSE_S
        return version


def _outlast_caches() -> None:
    """Returns once no process goes by the old version of the settings."""
    time.sleep(SETTINGS_REUSE_S * _CLOCK_RATE_MARGIN)
