import random
from email.utils import parsedate_to_datetime

import pytest

from hayrick.limits import KiB, MiB
from tests.http.talk import Client


@pytest.mark.parametrize("size", [0, 1, 64 * KiB, 64 * KiB + 1, 512 * KiB, 512 * KiB + 1, 8 * MiB + 1])
def test_a_blob_comes_back_to_whoever_has_its_id(either, size):
    data = random.randbytes(size)
    created = either.ask("POST", "/v1/blobs", data)
    assert (created.status, created.headers["location"]) == (201, f"/v1/blobs/{created.json()['id']}")
    found = Client(either.port, {}).get(created.headers["location"])
    assert (found.status, found.body, found.headers["etag"]) == (200, data, created.headers["etag"])


def test_default_headers(either):
    before = either.get("/v1/health").headers["date"]
    headers = either.get(either.new_blob(b"x")).headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["cache-control"] == "public, max-age=3600"
    assert headers["accept-ranges"] == "bytes"
    assert parsedate_to_datetime(headers["last-modified"]) >= parsedate_to_datetime(before)


def test_a_replacement_keeps_the_id_and_nothing_else(either):
    path = either.new_blob(b"old", {"content-type": "image/png", "content-language": "fr"})
    old = either.get(path)
    replaced = either.put(path, b"new", {"content-type": "text/plain"})
    new = either.get(path)
    assert replaced.headers["location"] == path
    assert (new.body, new.headers["content-type"]) == (b"new", "text/plain")
    assert "content-language" not in new.headers
    assert old.headers["etag"] != new.headers["etag"] == replaced.headers["etag"]


def missing_ids(client, live_id):
    deleted = client.new_blob(b"gone")
    assert client.ask("DELETE", deleted).status == 204
    volume, key, cookie = live_id[:16], live_id[16:24], live_id[24:]
    return [
        deleted.rpartition("/")[2],
        f"{volume}{key}{int(cookie, 16) ^ 1:016x}",
        f"{volume}00ffffff{cookie}",
        f"{volume}ffffffff{cookie}",
        f"{int(volume, 16) ^ 1:016x}{key}{cookie}",
        live_id.upper(),
        live_id[:-1],
        live_id + "00",
        "0" * 40,
        "nonsense",
        "%00",
        "..",
    ]


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT", "DELETE"])
@pytest.mark.parametrize("headers", [{}, {"if-match": '"other"'}, {"range": "bytes=99-"}])
def test_every_way_of_missing_is_the_same_404(either, method, headers):
    path = either.new_blob(b"kept")
    body = b"new" if method == "PUT" else None
    answers = [
        either.ask(method, f"/v1/blobs/{each}", body, headers).essence()
        for each in missing_ids(either, path.rpartition("/")[2])
    ]
    assert answers == [answers[0]] * len(answers)
    assert (answers[0].error, answers[0].headers["cache-control"]) == ((404, "NotFound"), "no-store")
    assert either.get(path).body == b"kept"


@pytest.mark.parametrize("action", ["get", "delete"])
def test_every_way_of_missing_is_the_same_in_a_batch(client, action):
    path = client.new_blob(b"kept")
    ids = [*missing_ids(client, path.rpartition("/")[2]), "", "é"]
    missing = {"status": 404, "error": "NotFound", "message": "There is no such blob."}
    assert client.batch(action, ids=ids) == [missing] * len(ids)
    assert client.get(path).body == b"kept"


def test_listing_goes_on_after_an_id_and_shows_only_live_blobs(client):
    paths = [client.new_blob(b"x") for _ in range(3)]
    client.new_object(b"has a needle, but is no blob")
    paths += [client.new_blob(b"x") for _ in range(2)]
    client.ask("DELETE", paths.pop(1))
    first, *rest = (path.rpartition("/")[2] for path in paths)
    assert client.get(f"/v1/blobs?after={first}").json() == {"ids": rest}
    assert client.get(f"/v1/blobs?after={first}&limit=2").json() == {"ids": rest[:2]}
    assert client.get("/v1/blobs?after=nonsense").status == 400


def test_a_query_string_does_not_change_a_read(client):
    path = client.new_blob(b"data")
    assert client.get(f"{path}?v=2").essence() == client.get(path).essence()


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_an_id_with_a_slash_is_missing_like_any_other(client, method):
    path = client.new_blob(b"kept")
    assert client.ask(method, f"{path}/more").essence() == client.ask(method, "/v1/blobs/nonsense").essence()
    assert client.get(path).body == b"kept"
