"""A store in this process: a real listener on loopback, over a fake disk of its own."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hayrick.errors import Error
from hayrick.node.hello import Hello, Welcome
from hayrick.node.joining import Joining
from hayrick.node.links import Links
from hayrick.node.listener import Listener
from hayrick.node.messages import AnyCall
from hayrick.node.node import Node
from hayrick.store.folder import Folder
from hayrick.volume.address import volume_name
from tests.support.fake_disk import Crash
from tests.support.machine import Machine

SECRET = "for tests"


class PatientLinks(Links):
    """No store here is ever slow, so a timeout could only come from a busy machine."""

    def __init__(self) -> None:
        super().__init__(SECRET)

    def take(self, url: str, timeout_s: float):
        return super().take(url, 100)


class _MortalListener(Listener):
    def _serve(self, connection: socket.socket) -> None:
        with suppress(Crash):  # The connection closes without an answer.
            super()._serve(connection)


class Store:
    """It keeps its port while it is down, and hangs up on every call."""

    def __init__(self, machine: Machine, register: Callable[[Hello], Welcome]) -> None:
        self.machine = machine
        self._register = register
        self._links = PatientLinks()
        self.node: Node | None = None
        self.is_cut_off = False  # It runs, but no call reaches it.
        self.ignores: tuple[type, ...] = ()  # Only these calls do not.
        self.disk = 0
        listening = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        self._listener = _MortalListener(listening, self._links.authorization, None, self._answer, lambda: True)

    @property
    def is_up(self) -> bool:
        return self.node is not None and self._host.disk.alive

    def start(self) -> None:
        """A fault may keep it down, or leave it without its disk."""
        self._host = host = self.machine.host()
        self._joining = joining = Joining(host, [self.machine.root], self.url, self.url, "")
        with suppress(Crash, Error):
            joining.join(self._register)
            self.disk = joining.folders[0].disk_id()
            self.node = Node(host, joining.folders, self._links, joining.run)
        if not (self.node and self.node.shelves):
            self.kill()

    def kill(self) -> None:
        self._host.disk.kill()
        node, self.node = self.node, None
        while node and node._jobs._jobs:  # Or they would try to tidy up whenever they were garbage-collected.
            with suppress(Crash):
                node._jobs.close()

    def cut_power(self) -> None:
        self.kill()
        self.machine.reboot()

    def do_chores(self) -> None:
        if self.is_up:
            with suppress(Crash):
                self.node.do_chores()

    def ask(self, call: AnyCall) -> object:
        """Past the network. None if the store is down."""
        with suppress(Crash):
            try:
                return self.node.answer(call) if self.is_up else None
            except Error as error:
                return error
        return None

    @property
    def folder(self) -> Path:
        return Folder(self._host, self.machine.root).current

    def log(self, volume_id: int) -> Path:
        return self.folder / f"{volume_name(volume_id)}.vol"

    def logs(self) -> dict[int, bytes]:
        return {int(path.stem, 16): path.read_bytes() for path in self.folder.glob("*.vol")}

    def close(self) -> None:
        self._listener.close()
        self.kill()
        self._links.close()

    def _answer(self, call: AnyCall) -> object:
        if self.is_cut_off or isinstance(call, self.ignores) or not self.is_up:
            raise Crash
        try:
            return self.node.answer(call)
        finally:
            self._host.disk.check_alive()
