"""Hayrick: a store for billions of small files. `hayrick.open` is the way in."""

from hayrick.client.async_bucket import AsyncBucket
from hayrick.client.async_store import AsyncStore
from hayrick.client.bucket import Bucket
from hayrick.client.opening import open, open_async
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

__all__ = [
    "AsyncBucket",
    "AsyncStore",
    "Bucket",
    "Conflict",
    "Corrupt",
    "Denied",
    "Entry",
    "Error",
    "Invalid",
    "LeaseHeld",
    "LeaseLost",
    "NewObject",
    "NoSpace",
    "NotFound",
    "ObjectInfo",
    "PreconditionFailed",
    "Store",
    "TooLarge",
    "Unavailable",
    "Unsupported",
    "open",
    "open_async",
]
