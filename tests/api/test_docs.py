"""The examples in the reference run, and their own assertions hold."""

import re
from pathlib import Path

import hayrick
from tests.support.server import ACCESS_KEY, SECRET_KEY

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples(server, direct, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HAYRICK_ACCESS_KEY", ACCESS_KEY)
    monkeypatch.setenv("HAYRICK_SECRET_KEY", SECRET_KEY)
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    exec(code.replace("http://127.0.0.1:8420", server.url), {})
    assert len(list(direct.bucket("photos").list())) == 10
    with hayrick.open("data") as store:
        assert store.bucket("photos").get("good") == b"1"
