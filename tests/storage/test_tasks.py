"""Tasks outlive their process, and a scrub finds damage without dwelling on it."""

from collections.abc import Callable

import pytest

from hayrick.errors import Corrupt
from hayrick.limits import MiB
from hayrick.objects.local_box import LocalBox
from hayrick.reports import TaskKind
from tests.storage.background import finish_tasks, pass_time, task_of
from tests.storage.harm import spoil_data, spoil_front
from tests.storage.ledger import Ledger, get_blob, put_blobs
from tests.support.machine import Machine

DAY_S = 86_400


def begin(machine: Machine, box: LocalBox, kind: TaskKind) -> Ledger:
    """Leaves the task part done."""
    ledger = Ledger()
    ledger.put_blobs(box, *[machine.random.randbytes(10) for _ in range(500)])
    ledger.delete_blobs(box, ledger.live_blobs()[-1])
    box.request(kind, 1 * MiB)
    pass_time(machine, box, 4)
    assert task_of(box, kind).state == "running"
    return ledger


@pytest.mark.parametrize("kind", ["compact", "scrub"])
@pytest.mark.parametrize("end", ["power cut", "death", "close"])
def test_another_process_finishes_the_task(machine: Machine, box: LocalBox, kind: TaskKind, end: str) -> None:
    ledger, heir = begin(machine, box, kind), machine.open()
    created_ns = task_of(box, kind).created_ns
    if end == "power cut":
        machine.reboot()
        heir = machine.open()
    elif end == "death":
        machine.kill(box)
    else:
        box.close()

    pass_time(machine, heir, 15)

    assert (task_of(heir, kind).state, task_of(heir, kind).created_ns) == ("done", created_ns)
    assert list(machine.root.glob("current/*.next")) == []
    ledger.check(heir)


def test_a_scrub_resumes_at_its_cursor(machine: Machine, box: LocalBox) -> None:
    begin(machine, box, "scrub")
    cursor = task_of(box, "scrub").bytes_done
    machine.reboot()
    machine.clock.advance(2)

    (box := machine.open()).tasks.run_once()

    assert cursor < task_of(box, "scrub").bytes_done < task_of(box, "scrub").bytes_total


@pytest.mark.parametrize("spoil", [spoil_data, spoil_front])
def test_the_routine_finds_damage_that_nobody_read(machine: Machine, box: LocalBox, spoil: Callable) -> None:
    spoil(machine, box.blobs.open(put_blobs(box, b"rots", b"sound")[0]))

    for _ in range(30):
        pass_time(machine, box, DAY_S, tick_s=DAY_S)

    assert task_of(box, "scrub").found_damage
    assert box.status()["oldest_unscrubbed_s"] < 20 * DAY_S
    assert [volume["state"] for volume in box.status()["volumes"]] == ["damaged"]


@pytest.mark.parametrize("spoil", [spoil_data, spoil_front])
def test_a_failed_read_in_any_process_queues_one_check_at_once(
    machine: Machine, box: LocalBox, spoil: Callable
) -> None:
    damaged, _ = put_blobs(box, b"rots", b"sound")
    spoil(machine, box.blobs.open(damaged))
    reader, checks = machine.open(), set()

    for _ in range(10):
        with pytest.raises(Corrupt):
            get_blob(reader, damaged)
        finish_tasks(box)
        checks.add(task_of(box, "scrub"))
        machine.clock.advance(60)

    assert [check.found_damage for check in checks] == [True]
    pass_time(machine, box, 7200, tick_s=1200)
    last = task_of(box, "scrub")
    pass_time(machine, box, DAY_S, tick_s=3600)
    assert task_of(box, "scrub") == last
