"""fsck's reading of a cluster's volumes: each store reads its own copy."""

from collections.abc import Generator, Iterator
from typing import TypeVar

from hayrick.cluster import comparing
from hayrick.cluster.remote_work import RemoteWork
from hayrick.errors import Error
from hayrick.node.messages import Copy
from hayrick.objects.gateway import Gateway
from hayrick.objects.volume_checks import Seen, orphans_finding, wrong_index_finding
from hayrick.reports import Finding
from hayrick.volume.address import volume_name
from hayrick.volume.audit import Step
from hayrick.volume.changes import Delete
from hayrick.volume.needle import OWNED

T = TypeVar("T")

_ATTEMPTS = 3


class ClusterChecks:
    def __init__(self, box: Gateway, repairs: bool) -> None:
        self._box = box
        self._repairs = repairs
        self._survey = box.survey()

    def bytes_total(self) -> int:
        current = map(self._survey.current, self._survey.cluster.placements.values())
        return sum(copies[0].state.length for copies in current if copies)

    def is_gone(self, volume_id: int) -> bool:
        """Not while any store that may hold it is merely silent, or has any copy of it."""
        survey = self._survey
        placement = survey.cluster.placements.get(volume_id)
        disks = placement.members if placement else survey.cluster.disks
        return not (any(map(survey.is_silent, disks)) or volume_id in survey.copies)

    def check(self, volume_id: int, seen: Seen, with_names: bool) -> Iterator[Finding | None]:
        name, box = volume_name(volume_id), self._box
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                yield from self._check_copies(volume_id, seen)
                break
            except Error as error:  # A compaction or a move may have come between.
                if attempt == _ATTEMPTS:
                    yield Finding("missing_copy", f"Volume {name} could not be checked. {error}", name)
                    return
                self._survey = box.survey()
        if with_names:
            fronts = box.directory.fronts(volume_id, range(box.directory.key_count(volume_id)))
            orphans = [needle.key for needle in fronts if needle.flags & OWNED and box.collector.is_orphan(needle)]
            for key in orphans:
                seen.damaged.pop(key, None)
            if orphans:
                yield orphans_finding(box.collector, volume_id, len(orphans), self._repairs)

    def _check_copies(self, volume_id: int, seen: Seen) -> Iterator[Finding | None]:
        name, cluster, copies = volume_name(volume_id), self._survey.cluster, self._copies(volume_id)
        work = RemoteWork(self._box.host, self._box.links, cluster, volume_id)
        first = last = yield from _following(comparing.compare(work, copies), seen)
        if self._repairs and not first.is_clean:
            donors = [*copies, *self._survey.stale(cluster.placements[volume_id])]
            yield from _following(comparing.mend(work, donors, list(first.verdicts)), seen)
            last = yield from _following(comparing.compare(work, copies), seen)
        verdicts = list(last.verdicts.values())
        seen.needles = max(verdict.needles for verdict in verdicts)
        lost = set.intersection(*({key for key, _, _ in verdict.damaged} for verdict in verdicts))
        for key, address, time_ns in (each for verdict in verdicts for each in verdict.damaged if each[0] in lost):
            seen.damaged[key] = Delete(address, only_time_ns=time_ns, sizes=0) if address else seen.damaged.get(key)

        def harm(found: comparing.Comparison, disk: int) -> str:
            verdict = found.verdicts[disk]
            count = sum(key not in lost for key, _, _ in verdict.damaged)
            if verdict.flaws or count:
                return verdict.flaws[0] if verdict.flaws else f"has {count} damaged needles"
            return "differs from the others" if disk in found.odd and not lost else ""

        for disk, verdict in first.verdicts.items():
            if verdict.had_wrong_index:
                yield wrong_index_finding(name)
            if flaw := harm(first, disk):
                message = f"The copy of volume {name} at {cluster.peer(disk).url} {flaw}."
                yield Finding("damaged_copy", message, name, repaired=not harm(last, disk))
        if (count := sum(not copy.state.failed for copy in copies)) < cluster.mode.copies:
            yield Finding("missing_copy", f"Volume {name} has {count} of {cluster.mode.copies} copies.", name)

    def _copies(self, volume_id: int) -> list[Copy]:
        placement = self._survey.cluster.placements.get(volume_id)
        if not (copies := self._survey.current(placement) if placement else []):
            raise Error("No current copy of it can be reached.")
        return copies


def _following(steps: Generator[Step, None, T], seen: Seen) -> Generator[None, None, T]:
    try:
        while True:
            seen.offset = max(seen.offset, next(steps).offset)
            yield None
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()
