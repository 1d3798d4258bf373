"""Blobs by id, on every backend."""

from array import array

import pytest

from hayrick import Invalid, NotFound, TooLarge
from hayrick.limits import BLOB_BYTES_MAX, HEADER_VALUE_BYTES_MAX, MiB
from tests.api.helpers import LARGE, PIECE, raises, same


@pytest.mark.parametrize("size", [0, 1, 4096, 65_537, 300_000, MiB + 1, PIECE + 1])
def test_a_blob_reads_back(store, size):
    found = store.get(store.put(LARGE[:size], content_type="image/jpeg"))
    assert type(found) is bytes
    assert same(found, LARGE[:size])


def test_any_buffer_will_do(store):
    buffers = [bytearray(b"abc"), memoryview(b"abcdef")[::2], array("I", [1, 2]), memoryview(b"")]
    expected = [bytes(each) for each in buffers]
    assert [store.get(store.put(each)) for each in buffers] == expected
    assert store.get_many(store.put_many(buffers)) == expected


def test_replace_keeps_the_id_and_delete_ends_it(store):
    blob_id = store.put(b"old")
    assert store.replace(blob_id, b"new", content_type="text/plain") is None
    assert store.get(blob_id) == b"new"
    assert store.delete(blob_id) is None
    for call in (store.get, store.delete, lambda gone: store.replace(gone, b"back")):
        with raises(NotFound):
            call(blob_id)


def test_all_that_is_not_an_id_is_not_found(store):
    real = store.put(b"kept")
    wrong_cookie = real[:-1] + ("1" if real[-1] == "0" else "0")
    near = [wrong_cookie, real.upper(), real + "/", real + "?x", real + "#", f" {real}", real + "\n", real.encode()]
    odd = ["", ".", "..", "../status", "%41", "é", "\ud800", "a\r\nb: c", "\0", "a" * 100_000, None, 7, ["x"], *near]
    for each in odd:
        for call in (store.get, store.delete, lambda blob_id: store.replace(blob_id, b"x")):
            with raises(NotFound, match="There is no such blob"):
                call(each)
    assert store.delete_many(odd) == [False] * len(odd)
    assert store.get_many([*odd, real]) == [*[None] * len(odd), b"kept"]


@pytest.mark.parametrize("data", ["text", None, 5, [b"a"]])
def test_data_must_be_bytes(store, data):
    for call in (store.put, lambda body: store.replace("x", body), lambda body: store.put_many([body])):
        with raises(Invalid, match="must be bytes"):
            call(data)


def test_the_limit_on_a_blob(store):
    largest = bytes(BLOB_BYTES_MAX)
    blob_id = store.put(largest)
    too_large = bytes(BLOB_BYTES_MAX + 1)
    for call in (store.put, lambda body: store.replace(blob_id, body), lambda body: store.put_many([body])):
        with raises(TooLarge, match="64 MiB"):
            call(too_large)
    assert same(store.get(blob_id), largest)


def test_the_limits_on_a_content_type(store):
    assert store.get(store.put(b"x", content_type="a" * HEADER_VALUE_BYTES_MAX)) == b"x"
    for content_type in ("a" * (HEADER_VALUE_BYTES_MAX + 1), "a\r\nb: c", "\ud800", 5):
        with raises(Invalid):
            store.put(b"x", content_type=content_type)


def test_batches_of_more_items_than_one_request_takes(store):
    bodies = [b"%d" % number for number in range(10_050)]
    ids = store.put_many(iter(bodies))
    assert store.get_many(reversed(ids)) == bodies[::-1]
    assert store.delete_many(ids[::2]) == [True] * 5025
    assert store.get_many(ids[:3]) == [None, b"1", None]
    listed = list(store.ids())
    assert listed == sorted(set(listed))
    assert set(ids) & set(listed) == set(ids[1::2])
    assert store.delete_many(ids) == [False, True] * 5025


def test_batches_of_more_bytes_than_one_request_takes(store):
    bodies = [b"small", LARGE[:PIECE], LARGE[: PIECE + 1], b"", LARGE[5 : 3 * MiB]]
    ids = store.put_many(bodies)
    asked = [1, 1, 1, 1, 1, 0, 2, 3, 4]
    assert same(store.get_many(ids[at] for at in asked), [bodies[at] for at in asked])


def test_a_batch_may_be_fed_from_one_reused_buffer(store):
    def refilled():
        buffer = bytearray(1)
        for buffer[0] in b"abc":
            yield buffer

    assert store.get_many(store.put_many(refilled())) == [b"a", b"b", b"c"]


def test_empty_batches(store):
    assert store.put_many([]) == store.get_many([]) == store.delete_many([]) == []


@pytest.mark.parametrize("one", ["an id", b"bytes", bytearray(b"bytes"), None])
def test_one_item_is_not_a_batch(store, one):
    for call in (store.put_many, store.get_many, store.delete_many):
        with raises(Invalid, match="put it in a list"):
            call(one)


def test_a_failed_batch_tells_what_was_stored(store):
    with raises(TooLarge) as caught:
        store.put_many([b"first", bytes(BLOB_BYTES_MAX + 1), b"never tried"])
    first, refusal = caught.value.results
    assert store.get(first) == b"first"
    assert refusal is caught.value


def test_status_counts_live_bytes(store):
    before = store.status()
    store.put(bytes(10_000))
    assert store.status()["bytes_live"] >= before["bytes_live"] + 10_000
    assert before["safe_mode"] is False


def test_a_closed_store_says_so(store, bucket):
    blob_id = store.put(b"x")
    store.close()
    store.close()
    calls = [lambda: store.get(blob_id), lambda: store.get(""), lambda: store.put(b""), lambda: bucket.get("a")]
    for call in (*calls, store.status):
        with raises(Invalid, match="closed"):
            call()
