"""The edits that change names."""

from msgspec.msgpack import encode

from hayrick.catalog import edits
from hayrick.catalog.records import no_such_object, unpack_tags
from hayrick.catalog.transaction import Transaction
from hayrick.errors import PreconditionFailed

_INTO_NAMES = "INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_PUT_IF_NEW, _PUT = f"INSERT OR IGNORE {_INTO_NAMES}", f"INSERT OR REPLACE {_INTO_NAMES}"


def put_name(tables: Transaction, edit: edits.PutName) -> list[bytes]:
    if edit.upload:
        tables.check_open(edit.upload)
    return point_name(tables, edit, bytes_counted=0)


def point_name(tables: Transaction, edit: edits.PutName, bytes_counted: int) -> list[bytes]:
    """`bytes_counted` are in the bucket's usage already, and are about to leave it."""
    tables.check_floor(edit.head)
    has_quota = tables.meter.allowances(edit.bucket)
    row = (
        *(edit.bucket, edit.name, edit.head, edit.size, edit.etag, edit.modified_ns, edit.upload, edit.expires_ns),
        *(edit.time_ns, edit.acl, encode(edit.tags) if edit.tags else None),
    )
    released: list[bytes] = []
    # Most names are new, and then one statement is all.
    if edit.only_head or has_quota or not tables.run(_PUT_IF_NEW, *row):
        head, upload, size = _holder(tables, edit)
        if not edit.is_adopted:
            tables.meter.check(edit.bucket, edit.size - size - bytes_counted, 0 if head else 1)
        released = _let_go(tables, edit.bucket, head, upload, size)
        tables.run(_PUT, *row)
    tables.meter.add(edit.bucket, edit.size, 1)
    if edit.upload:
        tables.close_upload(edit.upload)
    return released


def delete_name(tables: Transaction, edit: edits.DeleteName) -> list[bytes]:
    tables.meter.allowances(edit.bucket)
    released = _let_go(tables, edit.bucket, *_holder(tables, edit))
    tables.run("DELETE FROM names WHERE bucket = ? AND name = ?", edit.bucket, edit.name)
    return released


def expire_name(tables: Transaction, edit: edits.ExpireName) -> list[bytes]:
    lifecycle = tables.settings(edit.bucket).lifecycle
    sql = "SELECT size, tags, stored_ns FROM names WHERE bucket = ? AND name = ? AND head = ?"
    for size, tags, stored_ns in tables.rows(sql, edit.bucket, edit.name, edit.head):
        expiry = lifecycle and lifecycle.expiry(edit.name.decode(), size, unpack_tags(tags), stored_ns)
        if expiry and expiry[0] <= edit.time_ns:
            return delete_name(tables, edits.DeleteName(edit.bucket, edit.name))
    raise PreconditionFailed("The object is no longer due.")


def label_name(tables: Transaction, edit: edits.LabelName) -> None:
    tables.meter.allowances(edit.bucket)
    where = edit.bucket, edit.name
    sql = "SELECT 1 FROM names WHERE bucket = ? AND name = ? AND (expires_ns = 0 OR expires_ns > ?)"
    if not tables.value(sql, *where, edit.time_ns):
        raise no_such_object(*where)
    if edit.acl is not None:
        tables.run("UPDATE names SET acl = nullif(?, 'private') WHERE bucket = ? AND name = ?", edit.acl, *where)
    if edit.tags is not None:
        packed = encode(edit.tags) if edit.tags else None
        tables.run("UPDATE names SET tags = ? WHERE bucket = ? AND name = ?", packed, *where)


def release_rival(tables: Transaction, edit: edits.ReleaseRival) -> list[bytes]:
    if tables.value("SELECT head FROM names WHERE bucket = ? AND name = ?", edit.bucket, edit.name) == edit.head:
        return []
    unclaimed = [each for each in edit.pieces if not tables.value("SELECT 1 FROM pieces WHERE address = ?", each)]
    return tables.release([edit.head, *unclaimed])


def _holder(tables: Transaction, edit: edits.PutName | edits.DeleteName) -> tuple[bytes, bytes | None, int]:
    """The head, upload and size that the name has now, provided that the edit expects them."""
    sql = "SELECT head, upload, size, expires_ns FROM names WHERE bucket = ? AND name = ?"
    head, upload, size, expires_ns = tables.value(sql, edit.bucket, edit.name) or (edits.ABSENT, None, 0, 0)
    if edit.only_head not in (None, edits.ABSENT if 0 < expires_ns <= edit.time_ns else head):
        raise PreconditionFailed.of("If-None-Match" if edit.only_head == edits.ABSENT else "If-Match")
    return head, upload, size


def _let_go(tables: Transaction, bucket: str, head: bytes, upload: bytes | None, size: int) -> list[bytes]:
    if not head:
        return []
    tables.meter.add(bucket, -size, -1)
    return tables.release([head, *tables.take_pieces(upload)] if upload else [head])
