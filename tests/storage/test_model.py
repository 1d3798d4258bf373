"""Holds a box equal to a pair of dicts through any mix of changes and mishaps. A new feature adds a rule."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hayrick.errors import NotFound
from hayrick.volume.needle import Draft
from tests.storage.ledger import PIECE_BYTES, Ledger, orphans
from tests.storage.workload import small_machine
from tests.support.fake_disk import Crash, Fault

WORKERS = st.integers(0, 1)
NAMES = st.sampled_from(["a", "a/b", "b", "é"])
BLOB_SIZES = st.sampled_from([0, 1, 100, 4000, 30_000, 70_000])
OBJECT_SIZES = st.sampled_from([0, 10, PIECE_BYTES, PIECE_BYTES + 1, 4 * PIECE_BYTES])
PICKS = st.integers(0, 1000)


class TwoWorkers(RuleBasedStateMachine):
    """Two processes share the folder. A rule that makes a change can be interrupted by an armed fault."""

    def __init__(self) -> None:
        super().__init__()
        self.cleanup = ExitStack()

    @initialize(seed=st.integers(0, 1000))
    def start(self, seed: int) -> None:
        scratch = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.machine = self.cleanup.enter_context(small_machine(scratch, seed))
        self.ledger = Ledger()
        self.armed: tuple[Fault, int] | None = None
        self.open_workers()
        self.ledger.ensure_bucket(self.workers[0])

    def teardown(self) -> None:
        self.cleanup.close()

    def open_workers(self) -> None:
        self.workers = [self.machine.open(), self.machine.open()]

    def change(self, worker: int, make, *arguments: object) -> None:
        (fault, step), self.armed = self.armed or (None, 0), None
        if fault:
            self.machine.drive.plan(fault, step)
        with suppress(Crash):
            make(self.workers[worker], *arguments)
        if self.machine.drive.cancel_plans() or not fault:
            return
        if fault is Fault.POWER_CUT:
            self.cut_power(lose_indexes=False)
        else:
            self.kill_worker(worker)

    def data(self, size: int) -> bytes:
        return self.machine.random.randbytes(size)

    def live_blob(self, pick: int) -> str:
        live = self.ledger.live_blobs()
        return live[pick % len(live)]

    @rule(worker=WORKERS, sizes=st.lists(BLOB_SIZES, min_size=1, max_size=3))
    def put_blobs(self, worker: int, sizes: list[int]) -> None:
        self.change(worker, self.ledger.put_blobs, *map(self.data, sizes))

    @precondition(lambda self: self.ledger.live_blobs())
    @rule(worker=WORKERS, pick=PICKS, size=BLOB_SIZES)
    def replace_blob(self, worker: int, pick: int, size: int) -> None:
        self.change(worker, self.ledger.replace_blob, self.live_blob(pick), self.data(size))

    @precondition(lambda self: self.ledger.live_blobs())
    @rule(worker=WORKERS, picks=st.lists(PICKS, min_size=1, max_size=3))
    def delete_blobs(self, worker: int, picks: list[int]) -> None:
        self.change(worker, self.ledger.delete_blobs, *sorted(set(map(self.live_blob, picks))))

    @precondition(lambda self: {None} in self.ledger.blobs.values())
    @rule(worker=WORKERS)
    def fail_to_replace_deleted_blobs(self, worker: int) -> None:
        for blob_id in [blob_id for blob_id, possible in self.ledger.blobs.items() if possible == {None}]:
            with pytest.raises(NotFound):
                self.workers[worker].blobs.replace(blob_id, Draft(b"back"))

    @rule(worker=WORKERS, name=NAMES, size=OBJECT_SIZES)
    def put_object(self, worker: int, name: str, size: int) -> None:
        self.change(worker, self.ledger.upload, name, self.data(size))

    @rule(worker=WORKERS, names=st.lists(NAMES, min_size=1, max_size=2))
    def delete_objects(self, worker: int, names: list[str]) -> None:
        self.change(worker, self.ledger.delete_objects, *names)

    @rule(worker=WORKERS, after_s=st.sampled_from([1, 60, 7200]))
    def do_chores(self, worker: int, after_s: int) -> None:
        self.change(worker, self.machine.do_chores, after_s)

    @rule(fault=st.sampled_from([Fault.POWER_CUT, Fault.DEATH, Fault.DEATH_AFTER]), step=st.integers(0, 12))
    def arm(self, fault: Fault, step: int) -> None:
        self.armed = fault, step

    @rule(worker=WORKERS)
    def kill_worker(self, worker: int) -> None:
        self.machine.kill(self.workers[worker])
        self.workers[worker] = self.machine.open()

    @rule(worker=WORKERS)
    def restart_worker(self, worker: int) -> None:
        self.workers[worker].close()
        self.kill_worker(worker)

    @rule(lose_indexes=st.booleans())
    def cut_power(self, lose_indexes: bool) -> None:
        self.machine.reboot()
        for path in sorted(self.machine.root.glob("current/*.idx")) if lose_indexes else ():
            self.machine.host().disk.remove(path)
        self.open_workers()
        self.ledger.check(self.workers[0])
        self.machine.do_chores(self.workers[0])
        assert orphans(self.workers[0]) == []

    @invariant()
    def both_workers_agree_with_the_ledger(self) -> None:
        for box in self.workers:
            self.ledger.check(box, settle=False)  # A dead worker's commit may stay hidden until a restart.


@pytest.mark.usefixtures("small_pieces")
def test_a_box_stays_equal_to_dicts() -> None:
    quick = settings(
        max_examples=60,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(TwoWorkers, settings=quick)
