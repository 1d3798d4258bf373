"""Verifies each copy of a volume, compares their digests, and mends them from each other. For scrub and for fsck."""

import logging
from collections import Counter
from collections.abc import Generator, Sequence
from typing import NamedTuple

from hayrick.cluster.remote_work import RemoteWork, Steps
from hayrick.directory.running import COMPACTED_MEANWHILE
from hayrick.errors import Unavailable
from hayrick.node.messages import Copy, Verdict, Work
from hayrick.volume.audit import Step

logger = logging.getLogger(__name__)


class Comparison(NamedTuple):
    verdicts: dict[int, Verdict]  # By disk.

    @property
    def odd(self) -> list[int]:
        """The copies whose bytes differ from the best: the least damaged, and then the one that most agree with."""
        votes = Counter(verdict.digest for verdict in self.verdicts.values())
        best = min(self.verdicts.values(), key=lambda each: (len(each.damaged) + len(each.flaws), -votes[each.digest]))
        return [disk for disk, verdict in self.verdicts.items() if verdict.digest != best.digest]

    @property
    def damaged(self) -> list[int]:
        return [disk for disk, verdict in self.verdicts.items() if verdict.damaged or verdict.flaws]

    @property
    def is_clean(self) -> bool:
        return not (self.damaged or self.odd)


class CompactedMeanwhile(Unavailable):
    pass


def compare(work: RemoteWork, copies: Sequence[Copy]) -> Generator[Step, None, Comparison]:
    """Steps count through the copies as if they were one volume."""
    check = Work("check", digest_bytes=min(copy.state.length for copy in copies))
    verdicts = {}
    for at, copy in enumerate(copies):
        verdicts[copy.disk] = verdict = yield from _scaled(work.run(copy.disk, check), at, copies)
        if not verdict.file_id == copy.file_id == copies[0].file_id and verdict.file_id:
            raise CompactedMeanwhile(COMPACTED_MEANWHILE)
    return Comparison(verdicts)


def mend(work: RemoteWork, donors: Sequence[Copy], disks: Sequence[int]) -> Generator[Step, None, list[int]]:
    """Gives the disks on which it failed."""
    failed = []
    for disk in disks:
        peers = [work.cluster.peer(copy.disk) for copy in donors if copy.disk != disk]
        try:
            for step in work.run(disk, Work("mend", peers)):
                yield Step(0, step.cost)
        except Unavailable as error:
            logger.warning("The copy on %s was not mended. %s", work.cluster.peer(disk).url, error)
            failed.append(disk)
    return failed


def _scaled(steps: Steps, at: int, copies: Sequence[Copy]) -> Steps:
    try:
        while True:
            step = next(steps)
            yield Step((at * copies[0].state.length + step.offset) // len(copies), step.cost // len(copies))
    except StopIteration as end:
        verdict: Verdict = end.value
        return verdict
    finally:
        steps.close()
