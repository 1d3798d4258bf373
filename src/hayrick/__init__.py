"""Hayrick: a store for billions of small files. `hayrick.open` is the way in."""

from hayrick.client.async_bucket import AsyncBucket
from hayrick.client.async_store import AsyncStore
from hayrick.client.bucket import Bucket
from hayrick.client.opening import open, open_async, rebuild
from hayrick.client.store import Store
from hayrick.errors import (
    Conflict,
    Corrupt,
    Denied,
    Error,
    Invalid,
    LeaseHeld,
    LeaseLost,
    NoSpace,
    NotFound,
    PreconditionFailed,
    TooLarge,
    Unavailable,
    Unsupported,
)
from hayrick.model import Entry, NewObject, ObjectInfo
from hayrick.reports import Checked, Finding, Rebuilt, Report, Task

__all__ = [
    "AsyncBucket",
    "AsyncStore",
    "Bucket",
    "Checked",
    "Conflict",
    "Corrupt",
    "Denied",
    "Entry",
    "Error",
    "Finding",
    "Invalid",
    "LeaseHeld",
    "LeaseLost",
    "NewObject",
    "NoSpace",
    "NotFound",
    "ObjectInfo",
    "PreconditionFailed",
    "Rebuilt",
    "Report",
    "Store",
    "Task",
    "TooLarge",
    "Unavailable",
    "Unsupported",
    "open",
    "open_async",
    "rebuild",
]
