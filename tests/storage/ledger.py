"""Makes changes to a box, keeps account of what it acknowledged, and holds it to that."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hayrick.errors import Error, NotFound, unwrap
from hayrick.model import PLAIN, SECOND_NS, Attributes
from hayrick.objects.heads import Target
from hayrick.objects.listing import list_page
from hayrick.objects.local_box import LocalBox
from hayrick.volume.needle import Draft, Needle

BUCKET = "photos"
PIECE_BYTES = 1000

Possible = dict[str, set[bytes | None]]  # For each id or name, what it may hold. None stands for "absent".


def put_blobs(box: LocalBox, *blobs: bytes) -> list[str]:
    return [unwrap(outcome).address.hex() for outcome in box.blobs.put_many([Draft(blob) for blob in blobs])]


def put_brief_blob(box: LocalBox, data: bytes, ttl_s: float) -> str:
    return unwrap(box.blobs.put_many([Draft(data, ttl_ns=int(ttl_s * SECOND_NS))])[0]).address.hex()


def get_blob(box: LocalBox, blob_id: str) -> bytes | None:
    try:
        return bytes(box.blobs.open(blob_id).data())
    except NotFound:
        return None


def put_object(box: LocalBox, name: str, data: bytes, attributes: Attributes = PLAIN) -> None:
    upload = box.names.begin_upload(Target(BUCKET, name.encode(), attributes))
    try:
        upload.write(data)
        upload.finish()
    except Error:
        upload.abort()
        raise


def get_object(box: LocalBox, name: str) -> bytes | None:
    try:
        found = box.names.open(BUCKET, name.encode())
    except NotFound:
        return None
    return b"".join(found.chunks(0, found.row.size))


def live_needles(box: LocalBox) -> Iterator[Needle]:
    for volume in map(box.directory.volume, box.directory.volume_ids()):
        yield from volume.fronts(range(volume.note().durable.totals.next_key))


def orphans(box: LocalBox) -> list[bytes]:
    return list(box.collector.unclaimed(live_needles(box)))


class Ledger:
    """A change that raised, or that never returned, may or may not have happened. Every other one has."""

    def __init__(self) -> None:
        self.blobs: Possible = {}
        self.objects: Possible = {}
        self.etags: dict[bytes, str] = {}  # Of the contents whose ETag is not their MD5.
        self.has_bucket = False
        self.unanswered_blobs: list[bytes] = []  # They may turn up, under ids that nobody was told.

    def live_blobs(self) -> list[str]:
        return [blob_id for blob_id, possible in self.blobs.items() if None not in possible]

    def ensure_bucket(self, box: LocalBox) -> None:
        if BUCKET not in box.catalog.buckets():
            box.buckets.create(BUCKET)
            self.has_bucket = True

    def put_blobs(self, box: LocalBox, *blobs: bytes) -> None:
        self.unanswered_blobs += blobs
        outcomes = box.blobs.put_many([Draft(blob) for blob in blobs])
        for blob, outcome in zip(blobs, outcomes, strict=True):
            if not isinstance(outcome, Error):
                assert outcome.address.hex() not in self.blobs, "An id was given twice."
                self.blobs[outcome.address.hex()] = {blob}
                self.unanswered_blobs.remove(blob)
        _raise_first(outcomes)

    def replace_blob(self, box: LocalBox, blob_id: str, data: bytes) -> None:
        with changing(self.blobs, {blob_id: data}):
            box.blobs.replace(blob_id, Draft(data))

    def delete_blobs(self, box: LocalBox, *blob_ids: str) -> None:
        with changing(self.blobs, dict.fromkeys(blob_ids)):
            _raise_first(box.blobs.delete_many(blob_ids))

    def put_objects(self, box: LocalBox, objects: dict[str, bytes]) -> None:
        heads = [(Target(BUCKET, name.encode()), data) for name, data in objects.items()]
        with changing(self.objects, objects):
            _raise_first(box.names.put_many(heads))

    def upload(self, box: LocalBox, name: str, data: bytes) -> None:
        with changing(self.objects, {name: data}):
            put_object(box, name, data)

    def delete_objects(self, box: LocalBox, *names: str) -> None:
        with changing(self.objects, dict.fromkeys(names)):
            _raise_first(box.names.delete_many(BUCKET, names))

    def check(self, box: LocalBox, *, settle: bool = True) -> None:
        """Nothing is lost, invented or back from the dead. With `settle`, what is seen now must hold from now on."""
        blobs = {blob_id: get_blob(box, blob_id) for blob_id in self.blobs}
        objects = {name: get_object(box, name) for name in self.objects}
        for possible, found in (self.blobs, blobs), (self.objects, objects):
            for key, data in found.items():
                assert data in possible[key], f"{key} holds {_brief(data)}, not {list(map(_brief, possible[key]))}."

        listed = {blob_id: get_blob(box, blob_id) for blob_id in box.blobs.ids(None, 1 << 20)}
        # Listing takes the lock, and so finishes a delete that a writer synced just before it died.
        blobs |= {blob_id: get_blob(box, blob_id) for blob_id, possible in self.blobs.items() if len(possible) > 1}
        assert listed.keys() & blobs.keys() == {blob_id for blob_id, data in blobs.items() if data is not None}
        strangers = {blob_id: data for blob_id, data in listed.items() if blob_id not in blobs}
        assert all(data in self.unanswered_blobs for data in strangers.values()), "A blob was invented."

        has_bucket = BUCKET in box.catalog.buckets()
        assert has_bucket or not self.has_bucket, "The bucket is lost."
        entries = list_page(box.catalog, BUCKET).entries if has_bucket else []
        assert [(entry.name, entry.size, entry.etag) for entry in entries] == [
            (name, len(data), self.etags.get(data) or hashlib.md5(data).hexdigest())
            for name, data in sorted(objects.items())
            if data is not None
        ]
        assert box.status()["needles"] == sum(1 for _ in live_needles(box))

        if settle:
            self.blobs = {blob_id: {data} for blob_id, data in (blobs | strangers).items()}
            self.objects = {name: {data} for name, data in objects.items()}
            self.has_bucket = has_bucket
            self.unanswered_blobs = []


@contextmanager
def changing(possible: Possible, changes: dict[str, bytes | None]) -> Iterator[None]:
    for key, data in changes.items():
        possible.setdefault(key, {None}).add(data)
    yield
    possible.update({key: {data} for key, data in changes.items()})


def _raise_first(outcomes: Sequence[object]) -> None:
    for outcome in outcomes:
        unwrap(outcome)


def _brief(data: bytes | None) -> str:
    return "nothing" if data is None else f"{len(data)} bytes from {data[:6].hex()}"
