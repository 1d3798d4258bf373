"""Drives a box's background work by hand, and looks at what it left."""

from pathlib import Path

from msgspec.structs import replace

from hayrick.catalog.edits import SetPolicy
from hayrick.objects.fsck import Fsck
from hayrick.objects.local_box import LocalBox
from hayrick.reports import Finding, FsckMode, Task, TaskKind
from tests.storage.ledger import live_needles
from tests.support.machine import Machine


def finish_tasks(box: LocalBox) -> None:
    assert any(not box.tasks.run_once() for _ in range(2000)), "The tasks never end."


def compact(box: LocalBox) -> None:
    box.request("compact")
    finish_tasks(box)
    assert [task for task in box.catalog.tasks() if task.state != "done"] == []


def pass_time(machine: Machine, box: LocalBox, seconds: float, tick_s: float = 1) -> None:
    """What the upkeep threads would do in that time, at the pace that the tasks ask for."""
    for _ in range(round(seconds / tick_s)):
        machine.do_chores(box, tick_s)
        assert any(box.tasks.step() for _ in range(2000)), "The tasks never pause."


def task_of(box: LocalBox, kind: TaskKind) -> Task:
    (task,) = (task for task in box.catalog.tasks() if task.kind == kind)
    return task


def set_policy(box: LocalBox, **changes: float) -> None:
    box.catalog.commit_one(SetPolicy(replace(box.catalog.policy(), **changes)))


def fsck(box: LocalBox, mode: FsckMode = "check") -> list[Finding]:
    return [event for event in Fsck(box, mode).run() if isinstance(event, Finding)]


def check_totals(box: LocalBox) -> None:
    lengths, status = [needle.length for needle in live_needles(box)], box.status()
    assert (status["needles"], status["bytes_live"]) == (len(lengths), sum(lengths))


def files_holding(machine: Machine, data: bytes) -> list[Path]:
    # Closing a descriptor of SQLite's shared memory would drop the locks that this process has on it.
    paths = (path for path in machine.root.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
    return [path for path in paths if data in machine.host().disk.open(path).read(path.stat().st_size, 0)]


def remove_catalog(machine: Machine) -> None:
    for path in sorted(machine.root.glob("catalog.db*")):
        if machine.drive.find(path):
            machine.host().disk.remove(path)
        else:  # SQLite's shared memory is not on the fake disk.
            path.unlink()
