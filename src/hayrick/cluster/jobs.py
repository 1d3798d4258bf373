"""What each kind of task does on a cluster."""

from collections.abc import Generator

from msgspec.structs import replace

from hayrick.cluster import comparing
from hayrick.cluster.remote_work import RemoteWork
from hayrick.cluster.stamping import PULL_S, Change, Stamping
from hayrick.cluster.term import Term
from hayrick.directory.running import WAITING, Run, while_current
from hayrick.errors import Unavailable
from hayrick.node.messages import Copy, Pull, Work
from hayrick.units import format_size
from hayrick.volume.audit import Job, Step
from hayrick.volume.compaction import describe_reclaimed

_LEAD_WAITS_MAX = 40


class VolumeJobs:
    def __init__(self, term: Term, stamping: Stamping, run: Run) -> None:
        self._term = term
        self._stamping = stamping
        self._run = run
        self._id = int(run.task.volume, 16)
        self._work = RemoteWork(term.host, term.links, term.maps.last, self._id, run.task.bytes_per_s)

    def begin(self) -> Job:
        self._run.task = task = replace(self._run.task, bytes_total=self._copies()[0].state.length, bytes_done=0)
        match task.kind:
            case "repair" | "move":
                return self._copy(task.target, task.source)
            case "compact":
                return self._compact()
            case "expire":
                return self._expire()
            case "scrub":
                file_id = self._copies()[0].file_id
                return while_current(lambda: self._copies()[0].file_id == file_id, self._scrub())

    def _copies(self) -> list[Copy]:
        survey, placement = self._term.look_at(self._id)
        if not (copies := survey.current(placement)):
            raise Unavailable("No current copy of it can be reached.")
        return copies

    def _absent(self) -> list[int]:
        """Copies that are stale or silent. No needle is given up before they have been asked for it."""
        survey, placement = self._term.look_at(self._id)
        silent = filter(survey.is_silent, (*placement.members, *placement.away))
        return [*(copy.disk for copy in survey.stale(placement)), *silent]

    def _copy(self, target: int, source: int) -> Job:
        survey, placement = self._term.look_at(self._id, target)
        cluster = survey.cluster
        if source and (source not in placement.members or target in placement.members):
            return "It was moved meanwhile."
        if not source and target not in placement.members and len(survey.sound(placement)) >= cluster.mode.copies:
            return "Its copies came back meanwhile."
        if target not in survey.disks or (cluster.store_of[target].is_draining and target not in placement.members):
            raise Unavailable("The disk that was to take the copy is out of reach, or is being drained.")
        copied = yield from self._pull(target, [])
        self._stamping.change(self._id, Change(target, source))
        origin = f" from {cluster.peer(source).url}" if source else ""
        return f"{'Moved' if source else 'Copied'} {format_size(copied)}{origin} to {cluster.peer(target).url}."

    def _pull(self, target: int, sources: list[int], file_id: int = 0) -> Generator[Step, None, int]:
        """Copies all but the last few writes, before anything is fenced."""
        term, copied, first_goal, draw = self._term, 0, 0, self._term.host.random_id()
        while True:
            survey, placement = term.look_at(self._id)
            spread = sorted(
                self._copies(), key=lambda copy: (copy.disk == target, copy.state.suspect, copy.disk ^ draw)
            )
            disks = sources or [copy.disk for copy in spread]
            absent = [] if file_id else [disk for disk in self._absent() if disk not in disks]
            peers = [survey.cluster.peer(disk) for disk in (*disks, *absent)]
            anew = target in placement.members
            call = Pull(target, self._id, placement.fence, peers, self._work.step_bytes, file_id, anew)
            pulled = term.ask(call, PULL_S)
            copied, first_goal = copied + pulled.bytes_copied, first_goal or pulled.goal
            if pulled.length == pulled.goal:
                return copied
            if copied > 4 * pulled.goal:
                raise Unavailable("The copy had to be begun again and again.")
            # Past the volume's first length it is unthrottled, or it might never catch up.
            yield Step(pulled.length, pulled.bytes_copied if pulled.length < first_goal else 0)

    def _compact(self) -> Job:
        term = self._term
        if 0 < self._copies()[0].state.totals.next_expiry_ns <= term.host.now_ns():
            for step in self._expire():
                yield step if step is WAITING else Step(0, step.cost)
        primary = yield from self._leading_primary()
        others = [copy.disk for copy in self._copies() if copy.disk != primary.disk]
        work = Work("rewrite", [term.maps.last.peer(disk) for disk in (*others, *self._absent())])
        with self._work.job(primary.disk) as job:
            file_id = (yield from self._work.steps(primary.disk, job, work)).file_id
            for is_last in (False, True):  # The second round is short, and leaves little to do behind the fence.
                for disk in others:
                    for step in self._pull(disk, [primary.disk], file_id):
                        yield Step(primary.state.length, step.cost // len(others))
                if not is_last:
                    yield from self._work.steps(primary.disk, job, None)
            length = self._copies()[0].state.length
            self._stamping.change(self._id, Change(compacted=(primary.disk, file_id)))
        return describe_reclaimed(length - self._copies()[0].state.length)

    def _expire(self) -> Job:
        primary = yield from self._leading_primary()
        return (yield from self._work.run(primary.disk, Work("expire"))).message

    def _leading_primary(self) -> Generator[Step, None, Copy]:
        for _ in range(_LEAD_WAITS_MAX):
            survey, placement = self._term.look_at(self._id)
            sound = survey.sound(placement)
            if len(sound) < len(placement.members) or sound[0].role == "follows":
                self._stamping.recover(self._id, even_if_unwanted=True)
                survey, placement = self._term.look_at(self._id)
                sound = survey.sound(placement)
            if sound and sound[0].role == "leads":
                return sound[0]
            yield WAITING
        raise Unavailable("It takes no writes now.")

    def _scrub(self) -> Job:
        survey, placement = self._term.look_at(self._id)
        copies = self._copies()
        donors = [*copies, *survey.stale(placement)]
        yield from comparing.mend(self._work, donors, [copy.disk for copy in copies if copy.state.suspect])
        unmended: list[int] = []
        try:
            found = yield from comparing.compare(self._work, copies)
            if needed_mending := not found.is_clean:
                unmended = yield from comparing.mend(self._work, donors, list(found.verdicts))
                found = yield from comparing.compare(self._work, copies)
        except comparing.CompactedMeanwhile as why:
            return str(why)
        if len(found.damaged) == len(copies):
            self._run.note_damage()
            bad = unmended  # A new copy takes each needle from whichever old one has it.
        else:
            bad = sorted({*found.odd, *found.damaged})  # What mending cannot explain is not guessed at.
        for disk in bad:
            yield from self._pull(disk, sorted(found.verdicts, key=lambda source: (source in bad, source == disk)))
            self._stamping.change(self._id, Change(disk))
        mended = " One or more were damaged, and have been mended." if needed_mending and not found.damaged else ""
        return f"Verified {format_size(copies[0].state.length)} in {len(copies)} copies.{mended}"
