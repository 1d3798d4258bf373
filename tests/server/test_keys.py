"""A change to a key holds for the next request, whichever worker has the connection."""

from http.client import HTTPConnection

import psutil
import pytest

import hayrick
from tests.http.talk import basic
from tests.support.server import ACCESS_KEY, SECRET_KEY, Server, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keys") / "data", workers=2) as server:
        yield server


@pytest.fixture(scope="module")
def clients(server):
    """A kept connection to each worker."""
    by_worker = {}

    def connect():
        client = HTTPConnection("127.0.0.1", server.port, timeout=30)
        client.request("GET", "/v1/health")
        client.getresponse().read()
        client.auto_open = False  # A new connection might go to the other worker.
        address = client.sock.getsockname()
        for pid in server.worker_pids():
            if any(each.raddr == address for each in psutil.Process(pid).net_connections()):
                by_worker[pid] = client
        return len(by_worker) == 2

    wait_until(connect, "both workers have taken a connection")
    yield list(by_worker.values())
    for client in by_worker.values():
        client.close()


@pytest.fixture(params=["server", "folder"])
def admin(request, server):
    """Through one of the workers, or from another process that has the folder open."""
    at = server.url if request.param == "server" else server.folder
    with hayrick.open(at, access_key=ACCESS_KEY, secret_key=SECRET_KEY) as store:
        store.bucket("box", create=True).put("a", b"1")
        store.admin.add_user("alice")
        store.admin.grant("box", "alice", "write")
        yield store.admin
        store.admin.remove_user("alice")


def status(client, key, method):
    client.request(method, "/box/a", headers={"authorization": basic(key.access_key, key.secret_key)})
    with client.getresponse() as response:
        response.read()
        return response.status


def works(clients, key):
    statuses = {status(client, key, method) for client in clients for method in ("GET", "PUT")}
    assert statuses == {200} or statuses <= {401, 403}
    return statuses == {200}


def test_a_revoked_or_rotated_key_stops_at_once(server, clients, admin):
    old = admin.add_key("alice")
    assert works(clients, old)
    new = admin.rotate_key(old.access_key)
    assert not works(clients, old) and works(clients, new)
    admin.revoke_key(new.access_key)
    assert not works(clients, new)
    assert old.secret_key not in server.log() and new.secret_key not in server.log()


def test_a_grace_ends_by_itself(clients, admin):
    old = admin.add_key("alice")
    admin.rotate_key(old.access_key, grace="1h")
    assert works(clients, old)
    new = admin.rotate_key(old.access_key, grace="200ms")
    wait_until(lambda: status(clients[0], old, "GET") != 200, "the grace has ended")
    assert not works(clients, old) and works(clients, new)


def test_so_does_a_lost_grant_or_a_removed_user(clients, admin):
    key = admin.add_key("alice")
    assert works(clients, key)
    admin.grant("box", "alice", None)
    assert not works(clients, key)
    admin.grant("box", "alice", "own")
    assert works(clients, key)
    admin.remove_user("alice")
    admin.add_user("alice", is_admin=True)
    assert not works(clients, key)
