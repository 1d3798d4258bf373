"""Drives a job on a store, a step at a time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

from hayrick.cluster.cluster_map import ClusterMap
from hayrick.errors import unwrap
from hayrick.host import Host
from hayrick.limits import MiB
from hayrick.node.links import Links
from hayrick.node.messages import Advance, Verdict, Work
from hayrick.volume.audit import Step

_STEP_S = 60
_DROP_S = 2
_STEP_BYTES_MIN, _STEP_BYTES_MAX = 1 * MiB, 128 * MiB

Steps = Generator[Step, None, Verdict]


class RemoteWork:
    def __init__(self, host: Host, links: Links, cluster: ClusterMap, volume_id: int, bytes_per_s: int = 0) -> None:
        self._host = host
        self._links = links
        self.cluster = cluster
        self.volume_id = volume_id
        self.step_bytes = (
            min(max(bytes_per_s // 4, _STEP_BYTES_MIN), _STEP_BYTES_MAX) if bytes_per_s else _STEP_BYTES_MAX
        )

    def run(self, disk: int, work: Work) -> Steps:
        with self.job(disk) as job:
            return (yield from self.steps(disk, job, work))

    @contextmanager
    def job(self, disk: int) -> Iterator[int]:
        """A number for a job, which the store drops at the end."""
        job = self._host.random_id()
        try:
            yield job
        finally:
            self._links.ask(self.cluster.peer(disk).url, Advance(disk, self.volume_id, job, 0), _DROP_S)

    def steps(self, disk: int, job: int, work: Work | None) -> Steps:
        """Without `work`, the job goes on from its last verdict."""
        while True:
            call = Advance(disk, self.volume_id, job, self.step_bytes, work)
            progress, work = unwrap(self._links.ask(self.cluster.peer(disk).url, call, _STEP_S)), None
            if progress.offset:
                yield Step(progress.offset, progress.cost)
            if progress.verdict:
                return progress.verdict
