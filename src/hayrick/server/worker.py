"""One worker process: a box, the web application, and uvicorn around them."""

import asyncio
import gc
import signal
import socket
import time
from dataclasses import replace
from functools import partial

import uvicorn

from hayrick.limits import CONNECTION_IDLE_S_MAX
from hayrick.objects.box import Box
from hayrick.server.options import Options
from hayrick.server.sockets import BACKLOG
from hayrick.server.supervisor import STOP_SIGNALS, STOP_TIMEOUT_S
from hayrick.web.app import App
from hayrick.web.auth import Authority
from hayrick.web.lane import FastLane

_TICKS_PER_CHECK = 5  # uvicorn ticks ten times a second.
_GRACE_S = STOP_TIMEOUT_S // 2


class _Server(uvicorn.Server):
    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_CHECK == 0:
            now_s = time.monotonic()
            for connection in list(self.server_state.connections):
                assert isinstance(connection, FastLane)
                connection.drop_if_slow(now_s)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE_S, self._drop_all)
        await super().shutdown(sockets)

    def _drop_all(self) -> None:
        """Their requests then end as when a client leaves. uvicorn would cancel them, which skips the cleaning up."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def work(options: Options, authority: Authority, url: str, listener: socket.socket) -> None:
    box = Box(options.folder, replace(options.settings, resident=True, policy_changes={}))  # The parent made them.
    app = App(box, authority, url, options.cache_control)
    config = uvicorn.Config(
        app,
        http=partial(FastLane, app=app, client_timeout_s=options.client_timeout_s),  # type: ignore[arg-type]
        loop="uvloop",
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=CONNECTION_IDLE_S_MAX,
        timeout_graceful_shutdown=_GRACE_S + 2,
    )
    server = _Server(config)
    for number in STOP_SIGNALS:  # uvicorn raises the signal again when it is done, and that must not skip the close.
        signal.signal(number, server.handle_exit)
    try:
        box.open_volumes()
        box.start()
        gc.freeze()  # Or each full collection would walk all the modules, with requests waiting.
        server.run([listener])
    finally:
        app.close()
        box.close()
