"""Requests and responses, in the one form that the fast lane and the ASGI app share."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, MutableMapping
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Struct

from hayrick.errors import Invalid, TooLarge
from hayrick.limits import PAGE_ENTRIES_MAX, KiB
from hayrick.model import Bytes
from hayrick.units import format_size

Headers = dict[bytes, bytes]  # Names are in lower case, and repeats are joined by commas.
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
T = TypeVar("T")
Query = TypeVar("Query", bound=Struct)


class Response(Struct, gc=False):
    status: int
    head: bytes  # Header lines, each ending in CRLF. Their values were checked when they were stored.
    body: Bytes = b""
    rest: Iterator[Bytes] | None = None  # More of the body. Taking a chunk may wait for the disk.


NO_CONTENT = Response(204, b"")
PERCENT = ord("%")  # Bytes are searched for a number several times faster than for other bytes.
_DOCUMENT_LINES = b"content-type: %b\r\ncache-control: no-store\r\nx-content-type-options: nosniff\r\n"
_ORDER_BYTES_MAX = 64 * KiB


def document(status: int, content_type: bytes, body: bytes, head: bytes = b"") -> Response:
    """An answer that Hayrick wrote itself, as opposed to stored bytes."""
    return Response(status, _DOCUMENT_LINES % content_type + b"content-length: %d\r\n" % len(body) + head, body)


def streamed_document(
    content_type: bytes, chunks: Iterator[Bytes], first: bytes = b"", *, status: int = 200, head: bytes = b""
) -> Response:
    return Response(status, _DOCUMENT_LINES % content_type + head, first, chunks)


def json_response(status: int, value: object, head: bytes = b"") -> Response:
    return document(status, b"application/json", msgspec.json.encode(value), head)


def decode_json(body: Bytes, *, type: type[T]) -> T:
    """As msgspec's, but 1e9 and 5.0 are integers too, as in JSON Schema and in many a client."""
    try:
        return msgspec.json.decode(body, type=type)
    except msgspec.ValidationError as error:
        if "got `float`" not in str(error):
            raise
    respelled = msgspec.json.encode(msgspec.json.Decoder(float_hook=_number).decode(body))
    return msgspec.json.decode(respelled, type=type)


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("A number is out of range")
    return int(number) if number.is_integer() else number


def text_of(raw: bytes, what: str) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise Invalid(f"The {what} is not UTF-8.") from None


def path_text(raw: bytes) -> str:
    """Decoded once and never normalised: `+`, `//` and `..` mean themselves."""
    return text_of(unquote_to_bytes(raw) if PERCENT in raw else raw, "path")


def query_pair(field: bytes) -> tuple[str, str]:
    name, _, value = field.replace(b"+", b" ").partition(b"=")
    return text_of(unquote_to_bytes(name), "query"), text_of(unquote_to_bytes(value), "query")


def query_pairs(raw: bytes) -> list[tuple[str, str]]:
    return [query_pair(field) for field in raw.split(b"&") if field]


def whole_number(text: str, what: str) -> int:
    if not (text.isascii() and text.removeprefix("-").isdigit() and len(text) <= 20):
        raise Invalid(f"The {what} must be a whole number, not {text!r}.")
    return int(text)


def page_limit(query: dict[str, str], parameter: str) -> int:
    limit = whole_number(query.get(parameter, str(PAGE_ENTRIES_MAX)), parameter)
    if limit < 0:
        raise Invalid(f"The {parameter} cannot be negative.")
    return min(limit, PAGE_ENTRIES_MAX)


class Request:
    """A request that came through ASGI."""

    def __init__(self, scope: Message, receive: Receive) -> None:
        self.method: str = scope["method"]
        self.path: bytes = scope["raw_path"]
        self.headers: Headers = dict(scope["headers"])
        self.raw_query: bytes = scope["query_string"]
        self.scheme: str = scope["scheme"]
        self._receive = receive
        self.asked_for_body = False
        # A body can take hours, and by then its bucket's name may be another user's.
        self.authorise_again: Callable[[], None] | None = None

    def query(self) -> dict[str, str]:
        return dict(query_pairs(self.raw_query))

    def check_parameters(self, known: Iterable[str]) -> None:
        if unknown := self.query().keys() - known:
            raise Invalid(f"The parameter {min(unknown)!r} is not supported here.", "UnknownParameter")

    def query_as(self, shape: type[Query]) -> Query:
        self.check_parameters(shape.__struct_fields__)
        try:
            return msgspec.convert(self.query(), shape, strict=False)
        except msgspec.ValidationError as error:
            raise Invalid(f"Malformed query: {error}.") from None

    async def chunks(self) -> AsyncIterator[bytes]:
        """Raises unless the whole body arrives."""
        self.asked_for_body = True
        while (message := await self._receive())["type"] == "http.request":
            yield message["body"]
            if not message["more_body"]:
                if self.authorise_again:
                    self.authorise_again()
                return
        raise Invalid("The connection closed before the body ended.", "IncompleteBody")

    async def body(self, bytes_max: int, what: str, hint: str) -> bytearray:
        refusal = TooLarge(f"The limit for {what} is {format_size(bytes_max)}. {hint}")
        if int(self.headers.get(b"content-length", 0)) > bytes_max:
            raise refusal
        body = bytearray()
        async for chunk in self.chunks():
            body += chunk
            if len(body) > bytes_max:
                raise refusal
        return body

    async def order(self, shape: type[T]) -> T:
        """A small JSON body, which may be left out if all its fields are optional."""
        body = await self.body(_ORDER_BYTES_MAX, "this request", "It takes a small JSON object.")
        try:
            return decode_json(body or b"{}", type=shape)
        except (ValueError, RecursionError) as error:
            raise Invalid(f"Malformed request: {error}.") from None

    async def disconnected(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
