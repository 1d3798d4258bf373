"""Errors as responses."""

import logging

from hayrick import wire
from hayrick.errors import Corrupt, Error, Invalid, NotFound
from hayrick.web.messages import Response, json_response

logger = logging.getLogger(__name__)

_EXTRA_HEAD = {401: b'www-authenticate: Basic realm="Hayrick", charset="UTF-8"\r\n', 503: b"retry-after: 1\r\n"}


class _WithHeader(Invalid):
    header_line: str


class MethodNotAllowed(_WithHeader):
    def __init__(self, *allowed: str) -> None:
        super().__init__(f"This route takes {', '.join(allowed)}.", "MethodNotAllowed")
        self.header_line = f"allow: {', '.join(allowed)}\r\n"


class RangeNotSatisfiable(_WithHeader):
    def __init__(self, size: int) -> None:
        super().__init__(f"The range lies outside the {size} bytes that there are.", "InvalidRange")
        self.header_line = f"content-range: bytes */{size}\r\n"
        self._details = {"ActualObjectSize": str(size)}


def no_such_route() -> NotFound:
    return NotFound("There is no such route.", "NoRoute")


def native_failure(error: Error) -> Response:
    status = wire.status_of(error)
    return json_response(status, wire.Failure(error.code, str(error)), failure_head(status, error))


def failure_head(status: int, error: Error) -> bytes:
    if isinstance(error, Corrupt):
        logger.error("%s", error)
    head = f"{wire.ERROR_HEADER}: {error.code}\r\n"
    if isinstance(error, _WithHeader):
        head += error.header_line
    return head.encode() + _EXTRA_HEAD.get(status, b"")
