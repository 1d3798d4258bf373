"""What all the work of one leader shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from hayrick.catalog.apply_cluster import Deposed
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import Edit, Led
from hayrick.cluster.census import Census
from hayrick.cluster.maps import Maps
from hayrick.cluster.survey import Survey
from hayrick.errors import Error, Unavailable, unwrap
from hayrick.host import Host
from hayrick.node.links import Links
from hayrick.node.messages import CopyCall
from hayrick.topology import Placement
from hayrick.volume.address import no_such_blob

T = TypeVar("T")


@dataclass(frozen=True)
class Term:
    host: Host
    catalog: Catalog
    maps: Maps
    links: Links
    epoch: int
    census: Census = field(default_factory=Census)

    def commit(self, edits: Sequence[Edit]) -> None:
        """Raises Deposed once another gateway leads. Afterwards the map shows the edits."""
        if edits:
            outcomes = self.commit_each(edits)
            self.maps.refresh()
            for outcome in outcomes:
                unwrap(outcome)

    def check_lead(self) -> None:
        if self.maps.last.mode.epoch > self.epoch:
            raise Deposed("Another gateway has taken the lead.")

    def commit_each(self, edits: Sequence[Edit]) -> list[list[bytes] | Error]:
        """Like `Catalog.commit`, but raises Deposed."""
        outcomes = self.catalog.commit([Led(self.epoch, edit) for edit in edits])
        if outcomes and isinstance(outcomes[0], Deposed):
            raise outcomes[0]
        return outcomes

    def look_at(self, volume_id: int, *targets: int) -> tuple[Survey, Placement]:
        """`targets` are disks to survey besides the volume's own."""
        cluster = self.maps.fresh()
        self.check_lead()  # Or it would act under its successor's fences.
        if volume_id not in cluster.placements:
            raise no_such_blob()
        return self.census.survey_of(cluster, volume_id, *targets), cluster.placements[volume_id]

    def ask(self, call: CopyCall[T], extra_s: float = 0) -> T:
        return unwrap(self.ask_all([call], extra_s)[call.disk])

    def ask_all(self, calls: Sequence[CopyCall[T]], extra_s: float = 0) -> dict[int, T | Error]:
        """By disk. A copy may first have to wait out a write to a store that has gone silent."""
        cluster = self.maps.last
        addressed = {call.disk: (cluster.peer(call.disk).url, call) for call in calls}
        unheard: dict[int, T | Error] = {
            disk: Unavailable(f"The store at {url} is silent, and may lack the upgrade's snapshot.")
            for disk, (url, _) in addressed.items()
            if cluster.mode.upgrades.pending and not self.census.last_report(cluster.store_of[disk].id)
        }
        heard = {disk: each for disk, each in addressed.items() if disk not in unheard}
        return self.links.ask_all(heard, cluster.timing.stale_s + 2 + extra_s) | unheard
