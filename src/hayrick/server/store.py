"""`hayrick store`: one process that keeps a machine's disks for a cluster."""

import gc
import logging
import signal
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from hayrick.errors import Error, Unavailable
from hayrick.host import Host
from hayrick.host.system import system
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import SECOND_NS
from hayrick.node.hello import Hello, Welcome
from hayrick.node.joining import Joining
from hayrick.node.links import Links
from hayrick.node.listener import Listener
from hayrick.node.messages import AnyCall, Refused
from hayrick.node.node import Node
from hayrick.server.supervisor import STOP_SIGNALS

logger = logging.getLogger(__name__)

_TICK_S = 0.25
_SILENCE_NS = 3 * SECOND_NS  # Then it registers again, since the catalog may have been rebuilt.

Register = Callable[[Hello], Welcome]


class _Stopped(Exception):
    pass


class StoreProcess:
    def __init__(self, url: str, links: Links, register: Register) -> None:
        self._url = url
        self._links = links
        self._register = register
        self._host = Host()
        self._stopping = False
        self._complaint = ""

    def run(
        self,
        roots: Sequence[Path],
        zone: str,
        listening: socket.socket,
        tls: ssl.SSLContext | None,
        joined: Callable[[int], None] = lambda disk_count: None,
    ) -> None:
        """Serves until SIGTERM or SIGINT. It waits for as long as no gateway answers."""
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)
        system.reuse_heap_blocks(2 * PIECE_BYTES_MAX)
        with closing(Joining(self._host, roots, self._url, socket.gethostname(), zone)) as joining:
            try:
                joining.join(self._register_patiently)
            except _Stopped:
                return
            node = Node(self._host, joining.folders, self._links, joining.run)
            listener = Listener(
                listening, self._links.authorization, tls, partial(self._answer, node), lambda: bool(node.led_ns)
            )
            gc.freeze()
            joined(len(node.shelves))
            threading.Thread(target=self._stay_registered, args=(node, joining), daemon=True).start()
            try:
                while not self._stopping:
                    _sleep()
                    node.do_chores()
            finally:
                node.wake()
                listener.close()
                node.close()

    def _answer(self, node: Node, call: AnyCall) -> object:
        if self._stopping:
            raise Refused("The store is stopping.")
        return node.answer(call)

    def _register_patiently(self, hello: Hello) -> Welcome:
        while not self._stopping:
            try:
                return self._register(hello)
            except Unavailable as error:
                self._complain(f"Waiting to join. {error}")
                _sleep()
        raise _Stopped

    def _stay_registered(self, node: Node, joining: Joining) -> None:
        now_ns = self._host.steady_ns
        last_ns = now_ns()
        while not self._stopping:
            _sleep()
            if now_ns() - max(last_ns, node.led_ns or 0) >= _SILENCE_NS:
                last_ns = now_ns() - _SILENCE_NS + SECOND_NS
                try:
                    self._register(joining.hello_again())
                    self._complain(f"No leader has called. Can the gateways reach {self._url}? See --advertise.")
                except Error as error:
                    self._complain(f"No leader has called. {error}")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            logger.warning("%s", complaint)
        self._complaint = complaint

    def _stop(self, *_: object) -> None:
        self._stopping = True


def _sleep() -> None:
    time.sleep(_TICK_S)
