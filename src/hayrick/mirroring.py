"""What a mirror's catalog knows of its source, and what status shows of that."""

from typing import Literal, NamedTuple

from msgspec import Struct

from hayrick.model import SECOND_NS

MirrorState = Literal["copying", "following", "interrupted", "held", "promoting"]

_LEVEL_S_MAX = 5


class Tail(NamedTuple):
    """How much of one file of the source's is here. Its last needle tells that file from a copy that went otherwise."""

    file_id: int
    length: int
    last_offset: int = 0
    last_time_ns: int = 0


class Following(Struct, frozen=True, omit_defaults=True):
    source_id: bytes = b""  # Of its cluster. The URL may change, but not this.
    lineage: int | None = None  # None takes the one that the source has next.
    last_edit: tuple[int, int] | None = None  # The source's last that was applied here. None calls for an image.
    has_holes: bool = False  # The source had dropped some needles, which edits after that may still claim.
    went_back: bool = False  # The source did, so nothing is followed until an operator says so.
    reuses_keys: bool = False  # And it has not closed its volumes, so the names here may come to point elsewhere.
    prunes: bool = False  # An operator has said so: what the source no longer has goes here too.
    is_promoting: bool = False
    level_ns: int = 0  # All that the source had acknowledged by then, on the mirror's clock, is here.
    settled_ns: int = 0  # The same moment, on the source's clock.
    edits_behind: int = 0
    bytes_behind: int = 0
    trouble: str = ""
    photo_sizes: dict[str, int] | None = None  # The source's, as last seen.

    def lag_s(self, now_ns: int) -> float | None:
        return round(max(0, now_ns - self.level_ns) / SECOND_NS, 3) if self.level_ns else None

    def is_level(self, now_ns: int) -> bool:
        lag_s = self.lag_s(now_ns)
        return lag_s is not None and lag_s <= _LEVEL_S_MAX and not self.trouble

    def status(self, source: str, now_ns: int) -> "MirrorStatus":
        state: MirrorState = "following" if self.last_edit else "copying"
        if self.is_promoting or self.went_back or self.trouble:
            state = "promoting" if self.is_promoting else "held" if self.went_back else "interrupted"
        return MirrorStatus(source, state, self.lag_s(now_ns), self.edits_behind, self.bytes_behind, self.trouble)


class MirrorStatus(Struct, frozen=True):
    """The mirror has all that its source had acknowledged `lag_s` ago. That is None until the first copy is whole."""

    source: str
    state: MirrorState
    lag_s: float | None
    edits_behind: int  # Like the next, as of when the source last answered.
    bytes_behind: int
    trouble: str
