"""Every field of the status. The report itself is a dict, which a test holds to these."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from hayrick.delivery import Delivery
from hayrick.mirroring import MirrorStatus
from hayrick.policy import Policy
from hayrick.upgrading import UpgradeStatus


class DiskStatus(Struct):
    path: str
    state: Literal["live", "full", "dead", "unknown"]
    reason: str | None
    volumes: int
    bytes_held: int
    bytes_total: int
    bytes_free: int


class StoreStatus(Struct):
    """The fields that may be missing are a cluster's."""

    url: str
    state: Literal["live", "stale", "dead", "draining"]
    bytes_total: int
    bytes_free: int
    zone: str | UnsetType = UNSET
    is_draining: bool | UnsetType = UNSET
    read_only: str | UnsetType | None = UNSET
    load: float | UnsetType = UNSET
    volumes: int | UnsetType = UNSET
    bytes_held: int | UnsetType = UNSET
    disks: list[DiskStatus] | UnsetType = UNSET


class VolumeStatus(Struct):
    """One that is unavailable has a `reason` and no figures. Only a cluster's have `stamp` and `copies`."""

    id: str
    state: Literal["writable", "full", "read-only", "damaged", "failed", "unavailable"]
    reason: str | UnsetType = UNSET
    read_only: str | UnsetType = UNSET
    needles: int | UnsetType = UNSET
    bytes: int | UnsetType = UNSET
    bytes_live: int | UnsetType = UNSET
    bytes_reclaimable: int | UnsetType = UNSET
    bytes_damaged: int | UnsetType = UNSET
    bytes_free: int | UnsetType = UNSET
    unscrubbed_s: int | UnsetType = UNSET
    stamp: int | UnsetType = UNSET
    copies: list[str] | UnsetType = UNSET


class CacheStatus(Struct):
    """One that is dead has no figures."""

    address: str
    state: Literal["live", "dead"]
    items: int | UnsetType = UNSET
    bytes: int | UnsetType = UNSET
    bytes_total: int | UnsetType = UNSET


class Status(Struct):
    """The fields that may be missing are a cluster's."""

    cluster_id: str
    format_version: int
    safe_mode: bool
    safe_mode_reason: str
    stores: list[StoreStatus]
    volumes: list[VolumeStatus]
    caches: list[CacheStatus]
    needles: int
    bytes_live: int
    bytes_reclaimable: int
    bytes_damaged: int
    bytes_free: int
    bytes_reserved: int
    bytes_set_aside: int
    volumes_short_of_copies: int
    tasks_unfinished: int
    oldest_unscrubbed_s: int
    checkpoint_age_s: int | None
    policy: Policy
    delivery: Delivery
    mirror: MirrorStatus | None
    upgrade: UpgradeStatus | None
    leader: str | UnsetType | None = UNSET
    copies: int | UnsetType = UNSET
    min_copies: int | UnsetType = UNSET
    dead_after_s: float | UnsetType = UNSET
    balance_window: str | UnsetType | None = UNSET
    failures_survivable: int | UnsetType = UNSET
    warnings: list[str] | UnsetType = UNSET
