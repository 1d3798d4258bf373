"""The fast lane: uvicorn's protocol, answering warm GETs and small uploads without an ASGI task.

It holds a request's head back from uvicorn until it is complete. What it cannot answer, it then replays to uvicorn.
The limits on a head's size and on slow clients live here too, since only the protocol sees them.
"""

import asyncio
from collections.abc import Sized
from functools import partial
from time import monotonic
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from hayrick.errors import Error, Invalid, Unsupported
from hayrick.limits import REQUEST_HEAD_BYTES_MAX, KiB
from hayrick.metrics.requests import Answered
from hayrick.web.access_log import log_access
from hayrick.web.app import App
from hayrick.web.gatherer import Gatherer
from hayrick.web.messages import Headers, Response
from hayrick.web.outbox import HELD_BODY_BYTES_MAX, Outbox
from hayrick.web.patience import Patience, Waiting
from hayrick.web.recording import Recorder

_BODY_BYTES_MAX = 512 * KiB
_JOINED_BYTES_MAX = 16 * KiB  # Up to here, copying the body costs less than writing two buffers.
_LENGTH_DIGITS_MAX = 20  # The parser takes any number of leading zeros, and int() does not.
_NEEDS_UVICORN = frozenset({b"transfer-encoding", b"expect", b"connection", b"upgrade"})
_HEAD_TOO_LARGE = Invalid(
    f"The limit for a request's line and headers is {REQUEST_HEAD_BYTES_MAX} bytes.", "HeadersTooLarge"
)


class _PutInProgress:
    """Stands in for uvicorn's request cycle, so that it queues a pipelined request behind the lane's put."""

    response_started = response_complete = disconnected = False
    keep_alive = True
    message_event = asyncio.Event()  # uvicorn sets it when the connection is lost; nobody waits for it.


class _ParsedGet:
    """Stands in for the parser, as it was after a plain GET."""

    def __init__(self, keep_alive: bool) -> None:
        self.should_keep_alive = lambda: keep_alive

    get_http_version = staticmethod(lambda: "1.1")
    get_method = staticmethod(lambda: b"GET")
    should_upgrade = staticmethod(lambda: False)


class _BoundedFlow(FlowControl):
    """uvicorn reads on after each answer, so a client that asks faster than it is answered would fill our memory."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if not self._pipeline:
            super().resume_reading()


class FastLane(HttpToolsProtocol):
    # With uvicorn's attributes these would be too many for the interpreter's fast lookups.
    __slots__ = (
        "_admitted",
        "_asked",
        "_body",
        "_bytes_received",
        "_fields",
        "_gatherer",
        "_get",
        "_head_bytes",
        "_held",
        "_in_uvicorn",
        "_is_recorded",
        "_last_head",
        "_logs",
        "_outbox",
        "_put",
        "_recorder",
        "_requests",
        "_server_headers",
        "_server_lines",
        "_unparsed_bytes",
        "_url",
        "_web",
        "cycle",
        "flow",
        "parser",
        "server_state",
        "timeout_keep_alive_task",
        "transport",
    )

    def __init__(
        self, *args: Any, app: App, recorder: Recorder, outbox: Outbox, client_timeout_s: float, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._web = app
        self._outbox = outbox
        self._held: Response | None = None  # For the outbox. It must go before any other answer, and before a close.
        self._recorder, self._is_recorded, self._logs = recorder, recorder.is_on, recorder.logs
        self._asked = b"", b"", 0.0, 0  # Of the last request for a batch: its method, URL, time and body's length.
        self._patience = Patience(client_timeout_s, self.timeout_keep_alive)
        self._url = b""
        self._fields: Headers = {}
        self._last_head: tuple[bytes, Headers] = b"", {}  # Of the last request that was not answered at once.
        self._head_bytes = 0
        self._unparsed_bytes = 0
        self._in_uvicorn = False  # Whether the body that is arriving is uvicorn's.
        self._gatherer: Gatherer[Any] | None = None
        self._get: tuple[bytes, Headers] | None = None  # One that a batch is answering.
        self._admitted: object = None  # What the gatherer needs beside the body.
        self._body: list[bytes] = []
        self._after_upgrade: list[bytes] = []
        self._put = _PutInProgress()
        self._running: RequestResponseCycle | None = None
        self._server_headers: object = None
        self._server_lines = b""
        self._requests = self._bytes_received = self._drains = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _BoundedFlow(transport, self.pipeline)

    def data_received(self, data: bytes) -> None:
        if self.timeout_keep_alive_task is not None:
            self._unset_keepalive_if_required()
        self._bytes_received += len(data)
        self._unparsed_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrades(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            refusal = error.__context__
            if isinstance(error, httptools.HttpParserCallbackError) and not isinstance(refusal, Error):
                self.logger.error("A request failed.", exc_info=refusal)
            self._refuse(refusal if isinstance(refusal, Error) else Invalid("The request is not valid HTTP."))
        else:
            if self._unparsed_bytes > REQUEST_HEAD_BYTES_MAX:  # The parser holds a header back until it ends.
                self._refuse(_HEAD_TOO_LARGE)

    def eof_received(self) -> None:
        self._send_held()

    on_message_begin = None  # type: ignore[assignment]  # The parser then skips the call; the end of a head resets all.

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._head_bytes += len(name) + len(value) + 4
        if not self._in_uvicorn:  # Otherwise it is a trailer.
            name, value, fields = name.lower(), value.rstrip(b" \t"), self._fields
            fields[name] = fields[name] + b"," + value if name in fields else value

    def on_headers_complete(self) -> None:
        if self._held:
            self._send_held()
        if self._get:  # Answers go out in order, and only uvicorn can queue them.
            self._give_up_get(self._get)
        url, fields, parser, cycle = self._url, self._fields, self.parser, self.cycle
        if self._head_bytes + len(url) > REQUEST_HEAD_BYTES_MAX:
            raise _HEAD_TOO_LARGE.with_traceback(None)
        self._url = b""
        self._fields = {}
        self._head_bytes = self._unparsed_bytes = 0
        self._requests += 1
        began_s = monotonic() if self._is_recorded else 0.0
        if (
            (cycle is None or cycle.response_complete)
            and not self.flow.write_paused
            and parser.should_keep_alive()
            and (_NEEDS_UVICORN.isdisjoint(fields) or self._is_plain_keep_alive(fields))
        ):
            method = parser.get_method()
            if b"content-length" not in fields:
                if method == b"GET":
                    if response := self._web.read_now(url, fields, began_s):
                        if self._logs:
                            log_access(self.client, "GET", url, response.status, began_s, 0, len(response.body))
                        if len(response.body) > HELD_BODY_BYTES_MAX:
                            self._write(response)
                        else:
                            self._held = response
                            self._outbox.add(self._send_held)
                        return
                    if (gatherer := self._web.admit_get(url, fields)) and parser.get_http_version() == "1.1":
                        self._last_head = self._get = get = url, fields
                        self._asked = method, url, began_s, 0
                        self._put.response_complete = False
                        self.cycle = self._put  # type: ignore[assignment]
                        gatherer.submit(get, partial(self._answer_get, get))
                        return
            elif (
                len(length := fields[b"content-length"]) <= _LENGTH_DIGITS_MAX
                and (size := int(length)) <= _BODY_BYTES_MAX
                and (admitted := self._web.admit_put(method, url, fields))
            ):
                self._gatherer, self._admitted = admitted
                self._last_head = url, fields
                self._asked = method, url, began_s, size
                if b"expect" in fields:
                    self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                return
        self._last_head = url, fields
        if not parser.should_upgrade():
            self._hand_to_uvicorn(url, fields, began_s)

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        if self._gatherer:
            self._body.append(body)
        elif self._in_uvicorn:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if gatherer := self._gatherer:
            body, self._body, self._gatherer = b"".join(self._body), [], None
            self._put.response_complete = False
            self.cycle = self._put  # type: ignore[assignment]
            gatherer.submit((self._admitted, body), self._answer_put)
        elif self._in_uvicorn:
            self._in_uvicorn = False
            self._head_bytes = self._unparsed_bytes = 0  # What trailers added.
            super().on_message_complete()

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._running and not self._running.response_complete:  # uvicorn tells only the last pipelined request.
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._send_held()
        if self._gatherer:  # uvicorn does not know of this request, and would close the connection as idle.
            self._put.keep_alive = False
        else:
            super().shutdown()

    def drop_if_slow(self, now_s: float) -> None:
        """Called every so often for all connections, which spares each request a timer."""
        is_answering = self.cycle is not None and not self.cycle.response_complete
        if unsent := self.transport.get_write_buffer_size():
            waiting, progress = Waiting.TO_SEND, hash((self._drains, unsent))
        elif self._gatherer or (self._in_uvicorn and is_answering and not self.flow.read_paused):
            waiting, progress = Waiting.FOR_BODY, self._bytes_received
        elif is_answering:
            waiting, progress = Waiting.FOR_US, 0
        else:
            has_begun = self._url or self._unparsed_bytes or self._in_uvicorn or not self._requests
            waiting = Waiting.FOR_HEAD if has_begun else Waiting.FOR_REQUEST
            progress = self._requests
        if self._patience.has_run_out(waiting, progress, now_s):
            if waiting is Waiting.TO_SEND:
                self.transport.abort()
            elif waiting is Waiting.FOR_REQUEST or not self._bytes_received:
                self.transport.close()
            else:
                self._refuse(Invalid("The request came too slowly.", "RequestTimeout"))

    def _is_plain_keep_alive(self, fields: Headers) -> bool:
        return (
            _NEEDS_UVICORN & fields.keys() <= {b"connection", b"expect"}
            and fields.get(b"expect", b"100-continue").lower() == b"100-continue"
            and self.parser.get_http_version() == "1.1"
        )

    def _hand_to_uvicorn(self, url: bytes, fields: Headers, began_s: float) -> None:
        if b"#" in url or url.startswith(b"*"):  # Either would be dropped, leaving another object's name.
            raise Invalid("The URL must start with / and have no fragment. Write # as %23.", "InvalidURI")
        if len(fields.get(b"content-length", b"")) > _LENGTH_DIGITS_MAX:
            raise Invalid(f"The limit for a Content-Length is {_LENGTH_DIGITS_MAX} digits.")
        if fields.get(b"transfer-encoding", b"chunked").lower() != b"chunked":
            raise Unsupported("The only Transfer-Encoding is chunked.")
        super().on_message_begin()
        self.scope["state"].update(abort=self.transport.abort, began_s=began_s)
        self.url = url
        for name, value in fields.items():
            super().on_header(name, value)
        try:
            super().on_headers_complete()
        except (ValueError, AttributeError, httptools.HttpParserInvalidURLError):
            raise Invalid("The URL is not valid. Percent-encode all that is not ASCII.", "InvalidURI") from None
        self._in_uvicorn = True

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _decline_upgrades(self, rest: bytes) -> None:
        """Takes one after another: a read may hold more of them than the stack has room for."""
        self._after_upgrade.append(rest)
        if len(self._after_upgrade) == 1:  # Otherwise the loop below is running already.
            while self._after_upgrade:
                self._decline_upgrade(self._after_upgrade[0])
                del self._after_upgrade[0]

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser stops at an Upgrade header and skips the body. Parse the request again without that header."""
        url, fields = self._last_head
        if fields.pop(b"upgrade", None) is None:
            self._refuse(Invalid("This is no proxy."))
            return
        line = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(line + b"".join(b"%b: %b\r\n" % field for field in fields.items()) + b"\r\n" + rest)

    def _answer_get(self, get: tuple[bytes, Headers], response: Response | None) -> Answered | None:
        if self._get is not get:
            return None
        if response:
            self._get = None
            return self._answer_put(response)
        if self.transport.is_closing():
            self._get, self._put.response_complete = None, True
        else:
            self._give_up_get(get)
        return None

    def _give_up_get(self, get: tuple[bytes, Headers]) -> None:
        """Replays it to uvicorn, which must not ask the parser: that has moved on."""
        self._get, self._put.response_complete = None, True
        parser, self.parser = self.parser, _ParsedGet(self._put.keep_alive)  # type: ignore[assignment]
        try:
            self._hand_to_uvicorn(*get, began_s=self._asked[2])
            self._in_uvicorn = False
            super().on_message_complete()
        except Error as error:
            self._refuse(error)
        finally:
            self.parser = parser

    def _answer_put(self, response: Response) -> Answered:
        self._put.response_complete = True
        method, url, began_s, received = self._asked
        answered = response.status, began_s, received, len(response.body)
        if self._logs:
            log_access(self.client, method.decode(), url, *answered)
        if self.transport.is_closing():
            return answered
        if not self._put.keep_alive:
            self._write_last(response)
            return answered
        self._write(response)
        if self.pipeline:
            self.on_response_complete()
        return answered

    def _send_held(self) -> None:
        response, self._held = self._held, None
        if response and not self.transport.is_closing():
            self._write(response)

    def _write(self, response: Response) -> None:
        if (headers := self.server_state.default_headers) is not self._server_headers:  # The date, once a second.
            self._server_headers, self._server_lines = headers, b"".join(b"%b: %b\r\n" % each for each in headers)
        status, body = STATUS_LINE[response.status], response.body
        if len(body) <= _JOINED_BYTES_MAX:
            self.transport.write(b"".join((status, self._server_lines, response.head, b"\r\n", body)))
        else:
            self.transport.writelines((b"".join((status, self._server_lines, response.head, b"\r\n")), body))

    def _write_last(self, response: Response) -> None:
        self._write(Response(response.status, response.head + b"connection: close\r\n", response.body))
        self.transport.close()

    def _refuse(self, error: Error) -> None:
        """Ends the connection, with an answer unless that would land inside or ahead of another one."""
        self._send_held()
        cycle = self.cycle
        if self._in_uvicorn:
            may_answer = cycle is self._running and not cycle.response_started
        else:
            may_answer = cycle is None or cycle.response_complete
        if may_answer and not self.transport.is_closing():
            url, fields = (self._url, self._fields) if self._url else self._last_head
            response = self._web.failure(error, url, fields)
            if self._in_uvicorn:  # The application goes on to give an answer that nobody gets.
                self.scope["state"]["refused_with"] = response.status
            else:
                self._recorder.refused(self.client, self._url, response)
            self._write_last(response)
        self.transport.close()
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
