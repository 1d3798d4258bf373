"""The web application: ASGI for every request, and shortcuts for the few that the fast lane can answer itself."""

import asyncio
import logging
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import quote_from_bytes

from hayrick.errors import Error, WouldBlock
from hayrick.limits import NAME_BYTES_MAX
from hayrick.metrics.requests import Api, meters
from hayrick.objects.box import Box
from hayrick.objects.reading import WINDOW
from hayrick.web import native
from hayrick.web.auth.authority import Authority
from hayrick.web.blob_reads import A_BLOB, A_MACHINE, BlobReads, Get, split_path
from hayrick.web.blob_routes import create_blobs
from hayrick.web.content import first_read_bytes
from hayrick.web.failures import native_failure
from hayrick.web.gatherer import Gatherer
from hayrick.web.hosts import Hosts
from hayrick.web.joining import Door
from hayrick.web.messages import Headers, Message, Receive, Request, Response, Send
from hayrick.web.metrics_routes import metrics_response
from hayrick.web.s3.failures import s3_failure
from hayrick.web.s3.front import S3
from hayrick.web.s3.writing import put_small
from hayrick.web.scrapers import through_outages
from hayrick.web.threads import Threads
from hayrick.web.ui.front import PREFIX as CONSOLE_PREFIX
from hayrick.web.ui.front import Console
from hayrick.web.webhdfs.call import PREFIX as WEBHDFS_PREFIX
from hayrick.web.webhdfs.failures import hadoop_failure
from hayrick.web.webhdfs.front import WebHdfs

logger = logging.getLogger(__name__)

_BLOBS = b"/v1/blobs"
_BY_ID = A_BLOB, A_MACHINE
_NATIVE = native.PREFIX, A_MACHINE
_NOT_S3 = *_NATIVE, WEBHDFS_PREFIX, CONSOLE_PREFIX
_ROOTS = b"/v1", b"/ui"
_NEEDING_NO_NAMES = (
    *_BY_ID,
    *(b"/v1/" + route for route in b"health status metrics services openapi.json tasks urls/".split()),
    *(b"/v1/cluster/", b"/v1/admin/set-safe-mode", b"/v1/admin/promote-mirror", b"/v1/admin/resume-mirror"),
)
_URL_BATCH = b"/v1/batch/urls", b"/v1/batch/urls/"  # Anything longer names a bucket.
_METRICS = b"/v1/metrics", b"/v1/metrics/"
_NATIVE_APIS: dict[bytes, Api] = {
    b"blobs": "blobs",
    b"urls": "blobs",
    b"photos": "photos",
    b"batch": "batch",
    b"buckets": "buckets",
    b"files": "files",
}
_SLASH, _HASH = b"/#"


class App:
    def __init__(
        self,
        box: Box,
        administrator_keys: Iterable[tuple[str, str]],
        url: str,
        cache_control: str,
        domain: str | None,
        door: Door,
    ) -> None:
        self._box = box
        self._url = url
        meter_of = meters().get
        self._by_id_meter, self._s3_meter = meter_of(("blobs", "read")), meter_of(("s3", "read"))
        self._hosts = hosts = Hosts(domain)
        self._has_domain = bool(domain)
        authority = Authority(box, administrator_keys, hosts)
        self._threads = threads = Threads(box.darkroom.width)
        self._blobs = BlobReads(box, cache_control)
        self._cache = box.cache
        self._open_blob = box.blobs.open
        self._native = native.Native(box, self._blobs, authority, threads, url, door)
        self._s3 = S3(box, authority, hosts, threads)
        self._webhdfs = WebHdfs(box, authority, threads)
        self._console = Console(box, authority, threads, url)
        self._new_blobs = Gatherer(partial(create_blobs, box), ("blobs", "write"))
        self._blob_gets: Gatherer[Get] = Gatherer(self._blobs.read_batch, ("blobs", "read"))
        self._new_objects = Gatherer(partial(put_small, box), ("s3", "write"))

    def close(self) -> None:
        self._blob_gets.close()
        self._new_blobs.close()
        self._new_objects.close()
        self._threads.close()

    def read_now(self, url: bytes, headers: Headers, began_s: float) -> Response | None:
        """The answer to a GET, if it is a success that needs no waiting. ASGI answers all others.

        It is counted here, since the lane cannot afford to find out again which front it was for.
        """
        try:
            if url.startswith(_BY_ID) and not (self._has_domain and self._hosts.bucket_of(headers)):
                if self._cache.is_on:
                    return None
                needle = self._open_blob(split_path(url)[1], first_read_bytes(headers, True), False)
                response, meter = self._blobs.respond(needle, headers, True, False), self._by_id_meter
            elif self._is_plain_s3(url, headers) and (found := self._s3.read_now(url, headers)):
                response, meter = found, self._s3_meter
            else:
                return None
        except (Error, WouldBlock):
            return None
        if meter is not None:
            meter.answer(response.status, began_s, len(response.body))
        return response

    def admit_get(self, url: bytes, headers: Headers) -> Gatherer[Any] | None:
        """Where a GET that `read_now` could not answer may join a batch."""
        return self._blob_gets if self._cache.is_on and self._is_for_a_whole_blob(url, headers) else None

    def admit_put(self, method: bytes, url: bytes, headers: Headers) -> tuple[Gatherer[Any], object] | None:
        """Where a small upload can join a batch, and with what. ASGI answers all others, and gives the refusals."""
        try:
            if method == b"POST" and url == _BLOBS and self._is_native(url, headers):
                self._native.authorised(headers, "write blobs")
                return self._new_blobs, headers
            if method == b"PUT" and self._is_plain_s3(url, headers) and (call := self._s3.admit_put(url, headers)):
                return self._new_objects, call
        except Error:
            pass
        return None

    def failure(self, error: Error, url: bytes, headers: Headers) -> Response:
        """In the words of whichever front the request was for, as far as it has come."""
        path = url.partition(b"?")[0]
        if not path or self._is_native(path, headers) or self._is_console(path, headers):
            return native_failure(error)
        if not self._is_s3(path, headers):
            return hadoop_failure(error)
        return s3_failure(error, quote_from_bytes(path[:NAME_BYTES_MAX], "/%"))

    def api_of(self, path: bytes, headers: Headers) -> Api:
        """As the metrics label it."""
        if self._is_s3(path, headers):
            return "s3"
        if path.startswith(A_MACHINE):
            return "blobs"
        if self._is_native(path, headers):
            return _NATIVE_APIS.get(path.removeprefix(native.PREFIX).partition(b"/")[0], "admin")
        return "console" if self._is_console(path, headers) else "webhdfs"

    def _is_for_a_whole_blob(self, url: bytes, headers: Headers) -> bool:
        is_by_id = url.startswith(_BY_ID) and b"?" not in url and not self._hosts.bucket_of(headers)
        return is_by_id and first_read_bytes(headers, True) == WINDOW

    def _is_native(self, path: bytes, headers: Headers) -> bool:
        """Under a bucket's own host, /v1/ is a name like any other."""
        return (path.startswith(_NATIVE) or path == b"/v1") and not self._hosts.bucket_of(headers)

    def _is_console(self, path: bytes, headers: Headers) -> bool:
        return (path.startswith(CONSOLE_PREFIX) or path == b"/ui") and not self._hosts.bucket_of(headers)

    def _is_s3(self, path: bytes, headers: Headers) -> bool:
        return not (path.startswith(_NOT_S3) or path in _ROOTS) or bool(self._hosts.bucket_of(headers))

    def _is_plain_s3(self, url: bytes, headers: Headers) -> bool:
        return url[0] == _SLASH and _HASH not in url and url.isascii() and self._is_s3(url, headers)

    async def _handle(self, request: Request) -> Response:
        if self._is_console(request.path, request.headers):
            return await self._console.handle(request)
        needs_no_names = request.path.startswith(_NEEDING_NO_NAMES) or request.path in _URL_BATCH
        if not (needs_no_names and self._is_native(request.path, request.headers)):
            try:
                self._box.check_names_are_known()
            except Error as error:
                return self.failure(error, request.path, request.headers)
        if self._is_s3(request.path, request.headers):
            return await self._s3.handle(request)
        if request.path in _METRICS and request.method == "GET":
            unchecked = partial(self._threads.read, metrics_response, self._box, self._url, request.headers)
            return await through_outages(request.headers, partial(self._native.handle, request), unchecked)
        return await (self._native if self._is_native(request.path, request.headers) else self._webhdfs).handle(request)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await self._handle(request)
        except Error as error:
            response = native_failure(error)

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
