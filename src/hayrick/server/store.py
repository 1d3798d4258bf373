"""`hayrick store`: one process that keeps a machine's disks for a cluster."""

import gc
import logging
import signal
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hayrick.errors import Error, Unavailable
from hayrick.host import Host
from hayrick.host.system import system
from hayrick.limits import PIECE_BYTES_MAX
from hayrick.model import SECOND_NS
from hayrick.node.hello import Hello, Welcome
from hayrick.node.joining import Joining, Register
from hayrick.node.links import Links
from hayrick.node.listener import Listener
from hayrick.node.messages import AnyCall, Refused
from hayrick.node.node import Node, rolling_back
from hayrick.server.supervisor import STOP_SIGNALS

logger = logging.getLogger(__name__)

_TICK_S = 0.25
_SILENCE_NS = 3 * SECOND_NS  # Then it registers again, since the catalog may have been rebuilt.


class _Stopped(Exception):
    pass


class StoreProcess:
    def __init__(self, url: str, links: Links, register: Register) -> None:
        self._url = url
        self._links = links
        self._register = register
        self._host = Host()
        self._node: Node | None = None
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
        listener = None
        with suppress(_Stopped), ExitStack() as stack:
            while not self._stopping:  # Once more after each rollback.
                joining = Joining(self._host, roots, self._url, socket.gethostname(), zone)
                stack.callback(joining.close)
                joining.join(self._register_patiently)
                self._node = node = Node(self._host, joining.folders, self._links, joining.run)
                if listener is None:
                    listener = Listener(listening, self._links.authorization, tls, self._answer, self._is_led)
                    stack.callback(listener.close)
                    gc.freeze()
                    joined(len(node.shelves))
                self._serve(node, joining, listener)
                joining.close()

    def _serve(self, node: Node, joining: Joining, listener: Listener) -> None:
        registering = threading.Thread(target=self._stay_registered, args=(node, joining), daemon=True)
        registering.start()
        try:
            while not (self._stopping or node.must_roll_back):
                _sleep()
                node.do_chores()
        finally:
            node.wake()
            if node.must_roll_back:
                registering.join()  # Or it could register this run after the next.
                self._node = None
            else:
                listener.close()
            node.close()

    def _is_led(self) -> bool:
        return bool((node := self._node) and node.led_ns)

    def _answer(self, call: AnyCall) -> object:
        if self._stopping or (node := self._node) is None:
            raise Refused("The store is stopping.") if self._stopping else rolling_back()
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
        while not (self._stopping or node.must_roll_back):
            _sleep()
            if now_ns() - max(last_ns, node.led_ns or 0) >= _SILENCE_NS:
                last_ns = now_ns() - _SILENCE_NS + SECOND_NS
                try:
                    node.look_for_rollback(self._register(joining.hello_again()).upgrades)
                    if node.must_roll_back:
                        return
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
