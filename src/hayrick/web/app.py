"""The web application: ASGI for every request, and shortcuts for the few that the fast lane can answer itself."""

import asyncio
import logging
import re

from hayrick.errors import Error, WouldBlock
from hayrick.objects.box import Box
from hayrick.web import native
from hayrick.web.auth import Authority
from hayrick.web.blob_routes import BlobRoutes
from hayrick.web.failures import native_failure, s3_failure
from hayrick.web.gatherer import Gatherer
from hayrick.web.messages import Headers, Message, Receive, Request, Response, Send
from hayrick.web.object_routes import ObjectRoutes
from hayrick.web.s3 import S3
from hayrick.web.threads import Threads

logger = logging.getLogger(__name__)

_BLOBS = b"/v1/blobs"
_A_BLOB = b"/v1/blobs/"
_is_plain_object_path = re.compile(rb"/[a-z0-9.-]{3,}/[^?#\x80-\xff]+").fullmatch


class App:
    def __init__(self, box: Box, authority: Authority, url: str, cache_control: str) -> None:
        self._authority = authority
        self._threads = threads = Threads()
        self._blobs = BlobRoutes(box, cache_control)
        self._objects = ObjectRoutes(box, threads)
        self._native = native.Native(box, self._blobs, authority, threads, url)
        self._s3 = S3(box, self._objects, authority, threads)
        self._new_blobs = Gatherer(self._blobs.create)
        self._new_objects = Gatherer(self._objects.put_small)

    def close(self) -> None:
        self._new_blobs.close()
        self._new_objects.close()
        self._threads.close()

    def read_now(self, url: bytes, headers: Headers) -> Response | None:
        """The answer to a GET, if it is a success that needs no waiting. ASGI answers all others."""
        try:
            if url.startswith(_A_BLOB):
                return self._blobs.read(url[len(_A_BLOB) :].decode("latin-1"), headers, True, False)
            if _is_plain_object_path(url) and self._authority.allows(headers):
                return self._objects.read(url, headers, True, False)
        except (Error, WouldBlock):
            pass
        return None

    def gatherer_for(self, method: bytes, url: bytes, headers: Headers) -> Gatherer | None:
        """Where a small upload can join a batch, if it is a plain one."""
        if method == b"POST" and url == _BLOBS:
            gatherer = self._new_blobs
        elif method == b"PUT" and _is_plain_object_path(url):
            gatherer = self._new_objects
        else:
            return None
        return gatherer if self._authority.allows(headers) else None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        is_native = (request.path + b"/").startswith(native.PREFIX)
        try:
            response = await (self._native if is_native else self._s3).handle(request)
        except Error as error:
            response = native_failure(error) if is_native else s3_failure(error)

        headers = [line.split(b": ", 1) for line in response.head.split(b"\r\n")[:-1]]
        if b"expect" in request.headers and not request.asked_for_body:
            headers.append([b"connection", b"close"])  # There is no telling whether the body will still come.
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": response.body, "more_body": response.rest is not None})
        if response.rest is not None:
            await self._send_rest(request, response, send, scope)

    async def _send_rest(self, request: Request, response: Response, send: Send, scope: Message) -> None:
        assert response.rest is not None
        response.body = b""
        gone = asyncio.ensure_future(request.disconnected())
        try:
            while not gone.done() and (chunk := await self._threads.read(next, response.rest, None)):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            if not gone.done():
                await send({"type": "http.response.body", "body": b""})
        except Error as error:
            logger.error("A response was cut short: %s", error)
            scope["state"]["abort"]()  # The status has gone out; a short body is the only way left to say no.
            await gone
        finally:
            gone.cancel()
