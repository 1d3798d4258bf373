"""Plain edits, and a host whose clock stands still."""

import time
from collections.abc import Callable

from hayrick.accounts import AuditEntry
from hayrick.catalog import edits
from hayrick.errors import Unavailable
from hayrick.host import Host
from hayrick.volume.address import pack_address

NOW_NS = 50
HOST = Host(now_ns=lambda: NOW_NS)
CLUSTER_ID = bytes(range(16))
BUCKET = "photos"
CREATE = edits.CreateBucket(BUCKET, 1)


def name(number: int) -> bytes:
    return b"name-%06d" % number


def put(number: int, version: int = 0) -> edits.PutName:
    return edits.PutName(BUCKET, name(number), pack_address(1, number, version), 10, "etag", 5)


def audited_delete(number: int) -> edits.Audited:
    return edits.Audited(AuditEntry(1, "ann", "KEY", "delete", str(number)), edits.DeleteName(BUCKET, name(number)))


def once_available(call: Callable[[], object]) -> object:
    deadline = time.monotonic() + 10
    while True:
        try:
            return call()
        except Unavailable:
            assert time.monotonic() < deadline
            time.sleep(0.02)
