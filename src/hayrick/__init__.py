"""Hayrick: a store for billions of small files. `hayrick.open` is the way in.

Only `__all__` and `hayrick.filesystem.HayrickFileSystem` are public. The modules below may change in any release.
"""

from hayrick.accounts import AuditEntry, Key, NewKey, Usage
from hayrick.client.admin import Admin
from hayrick.client.async_admin import AsyncAdmin
from hayrick.client.async_bucket import AsyncBucket
from hayrick.client.async_store import AsyncStore
from hayrick.client.bucket import Bucket
from hayrick.client.datasets.dataset import Dataset, Sample
from hayrick.client.datasets.stream import Stream
from hayrick.client.files.blocking import FileWriter
from hayrick.client.files.nonblocking import AsyncFileReader, AsyncFileWriter
from hayrick.client.opening import open, open_async, rebuild, restore
from hayrick.client.store import Store, checkpoint
from hayrick.delivery import Delivery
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
from hayrick.files import FileLease
from hayrick.mirroring import MirrorStatus
from hayrick.model import Entry, NewObject, ObjectInfo
from hayrick.orders import BucketInfo, Move, Refill, UserInfo
from hayrick.photos import Dimensions, Photo
from hayrick.reports import Checked, Checkpoint, Finding, Rebuilt, Report, Restored, Task
from hayrick.upgrading import UpgradeStatus

__all__ = [
    "Admin",
    "AsyncAdmin",
    "AsyncBucket",
    "AsyncFileReader",
    "AsyncFileWriter",
    "AsyncStore",
    "AuditEntry",
    "Bucket",
    "BucketInfo",
    "Checked",
    "Checkpoint",
    "Conflict",
    "Corrupt",
    "Dataset",
    "Delivery",
    "Denied",
    "Dimensions",
    "Entry",
    "Error",
    "FileLease",
    "FileWriter",
    "Finding",
    "Invalid",
    "Key",
    "LeaseHeld",
    "LeaseLost",
    "MirrorStatus",
    "Move",
    "NewKey",
    "NewObject",
    "NoSpace",
    "NotFound",
    "ObjectInfo",
    "Photo",
    "PreconditionFailed",
    "Rebuilt",
    "Refill",
    "Report",
    "Restored",
    "Sample",
    "Store",
    "Stream",
    "Task",
    "TooLarge",
    "Unavailable",
    "Unsupported",
    "UpgradeStatus",
    "Usage",
    "UserInfo",
    "checkpoint",
    "open",
    "open_async",
    "rebuild",
    "restore",
]


def __dir__() -> list[str]:
    """Or completion would offer every module that happens to be loaded."""
    return __all__
