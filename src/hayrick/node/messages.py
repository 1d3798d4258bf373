"""The calls that a store answers. Each names the type of its answer."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from hayrick import errors
from hayrick.store.state import VolumeState
from hayrick.topology import NO_UPGRADES, Upgrades
from hayrick.volume.batch import Laid
from hayrick.volume.changes import Bury, Graft, PartOfAPhoto, VolumeFull
from hayrick.volume.position import Position
from hayrick.volume.stamps import Reign
from hayrick.volume.superblock import Superblock
from hayrick.volume.tailing import Reach, Stretch

Answer = TypeVar("Answer")

UNCONFIRMED = -1
Role = Literal["follows", "ready", "leads"]  # "ready" has written the last stamp, and awaits the Directory's word.
# A catalog's lineage, and the number and checksum of its last edit. A store's gives away a catalog that was put back.
Watermark = tuple[int, int, int]
NO_WATERMARK: Watermark = (0, 0, 0)
Fill = Literal["open", "nearly", "full"]  # "nearly" is the time to make the next volume.


class Refused(errors.Unavailable):
    """The copy is not in a state to take this call. Unlike with other failures, nothing was done."""


class Cold(errors.Unavailable):
    """A read that was told not to wait needs the disk."""


class PastTheEnd(errors.NotFound):
    """The copy has no such key, which means something only if it is known to be current."""


_KINDS: tuple[type[errors.Error], ...] = (  # Each comes before its base class.
    Refused,
    Cold,
    PastTheEnd,
    VolumeFull,
    PartOfAPhoto,
    errors.Unavailable,
    errors.NotFound,
    errors.Corrupt,
    errors.NoSpace,
    errors.PreconditionFailed,
    errors.Unsupported,
    errors.Error,
)
_KIND_BY_NAME = {kind.__name__: kind for kind in _KINDS}


class _Message(Struct, array_like=True, tag=True, gc=False):
    pass


class Failure(_Message):
    kind: str
    message: str

    @staticmethod
    def of(error: errors.Error) -> "Failure":
        return Failure(next(kind for kind in _KINDS if isinstance(error, kind)).__name__, str(error))

    def error(self) -> errors.Error:
        return _KIND_BY_NAME[self.kind](self.message)


class Peer(NamedTuple):
    url: str
    disk: int


class Copy(_Message):
    """What a store reports of one volume on one disk."""

    disk: int
    state: VolumeState
    file_id: int
    members: tuple[int, ...]  # As the last stamp in its log lists them.
    confirmed: int  # The stamp under which the Directory has let it serve.
    role: Role
    fill: Fill
    is_wanted: bool  # A write has failed since its last stamp.
    tick: int  # Orders what a store has said.


class DiskReport(_Message):
    id: int
    trouble: str = ""
    bytes_total: int = 0
    bytes_free: int = 0
    bytes_reserved: int = 0
    bytes_set_aside: int = 0
    volume_bytes: int = 0
    is_full: bool = False
    is_low: bool = False
    snapshot: int = 0  # The id of the upgrade.
    snapshot_bytes: int = 0


class Report(_Message):
    run: int
    tick: int
    disks: list[DiskReport]
    copies: list[Copy]
    gone: list[tuple[int, int]]  # disk, volume
    load: float  # The share of the time for which it was at work.
    was_led: bool  # An earlier leader has spoken to this run.
    watermark: Watermark  # The highest that any leader has told it of.


class Call(Struct, Generic[Answer], array_like=True, tag=True, gc=False):
    answer: ClassVar[Any] = None


class Heartbeat(Call[Report]):
    """Asks what changed after `tick` of `run`. The answer waits up to `wait_s` for news. Epoch 0 only looks."""

    answer = Report
    run: int = 0
    tick: int = 0
    wait_s: float = 0
    epoch: int = 0
    watermark: Watermark = NO_WATERMARK
    volume_bytes: int = 0
    answer_s: float = 0  # How long a primary is to wait for the other copies.
    upgrades: Upgrades = NO_UPGRADES
    registered_run: int | None = None  # Another run is not led, and so goes on to register.


class Syncs(Call[list[float]]):
    """The store's counts, for a scrape. Unlike a report, they cost the same however many volumes it has."""

    answer = list[float]


class Snapshot(Call[None]):
    """Takes that of the pending upgrade. Only the `live_disks` do, so no primary may go on writing to any other."""

    upgrades: Upgrades
    live_disks: list[int]


class Probe(Call[None]):
    disk: int


class Grant(NamedTuple):
    disk: int
    volume: int
    stamp: int
    followers: list[Peer] | None  # For a primary that may write.


class Confirm(Call[list[Copy]]):
    answer = list[Copy]
    run: int
    grants: list[Grant]


Pin = tuple[int, int, int]  # file id, offset, rounded-up length


class Want(Struct, array_like=True, gc=False):
    disk: int
    stamp: int  # A copy that lacks it is stale.
    address: bytes
    pin: Pin | None = None  # Where the needle lay when a read began, whatever has happened to its key since.


class Found(_Message):
    file_id: int
    offset: int
    record: memoryview


class Pinned(_Message):
    pin: Pin


class Read(Call[list[Found | Failure]]):
    """The answer stops short once it comes to `total_max`. The gateway verifies the data."""

    answer = list[Found | Failure]
    wants: list[Want]
    bytes_max: int
    total_max: int
    wait: bool


class Locate(Call[list[Pinned | Failure]]):
    answer = list[Pinned | Failure]
    wants: list[Want]


class ReadRange(Call[memoryview]):
    answer = memoryview
    want: Want
    time_ns: int
    start: int
    stop: int


class CopyCall(Call[Answer]):
    disk: int
    volume: int


class Listed(_Message):
    file_id: int
    next_key: int
    fronts: list[tuple[int, memoryview]]  # With their offsets.
    damaged: list[int]


class Fronts(CopyCall[Listed]):
    answer = Listed
    stamp: int
    keys: tuple[int, int, int]  # As for `range`.


class Measure(CopyCall[Copy]):
    """It waits for a batch that is under way."""

    answer = Copy


class Tail(CopyCall[Stretch]):
    answer = Stretch
    stamp: int
    reach: Reach


class Add(_Message):
    data: memoryview
    meta: bytes
    flags: int
    ttl_ns: int | None
    chunk_shift: int
    crcs: bytes
    sizes: Sequence[tuple[int, "Add"]] = ()


class Overwrite(_Message):
    address: bytes
    new: Add
    only_time_ns: int | None


class Erase(_Message):
    address: bytes
    owned: bool
    only_time_ns: int | None
    expired: bool
    sizes: int | None = None


WireChange = Add | Overwrite | Erase | Graft | Bury


class Stored(_Message):
    address: bytes
    time_ns: int


class Append(CopyCall[list[Stored | Failure]]):
    """For the primary. What it acknowledges, every member has synced."""

    answer = list[Stored | Failure]
    stamp: int
    changes: list[WireChange]


class Follow(CopyCall[bool]):
    """From the primary. The answer says whether the disk has room for more."""

    answer = bool
    file_id: int
    laid: Laid


class Nudge(CopyCall[None]):
    """A write under this stamp has failed. The leader hears of it with the next heartbeat, which is now."""

    stamp: int


class Create(CopyCall[Copy]):
    answer = Copy
    fence: int


class Fence(CopyCall[Copy]):
    answer = Copy
    fence: int


class Stamp(CopyCall[Copy]):
    """With `file_id`, the compaction that wrote that file is finished first, and the stamp goes into it."""

    answer = Copy
    fence: int
    members: tuple[int, ...]
    file_id: int = 0


class Pulled(_Message):
    bytes_copied: int
    length: int
    goal: int
    copy: Copy | None = None  # Once a call that `finishes` has.


class Pull(CopyCall[Pulled]):
    """One step of making this copy equal to the first of `sources`. The others stand in where that one is damaged."""

    answer = Pulled
    fence: int
    sources: list[Peer]
    bytes_min: int
    file_id: int = 0  # Of a compaction's new file there.
    anew: bool = False  # Trust nothing of the present copy, and leave it alone until the new one is whole.
    finishes: bool = False  # The source is fenced, and once the copy is equal it takes its place.


class Offer(_Message):
    superblock: Superblock
    position: Position
    generation: int
    common_lengths: list[int]
    must_be_sound: bool  # A compaction wrote it without damage, and no other copy has it yet.


class Describe(CopyCall[Offer]):
    """`reigns` are those of each log that the caller has."""

    answer = Offer
    file_id: int
    reigns: list[list[Reign]]


class Fetch(CopyCall[memoryview]):
    answer = memoryview
    file_id: int
    generation: int
    length: int
    offset: int


class Remove(CopyCall[None]):
    """Refused by a copy that was fenced later than the caller knows."""

    fence: int


class Verdict(_Message):
    """How a job ended. Each kind fills in its own part."""

    message: str = ""
    file_id: int = 0
    digest: int = 0
    needles: int = 0
    flaws: list[str] = []
    damaged: list[tuple[int, bytes, int]] = []  # key, and the address and time unless they are lost too
    had_wrong_index: bool = False


class Progress(_Message):
    offset: int
    cost: int
    verdict: Verdict | None = None


class Work(_Message):
    kind: Literal["check", "mend", "expire", "rewrite"]
    peers: list[Peer] = []
    digest_bytes: int = 0


class Advance(CopyCall[Progress]):
    """Runs a job for a moment. `work` begins it, and without `cost_min` the job is dropped."""

    answer = Progress
    job: int
    cost_min: int
    work: Work | None = None


AnyCall = (
    Heartbeat
    | Syncs
    | Snapshot
    | Probe
    | Confirm
    | Read
    | Locate
    | ReadRange
    | Fronts
    | Measure
    | Tail
    | Append
    | Follow
    | Nudge
    | Create
    | Fence
    | Stamp
    | Pull
    | Describe
    | Fetch
    | Remove
    | Advance
)
