"""The edits: every change that a catalog can undergo. The edit log holds them as MessagePack arrays, tag first."""

from msgspec import Struct

from hayrick.policy import Policy
from hayrick.reports import Task


class _Edit(Struct, array_like=True, tag=True, gc=False):
    pass


class AddVolume(_Edit):
    volume_id: int
    created_ns: int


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


class DeleteBucket(_Edit):
    bucket: str


class SetBucketTtl(_Edit):
    bucket: str
    ttl_ns: int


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


class DeleteName(_Edit):
    bucket: str
    name: bytes
    only_head: bytes | None = None
    time_ns: int = 0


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


ABSENT = b""

Edit = (
    AddVolume
    | RaiseKeyFloor
    | CreateBucket
    | DeleteBucket
    | ClaimPieces
    | AbortUpload
    | PutName
    | DeleteName
    | ForgetReleased
    | DropVolume
    | MarkVerified
    | SetBucketTtl
    | AdoptPieces
    | SetPolicy
    | QueueTask
    | UpdateTask
    | ReleaseRival
)
