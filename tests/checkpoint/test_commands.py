"""The commands and the routes, on one box."""

import re
import signal
from pathlib import Path

import pytest
import requests

import hayrick
from hayrick.cli.app import build_app
from tests.checkpoint.steps import names_in
from tests.support.cluster import KEYS
from tests.support.server import ACCESS_KEY, SECRET_KEY, Server, wait_until

ENV = {"HAYRICK_ACCESS_KEY": ACCESS_KEY, "HAYRICK_SECRET_KEY": SECRET_KEY}


def test_a_lost_catalog_comes_back_from_another_machine(sh):
    backups = sh.folder / "backups"
    with Server(sh.data) as server, hayrick.open(server.url, **KEYS) as store:
        bucket = store.bucket("box", create=True)
        bucket.put_many((f"{number}" * 200, b"old") for number in range(2000))
        assert hayrick.checkpoint(store, backups).edits_merged is None
        store.admin.add_user("ann")
        key = store.admin.add_key("ann")
        store.admin.grant("box", "ann", "write")
        assert "edits merged" in sh("checkpoint", "backups", "--at", server.url, env=ENV)
        assert store.status()["checkpoint_age_s"] >= 0
        bucket.put("new", b"new")
        bucket.delete("7" * 200)
        with pytest.raises(hayrick.Conflict, match="is in use"):
            hayrick.restore(backups, sh.data, force=True)
    (sh.data / "catalog.db").unlink()
    newest = backups / names_in(backups)[0]
    newest.write_bytes(newest.read_bytes()[:-1])

    out, err = sh.run("restore", "backups", sh.data)
    assert "Recovered 1 name;" in out and "Dropped 1 name" in out
    assert f"{newest.name} is damaged" in err and "An older checkpoint was used" in err
    assert "old catalog was moved" in sh("restore", sh.data / "images", sh.data, "--force")

    with hayrick.open(sh.data) as store:
        assert store.bucket("box").get_many(["new", "7" * 200, "8" * 200]) == [b"new", None, b"old"]
        assert [each.access_key for each in store.admin.keys("ann")] == [key.access_key]
        assert store.admin.bucket("box").grants == {"ann": "write"}


def test_every_sits_through_an_outage_and_stops_cleanly(sh):
    backups, log = sh.folder / "backups", sh.folder / "log"

    def newest():
        return names_in(backups)[:1] if backups.exists() else []

    with Server(sh.data) as server, log.open("wb") as errors:
        words = "checkpoint", "backups", "--every", "0.2s", "--keep", "1", "--at", server.url
        process = sh.start(*words, env=ENV, stderr=errors)
        try:
            wait_until(newest, "there is a checkpoint")
            assert "Another `hayrick checkpoint --every`" in sh.fails(*words, env=ENV)
            server.stop()
            wait_until(lambda: "Trying again" in log.read_text(), "it has met the outage")
            before = newest()
            with Server(sh.data, port=server.port):
                wait_until(lambda: newest() != before, "it has gone on")
                process.send_signal(signal.SIGTERM)
                out, _ = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, b"Saved" in out, "Traceback" in log.read_text()) == (0, True, False)
    assert not {"checkpoint.draft", "checkpoint.scratch"} & {path.name for path in backups.iterdir()}


def test_the_routes_are_for_administrators_who_may_write(tmp_path):
    with Server(tmp_path / "data") as server, hayrick.open(server.url, **KEYS) as store:

        def post(route, body=b"", auth=(ACCESS_KEY, SECRET_KEY)):
            return requests.post(f"{server.url}/v1/feed/{route}", body, auth=auth, timeout=30)

        store.admin.add_user("ann")
        store.admin.add_user("boss", is_admin=True)
        image = post("image").content
        for key in store.admin.add_key("ann"), store.admin.add_key("boss", read_only=True):
            for route in "image", "edits", "checkpoint", "trim":
                assert post(route, image, (key.access_key, key.secret_key)).status_code == 403
        assert post("checkpoint", image, None).status_code == 401
        assert [post("checkpoint", image[:-1]).status_code, post("trim", b"noise").status_code] == [400, 400]
        assert store.status()["checkpoint_age_s"] is None
        assert post("checkpoint", image).status_code == 204
        assert [path.read_bytes() for path in (tmp_path / "data" / "images").glob("*.image")] == [image]


def test_a_folder_that_nothing_serves(sh, monkeypatch, capsys):
    sh.store({"name": b"data"})
    monkeypatch.chdir(sh.folder)
    monkeypatch.setattr("hayrick.cli.checkpoint.NICENESS", 0)  # It runs in this process.
    for words in "status", "checkpoint backups", "status":
        build_app()(words)
    assert re.search(r"Last checkpoint +none\n.*fetched whole.*Last checkpoint .* ago\n", capsys.readouterr().out, re.S)
    for flags, message in ("--keep 0 --every 1h", "At least one"), ("--every 0s", "more than 0"):
        with pytest.raises(hayrick.Invalid, match=message):
            build_app()(f"checkpoint backups {flags}")


def test_every_is_a_year_at_most(tmp_path, monkeypatch):
    periods_s = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hayrick.cli.checkpoint.NICENESS", 0)
    monkeypatch.setattr("hayrick.cli.checkpoint._repeat", lambda _, every_s: periods_s.append(every_s))
    build_app()("checkpoint backups --every 365d")
    for every in "31536001s", "1000000y":
        with pytest.raises(hayrick.Invalid, match="a year at most"):
            build_app()(f"checkpoint backups --every {every}")
    assert periods_s == [365 * 86_400]


def test_bad_input_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("text")
    with hayrick.open("data") as store:
        hayrick.checkpoint(store, "backups")
        for folder, message in ("", "Name a folder"), ("http://host/x", "not a URL"), ("file", "Cannot keep"):
            with pytest.raises(hayrick.Error, match=message):
                hayrick.checkpoint(store, folder)
    with pytest.raises(hayrick.Invalid, match=r"hayrick\.open"):
        hayrick.checkpoint("data", "backups")
    for source, folder, message in [
        ("nowhere", "data", "no checkpoint in nowhere"),
        ("data", "backups", "no checkpoint in data"),
        ("file", "data", "file is damaged"),
        ("backups", "typo", "not a data folder"),
        ("backups", "http://host:8420", "not a URL"),
    ]:
        with pytest.raises(hayrick.Error, match=message):
            hayrick.restore(source, folder, force=True)
    assert {path.name for path in tmp_path.iterdir()} == {"backups", "data", "file"}
    assert not list(Path("data").glob("*.old"))
