"""Takes each request to the metrics and to the access log, whichever of them are on."""

from time import monotonic

from hayrick.metrics.requests import Kind, Operation, meters
from hayrick.web.access_log import Client, log_access
from hayrick.web.app import App
from hayrick.web.messages import Headers, Message, Receive, Response, Send

_OPERATIONS: dict[str, Operation] = {"PUT": "write", "POST": "write", "PATCH": "write", "DELETE": "delete"}
_BATCH_OPERATIONS: dict[bytes, Operation] = {b"put": "write", b"photos": "write", b"delete": "delete"}


class Recorder:
    """The ASGI application, recorded. What the lane answers is counted by `App.read_now` and by the gatherers."""

    def __init__(self, app: App, *, logs: bool) -> None:
        self._app = app
        self._meters = meters()
        self.logs = logs
        self.is_on = logs or bool(self._meters)

    def refused(self, client: Client, url: bytes, response: Response) -> None:
        """For what never came to be a request."""
        if self._meters:
            self._meters["unknown", "read"].answer(response.status, monotonic(), len(response.body))
        if self.logs:
            log_access(client, "", url, response.status, monotonic(), 0, len(response.body))

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        method, path, began_s = scope["method"], scope["raw_path"], scope["state"]["began_s"]
        meter = self._meters.get(self._kind(method, path, dict(scope["headers"])))
        status = received = sent = 0

        async def counted_receive() -> Message:
            nonlocal received
            message = await receive()
            received += (length := len(message.get("body", b"")))
            if meter:
                meter.receive(length)
            return message

        async def counted_send(message: Message) -> None:
            nonlocal status, sent
            if not status:
                status = scope["state"].get("refused_with", message["status"])
                if meter:
                    meter.answer(status, began_s, 0)
            elif method != "HEAD" and "refused_with" not in scope["state"]:
                sent += (length := len(message["body"]))
                if meter:
                    meter.send(length)
            await send(message)

        try:
            await self._app(scope, counted_receive, counted_send)
        finally:
            if meter and not status:  # uvicorn answers for an application that has failed.
                meter.answer(500, began_s, 0)
            if self.logs:
                url = b"%b?%b" % (path, scope["query_string"])
                log_access(scope["client"], method, url, status or 500, began_s, received, sent)

    def _kind(self, method: str, path: bytes, headers: Headers) -> Kind:
        if (api := self._app.api_of(path, headers)) == "batch":  # They are all POSTs.
            return api, _BATCH_OPERATIONS.get(path.removesuffix(b"/").rpartition(b"/")[2], "read")
        return api, _OPERATIONS.get(method, "read")
