"""The edits: every change that a catalog can undergo. The edit log holds them as MessagePack arrays, tag first."""

from typing import Any

from msgspec import Struct, field

from hayrick.accounts import AuditEntry, NewKey, User
from hayrick.buckets import Acl, BucketChange, BucketSettings, Tags
from hayrick.catalog.records import Body, CheckpointMark, Completion, Held, Multipart, PacketMark, Part, Token
from hayrick.files import Posix
from hayrick.mirroring import Following, Tail
from hayrick.policy import Policy
from hayrick.reports import Task
from hayrick.topology import Lease, MapRecord


class _Edit(Struct, array_like=True, tag=True, gc=False):
    pass


class AddVolume(_Edit):
    volume_id: int
    created_ns: int
    is_closed: bool = False  # It never takes new keys: it is a mirror's.


class DropVolume(_Edit):
    """Gives up on a volume whose file is gone."""

    volume_id: int


class MarkVerified(_Edit):
    volume_id: int
    time_ns: int


class RaiseKeyFloor(_Edit):
    """From here on no key below `key_floor` can be claimed, so what is unclaimed there will stay so."""

    volume_id: int
    key_floor: int


class CreateBucket(_Edit):
    bucket: str
    created_ns: int
    settings: BucketSettings = field(default_factory=BucketSettings)


class DeleteBucket(_Edit):
    bucket: str


class ChangeBucket(_Edit):
    bucket: str
    change: BucketChange


class AddUser(_Edit):
    user: User


class ChangeUser(_Edit):
    name: str
    fields: dict[str, Any]


class RemoveUser(_Edit):
    name: str


class AddKey(_Edit):
    key: NewKey
    succeeds: str | None = None  # That key ends after the grace.
    grace_ns: int = 0


class RevokeKey(_Edit):
    access_key: str


class ClaimPieces(_Edit):
    """Adds pieces to an upload, which `opens` with its first edit. With no pieces it only shows that it is alive."""

    upload: bytes
    pieces: list[bytes]
    time_ns: int
    opens: bool = False


class AdoptPieces(_Edit):
    """Opens an upload with pieces that a surviving head lists, whoever the catalog thought had them."""

    upload: bytes
    pieces: list[bytes]


class ReleaseRival(_Edit):
    """Gives up a surviving head that lost its name to a newer one, with those of its pieces that nothing else has."""

    bucket: str
    name: bytes
    head: bytes
    pieces: list[bytes]


class AbortUpload(_Edit):
    upload: bytes


class PutName(_Edit):
    """Points a name at a head, hands it the upload's pieces, and releases what the name had before."""

    bucket: str
    name: bytes
    head: bytes
    size: int
    etag: str
    modified_ns: int
    upload: bytes | None = None
    only_head: bytes | None = None  # Refuse unless the name points here; ABSENT for "nowhere".
    expires_ns: int = 0
    time_ns: int = 0  # To `only_head`, a name that had expired by then points nowhere.
    acl: Acl | None = None
    tags: Tags | None = None
    is_adopted: bool = False  # It was acknowledged once, so no quota, floor or lease refuses it.
    posix: Posix | None = None
    fence: int = 0  # Of the writer's lease on the name. Without one, a lease that is still running refuses it.


class LabelName(_Edit):
    """None leaves a label as it is."""

    bucket: str
    name: bytes
    time_ns: int
    acl: Acl | None = None
    tags: Tags | None = None


class PutSize(_Edit):
    """Files a size under the name, if that still has the `head` that it was made from, and has no such size yet."""

    bucket: str
    name: bytes
    head: bytes
    size: str
    address: bytes
    replaces: bytes | None = None  # One that cannot be read.
    is_adopted: bool = False  # Then it is released instead of refused.


class TakeLease(_Edit):
    """The fence becomes higher if a lease has had it already."""

    held: Held


class RenewLease(_Edit):
    fence: int
    time_ns: int


class PauseLeases(_Edit):
    """Holds appends back, so that a rename can catch up with a busy file."""

    fences: list[int]
    until_ns: int


class EndLease(_Edit):
    fence: int
    only_due_ns: int = 0  # If set, refuse unless the hard limit had passed by then.


class Growth(Struct, array_like=True):
    """What a packet does to a file's pieces."""

    fence: int
    packet: PacketMark
    time_ns: int
    added: bytes | None  # An open upload.
    dropped: list[bytes]


class Succession(Struct, array_like=True):
    """A new head takes over the pieces, labels and expiry of the one that this name must still have."""

    bucket: str
    name: bytes
    head: bytes
    put: PutName


class AppendPacket(_Edit):
    growth: Growth
    succession: Succession


class StagePacket(_Edit):
    growth: Growth
    staged: Body


class MoveNames(_Edit):
    """All or none. The new heads wait in the open upload `staging`, and those left in it are released."""

    successions: list[Succession]
    staging: bytes
    time_ns: int
    prefixes: tuple[bytes, bytes] | None = None  # These must be all names under the first, and the second be empty.


class PutToken(_Edit):
    token: Token
    time_ns: int
    renews: bool = False


class DropToken(_Edit):
    digest: bytes


class BeginMultipart(_Edit):
    multipart: Multipart


class PutPart(_Edit):
    """Claims the part's last piece, closes its upload, and releases the part that had its number."""

    multipart: bytes
    part: Part
    last_piece: bytes
    manifest: bytes


class CompleteMultipart(_Edit):
    """Hands the pieces of the parts with these uploads to the name, and releases the other parts."""

    multipart: bytes
    parts: list[bytes]
    put: PutName
    completion: Completion
    has_inner_manifests: bool


class AbortMultipart(_Edit):
    multipart: bytes


class ForgetCompletions(_Edit):
    before_ns: int


class DeleteName(_Edit):
    bucket: str
    name: bytes
    only_head: bytes | None = None
    time_ns: int = 0
    has_expired: bool = False  # Then a writer that is replacing it goes on.


class ExpireName(_Edit):
    """Deletes the name if it still points to `head`, and the lifecycle rules and its tags still make it due."""

    bucket: str
    name: bytes
    head: bytes
    time_ns: int


class ForgetReleased(_Edit):
    """These needles have their tombstones."""

    addresses: list[bytes]


class SetPolicy(_Edit):
    policy: Policy


class QueueTask(_Edit):
    """Takes the place of the volume's last task of that kind."""

    task: Task


class UpdateTask(_Edit):
    """Does nothing if another task has taken this one's place."""

    task: Task


class SwapLease(_Edit):
    """Takes, renews or gives up the lead, unless another gateway came first."""

    old: Lease
    new: Lease


class PutRecord(_Edit):
    record: MapRecord


class ChangeRecord(_Edit):
    """Sets some fields, so that the leader and an operator do not undo each other's changes."""

    record_id: int
    fields: dict[str, Any]


class DropRecord(_Edit):
    record_id: int


class RaiseFence(_Edit):
    """Begins an attempt to change a volume's members, under a number that no other attempt has."""

    volume_id: int
    fence: int


class ChangeMembers(_Edit):
    """Ends that attempt. Each of these members has synced the same log, which ends in this stamp."""

    volume_id: int
    stamp: int
    members: tuple[int, ...]
    away: tuple[int, ...]


class DeclareIntent(_Edit):
    """A process is about to write needles that it will then claim."""

    intent_id: int
    since_ns: int


class WithdrawIntent(_Edit):
    intent_id: int


class BeginLineage(_Edit):
    """Follows whatever may have parted the catalog from its own past: a reconciliation, a rollback or a promotion.

    The volumes that exist take no more keys, and every lease ends. A mirror starts again from an image.
    """

    time_ns: int


class RecordCheckpoint(_Edit):
    """Its image is durable in two places, so the edits before its own may be trimmed."""

    mark: CheckpointMark


class BeginRestore(_Edit):
    """Follows the loading of a checkpoint, and forgets what was only true of that moment.

    That is the leader, the stores and where the copies lie, the work and the deletes under way, a pending upgrade,
    and an operator's safe mode.
    """


class SwapFollowing(_Edit):
    """Refused unless `old` still holds. None for `tails` forgets them all, and the deferred deletes too."""

    old: Following | None
    new: Following | None
    tails: dict[int, Tail] | None = field(default_factory=dict)


class DeferDeletes(_Edit):
    """These are dead at a mirror's source. They die here once the edits that released them are applied."""

    volume_id: int
    keys: list[int]


class ForgetDeferred(_Edit):
    last: int


class InheritPhotoSizes(_Edit):
    """A mirror takes its source's new sizes, unless an operator has given it others than the old ones."""

    old: dict[str, int]
    new: dict[str, int]


class Led(_Edit):
    """The leader's edit, which is refused once another gateway leads."""

    epoch: int
    edit: "Edit"


class Audited(_Edit):
    """Adds to the audit log if the edit is accepted. Without one it records the delete of a blob."""

    entry: AuditEntry
    edit: "Edit | None" = None


ABSENT = b""
DELETES = DeleteName | ExpireName | AbortMultipart | MoveNames

SettingsEdit = CreateBucket | ChangeBucket | DeleteBucket | AddUser | ChangeUser | RemoveUser | AddKey | RevokeKey
_NameEdit = PutName | DeleteName | ExpireName | LabelName | PutSize | ReleaseRival
FileEdit = TakeLease | RenewLease | PauseLeases | EndLease | AppendPacket | StagePacket | MoveNames
_PieceEdit = ClaimPieces | AdoptPieces | AbortUpload | ForgetReleased
_MultipartEdit = BeginMultipart | PutPart | CompleteMultipart | AbortMultipart | ForgetCompletions
_VolumeEdit = AddVolume | DropVolume | MarkVerified | RaiseKeyFloor | SetPolicy | QueueTask | UpdateTask
_MapEdit = PutRecord | ChangeRecord | DropRecord | RaiseFence | ChangeMembers
ClusterEdit = _MapEdit | SwapLease | DeclareIntent | WithdrawIntent
_FollowingEdit = SwapFollowing | DeferDeletes | ForgetDeferred | InheritPhotoSizes
HistoryEdit = BeginLineage | RecordCheckpoint | BeginRestore | _FollowingEdit
MirroredEdit = SettingsEdit | PutToken | DropToken | _NameEdit | FileEdit | _PieceEdit | _MultipartEdit
Edit = MirroredEdit | _VolumeEdit | ClusterEdit | HistoryEdit | Led | Audited
