"""The power goes at every disk operation in turn."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import Ledger
from tests.storage.workload import struck_workloads
from tests.support.fake_disk import Crash, Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


def test_a_power_cut_at_any_operation_keeps_all_that_was_acknowledged(tmp_path: Path) -> None:
    for struck in struck_workloads(tmp_path, Fault.POWER_CUT):
        with struck as workload:
            with workload.rebooted_copy() as once:
                once.check_recovery()
            workload.reboot()
            workload.machine.drive.plan(Fault.POWER_CUT, workload.machine.random.randrange(25))
            with suppress(Crash):
                workload.recover()
            workload.reboot()
            workload.ledger.check(workload.box)


def test_a_second_cut_at_any_operation_of_recovering_a_torn_log_loses_nothing(tmp_path: Path) -> None:
    for struck in struck_workloads(tmp_path, Fault.POWER_CUT, only=lambda op: op.is_a("sync", ".vol")):
        with struck as workload:
            for step in count():
                with workload.rebooted_copy() as twin:
                    twin.machine.drive.plan(Fault.POWER_CUT, step)
                    with suppress(Crash):
                        twin.box.open_volumes()
                        twin.machine.do_chores(twin.box)
                    finished = twin.machine.drive.cancel_plans()
                    twin.reboot()
                    twin.check_recovery()
                if finished:
                    break


def test_a_checkpoint_covers_only_slots_that_are_durable(machine: Machine, box: LocalBox) -> None:
    """The workload's few slots share a sector with the index's header, so they cannot show this."""
    ledger = Ledger()
    ledger.put_blobs(box, *[b"x"] * 100)
    machine.do_chores(box)
    box.host.disk.open(next(machine.root.glob("current/*.idx"))).sync()
    ledger.delete_blobs(box, ledger.live_blobs()[-1])
    machine.do_chores(box)

    for _ in range(30):
        with machine.rebooted_copy() as twin:
            ledger.check(twin.open())
