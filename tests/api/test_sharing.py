"""One handle in many threads and processes, and many handles on one folder."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import hayrick
from hayrick import NotFound
from tests.api.helpers import KEYS, LARGE, Child, new_bucket, raises, same


def write(store, bucket, who):
    """Reads each write back at once, which a connection shared by mistake would get wrong."""
    written = {}
    for number in range(20):
        name, body = f"{who}/{number}", f"{who} wrote {number}".encode()
        blob_id = store.put(body)
        bucket.put(name, body)
        assert store.get(blob_id) == bucket.get(name) == body
        written[name] = blob_id, body
    return written


def assert_all_there(store, bucket, reports):
    written = {name: blob for report in reports for name, blob in report.items()}
    ids, bodies = map(list, zip(*written.values(), strict=True))
    assert len(set(ids)) == 20 * len(reports)
    assert store.get_many(ids) == bucket.get_many(written) == bodies
    assert [entry.name for entry in bucket.list()] == sorted(written)


def test_threads(store, bucket):
    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda who: write(store, bucket, who), range(8)))
    assert_all_there(store, bucket, reports)


def test_forked_children_write_while_the_parent_does(store, bucket):
    reports = [write(store, bucket, "before")]
    with ThreadPoolExecutor(1) as pool:
        during = pool.submit(write, store, bucket, "during")
        children = [Child("fork", write, store, bucket, who) for who in range(2)]
        reports += [write(store, bucket, "parent"), during.result(), *(child.result() for child in children)]
    assert_all_there(store, bucket, reports)


def test_a_child_goes_on_after_the_parent_closes(store, bucket):
    def write_later():
        closed.wait(60)
        return write(store, bucket, "child")

    closed = multiprocessing.get_context("fork").Event()
    reports = [write(store, bucket, "parent")]
    saved = pickle.dumps(store)
    child = Child("fork", write_later)
    store.close()
    closed.set()
    reports.append(child.result())
    with pickle.loads(saved) as again:
        assert_all_there(again, again.bucket(bucket.name), reports)


def test_the_parent_goes_on_after_a_child_closes(store, bucket):
    before = write(store, bucket, "before")
    Child("fork", store.close).result()
    assert_all_there(store, bucket, [before, write(store, bucket, "after")])


def test_a_stream_that_is_open_at_a_fork_serves_both(direct):
    bucket = new_bucket(direct)
    bucket.put("a", LARGE)
    stream = bucket.stream("a")
    first = next(stream)
    assert Child("fork", lambda: first + b"".join(stream) == LARGE).result()
    assert same(first + b"".join(stream), LARGE)


def test_handles_travel_to_a_spawned_process(store, bucket):
    child = Child("spawn", write, store, bucket, "child")
    assert_all_there(store, bucket, [write(store, bucket, "parent"), child.result()])


def test_an_error_survives_pickling(bucket):
    with raises(NotFound, "NoSuchKey") as caught:
        bucket.get("missing")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, str(copy)) == (NotFound, "NoSuchKey", str(caught.value))


def test_embedded_processes_share_a_served_folder(server):
    def embedded(who):
        with hayrick.open(server.folder) as own:
            own.replace(shared[who], b"replaced")
            return write(own, own.bucket(bucket.name), who)

    with hayrick.open(server.url, **KEYS) as remote:
        bucket, shared = new_bucket(remote), remote.put_many([b"first"] * 3)
        children = [Child("fork", embedded, who) for who in range(3)]
        reports = [write(remote, bucket, "remote"), *(child.result() for child in children)]
        assert_all_there(remote, bucket, reports)
        assert remote.get_many(shared) == [b"replaced"] * 3
    with hayrick.open(server.folder) as local:
        assert_all_there(local, local.bucket(bucket.name), reports)
