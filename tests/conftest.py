from collections.abc import Iterator

import pytest

from tests.support.postgres import MISSING, Postgres, find_programs


@pytest.fixture(scope="session")
def postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Postgres]:
    """Shared, so a test that stops or pauses it must bring it back. No test cuts its power, so it need not sync."""
    if find_programs() is None:
        pytest.skip(MISSING)
    with Postgres(tmp_path_factory.mktemp("postgres"), fsync="off") as server:
        yield server
