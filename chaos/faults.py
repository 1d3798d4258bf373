"""Each fault strikes, lasts, is undone, and gives the evidence that it had an effect."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random
from signal import SIGCONT, SIGSTOP

import psutil

from chaos.history import Struck
from chaos.layout import STORES, url
from chaos.machines import DISK_BYTES, Machines, folder_of
from chaos.network import Network
from chaos.sandbox import resize_tmpfs
from chaos.schedule import CUTS, Fault
from chaos.talk import Talk, poll

_FLIPS = 2
_VOLUMES_PER_FLIPPED = 3  # Only the others can be compared before the scrub.
_REFILL_S = 0.05
_ROOM_BYTES = 8 << 20
_ORDER_S = 10  # Other faults may be in the way for so long.
_FIRST_ORDER_S = 60  # One that has yet to have an effect may outlast those.
_UNDO_S = 60


class Faults:
    def __init__(self, network: Network, machines: Machines, now: Callable[[], float]) -> None:
        self._network = network
        self._machines = machines
        self._now = now
        self.struck: list[Struck] = []
        self.flipped: dict[str, str] = {}  # By volume, the store.

    def follow(self, lane: list[Fault], seconds: float) -> None:
        """A lane that has fallen behind drops what is left at the end, except for kinds that have yet to bite."""
        for fault in lane:
            time.sleep(max(0, fault.at_s - self._now()))
            if self._now() < seconds or not self._has_bitten(fault.kind):
                start = self._now()
                bite = (self._cut if fault.kind in CUTS else getattr(self, f"_{fault.kind}"))(fault)
                self.struck.append(Struck(fault.kind, fault.what, start, self._now(), bite, fault.without_catalog))

    def _has_bitten(self, kind: str) -> bool:
        return any(each.kind == kind and each.bite for each in self.struck)

    def _kill(self, fault: Fault) -> str:
        with self._machines.turns[fault.machine]:
            killed = self._machines.kill(fault.machine)
            time.sleep(fault.for_s)
            self._machines.start(fault.machine)
        return _evidence(killed, "processes killed")

    def _pause(self, fault: Fault) -> str:
        with self._machines.turns[fault.machine]:
            family, stopped = self._machines.signal(fault.machine, SIGSTOP), 0
            time.sleep(fault.for_s)
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    stopped += each.status() == psutil.STATUS_STOPPED
            self._machines.signal(fault.machine, SIGCONT)
        return _evidence(stopped, "processes stopped")

    def _cut(self, fault: Fault) -> str:
        inbound, outbound = [(fault.others, fault.machine)], [((fault.machine,), each) for each in fault.others]
        ways = inbound + outbound if fault.kind == "partition" else inbound if fault.is_inbound else outbound
        rules = [self._network.block(*way, only_calls=fault.kind == "drop-calls") for way in ways]
        time.sleep(fault.for_s)
        return _evidence(sum(map(self._network.unblock, rules)), "packets dropped")

    def _fill(self, fault: Fault) -> str:
        """Like another program, which also takes whatever the store frees."""
        disk, was_full = folder_of(fault.machine), False
        resize_tmpfs(disk, shutil.disk_usage(disk).used + _ROOM_BYTES)  # Filling all of it would take seconds.
        until = self._now() + fault.for_s
        with (path := disk / "filler").open("wb") as filler:
            while self._now() < until:
                with suppress(OSError):  # There is no room, or the store was quicker.
                    os.posix_fallocate(filler.fileno(), path.stat().st_size, shutil.disk_usage(disk).free)
                was_full |= shutil.disk_usage(disk).free == 0
                time.sleep(_REFILL_S)
        path.unlink()
        resize_tmpfs(disk, DISK_BYTES)
        return "no byte free" if was_full else ""

    def _flip(self, fault: Fault) -> str:
        """A volume is only ever damaged on one store, since nothing can save a needle that is damaged on all."""
        dice, flips, store = Random(fault.at_s), [], fault.machine
        held, volumes = _logs_of(store), {path.stem for each in STORES for path in _logs_of(each)}
        room = max(1, len(volumes) // _VOLUMES_PER_FLIPPED) - len(self.flipped)
        sound = [path for path in held if path.stem not in self.flipped]
        logs = [path for path in held if self.flipped.get(path.stem) == store]
        logs += dice.sample(sound, 1) if sound and room > 0 else []
        for path in dice.choices(logs, k=_FLIPS) if logs else ():
            with suppress(FileNotFoundError), path.open("r+b", buffering=0) as log:
                offset = int(dice.random() * os.fstat(log.fileno()).st_size)
                if byte := os.pread(log.fileno(), 1, offset):
                    self.flipped[path.stem] = store
                    os.pwrite(log.fileno(), bytes([byte[0] ^ 1 << dice.randrange(8)]), offset)
                    flips.append(f"{path.stem} at {offset}")
        return ", ".join(flips)

    def _compact(self, fault: Fault) -> str:
        return self._order(fault, "compact", "/v1/compact", rate="unlimited")

    def _balance(self, fault: Fault) -> str:
        return self._order(fault, "move", "/v1/admin/balance", rate="unlimited")

    def _drain(self, fault: Fault) -> str:
        """The drain of an empty store would have nothing to move, so then it is the fullest one's."""
        store = fault.machine if _logs_of(fault.machine) else max(STORES, key=lambda each: len(_logs_of(each)))
        try:
            moved = self._order(fault, "move", "/v1/admin/drain", lambda: not _logs_of(store), store=url(store))
        finally:
            call_off_drain(store)
        return moved and f"{store}, {moved}"

    def _order(
        self, fault: Fault, task_kind: str, target: str, is_moot: Callable[[], bool] = lambda: False, **fields: object
    ) -> str:
        """Gives it again and again, until a task that began since is done, or nothing is left to do."""
        talk, began_ns, until = Talk(3), time.time_ns(), self._now() + fault.for_s
        done = 0

        def is_over() -> bool:
            nonlocal done
            was_moot = is_moot()  # Before the tasks are read: all of them may be done before the order is answered.
            if not (answer := talk.ask_any("GET", "/v1/tasks")):
                return False
            own = [each for each in answer["tasks"] if each["kind"] == task_kind and each["created_ns"] >= began_ns]
            done = sum(each["state"] == "done" for each in own)
            if not done and all(each["state"] == "failed" for each in own):
                talk.ask_any("POST", target, **fields)
            return done > 0 or was_moot

        poll(is_over, _ORDER_S if self._has_bitten(fault.kind) else _FIRST_ORDER_S)
        time.sleep(max(0, until - self._now()))
        return _evidence(done, "tasks done")


def call_off_drain(store: str) -> None:
    talk = Talk(3)
    poll(lambda: talk.ask_any("POST", "/v1/admin/set-read-only", target=url(store), on=False), _UNDO_S)


def _logs_of(store: str) -> list[Path]:
    return sorted(folder_of(store).glob("data/current/*.vol"))


def _evidence(count: int, what: str) -> str:
    return f"{what}: {count}" if count else ""
