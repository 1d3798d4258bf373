"""Each fault strikes each disk operation of a compaction, while another process writes to the volume."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from hayrick.errors import NoSpace, Unavailable
from hayrick.limits import KiB
from hayrick.objects.local_box import LocalBox
from tests.storage.background import check_totals, finish_tasks
from tests.storage.ledger import Ledger
from tests.support.fake_disk import UNLIMITED, Crash, Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("no_waiting_for_room")


class BusyCompaction:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.ledger = machine, Ledger()
        self.writer, self.compactor = machine.open(), machine.open()
        self.ledger.put_blobs(self.writer, *[machine.random.randbytes(40) for _ in range(70)])  # Two steps' worth.
        self.ids = self.ledger.live_blobs()
        self.ledger.delete_blobs(self.writer, *self.ids[10:60])
        self.compactor.request("compact")

    def run(self) -> None:
        ids, drive = self.ids, self.machine.drive
        self._step()
        self._write(replace=ids[0], delete=[ids[1], ids[69]], size=50)  # Copied already, and not yet.
        self._step()
        self._write(replace=ids[68], delete=[ids[0]], size=300 * KiB)  # Too long a tail to copy under the lock.
        drive.plan(lambda: self._write(replace=ids[2], delete=[ids[68]], size=50), kind="sync", suffix=".vol.next")
        for _ in range(3):
            self._step()

    def _step(self) -> None:
        self._attempt(self.compactor, lambda box: box.tasks.run_once())

    def _write(self, replace: str, delete: list[str], size: int) -> None:
        data = self.machine.random.randbytes
        self._attempt(self.writer, self.ledger.put_blobs, data(60))
        self._attempt(self.writer, self.ledger.replace_blob, replace, data(size))
        self._attempt(self.writer, self.ledger.delete_blobs, *delete)

    def _attempt(self, box: LocalBox, action: Callable[..., object], *arguments: object) -> None:
        try:
            if box.host.disk.alive:
                action(box, *arguments)
        except (NoSpace, Unavailable):
            pass
        except Crash:
            self.machine.kill(box)

    def check_recovery(self, box: LocalBox) -> None:
        self.ledger.check(box)
        self.machine.clock.advance(60)
        box.request("compact")
        finish_tasks(box)
        assert box.status()["bytes_reclaimable"] == 0
        self.ledger.put_blobs(box, b"later")
        self.ledger.delete_blobs(box, self.ids[3])
        check_totals(box)
        assert {volume["state"] for volume in box.status()["volumes"]} == {"writable"}
        assert {path.suffix for path in self.machine.root.glob("current/*.*")} <= {
            *(".vol", ".idx", ".lock", ".claim", ".torn")
        }


def steps_to_strike(scratch: Path) -> list[int]:
    with Machine(scratch) as machine:
        busy = BusyCompaction(machine)
        start = len(machine.drive.operations)
        busy.run()
        assert [task.state for task in busy.compactor.catalog.tasks()] == ["done"]
        assert not machine.drive.cancel_plans()
        busy.ledger.check(busy.writer)
        return list(range(len(machine.drive.operations) - start))


@pytest.mark.parametrize("fault", Fault)
def test_a_fault_at_any_operation_leaves_the_volume_intact_and_no_drafts(tmp_path: Path, fault: Fault) -> None:
    for step in steps_to_strike(tmp_path):
        with Machine(tmp_path, seed=step) as machine:
            busy = BusyCompaction(machine)
            machine.drive.plan(fault, step)
            busy.run()
            machine.drive.cancel_plans()
            if fault is Fault.POWER_CUT:
                machine.reboot()
            survivors = [box for box in (busy.compactor, busy.writer) if box.host.disk.alive] or [machine.open()]
            for box in survivors:
                busy.ledger.check(box, settle=False)
            machine.drive.capacity = UNLIMITED

            busy.check_recovery(survivors[0])

            machine.reboot()
            busy.ledger.check(machine.open())


@pytest.mark.parametrize("fault", [Fault.DEATH, Fault.IO_ERROR])
def test_a_torn_write_is_told_from_damage_though_the_swap_never_synced_its_mark(machine: Machine, fault: Fault) -> None:
    busy = BusyCompaction(machine)
    machine.drive.plan(lambda: machine.drive.plan(fault, kind="sync", suffix=".lock"), kind="sync_folder")
    with suppress(Crash):
        finish_tasks(busy.compactor)
    machine.kill(busy.compactor)
    assert not machine.drive.cancel_plans()
    machine.drive.plan(Fault.POWER_CUT, kind="sync", suffix=".vol")
    with pytest.raises(Crash):
        busy.ledger.replace_blob(busy.writer, busy.ids[0], machine.random.randbytes(3000))

    for _ in range(40):
        with machine.rebooted_copy() as twin:
            busy.ledger.check(twin.open(), settle=False)
