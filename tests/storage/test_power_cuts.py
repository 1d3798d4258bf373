"""The power goes at every disk operation in turn."""

from pathlib import Path

import pytest

from tests.storage.workload import Workload, operations_of_workload, small_machine
from tests.support.fake_disk import Fault

pytestmark = pytest.mark.usefixtures("small_pieces")


def test_a_power_cut_at_any_operation_keeps_all_that_was_acknowledged(tmp_path: Path) -> None:
    for step in range(len(operations_of_workload(tmp_path))):
        with small_machine(tmp_path, seed=step) as machine:
            workload = Workload(machine)
            machine.drive.plan(Fault.POWER_CUT, step)
            workload.run()
            assert not machine.drive.cancel_plans()
            workload.reboot()
            workload.check_recovery()
