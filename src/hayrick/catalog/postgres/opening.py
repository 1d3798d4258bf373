"""Opens the catalog in a PostgreSQL database, creating its tables in a new one."""

from functools import partial

import asyncpg

from hayrick.catalog.postgres.catalog import PostgresCatalog
from hayrick.catalog.postgres.dialect import SCHEMA, tables_script
from hayrick.catalog.postgres.pool import Pool
from hayrick.catalog.postgres.server import Server, describe
from hayrick.catalog.postgres.session import Session
from hayrick.errors import Denied, NotFound, Unsupported
from hayrick.host import Host
from hayrick.volume.superblock import FORMAT_VERSION, check_format_version

_HAS_TABLES = f"SELECT 1 FROM pg_tables WHERE schemaname = '{SCHEMA}' AND tablename = 'versions'"
_HAS_SCHEMA = f"SELECT 1 FROM pg_namespace WHERE nspname = '{SCHEMA}'"


def connect_postgres(host: Host, url: str, cluster_id: bytes | None = None, *, create: bool = True) -> PostgresCatalog:
    """`cluster_id` is for a new catalog; one that exists keeps its own."""
    pool = Pool(server := Server(url))
    try:
        if not pool.value(_HAS_TABLES):
            if not create:
                raise NotFound(f"That database in {server.name} holds no catalog of Hayrick's.", "NoSuchCatalog")
            pool.write(partial(_create_tables, cluster_id or host.random_bytes(16)))
        check_format_version(pool.value("SELECT format FROM versions"), f"The catalog in {server.name}")
        return PostgresCatalog(host, pool)
    except BaseException as error:
        pool.close()
        if isinstance(cause := error.__cause__, asyncpg.InsufficientPrivilegeError):
            raise Denied(f"{server.name} says: {describe(cause)}. Connect as the database's owner.") from None
        raise


def _create_tables(cluster_id: bytes, session: Session) -> None:
    if session.rows(_HAS_TABLES):  # Another process came first.
        return
    ((encoding,),) = session.rows("SELECT current_setting('server_encoding')")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise Unsupported(f"The database's encoding is {encoding}. Make one with `createdb -E UTF8 -T template0`.")
    if not session.rows(_HAS_SCHEMA):  # IF NOT EXISTS would need the right to create it all the same.
        session.run_script(f"CREATE SCHEMA {SCHEMA}")
    session.run_script(tables_script())
    session.run("INSERT INTO cluster (id) VALUES (?)", cluster_id)
    session.run("INSERT INTO versions VALUES (?, 0)", FORMAT_VERSION)
