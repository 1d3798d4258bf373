"""What one run of a store knows of one copy. None of it survives a restart, which is why the Directory must confirm."""

from dataclasses import dataclass, field

from hayrick.node.messages import UNCONFIRMED, Peer, Role
from hayrick.store.state import VolumeState
from hayrick.volume.changes import Delete


@dataclass
class Replica:
    state: VolumeState
    file_id: int
    members: tuple[int, ...]
    tick: int = 0
    confirmed: int = UNCONFIRMED
    role: Role = "follows"
    followers: list[Peer] = field(default_factory=list)
    is_wanted: bool = False
    crowded_until_ns: int = 0  # A follower's disk has no room for new needles.
    disowned: list[Delete] = field(default_factory=list)  # New needles of failed batches, whose ids nobody was told.

    def step_down(self) -> None:
        self.role = "follows"
