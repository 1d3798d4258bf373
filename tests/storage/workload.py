"""A short life of a box that has one of everything. To put a new feature under every fault, add a step."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hayrick.errors import Error, NoSpace, NotFound, Unavailable
from hayrick.limits import VOLUME_BYTES_MIN
from hayrick.objects.box import Box
from tests.storage.ledger import BUCKET, PIECE_BYTES, Ledger, orphans
from tests.support.fake_disk import Crash, Operation
from tests.support.machine import Machine


class Workload:
    def __init__(self, machine: Machine, ledger: Ledger | None = None) -> None:
        self.machine = machine
        self.ledger = ledger or Ledger()
        self.errors: list[Error] = []
        self._box: Box | None = None

    @property
    def box(self) -> Box:
        self._box = self._box or self.machine.open()
        return self._box

    def steps(self) -> list[Callable[[], object]]:
        ledger, data = self.ledger, self.machine.random.randbytes
        return [
            lambda: ledger.put_blobs(self.box, data(100), b"", data(5000), data(700)),
            lambda: ledger.ensure_bucket(self.box),
            lambda: ledger.put_objects(self.box, {"a": data(300), "b": data(2000)}),
            lambda: self._replace_blob(data(900)),
            lambda: ledger.delete_blobs(self.box, *ledger.live_blobs()[1:3]),
            lambda: self.machine.do_chores(self.box),
            lambda: ledger.put_blobs(self.box, data(VOLUME_BYTES_MIN), data(50)),  # The second rolls over.
            lambda: ledger.upload(self.box, "a", data(3 * PIECE_BYTES + 1)),
            self._restart,
            lambda: ledger.put_objects(self.box, {"a": data(10)}),
            lambda: ledger.delete_objects(self.box, "b"),
            lambda: ledger.delete_blobs(self.box, *ledger.live_blobs()[-1:]),
            lambda: self.machine.do_chores(self.box),
        ]

    def run(self) -> None:
        """Goes on after the errors that a bad disk may cause, and ends at a crash, with the process gone."""
        try:
            for step in self.steps():
                try:
                    step()
                except (NoSpace, Unavailable) as error:
                    self.errors.append(error)
                except NotFound as error:
                    assert self.errors and error.code == "NoSuchBucket"
        except Crash:
            self.kill()

    def kill(self) -> None:
        if self._box:
            self.machine.kill(self._box)
            self._box = None

    def recover(self) -> None:
        """What a process does on a folder that it finds: the chores, and a write of each kind."""
        ledger, data = self.ledger, self.machine.random.randbytes
        self.box.open_volumes()
        self.machine.do_chores(self.box)
        ledger.put_blobs(self.box, data(600))
        ledger.ensure_bucket(self.box)
        ledger.put_objects(self.box, {"later": data(40)})

    def check_recovery(self) -> None:
        """The box is intact, takes writes, and leaves no orphans."""
        self.ledger.check(self.box)
        self.recover()
        self.ledger.check(self.box)
        if all(volume["state"] != "failed" for volume in self.box.status()["volumes"]):  # Those take no tombstones.
            assert orphans(self.box) == []
        assert BUCKET in self.box.catalog.buckets()

    def reboot(self) -> None:
        self._box = None
        self.machine.reboot()

    def _restart(self) -> None:
        self.box.close()
        self.box.host.disk.check_alive()  # Closing swallows what SQLite's last checkpoint raises.
        self.kill()

    def _replace_blob(self, data: bytes) -> None:
        with suppress(IndexError):
            self.ledger.replace_blob(self.box, self.ledger.live_blobs()[0], data)


def small_machine(scratch: Path, seed: int) -> Machine:
    return Machine(scratch, seed, volume_bytes=VOLUME_BYTES_MIN)


def operations_of_workload(scratch: Path) -> list[Operation]:
    with small_machine(scratch, seed=0) as machine:
        workload = Workload(machine)
        workload.run()
        assert not workload.errors
        return machine.drive.operations
