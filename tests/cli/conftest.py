import pytest

from tests.cli.support import Shell


@pytest.fixture
def sh(tmp_path):
    (tmp_path / "home").mkdir()
    return Shell(tmp_path / "home")
