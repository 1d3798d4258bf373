"""What only the asyncio form has: async sources, cancellation and event loops."""

import asyncio
import gc
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import hayrick
from tests.api.helpers import KEYS, new_bucket
from tests.support.server import Server


@pytest.fixture
def run(server):
    def run(test, **options):
        async def main():
            async with hayrick.open_async(server.url, **KEYS, **options) as store:
                return await test(store, await new_bucket(store))

        return asyncio.run(main())

    return run


async def slowly(*items, pause_s=0):
    for item in items:
        await asyncio.sleep(pause_s)
        yield item


def test_many_calls_at_once(run):
    async def test(store, _):
        ids = await asyncio.gather(*map(store.put, bodies))
        return await asyncio.gather(*map(store.get, ids))

    bodies = [b"%d" % number for number in range(300)]
    assert run(test) == bodies


def test_async_sources_and_batches(run):
    async def test(store, bucket):
        reader = asyncio.StreamReader()
        reader.feed_data(b"a reader")
        reader.feed_eof()
        await bucket.put("a", reader)
        await bucket.put("b", slowly(b"chu", b"", bytearray(b"nks")))
        await bucket.put("c", bucket.stream("b", 1))
        blobs = await store.get_many(slowly(*await store.put_many(slowly(b"1", b"2"))))
        return blobs, await bucket.get_many(entry.name async for entry in bucket.list())

    assert run(test) == ([b"1", b"2"], [b"a reader", b"chunks", b"hunks"])


def test_a_slow_source_is_not_a_silent_server(run):
    async def test(_, bucket):
        return await bucket.put("a", slowly(b"late", pause_s=1.2))

    assert run(test, timeout_s=1).size == 4


def test_a_cancelled_upload_leaves_the_old_value(run):
    async def test(_, bucket):
        async def stuck():
            yield b"new"
            started.set()
            await asyncio.Event().wait()

        started = asyncio.Event()
        await bucket.put("a", b"old")
        upload = asyncio.create_task(bucket.put("a", stuck()))
        await started.wait()
        upload.cancel()
        with pytest.raises(asyncio.CancelledError):
            await upload
        return await bucket.get("a")

    assert run(test) == b"old"


def test_one_handle_serves_many_loops_and_leaks_nothing(server):
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        store = hayrick.open_async(server.url, **KEYS)
        with ThreadPoolExecutor(3) as pool:
            ids = list(pool.map(asyncio.run, [store.put(b"x") for _ in range(6)]))
        assert asyncio.run(store.get_many(ids)) == [b"x"] * 6
        del store
        gc.collect()
    assert [str(each.message) for each in caught] == []


def test_a_restart_while_the_loop_was_busy_costs_no_write(tmp_path):
    async def main():
        with Server(tmp_path / "data") as first:
            store = hayrick.open_async(first.url, retries=0, **KEYS)
            await store.put(b"before")
        with Server(tmp_path / "data", port=first.port):
            async with store:
                return await store.get(await store.put(b"after"))

    assert asyncio.run(main()) == b"after"


def test_the_blocking_form_works_inside_a_running_loop(direct):
    async def main():
        return direct.get_many(direct.put_many([b"x"]))

    assert asyncio.run(main()) == [b"x"]
