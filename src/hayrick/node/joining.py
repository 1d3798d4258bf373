"""Takes a store's folders into a cluster."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from hayrick.errors import Conflict, Error, Invalid, Unsupported, disk_errors
from hayrick.host import Host
from hayrick.host.lock import Lock
from hayrick.node.hello import DiskHello, Hello, Welcome
from hayrick.node.upgrading import keep_up, roll_back_if_due
from hayrick.store.folder import Folder

logger = logging.getLogger(__name__)

Register = Callable[[Hello], Welcome]


class Joining:
    """Nothing is written to a folder until the cluster has accepted it."""

    def __init__(self, host: Host, roots: Sequence[Path], url: str, machine: str, zone: str) -> None:
        self._host = host
        self.run = host.random_id()
        self._about = url, machine, zone, self.run
        self._locks: list[Lock] = []
        self._disks: list[DiskHello] = []
        self.folders = [Folder(host, root) for root in dict.fromkeys(root.resolve() for root in roots)]

    def join(self, register: Register) -> None:
        """Afterwards `folders` are those that can be used."""
        disks = self._each_usable(self._look)
        if len(ids := [disk.id for disk in disks if disk.id]) > len(set(ids)):
            raise Conflict("Two of the folders are copies of one disk. Start the store with only one of them.")
        welcome = register(Hello(*self._about, disks))
        verdicts = {folder.root: verdict for folder, verdict in zip(self.folders, welcome.disks, strict=True)}
        self._disks = self._each_usable(lambda folder: self._enter(folder, welcome, verdicts[folder.root]))

    def hello_again(self) -> Hello:
        return Hello(*self._about, self._disks)

    def close(self) -> None:
        for lock in self._locks:
            lock.close()

    def _each_usable(self, step: Callable[[Folder], DiskHello]) -> list[DiskHello]:
        """A disk that fails costs only that disk, unless it is the last."""
        usable, failures = {}, []
        for folder in self.folders:
            try:
                with disk_errors(f"use {folder.root}"):
                    usable[folder] = step(folder)
            except (Conflict, Unsupported):
                raise
            except Error as error:
                failures.append(error)
        if not usable:
            raise failures[0]
        for failure in failures:
            logger.error("%s The store goes on without that disk.", failure)
        self.folders = list(usable)
        return list(usable.values())

    def _look(self, folder: Folder) -> DiskHello:
        if folder.locks.is_dir():
            self._hold(folder)
        if folder.catalog.exists() and not folder.in_cluster.exists():
            raise Conflict(f"{folder.root} is a server's folder, with a catalog of its own. Use `hayrick serve` on it.")
        folder.previous.recover()
        if not folder.previous.path.is_dir():  # Otherwise a rollback may be about to take a newer format away.
            folder.migrations()
        return DiskHello.of(folder)

    def _enter(self, folder: Folder, welcome: Welcome, verdict: int | str) -> DiskHello:
        if isinstance(verdict, str):
            raise Invalid(verdict)
        is_held = folder.locks.is_dir()
        folder.prepare()
        if not is_held:
            self._hold(folder)
        folder.give_to_cluster()
        roll_back_if_due(folder, welcome.upgrades, bytes.fromhex(welcome.cluster_id))
        if folder.disk_id() != verdict:
            folder.set_disk_id(verdict)
        if keep_up(self._host, folder, welcome.upgrades):
            self._host.disk.sync_folder(folder.root)  # An earlier run may have stopped short of this.
        folder.migrate()
        return DiskHello.of(folder)

    def _hold(self, folder: Folder) -> None:
        self._locks.append(lock := self._host.disk.lock(folder.locks / "store"))
        if not lock.acquire(wait=False):
            raise Conflict(f"Another store is running on {folder.root}.")
