"""A store's call to the gateways that it was told to join."""

import http.client
from collections.abc import Sequence
from contextlib import closing
from urllib.parse import urlsplit

import msgspec

from hayrick import wire
from hayrick.errors import Error, Invalid, Unavailable
from hayrick.limits import MiB
from hayrick.node.hello import ROUTE, Hello, Welcome
from hayrick.node.links import Links

_TIMEOUT_S = 5


def register_at(urls: Sequence[str], links: Links, hello: Hello) -> Welcome:
    """Raises Unavailable only if none of them could say yes or no."""
    failures: list[Error] = []
    for url in urls:
        try:
            return _post(url, links, hello)
        except (Unavailable, Invalid) as error:
            failures.append(error)
    raise next((each for each in failures if isinstance(each, Unavailable)), failures[0])


def _post(url: str, links: Links, hello: Hello) -> Welcome:
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=_TIMEOUT_S, context=links.tls())
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=_TIMEOUT_S)
    )
    try:
        with closing(connection):
            connection.request("POST", ROUTE, msgspec.json.encode(hello), {"authorization": links.authorization})
            answer = connection.getresponse()
            body = answer.read(MiB)
        if answer.status == http.client.OK:
            return msgspec.json.decode(body, type=Welcome)
        failure = msgspec.json.decode(body, type=wire.Failure)
    except (OSError, http.client.HTTPException) as error:
        if reason := getattr(error, "verify_message", None):
            raise Invalid(f"The certificate of {url} is not trusted: {reason}. See --tls-ca.") from None
        raise Unavailable(f"Cannot reach {url}: {getattr(error, 'strerror', None) or error}.") from None
    except ValueError:
        kind = Unavailable if answer.status >= http.client.INTERNAL_SERVER_ERROR else Invalid
        raise kind(f"{url} answered {answer.status}, and not as a Hayrick gateway does.") from None
    if answer.status == http.client.UPGRADE_REQUIRED:
        raise Invalid(f"{url} is a store. Join a gateway, which is what `hayrick serve` runs.")
    raise wire.error_from(answer.status, failure.error, failure.message)
