"""Turns a page into HTML, under a policy that lets nothing run but the console's own script."""

import secrets
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from hayrick.units import counted, format_size
from hayrick.web.messages import Response, document, streamed_document
from hayrick.web.ui import charts, wording
from hayrick.web.ui.actions import is_offered
from hayrick.web.ui.addresses import folder_link, link
from hayrick.web.ui.assets import asset_link
from hayrick.web.ui.pictures import may_be_a_photo
from hayrick.web.ui.visit import Page

_HTML = b"text/html; charset=utf-8"
# A nonce and not 'self', since whatever users have uploaded is on this origin too.
_CONFINEMENT = (
    "content-security-policy: default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'\r\n"
    "x-frame-options: DENY\r\nreferrer-policy: no-referrer\r\ncross-origin-opener-policy: same-origin\r\n"
)
_AS_IT_COMES = b"x-accel-buffering: no\r\n"


def _shown(value: object) -> object:
    return wording.visible(value) if type(value) is str else value


_templates = Environment(
    loader=PackageLoader("hayrick.web.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "size": format_size,
    "number": "{:,}".format,
    "encoded": quote,
    **{each.__name__: each for each in (counted, wording.roughly, wording.in_utc, wording.on_one_line)},
}
_templates.globals |= {
    "charts_size": (charts.WIDTH, charts.HEIGHT),
    **{each.__name__: each for each in (link, folder_link, asset_link, is_offered, may_be_a_photo)},
    **{each.__name__: each for each in (wording.percent, wording.from_now)},
}


def render(page: Page, surroundings: dict[str, Any], head: bytes = b"") -> Response:
    nonce, template = secrets.token_urlsafe(16), _templates.get_template(f"{page.template}.html")
    values, head = surroundings | page.values | {"nonce": nonce}, head + _CONFINEMENT.format(nonce).encode()
    if page.is_slow:
        pieces = _encoded(template.generate(values))
        return streamed_document(_HTML, pieces, status=page.status, head=_AS_IT_COMES + head)
    return document(page.status, _HTML, template.render(values).encode(), head)


def _encoded(pieces: Iterator[str]) -> Iterator[bytes]:
    """An empty chunk would end the body."""
    return (piece.encode() for piece in pieces if piece)
