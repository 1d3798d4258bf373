"""A whole cluster in one process, on one fake clock. Nothing happens in it unless a test writes or steps."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from random import Random

from hayrick.catalog.edits import ChangeRecord
from hayrick.cluster.placing import RESYNC, Transfer
from hayrick.cluster.planning import tasks_for
from hayrick.errors import Error, unwrap
from hayrick.model import SECOND_NS
from hayrick.objects import cluster_opening
from hayrick.objects.settings import Settings
from hayrick.reports import Task, TaskKind
from hayrick.store.folder import Folder
from hayrick.topology import MODE_ID, Placement
from hayrick.volume.address import volume_name
from tests.stamps.leader import SteppedLeader, open_gateway
from tests.stamps.ledger import Ledger, volume_of
from tests.stamps.store import PatientLinks, Store
from tests.support.machine import FakeClock, Machine

FIRST_SEED = 1000 * int(os.environ.get("HAYRICK_TEST_SEED", "0"))
DEAD_AFTER_S = 600
_STEPS_MAX = 120
_KEPT = {"DISK", "HEARD", "VERSION"}
_SET_ASIDE = {".torn", ".damaged"}


class _Tracebacks(logging.Handler):
    """Stores and tasks log an exception that they did not expect, and go on."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            self.found.append(self.format(record))


class Cluster:
    """`gateway` takes the clients' calls and never leads. Use it in a `with`."""

    def __init__(self, scratch: Path, seed: int = FIRST_SEED, *, copies: int = 3, min_copies: int = 2) -> None:
        self.seed = seed
        self.random = Random(seed)
        self.clock = FakeClock()
        self._scratch = Path(tempfile.mkdtemp(dir=scratch))
        self._stack = ExitStack()
        self._stack.callback(shutil.rmtree, self._scratch)
        self._tracebacks = _Tracebacks()
        logging.getLogger("hayrick").addHandler(self._tracebacks)
        self._stack.callback(logging.getLogger("hayrick").removeHandler, self._tracebacks)
        self._home = self._machine()
        folder = Folder(host := self._home.host(), self._home.root)
        folder.prepare()
        mode = {"copies": copies, "min_copies": min_copies, "dead_after_ns": DEAD_AFTER_S * SECOND_NS}
        settings = Settings(policy_changes={"compact_at": 0.0, "scrub_every_ns": 0}, cluster_changes=mode)
        cluster_opening.prepare(host, folder, None, settings, "leader")
        self.gateway = open_gateway(self._home, "gateway", PatientLinks())
        self._stack.callback(self.gateway.links.close)
        self.gateway.directory.writes.pause = lambda _: self.step()
        self.ledger = Ledger(self.gateway, self.random)
        self.stores: list[Store] = []
        self.leader = self.new_leader("leader")
        self.after_each_step: Callable[[], object] = self.check
        self.volume = 0

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            error.add_note(
                f"The cluster's seed was {self.seed}. The leader's failures: {self.leader.crew.failures[-3:]}"
            )
        self._stack.close()
        assert not self._tracebacks.found, self._tracebacks.found[0]

    def populate(self, store_count: int = 3, blob_count: int = 10) -> "Cluster":
        """Afterwards `volume` has some garbage, and `stores` are in the order of its members."""
        for _ in range(store_count):
            self.add_store()
        self.settle()
        addresses = [unwrap(self.ledger.put()) for _ in range(blob_count)]
        self.volume = volume_of(addresses[0])
        self.stores.sort(key=lambda store: (*self.placement().members, store.disk).index(store.disk))
        assert not self.ledger.write_each_kind()
        self.step()
        return self

    def add_store(self) -> Store:
        self.stores.append(store := Store(self._machine(), self.gateway.register))
        store.start()
        self._stack.callback(store.close)
        return store

    def new_leader(self, name: str) -> SteppedLeader:
        self._stack.callback((leader := SteppedLeader(self._home, name)).close)
        leader.gateway.directory.writes.pause = lambda _: self.step()
        return leader

    def restart_leader(self) -> None:
        self.leader.close()
        self.leader = self.new_leader(self.leader.name)

    def step(self, seconds: float = 0.6) -> None:
        self.clock.advance(seconds)
        self.leader.step()
        for store in self.stores:
            store.do_chores()
        self.after_each_step()

    def check(self) -> None:
        self.ledger.check(self.stores)

    def step_until(self, is_done: Callable[[], object]) -> None:
        """Time runs faster and faster, since a task that has failed rests for a while."""
        for count in range(_STEPS_MAX):
            self.step(0.6 if count < 12 else 5)
            if is_done():
                return
        raise AssertionError(f"It never came to pass. Still to do: {self.unsettled()}. {self.gateway.catalog.tasks()}")

    def settle(self) -> None:
        self.step_until(lambda: not self.unsettled())

    def unsettled(self) -> str:
        """What the cluster has yet to do with the stores that are up."""
        cluster = self.gateway.maps.refresh()
        stores = {store.disk: store for store in self.stores if store.is_up and not store.is_cut_off}
        if cluster.mode.is_safe or not cluster.open_volumes[0] or cluster.live_disks != stores.keys():
            return "the map"
        if any(not task.is_finished for task in self.gateway.catalog.tasks()):
            return "a task"
        held = {disk: store.node.shelves[disk].replicas for disk, store in stores.items()}
        if any(replicas.keys() - cluster.placements.keys() for replicas in held.values()):
            return "an unknown volume"
        for placement in cluster.placements.values():
            copies = {disk: replicas[placement.id] for disk, replicas in held.items() if placement.id in replicas}
            awaited = sum(cluster.store_of[disk].state == "stale" for disk in placement.away)
            is_short = len(copies) < min(cluster.mode.copies - awaited, len(stores))
            if is_short or copies.keys() != set(placement.members) or placement.fence > placement.stamp:
                return f"the members of {placement}"
            if any(each.confirmed != placement.stamp or each.state.failed for each in copies.values()):
                return f"a copy: {copies}"
            if copies[placement.members[0]].role != "leads" and not placement.is_full:
                return f"the primary: {copies}"
        return ""

    def placement(self) -> Placement:
        return self.gateway.maps.refresh().placements[self.volume]

    def set_mode(self, **fields: object) -> None:
        self.gateway.catalog.commit_one(ChangeRecord(MODE_ID, fields))

    def queue(self, kind: TaskKind) -> None:
        self.gateway.queue([Task(kind, volume_name(self.volume), "a test", self.clock.now_ns(), 0, 0)])

    def queue_copy(self, target: Store, source: Store | None = None) -> None:
        transfer = Transfer(self.volume, target.disk, RESYNC, 0, source.disk if source else 0)
        self.gateway.queue(tasks_for([transfer], self.clock.now_ns(), 0))

    def task(self, kind: TaskKind) -> Task | None:
        wanted = kind, volume_name(self.volume)
        return next((task for task in self.gateway.catalog.tasks() if (task.kind, task.volume) == wanted), None)

    def run(self, kind: TaskKind) -> Task:
        self.queue(kind)
        self.step_until(lambda: self.task(kind).is_finished)
        task = self.task(kind)
        assert task.state == "done", task
        return task

    def check_copies_are_equal(self) -> None:
        logs = {store.disk: store.logs() for store in self.stores if store.is_up}
        for placement in self.gateway.maps.refresh().placements.values():
            assert len({logs[disk][placement.id] for disk in placement.members}) == 1, "the copies differ"

    def leftovers(self) -> list[str]:
        found = []
        for store in self.stores:
            kept = _KEPT | {f"{log.stem}.{end}" for log in store.folder.glob("*.vol") for end in ("vol", "idx", "lock")}
            paths = store.folder.iterdir() if store.is_up else ()
            found += [path.name for path in paths if path.name not in kept and path.suffix not in _SET_ASIDE]
        return found

    def check_healed(self) -> None:
        """Intact and alike, now and after a compaction and a power cut on every store."""
        self.after_each_step = self.check
        self.settle()
        self.ledger.check(self.stores, all_served=True)
        self.check_copies_are_equal()
        if self.leftovers():  # An unfinished copy is kept for an hour, by the real clock, to be taken up again.
            for store in self.stores:
                for path in store.folder.iterdir():
                    os.utime(path, (0, 0))
            self.step(150)
            assert not self.leftovers(), self.leftovers()
        self.after_each_step = lambda: None
        assert not isinstance(self.ledger.put(), Error)
        self._cut_all_power()
        self.run("compact")
        self._cut_all_power()

    def _cut_all_power(self) -> None:
        for store in self.stores:
            if store.is_up:
                store.cut_power()
                store.start()
        self.settle()
        self.ledger.check(self.stores, all_served=True)
        self.check_copies_are_equal()

    def _machine(self) -> Machine:
        machine = self._stack.enter_context(Machine(self._scratch, self.random.getrandbits(32)))
        machine.clock = self.clock
        return machine
