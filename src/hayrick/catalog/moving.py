"""Moves a whole catalog from SQLite to PostgreSQL."""

from collections.abc import Callable
from contextlib import closing

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.postgres.catalog import COUNT_SETTINGS_CHANGE, PostgresCatalog
from hayrick.catalog.postgres.session import Session
from hayrick.catalog.schema import columns_by_table
from hayrick.catalog.sqlite import SqliteCatalog
from hayrick.errors import Conflict, Corrupt, Invalid

Progress = Callable[[int, int], None]

_PAGE_ROWS = 2000
_LAST_EDIT = "SELECT id, (SELECT max(number) FROM edits), (SELECT record FROM edits ORDER BY number DESC LIMIT 1)"
_IDENTITY = f"{_LAST_EDIT} FROM cluster"


def copy_catalog(source: Catalog, target: Catalog, progress: Progress | None = None) -> None:
    """All or nothing, into an empty catalog. Nobody may write to the source meanwhile.

    Repeating a finished copy does nothing. `progress` is given the rows copied and the rows in all.
    """
    if not (isinstance(source, SqliteCatalog) and isinstance(target, PostgresCatalog)):
        raise Invalid("A catalog can be copied only from SQLite to PostgreSQL.")
    identity = _identity(source)
    counts = {table: source.count_rows(table) for table in columns_by_table()}

    def copy(session: Session) -> None:
        if tuple(session.rows(_IDENTITY)[0]) == identity:
            return
        if any(session.rows(f"SELECT 1 FROM {table} LIMIT 1") for table in counts if table != "cluster"):
            raise Conflict("That database holds a catalog that is in use. Copy into an empty one.")
        session.allow_whole_tables()
        session.run("DELETE FROM cluster")
        _copy_tables(source, session, sum(counts.values()), progress or (lambda done, total: None))
        if _identity(source) != identity:
            raise Conflict("The catalog changed while it was being copied. Stop all that uses it, and try again.")
        for table, count in counts.items():
            if (copied := session.rows(f"SELECT count(*) FROM {table}")[0][0]) != count:
                raise Corrupt(f"The table {table} has {count:,} rows, but {copied:,} arrived. Nothing was copied.")
        session.run(COUNT_SETTINGS_CHANGE)
        session.run_script(f"ANALYZE {', '.join(counts)}")

    try:
        target.pool.write(copy)
    finally:
        target.close()  # Later calls must not get the session that waits for ever.
    target.cluster_id = source.cluster_id


def _identity(source: SqliteCatalog) -> tuple[object, ...]:
    """The cluster's id, and the number and record of the last edit."""
    ((row,),) = source.pages(_IDENTITY, 1)
    return tuple(row)


def _copy_tables(source: SqliteCatalog, session: Session, total: int, progress: Progress) -> None:
    done = 0
    for table in columns_by_table():
        order = "ORDER BY rowid" if table == "tasks" else ""  # Their order is that of the queue.
        with closing(source.pages(f"SELECT * FROM {table} {order}", _PAGE_ROWS)) as pages:
            for page in pages:
                session.copy_into(table, page)
                progress(done := done + len(page), total)
