"""What the catalog does differently on PostgreSQL."""

import re
import time
from collections.abc import Sequence

from hayrick.catalog.apply import Outcome, apply_and_log
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import Edit
from hayrick.catalog.postgres.pool import Pool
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
        self.settings_version = self._recent_settings_version
        self._version_and_expiry = 0, float("-inf")

    def commit(self, edits: Sequence[Edit]) -> list[Outcome]:
        def apply(session: Session) -> tuple[list[Outcome], bool]:
            outcomes = apply_and_log(tables := PostgresTransaction(session, edits), edits, self._edits_kept)
            if tables.last_edit_number and tables.changed_settings:
                tables.run(COUNT_SETTINGS_CHANGE)
            return outcomes, tables.outdated_caches

        outcomes, outdated_caches = self.pool.write(apply)
        if outdated_caches:
            time.sleep(SETTINGS_REUSE_S * _CLOCK_RATE_MARGIN)  # By then no process goes by the old version.
        return outcomes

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
