"""Uploads in parts, and the sums that they must leave right."""

import hashlib
from collections.abc import Callable

import pytest

from hayrick import checksums
from hayrick.accounts import ADMINISTRATOR, Usage
from hayrick.catalog.records import Completion, Multipart, Part
from hayrick.checksums import Checksum
from hayrick.errors import Error
from hayrick.objects.heads import Target
from hayrick.objects.listing import list_page
from hayrick.objects.local_box import LocalBox
from hayrick.objects.multiparts import ChosenPart, Plan
from hayrick.objects.walks import pages_of_multiparts
from tests.storage.ledger import BUCKET, live_needles
from tests.support.machine import Machine

Parts = dict[int, bytes]


def begin(box: LocalBox, name: str = "name", parts: Parts | None = None, bucket: str = BUCKET) -> Multipart:
    multipart = box.multiparts.begin(Target(bucket, name.encode()), ADMINISTRATOR)
    for number, data in (parts or {}).items():
        put_part(box, multipart, number, data)
    return multipart


def put_part(box: LocalBox, multipart: Multipart, number: int, data: bytes) -> Part:
    upload, checksum = box.multiparts.begin_part(multipart, number), None
    if multipart.algorithm:
        (hasher := checksums.new_hasher(multipart.algorithm)).update(data)
        checksum = Checksum(multipart.algorithm, hasher.digest())
    try:
        upload.write(data)
        return upload.finish(checksum)
    except Error:
        upload.abort()
        raise


def plan(box: LocalBox, multipart: Multipart, parts: Parts) -> Plan | Completion:
    chosen = [ChosenPart(number, hashlib.md5(data).hexdigest()) for number, data in sorted(parts.items())]
    return box.multiparts.plan(multipart.bucket, multipart.name, multipart.id, chosen)


def complete(box: LocalBox, multipart: Multipart, parts: Parts) -> Completion:
    planned = plan(box, multipart, parts)
    return box.multiparts.complete(planned) if isinstance(planned, Plan) else planned


def joined(parts: Parts) -> bytes:
    return b"".join(data for _, data in sorted(parts.items()))


def unfinished(box: LocalBox, bucket: str = BUCKET) -> list[Multipart]:
    return [multipart for page in pages_of_multiparts(box.catalog, bucket) for multipart in page]


def abort_all(box: LocalBox) -> None:
    for multipart in unfinished(box):
        box.multiparts.abort(multipart, ADMINISTRATOR)


def check_usage(box: LocalBox) -> None:
    """Each bucket's figures are the sums of what it holds. Names that have expired must be collected first."""
    for bucket, row in box.catalog.buckets().items():
        sizes = [entry.size for entry in list_page(box.catalog, bucket).entries]
        parts = [part.size for each in unfinished(box, bucket) for part in box.catalog.multiparts.parts(each.id)]
        assert row.usage == Usage(sum(sizes) + sum(parts), len(sizes))


def check_nothing_leaks(machine: Machine, box: LocalBox) -> None:
    """Gives up all that is listed. Then the background work alone must leave no needle, and no row of one."""
    check_usage(box)
    abort_all(box)
    box.names.delete_many(BUCKET, [entry.name for entry in list_page(box.catalog, BUCKET).entries])
    machine.do_chores(box, after_s=7200)
    assert list(live_needles(box)) == []
    assert box.catalog.buckets()[BUCKET].usage == Usage()
    assert [table for table in ("pieces", "parts", "open_uploads", "released") if table_rows(box, table)] == []


def table_rows(box: LocalBox, table: str) -> list[tuple]:
    return box.catalog._reader.rows(f"SELECT * FROM {table}")


def before_commit(monkeypatch: pytest.MonkeyPatch, box: LocalBox, rival: Callable[[], object], skip: int = 0) -> None:
    """Runs `rival` once, between the needles of one of this box's writes and their commit."""
    commit, turns = box.catalog.commit, iter([None] * skip + [rival])

    def commit_later(edits: list) -> list:
        if due := next(turns, None):
            due()
        return commit(edits)

    monkeypatch.setattr(box.catalog, "commit", commit_later)
