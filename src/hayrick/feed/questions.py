"""A question's `route` lies below /v1/feed. It and its answer travel as MessagePack."""

from collections.abc import Generator
from typing import Annotated, Any, BinaryIO, ClassVar, Generic, Protocol, TypeVar

from msgspec import Meta, Struct

from hayrick.accounts import Amount
from hayrick.catalog.image import Cover, EditMark
from hayrick.volume.changes import Graft
from hayrick.volume.tailing import STRETCH_KEYS, Extent, Reach, Stretch

Answer = TypeVar("Answer")


class Question(Struct, Generic[Answer], frozen=True):
    route: ClassVar[str]
    answer: ClassVar[Any]


class AskCover(Question[Cover], frozen=True):
    route, answer = "cover", Cover


class Standing(Struct, frozen=True):
    """The cover was read first, so the extents hold every needle that its edits claim."""

    cover: Cover
    extents: dict[int, Extent | None]  # None for a volume that is out of reach.
    has_the_edit: bool
    photo_sizes: dict[str, int]


class AskStanding(Question[Standing], frozen=True):
    route, answer = "standing", Standing
    edit: tuple[Amount, int] | None  # The last that the asker has.


class InLineage(Question[Answer], frozen=True):
    """It is refused once the history is another."""

    lineage: int


class AskEdits(InLineage[list[bytes]], frozen=True):
    """As `Catalog.records_after`."""

    route, answer = "edits", list[bytes]
    after: EditMark
    last: Amount


class AskStretch(InLineage[Stretch], frozen=True):
    route, answer = "stretch", Stretch
    volume_id: Amount
    reach: Reach


class Needles(Struct, frozen=True):
    """For the first `count` keys, as they are now. One that is in neither list was lost to damage."""

    count: int
    grafts: list[Graft]
    dead: list[int]


class AskNeedles(InLineage[Needles], frozen=True):
    route, answer = "needles", Needles
    volume_id: Amount
    keys: Annotated[list[Annotated[int, Meta(ge=0, lt=1 << 32)]], Meta(max_length=STRETCH_KEYS)]  # In order.


class AskTrim(InLineage[int], frozen=True):
    """As `Catalog.trim_some_edits`."""

    route, answer = "trim", int


QUESTIONS: dict[str, type[Question[Any]]] = {
    each.route: each for each in (AskCover, AskStanding, AskEdits, AskStretch, AskNeedles, AskTrim)
}


class Feed(Protocol):
    def ask(self, question: Question[Answer]) -> Answer: ...
    def image(self) -> Generator[bytes, None, None]: ...

    def hand_back(self, image: BinaryIO) -> None:
        """Returns once the store has verified that checkpoint, keeps it durably and has recorded it."""
