import shutil

import pytest

from tests.support.cluster import Cluster


@pytest.fixture
def make_cluster(tmp_path, postgres):
    """Three copies on PostgreSQL, unless told otherwise."""

    def make(*flags, catalog=None, **shape):
        flags += () if "--copies" in flags else ("--copies", "3")
        return Cluster(tmp_path / "cluster", catalog or postgres.new_database(), *flags, **shape)

    yield make
    shutil.rmtree(tmp_path / "cluster", ignore_errors=True)
