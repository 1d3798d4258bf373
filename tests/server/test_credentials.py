import stat

import pytest
from dotenv import dotenv_values

from tests.http.talk import Client, basic
from tests.server.refusal import refusal
from tests.support.server import SECRET_KEY, Server


def status_with(server, access_key, secret_key):
    return Client(server.port, {"authorization": basic(access_key, secret_key)}).get("/v1/status").status


def test_generated_keys_are_private_and_kept(tmp_path):
    file = tmp_path / "data" / "credentials.env"
    with Server(tmp_path / "data", with_keys=False) as server:
        access_key, secret_key = dotenv_values(file).values()
        assert status_with(server, access_key, secret_key) == 200
        assert status_with(server, "", "") == 401
        assert secret_key not in server.log()
        assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.with_name("server.json"))] == [0o600] * 2
    with Server(tmp_path / "data", with_keys=False) as server:
        assert status_with(server, access_key, secret_key) == 200
    with Server(tmp_path / "data") as server:
        assert status_with(server, access_key, secret_key) == 401, "the environment's keys replace the file's"
        assert not any(SECRET_KEY.encode() in each.read_bytes() for each in file.parent.rglob("*") if each.is_file())


@pytest.mark.parametrize("variable", ["HAYRICK_ACCESS_KEY", "HAYRICK_SECRET_KEY"])
def test_one_variable_without_the_other(tmp_path, variable):
    assert "must set both" in refusal(tmp_path / "data", **{variable: "alone"})
    assert not (tmp_path / "data" / "credentials.env").exists()


def test_an_access_key_that_basic_authentication_cannot_carry(tmp_path):
    assert "colon" in refusal(tmp_path / "data", HAYRICK_ACCESS_KEY="a:b", HAYRICK_SECRET_KEY="c")


@pytest.mark.parametrize(("content", "words"), [(b"", "must set both"), (b"\xff\xfe", "not UTF-8")])
def test_a_damaged_file_is_neither_used_nor_replaced(tmp_path, content, words):
    file = tmp_path / "credentials.env"
    file.write_bytes(content)
    assert words in refusal(tmp_path)
    assert file.read_bytes() == content
