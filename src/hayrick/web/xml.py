"""Writes S3's XML."""

from collections.abc import Iterable

from hayrick.web.messages import Response, document

Elements = Iterable[tuple[str, "str | int | Elements"]]

_NAMESPACE = ' xmlns="http://s3.amazonaws.com/doc/2006-03-01/"'
# Control characters go as references, as in S3: a parser would turn a bare CR into LF. XML 1.0 forbids most of them
# even so, which is what `encoding-type=url` is for.
_ESCAPES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"} | {code: f"&#x{code:x};" for code in range(32)}


def xml_response(status: int, root: str, elements: Elements, head: bytes = b"") -> Response:
    namespace = "" if root == "Error" else _NAMESPACE
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}{namespace}>{_render(elements)}</{root}>'
    return document(status, b"application/xml", text.encode(), head)


def _render(content: str | int | Elements) -> str:
    if isinstance(content, str):
        return content.translate(_ESCAPES)
    if isinstance(content, int):
        return str(content).lower()
    return "".join([f"<{tag}>{_render(inner)}</{tag}>" for tag, inner in content])
