"""Routes for checkpointers and mirrors."""

import asyncio
import time
from collections.abc import Generator, Iterator
from contextlib import closing

import msgspec

from hayrick import wire
from hayrick.errors import Invalid
from hayrick.feed.answering import LocalFeed
from hayrick.feed.pacing import rest_s_after
from hayrick.feed.questions import QUESTIONS
from hayrick.limits import KiB
from hayrick.web.failures import MethodNotAllowed, no_such_route
from hayrick.web.messages import NO_CONTENT, Request, Response, document, streamed_document
from hayrick.web.threads import Threads

_QUESTION_BYTES_MAX = 64 * KiB


async def handle_feed(feed: LocalFeed, threads: Threads, route: str, request: Request) -> Response:
    """All are POST, so that a read-only key gets none of it: an image holds every user's secret."""
    if route not in ("image", "checkpoint") and route not in QUESTIONS:
        raise no_such_route()
    if request.method != "POST":
        raise MethodNotAllowed("POST")
    if route == "checkpoint":
        return await _receive(feed, threads, request)
    body = await request.body(_QUESTION_BYTES_MAX, "this request", "Ask for less.")
    if route == "image":
        return streamed_document(b"application/octet-stream", _paced(await threads.read(feed.image)))
    return await threads.read(_answer, feed, route, body)


def _paced(image: Generator[bytes, None, None]) -> Iterator[bytes]:
    with closing(image):
        while True:
            began_s = time.thread_time()  # Each step may run in another thread.
            if (chunk := next(image, None)) is None:
                return
            time.sleep(rest_s_after(time.thread_time() - began_s))
            yield chunk


async def _receive(feed: LocalFeed, threads: Threads, request: Request) -> Response:
    reception = await threads.write(feed.receive)
    try:
        async for chunk in request.chunks():
            began_s = time.monotonic()
            await threads.write(reception.write, chunk)
            await asyncio.sleep(rest_s_after(time.monotonic() - began_s))
        await threads.write(reception.finish)
    finally:
        await threads.write(reception.close)
    return NO_CONTENT


def _answer(feed: LocalFeed, route: str, body: bytearray) -> Response:
    try:
        question = msgspec.msgpack.decode(body, type=QUESTIONS[route])
    except (ValueError, RecursionError) as error:
        raise Invalid(f"Malformed request: {error}.") from None
    answer = msgspec.msgpack.encode(feed.ask(question))
    checksum = f"{wire.CRC32C_HEADER}: {wire.crc32c_header(answer)}\r\n"
    return document(200, wire.MSGPACK.encode(), answer, checksum.encode())
