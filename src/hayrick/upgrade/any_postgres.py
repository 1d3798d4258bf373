"""A catalog of any format on PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from hayrick.catalog.apply import apply_after_load
from hayrick.catalog.catalog import EDITS_KEPT
from hayrick.catalog.edits import Edit
from hayrick.catalog.image import PAGE_ROWS, Image, Paged
from hayrick.catalog.postgres.dialect import SCHEMA, tables_script
from hayrick.catalog.postgres.pool import QUEUE_AS_A_WRITER, Pool
from hayrick.catalog.postgres.server import Server
from hayrick.catalog.postgres.transaction import PostgresTransaction
from hayrick.catalog.schema import columns_by_table
from hayrick.errors import Conflict
from hayrick.store.migrations import Migration
from hayrick.topology import Mode
from hayrick.upgrade.any_catalog import SET_MODE, AnyCatalog
from hayrick.volume.superblock import FORMAT_VERSION

_TABLES = f"SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = '{SCHEMA}'"
_SCHEMA_ID = f"SELECT oid FROM pg_namespace WHERE nspname = '{SCHEMA}'"
_FUNCTIONS = f"SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace IN ({_SCHEMA_ID})"


class AnyPostgres(AnyCatalog):
    def __init__(self, url: str) -> None:
        self._pool = Pool(server := Server(url))
        self.name = f"The catalog in {server.name}"

    def rows(self, sql: str) -> list[Any]:
        return self._pool.rows(sql)

    def format_version(self) -> int:
        exists = self.rows(f"{_TABLES} AND tablename = 'versions'")
        return int(self.rows("SELECT format FROM versions")[0][0]) if exists else 0

    def migrate(self, steps: Sequence[Migration], mode: Mode | None) -> None:
        with self._pool.long_transaction("READ COMMITTED") as session:
            session.run_script(QUEUE_AS_A_WRITER)
            if session.rows("SELECT format FROM versions")[0][0] != FORMAT_VERSION - len(steps):
                raise Conflict("Another gateway has just migrated the catalog. Start this one again.")
            for script in filter(None, (step.postgres for step in steps)):
                session.run_script(script)
            if mode:
                session.run(SET_MODE, msgspec.msgpack.encode(mode))
            session.run("UPDATE versions SET format = ?", FORMAT_VERSION)

    def replace_with(self, image: Image, then: Sequence[Edit]) -> None:
        with self._pool.long_transaction("READ COMMITTED") as session:
            session.run_script(QUEUE_AS_A_WRITER)
            if not session.rows(_SCHEMA_ID):
                session.run_script(f"CREATE SCHEMA {SCHEMA}")
            for kind, query in (("TABLE", _TABLES), ("FUNCTION", _FUNCTIONS)):
                for (name,) in session.rows(query):
                    session.run_script(f"DROP {kind} {name} CASCADE")
            session.run_script(tables_script())
            session.run("INSERT INTO versions VALUES (?, 0)", FORMAT_VERSION)
            for page in image.pages():
                session.copy_into(page.table, page.rows)
            session.run_script(f"ANALYZE {', '.join(columns_by_table())}")
            apply_after_load(PostgresTransaction(session, then), then, EDITS_KEPT)

    def close(self) -> None:
        self._pool.close()

    def _columns(self) -> list[tuple[str, str]]:
        return self.rows(
            f"""SELECT table_name::text, column_name::text FROM information_schema.columns
            WHERE table_schema = '{SCHEMA}' AND table_name NOT IN ('versions', 'gateways') AND column_name != 'rowid'
            ORDER BY table_name, ordinal_position"""
        )

    @contextmanager
    def _frozen(self) -> Iterator[Paged]:
        with self._pool.long_transaction("REPEATABLE READ READ ONLY") as session:
            yield partial(session.pages, rows_max=PAGE_ROWS)
