"""Routes for looking after the store: tasks, fsck and a bucket's time to live."""

import time
from collections.abc import Iterator

import msgspec

from hayrick import wire
from hayrick.accounts import Caller
from hayrick.buckets import BucketChange
from hayrick.errors import Error
from hayrick.model import Bytes, duration_ns
from hayrick.objects.box import Box
from hayrick.objects.fsck import Fsck
from hayrick.policy import parse_rate
from hayrick.reports import Finding, FsckMode, TaskKind
from hayrick.web.messages import Response, json_response, streamed_document

_PROGRESS_EVERY_S = 0.2


def queue_tasks(box: Box, kind: TaskKind, order: wire.TaskOrder) -> Response:
    return json_response(202, wire.Tasks(box.request(kind, None if order.rate is None else parse_rate(order.rate))))


def bucket_ttl(box: Box, bucket: str, by: Caller, order: wire.TtlOrder | None = None) -> Response:
    if order:
        box.buckets.change(bucket, BucketChange(ttl_ns=duration_ns(order.ttl) or 0), by)
    return json_response(200, wire.BucketTtl(box.access.settings(bucket).ttl_ns))


def fsck(box: Box, mode: FsckMode, by: Caller) -> Response:
    """The check runs as the answer is read, so it stops when the client leaves."""
    return streamed_document(b"application/x-ndjson", _lines(box, mode, by))


def _lines(box: Box, mode: FsckMode, by: Caller) -> Iterator[Bytes]:
    def line(event: wire.FsckEvent) -> bytes:
        return msgspec.json.encode(event) + b"\n"

    shown_s = 0.0
    try:
        for event in Fsck(box, mode, by).run():
            if isinstance(event, Finding):
                yield line(wire.FsckEvent(finding=event))
            elif event.finished or time.monotonic() - shown_s >= _PROGRESS_EVERY_S:
                shown_s = time.monotonic()
                yield line(wire.FsckEvent(checked=event))
    except Error as error:
        yield line(wire.FsckEvent(failure=wire.Failure(error.code, str(error))))
