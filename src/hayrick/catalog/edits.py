"""The edits: every change that a catalog can undergo. The edit log holds them as MessagePack arrays, tag first."""

from msgspec import Struct


class _Edit(Struct, array_like=True, tag=True, gc=False):
    pass


class AddVolume(_Edit):
    volume_id: int


class RaiseKeyFloor(_Edit):
    """From here on no key below `key_floor` can be claimed, so what is unclaimed there will stay so."""

    volume_id: int
    key_floor: int


class CreateBucket(_Edit):
    bucket: str
    created_ns: int


class DeleteBucket(_Edit):
    bucket: str


class ClaimPieces(_Edit):
    """Adds pieces to an upload, which `opens` with its first edit. With no pieces it only shows that it is alive."""

    upload: bytes
    pieces: list[bytes]
    time_ns: int
    opens: bool = False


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


class DeleteName(_Edit):
    bucket: str
    name: bytes
    only_head: bytes | None = None


class ForgetReleased(_Edit):
    """These needles have their tombstones."""

    addresses: list[bytes]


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
)
