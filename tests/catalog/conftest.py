from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.postgres import connect_postgres
from hayrick.catalog.sqlite import SqliteCatalog
from hayrick.catalog.sqlite_file import create_catalog
from hayrick.catalog.watermark import Watermark
from tests.catalog.samples import CLUSTER_ID, HOST
from tests.support.postgres import Postgres
from tests.support.postgres_proxy import PostgresProxy


@pytest.fixture
def url(postgres: Postgres) -> str:
    return postgres.new_database()


@pytest.fixture
def proxy(url: str) -> Iterator[PostgresProxy]:
    with PostgresProxy(url) as proxy:
        yield proxy


@pytest.fixture
def connect() -> Iterator[Callable[[str], Catalog]]:
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(closing(connect_postgres(HOST, url)))


@pytest.fixture
def on_sqlite(tmp_path: Path) -> Iterator[SqliteCatalog]:
    create_catalog(HOST.disk, path := tmp_path / "catalog.db", CLUSTER_ID)
    with closing(SqliteCatalog(HOST, path, tmp_path / "lock", Watermark(HOST.disk, tmp_path / "mark"))) as catalog:
        yield catalog


@pytest.fixture
def on_postgres(url: str, connect: Callable[[str], Catalog]) -> Catalog:
    return connect(url)


@pytest.fixture(params=["on_sqlite", "on_postgres"])
def catalog(request: pytest.FixtureRequest) -> Catalog:
    return request.getfixturevalue(request.param)
