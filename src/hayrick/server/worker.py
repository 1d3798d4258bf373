"""One worker process: a box, the web application, and uvicorn around them."""

import asyncio
import gc
import signal
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn

from hayrick.host.system import system
from hayrick.limits import CONNECTION_IDLE_S_MAX, PIECE_BYTES_MAX
from hayrick.objects.box import Box
from hayrick.server.credentials import KeyPair
from hayrick.server.following import following
from hayrick.server.options import Options
from hayrick.server.sockets import BACKLOG
from hayrick.server.supervisor import STOP_SIGNALS, STOP_TIMEOUT_S
from hayrick.web.app import App
from hayrick.web.lane import FastLane
from hayrick.web.outbox import Outbox
from hayrick.web.recording import Recorder

_TICKS_PER_CHECK = 5  # uvicorn ticks ten times a second.
_TICKS_PER_TRIM = 100
_GRACE_S = STOP_TIMEOUT_S // 2
_GOODBYE_S = 0.2
_TLS_CLOSE_S_MAX = 300  # It includes sending the end of the last answer, perhaps to a slow reader.


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, tls: ssl.SSLContext | None, client_timeout_s: float, box: Box) -> None:
        super().__init__(config)
        self._box = box
        self._tls = tls
        self._client_timeout_s = client_timeout_s

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Listens by itself, since uvicorn has no setting for how long a TLS handshake may take."""
        await super().startup([])
        lane: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        protocol = partial(lane, config=self.config, server_state=self.server_state, app_state=self.lifespan.state)
        for listener in sockets or []:
            server = await asyncio.get_running_loop().create_server(
                protocol,
                sock=listener,
                backlog=BACKLOG,
                ssl=self._tls,
                ssl_handshake_timeout=self._client_timeout_s if self._tls else None,
                ssl_shutdown_timeout=_TLS_CLOSE_S_MAX if self._tls else None,
            )
            self.servers.append(server)

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_CHECK == 0:
            now_s = time.monotonic()
            for connection in list(self.server_state.connections):
                assert isinstance(connection, FastLane)
                connection.drop_if_slow(now_s)
        if counter % _TICKS_PER_TRIM == 0:
            system.return_free_heap()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE_S, self._drop_all)
        if self._tls:
            self._stop_awaiting_goodbyes()
        await super().shutdown(sockets)

    def _stop_awaiting_goodbyes(self) -> None:
        """TLS waits for the client to close too, which an idle one never does. An end of input does as well."""
        for connection in list(self.server_state.connections):
            if connection.transport.is_closing() and (raw := connection.transport.get_extra_info("socket")):
                with suppress(OSError), raw.dup() as copy:
                    copy.shutdown(socket.SHUT_RD)
        asyncio.get_running_loop().call_later(_GOODBYE_S, self._stop_awaiting_goodbyes)

    def _drop_all(self) -> None:
        """Their requests then end as when a client leaves. uvicorn would cancel them, which skips the cleaning up."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        self._box.darkroom.close()


def work(
    options: Options,
    keys: KeyPair,
    open_box: Callable[[], tuple[Box, App]],
    tls: ssl.SSLContext | None,
    listener: socket.socket,
) -> None:
    system.reuse_heap_blocks(2 * PIECE_BYTES_MAX)
    box, app = open_box()
    recorder = Recorder(app, logs=options.access_log)
    lane = partial(FastLane, app=app, recorder=recorder, outbox=Outbox(), client_timeout_s=options.client_timeout_s)
    config = uvicorn.Config(
        recorder if recorder.is_on else app,
        http=lane,  # type: ignore[arg-type]
        loop="uvloop",
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=list(box.announcements),
        timeout_keep_alive=CONNECTION_IDLE_S_MAX,
        timeout_graceful_shutdown=_GRACE_S + 2,
    )
    server = _Server(config, tls, options.client_timeout_s, box)
    for number in STOP_SIGNALS:  # uvicorn raises the signal again when it is done, and that must not skip the close.
        signal.signal(number, server.handle_exit)
    try:
        box.start()
        with following(box, keys, options.folder):
            gc.freeze()  # Or each full collection would walk all the modules, with requests waiting.
            server.run([listener])
    finally:
        app.close()
        box.close()
