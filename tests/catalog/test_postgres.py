"""Opening a catalog on PostgreSQL, sharing it, and what it costs."""

import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hayrick.accounts import NewKey, User
from hayrick.buckets import BucketChange
from hayrick.catalog import edits
from hayrick.catalog.postgres import catalog as postgres_catalog
from hayrick.catalog.postgres import connect_postgres, server
from hayrick.errors import Denied, Invalid, NotFound, Unavailable, Unsupported
from hayrick.objects.access import Access
from tests.catalog.samples import BUCKET, CLUSTER_ID, CREATE, HOST, audited_delete, name, put
from tests.support.postgres import PASSWORD

RACER = """
import sys
from hayrick.catalog.postgres import connect_postgres
from tests.catalog.samples import CREATE, HOST, put
print(flush=True)
first = int(input())
catalog = connect_postgres(HOST, sys.argv[1])
for number in range(first, first + 60, 2):
    catalog.commit([CREATE, put(number), put(number + 1)])
print(catalog.cluster_id.hex())
catalog.close()
"""


def test_racing_processes_make_one_catalog_and_number_their_edits_without_gaps(postgres, url, connect):
    postgres.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_isolation = serializable")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[2]}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, url], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for at, racer in enumerate(racers):
        print(at * 100, file=racer.stdin, flush=True)
    cluster_ids = {racer.communicate(timeout=60)[0].strip() for racer in racers}

    catalog = connect(url)
    assert cluster_ids == {catalog.cluster_id.hex()}
    assert [number for number, _ in catalog.edits_after(0, 1000)] == list(range(1, 182))
    assert catalog.buckets()[BUCKET].usage.objects == 180


def test_a_catalog_is_created_only_when_asked_and_keeps_its_id(url):
    with pytest.raises(NotFound, match="holds no catalog"):
        connect_postgres(HOST, url, create=False)
    connect_postgres(HOST, url, CLUSTER_ID).close()
    with closing(connect_postgres(HOST, url, bytes(16), create=False)) as catalog:
        assert catalog.cluster_id == CLUSTER_ID


def test_a_missing_index_and_another_format_are_noticed(postgres, url, on_postgres):
    postgres.sql("DROP INDEX hayrick.map_by_version; UPDATE hayrick.versions SET format = 99", url)
    assert on_postgres.integrity_problems() == ["The index map_by_version is missing."]
    with pytest.raises(Unsupported, match="format version 99"):
        connect_postgres(HOST, url)


def test_each_failure_to_open_names_its_cause_and_never_the_password(postgres, url):
    postgres.sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for bad_url, kind, cause in [
            (url.replace("postgresql", "mysql"), Invalid, "must look like"),
            (url.replace(PASSWORD, f"{PASSWORD}/x"), Invalid, "must look like"),
            (url.replace(PASSWORD, f"1?{PASSWORD}"), Invalid, "must look like"),
            (url.replace("@127.0.0.1", ""), Invalid, "must look like"),
            (url.replace(f":{postgres.port}", ":99999"), Invalid, "must look like"),
            (f"{url}?sslmode=maybe", Invalid, "sslmode"),
            (f"{url}?colour=red", Invalid, "colour"),
            (url.replace(PASSWORD, f"{PASSWORD}@x"), Denied, "password authentication failed"),
            (url.replace("hayrick:", "guest:"), Denied, "permission denied"),
            (postgres.url("absent"), NotFound, '"absent" does not exist'),
            (postgres.new_database("TEMPLATE template0 ENCODING LATIN1"), Unsupported, "LATIN1"),
            (url.replace(f":{postgres.port}", f":{unused.getsockname()[1]}"), Unavailable, "refused"),
            (f"{url}?default_transaction_read_only=on", Unavailable, "not the primary"),
        ]:
            with pytest.raises(kind, match=cause) as raised:
                connect_postgres(HOST, bad_url)
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_hosts_that_refuse_or_hang_are_passed_over(url, connect, monkeypatch):
    monkeypatch.setattr(server, "ANSWER_S_MAX", 0.5)
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as hanging:
        refusing.bind(("127.0.0.1", 0))
        others = "".join(f"127.0.0.1:{each.getsockname()[1]}," for each in (refusing, hanging))
        assert connect(url.replace("@", f"@{others}")).commit([CREATE]) == [[]]


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_synchronous(postgres, url, connect, default, used):
    postgres.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = {default}")
    assert connect(url).pool.write(lambda session: session.rows("SHOW synchronous_commit"))[0][0] == used


def test_many_threads_share_four_connections_and_closing_leaves_nothing(postgres, url):
    def count_connections():
        return int(postgres.sql("SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()", url))

    before = set(threading.enumerate())
    catalog = connect_postgres(HOST, url.replace("127.0.0.1", "localhost"))
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda at: catalog.buckets() if at % 4 else catalog.commit([CREATE]), range(200)))
    assert 1 < count_connections() <= 4
    catalog.close()
    assert set(threading.enumerate()) <= before
    assert count_connections() == 0


def test_round_trips_do_not_grow_with_the_batch(proxy, connect):
    def round_trips(call, *arguments):
        before = proxy.round_trips
        call(*arguments)
        return proxy.round_trips - before

    catalog = connect(proxy.url)
    catalog.commit([CREATE])
    for first in 0, 300:  # The first round prepares the statements, and the second trims no edits.
        numbers = range(first, first + 100)
        counts = [
            round_trips(catalog.commit, list(map(put, numbers))),
            round_trips(catalog.find_many, BUCKET, list(map(name, numbers))),
            round_trips(catalog.commit, [put(number, 1) for number in numbers]),
            round_trips(catalog.commit, list(map(audited_delete, numbers))),
        ]
    assert counts == [7, 1, 6, 7]


def test_an_acknowledged_change_holds_at_once_on_another_gateway(url, connect):
    catalog, access = connect(url), Access(HOST, connect(url))
    assert access.credential("KEY") is None
    catalog.commit([CREATE, edits.AddUser(User("ann")), edits.AddKey(NewKey("KEY", "ann", secret_key="s"))])
    assert access.credential("KEY").secret == b"s"
    catalog.commit_one(edits.RevokeKey("KEY"))
    assert access.credential("KEY") is None
    assert not access.settings(BUCKET).public
    catalog.commit_one(edits.ChangeBucket(BUCKET, BucketChange(public=True)))
    assert access.settings(BUCKET).public


def test_additions_and_refusals_wait_for_no_cache(on_postgres, monkeypatch):
    monkeypatch.setattr(postgres_catalog, "SETTINGS_REUSE_S", 10)
    additions = [CREATE, edits.AddUser(User("ann")), edits.AddKey(NewKey("KEY", "ann", secret_key="s"))]
    start = time.monotonic()
    on_postgres.commit([*additions, edits.RevokeKey("unknown")])
    assert time.monotonic() - start < 10
    assert on_postgres.last_edit_number() == 3
