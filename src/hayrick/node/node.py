"""One store: its disks, and the answer to each call."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import assert_never

from hayrick.errors import Error, disk_errors
from hayrick.host import Host
from hayrick.metrics.work import own_syncs
from hayrick.model import SECOND_NS
from hayrick.node import messages, stamping
from hayrick.node.jobs import Jobs
from hayrick.node.links import Links
from hayrick.node.messages import AnyCall, Copy, Refused, Report
from hayrick.node.news import News
from hayrick.node.pulling import Pulling
from hayrick.node.reading import Reading
from hayrick.node.shelf import Shelf, Shelves
from hayrick.node.writing import Writing
from hayrick.store.folder import Folder
from hayrick.topology import Upgrades

logger = logging.getLogger(__name__)

_TIDY_EVERY_NS = 5 * SECOND_NS
_CHECKPOINT_EVERY_NS = 30 * SECOND_NS
_WAIT_S_MAX = 10


class Node:
    def __init__(self, host: Host, folders: Sequence[Folder], links: Links, run: int) -> None:
        """The folders have their ids. `run` is what this start of the store registered under."""
        self._host = host
        self._run = run
        self._news = News(host.now_ns())  # So that all which an earlier run said counts as older.
        self.shelves = shelves = Shelves()
        self._jobs = Jobs(host, links)
        self._reading = Reading(host, shelves)
        self._writing = Writing(host, shelves, links)
        self._pulling = Pulling(links, self._jobs)
        self._first_epoch = self._epoch = 0
        self.led_ns: int | None = None  # When a leader last spoke.
        self.must_roll_back = False  # Then it takes no more calls, and the store must join again.
        self._busy_ns = 0
        self._load, self._load_since_ns = 0.0, host.steady_ns()
        self._tidied_ns = self._checkpointed_ns = host.steady_ns()
        for folder in folders:
            try:
                with disk_errors(f"open {folder.root}"):
                    relay = partial(self._writing.relay, folder.disk_id())
                    shelf = Shelf(host, folder, self._news, relay, len(folders))
                shelves[shelf.id] = shelf
            except Error as error:  # The leader finds it missing, and the other disks go on.
                logger.error("%s", error)

    def answer(self, call: AnyCall) -> object:
        if self.must_roll_back:
            raise rolling_back()
        if isinstance(call, messages.Heartbeat):
            return self._heartbeat(call)
        began_ns = self._host.steady_ns()
        try:
            with disk_errors("use a disk"):
                return self._answer(call)
        finally:
            self._busy_ns += self._host.steady_ns() - began_ns

    def do_chores(self) -> None:
        now_ns = self._host.steady_ns()
        if tidies := now_ns - self._tidied_ns >= _TIDY_EVERY_NS:
            self._tidied_ns = now_ns
        if checkpoints := now_ns - self._checkpointed_ns >= _CHECKPOINT_EVERY_NS:
            self._checkpointed_ns = now_ns
        self._jobs.drop_idle()
        self._reading.unpin_idle()
        for shelf in self.shelves.values():
            shelf.check_alive()
            shelf.discarded.clear()
            with suppress(Error, OSError):  # The heartbeat and the prober will tell.
                shelf.store.close_retired()
                self._writing.bury_disowned(shelf)
                if tidies and not shelf.trouble:
                    shelf.tidy(self._jobs.volumes_in_use(shelf))
                if checkpoints:
                    shelf.store.checkpoint()
                    shelf.heard.sync()
                shelf.delete_finalized()

    def look_for_rollback(self, upgrades: Upgrades) -> None:
        self.must_roll_back |= any(shelf.snapshot in upgrades.rolled_back for shelf in self.shelves.values())

    def wake(self) -> None:
        """Ends the wait of any heartbeat."""
        self._news.next_tick(urgent=True)

    def close(self) -> None:
        self._jobs.close()
        for shelf in self.shelves.values():
            shelf.store.close()
            with suppress(OSError):
                shelf.heard.sync()

    def _answer(self, call: AnyCall) -> object:
        shelves = self.shelves
        match call:
            case messages.Read():
                return self._reading.read(call)
            case messages.Follow():
                return self._writing.follow(call)
            case messages.Append():
                return self._writing.append(call)
            case messages.Locate():
                return self._reading.locate(call.wants)
            case messages.ReadRange():
                return self._reading.read_range(call)
            case messages.Fronts():
                return self._reading.fronts(call)
            case messages.Measure():
                shelves[call.disk].replica(call.volume)
                return shelves[call.disk].observe(call.volume)
            case messages.Tail():
                return self._reading.tail(call)
            case messages.Probe():
                self._reading.probe(shelves[call.disk])
            case messages.Syncs():
                return own_syncs()
            case messages.Snapshot():
                self._snapshot(call)
            case messages.Nudge():
                self._writing.nudge(call)
            case messages.Confirm():
                return self._confirm(call)
            case messages.Create():
                return stamping.create(shelves[call.disk], call)
            case messages.Fence():
                return stamping.fence(shelves[call.disk], call)
            case messages.Stamp():
                return stamping.stamp(shelves[call.disk], self._jobs, call)
            case messages.Remove():
                stamping.remove(shelves[call.disk], call)
            case messages.Pull():
                return self._pulling.pull(shelves[call.disk], call)
            case messages.Describe():
                return self._pulling.describe(shelves[call.disk], call)
            case messages.Fetch():
                return self._pulling.fetch(shelves[call.disk], call)
            case messages.Advance():
                return self._jobs.advance(shelves[call.disk], call)
            case messages.Heartbeat():
                return self._heartbeat(call)
            case _:
                assert_never(call)
        return None

    def _confirm(self, call: messages.Confirm) -> list[Copy]:
        if call.run != self._run:  # The leader judged by what an earlier run reported.
            raise Refused("The store has been restarted.")
        copies = []
        for grant in call.grants:
            with suppress(Error):  # The next report shows why.
                copies.append(stamping.confirm(self.shelves[grant.disk], grant))
        return copies

    def _snapshot(self, call: messages.Snapshot) -> None:
        live_disks = set(call.live_disks)
        for shelf in self.shelves.values():
            for replica in list(shelf.replicas.values()):
                if replica.role == "leads" and not live_disks.issuperset(peer.disk for peer in replica.followers):
                    replica.step_down()
                    shelf.touch(replica, urgent=True)
            shelf.keep_up_with(call.upgrades)
            if shelf.snapshot != call.upgrades.pending and not shelf.trouble:
                raise Refused(f"{shelf.folder.root} has the snapshot of another upgrade.")

    def _heartbeat(self, call: messages.Heartbeat) -> Report:
        shelves, news = self.shelves.values(), self._news
        heard = max((shelf.heard.read() for shelf in shelves), default=messages.NO_WATERMARK)
        if call.epoch:
            self._obey(call)
        tick = call.tick if call.run == self._run else 0
        if tick:
            news.wait(tick, min(call.wait_s, _WAIT_S_MAX))
        disks = [shelf.report() for shelf in shelves]
        copies, gone = [], []
        with news.changed:
            for shelf in shelves:
                changes = shelf.changes_after(tick)
                copies += changes[0]
                gone += changes[1]
            was_led = 0 < self._first_epoch != call.epoch
            return Report(self._run, news.tick, disks, copies, gone, self._measure_load(), was_led, heard)

    def _obey(self, call: messages.Heartbeat) -> None:
        if call.epoch < self._epoch:
            raise Refused("Another gateway has taken the lead.")
        self.look_for_rollback(call.upgrades)
        if self.must_roll_back:
            raise rolling_back()
        for shelf in self.shelves.values():
            shelf.check_alive()
            shelf.keep_up_with(call.upgrades)  # If that fails, the store counts as silent and so is not written to.
        self._first_epoch, self._epoch = self._first_epoch or call.epoch, call.epoch
        if call.registered_run in (None, self._run):
            self.led_ns = self._host.steady_ns()
        self._writing.answer_s = call.answer_s
        for shelf in self.shelves.values():
            with suppress(OSError):
                if shelf.space.want_volumes_of(call.volume_bytes):
                    for replica in list(shelf.replicas.values()):
                        shelf.touch(replica)
            shelf.heard.raise_to(call.watermark)

    def _measure_load(self) -> float:
        now_ns = self._host.steady_ns()
        if (span_ns := now_ns - self._load_since_ns) >= SECOND_NS:
            self._load = (self._load + min(1, self._busy_ns / span_ns)) / 2
            self._busy_ns, self._load_since_ns = 0, now_ns
        return self._load


def rolling_back() -> Refused:
    return Refused("The store is being rolled back.")
