"""The one route that stores call."""

from collections.abc import Callable
from hmac import compare_digest
from typing import NamedTuple

from hayrick import wire
from hayrick.errors import Denied
from hayrick.node.frames import authorization
from hayrick.node.hello import SECRET_VARIABLE, Hello, Welcome
from hayrick.web.failures import MethodNotAllowed
from hayrick.web.messages import Request, Response, json_response
from hayrick.web.threads import Threads

_NEEDS_THE_SECRET = f"A store needs the cluster secret. Give it and the server the same {SECRET_VARIABLE}."
_CHALLENGE = f'{wire.ERROR_HEADER}: Unauthorized\r\nwww-authenticate: Bearer realm="Hayrick"\r\n'.encode()


class Door(NamedTuple):
    secret: str | None
    register: Callable[[Hello], Welcome]


async def register(door: Door, threads: Threads, request: Request) -> Response:
    if (shown := request.headers.get(b"authorization")) is None:
        return json_response(401, wire.Failure("Unauthorized", _NEEDS_THE_SECRET), _CHALLENGE)
    if not (door.secret and compare_digest(shown, authorization(door.secret).encode())):
        raise Denied(_NEEDS_THE_SECRET)
    if request.method != "POST":
        raise MethodNotAllowed("POST")
    return json_response(200, await threads.read(door.register, await request.order(Hello)))
