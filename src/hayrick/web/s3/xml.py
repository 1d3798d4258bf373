"""Writes S3's XML."""

import time
from collections.abc import Iterable
from functools import lru_cache

from hayrick.model import SECOND_NS
from hayrick.web.messages import Response, document

# A tag may have attributes after a space. An element whose content is None is left out.
Elements = Iterable[tuple[str, "Content"]]
Content = str | int | None | Elements

_NAMESPACE = ' xmlns="http://s3.amazonaws.com/doc/2006-03-01/"'
# Control characters go as references, as in S3: a parser would turn a bare CR into LF. XML 1.0 forbids most of them
# even so, which is what `encoding-type=url` is for.
_ESCAPES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"} | {code: f"&#x{code:x};" for code in range(32)}


def xml_response(root: str, content: Content, head: bytes = b"", status: int = 200, markup: str = "") -> Response:
    """`markup` is rendered already, and comes last."""
    namespace = "" if root == "Error" else _NAMESPACE
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}{namespace}>{render(content)}{markup}</{root}>'
    return document(status, b"application/xml", text.encode(), head)


def render(content: Content) -> str:
    if isinstance(content, str):
        return content.translate(_ESCAPES)
    if isinstance(content, int):
        return str(content).lower()
    present = ((tag, inner) for tag, inner in content or () if inner is not None)
    return "".join([f"<{tag}>{render(inner)}</{tag.partition(' ')[0]}>" for tag, inner in present])


def timestamp(time_ns: int) -> str:
    """In whole seconds, so that it equals Last-Modified."""
    return _timestamp(time_ns // SECOND_NS)


@lru_cache(maxsize=1024)
def _timestamp(time_s: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time_s))


def person(user: str) -> Elements:
    return [("ID", user), ("DisplayName", user)]
