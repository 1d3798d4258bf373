"""`store.admin`: users, their keys, who may use each bucket, leases and the audit log."""

from collections.abc import Iterator
from typing import Unpack

from hayrick import orders
from hayrick.accounts import AuditEntry, Key, NewKey
from hayrick.buckets import Level
from hayrick.client.backend import Backend
from hayrick.client.orders import BucketFields, UserFields, make_order
from hayrick.delivery import Delivery, DeliveryFields
from hayrick.files import FileLease
from hayrick.limits import PAGE_ENTRIES_MAX
from hayrick.mirroring import MirrorStatus
from hayrick.model import Duration, check_bucket_name
from hayrick.orders import BucketInfo, Move, Refill, UserInfo
from hayrick.upgrading import UpgradeStatus


class Admin:
    """For an administrator's keys, or a folder. A change holds in every process once its call returns.

    A quota is a number, text like "4GiB" or "1,000,000", or None for no limit.
    """

    def __init__(self, backend: Backend, /) -> None:
        self._do = backend.administer

    def add_user(self, name: str, **fields: Unpack[UserFields]) -> UserInfo:
        """The user starts with no key, and with no right but those given here."""
        return self._do(make_order(orders.AddUser, name=name, **fields))

    def change_user(self, name: str, **fields: Unpack[UserFields]) -> UserInfo:
        """What is not given stays as it is."""
        return self._do(make_order(orders.ChangeUser, name=name, **fields))

    def remove_user(self, name: str) -> None:
        """The user's keys and grants go too. Raises Conflict while the user owns a bucket."""
        self._do(make_order(orders.RemoveUser, name=name))

    def users(self) -> list[UserInfo]:
        return self._do(orders.ListUsers())

    def add_key(self, user: str, *, read_only: bool = False) -> NewKey:
        """No later call gives the secret again."""
        return self._do(make_order(orders.AddKey, user=user, read_only=read_only))

    def rotate_key(self, access_key: str, *, grace: Duration | None = None) -> NewKey:
        """Replaces a key with one of the same rights. The old one stops working now, or after `grace`."""
        return self._do(make_order(orders.RotateKey, access_key=access_key, grace=grace))

    def revoke_key(self, access_key: str) -> None:
        self._do(make_order(orders.RevokeKey, access_key=access_key))

    def keys(self, user: str | None = None) -> list[Key]:
        return self._do(make_order(orders.ListKeys, user=user))

    def bucket(self, name: str) -> BucketInfo:
        return self._do(make_order(orders.DescribeBuckets, name=check_bucket_name(name)))[0]

    def buckets(self) -> list[BucketInfo]:
        return self._do(orders.DescribeBuckets())

    def change_bucket(self, name: str, **fields: Unpack[BucketFields]) -> BucketInfo:
        """What is not given stays as it is."""
        return self._do(make_order(orders.ChangeBucket, name=name, **fields))

    def grant(self, bucket: str, user: str, level: Level | None) -> BucketInfo:
        """Replaces the user's grant in the bucket. None revokes it."""
        return self._do(make_order(orders.ChangeBucket, name=bucket, grants={user: level}))

    def audit(self) -> Iterator[AuditEntry]:
        """Deletes and administrative changes, lazily, newest first."""
        before = None
        while page := self._do(orders.ReadAudit(before=before)):
            yield from page
            before = page[-1].number

    def leases(self) -> list[FileLease]:
        """Of the files that are open for writing, oldest first."""
        leases = page = self._do(orders.ListLeases())
        while len(page) == PAGE_ENTRIES_MAX:
            page = self._do(orders.ListLeases(after=page[-1].fence))
            leases += page
        return leases

    def revoke_lease(self, bucket: str, name: str) -> FileLease:
        """Its writer gets LeaseLost from now on. What was flushed stays."""
        return self._do(make_order(orders.RevokeLease, bucket=bucket, name=name))

    def delivery(self) -> Delivery:
        """The photos' sizes, the cache and the CDN."""
        return self._do(orders.DescribeDelivery())

    def change_delivery(self, **fields: Unpack[DeliveryFields]) -> Delivery:
        """What is not given stays as it is."""
        return self._do(make_order(orders.ChangeDelivery, **fields))

    def promote_mirror(self) -> MirrorStatus:
        """Makes a mirror writable, for good. Gives its status at the moment when it stopped following."""
        return self._do(orders.PromoteMirror())

    def resume_mirror(self) -> MirrorStatus:
        """Lets a mirror that is held follow its source again. It deletes what the source no longer has."""
        return self._do(orders.ResumeMirror())

    def start_upgrade(self) -> UpgradeStatus:
        """Takes the snapshot that `hayrick upgrade rollback` returns to. Raises Conflict if there is one."""
        return self._do(orders.StartUpgrade())

    def finalize_upgrade(self) -> None:
        """Gives the snapshot up, for good. It is deleted in the background."""
        self._do(orders.FinalizeUpgrade())

    def set_safe_mode(self, on: bool) -> str:
        """Gives why it is still on, or an empty string."""
        return self._do(make_order(orders.SetSafeMode, on=on))

    def set_read_only(self, store_or_volume: str, on: bool = True) -> str:
        """For a cluster, like those below. Gives the store's URL or the volume's id. Off also calls off a drain."""
        return self._do(make_order(orders.SetReadOnly, target=store_or_volume, on=on))

    def drain(self, store: str) -> str:
        """Begins it, and gives the store's URL. It is over once status shows no `volumes` for that store."""
        return self._do(make_order(orders.Drain, store=store))

    def balance(self, *, dry_run: bool = False, rate: str | int | None = None) -> list[Move]:
        """Queues the moves, unless it is a dry run. `wait_for` waits for their tasks."""
        return self._do(make_order(orders.Balance, dry_run=dry_run, rate=rate))

    def resync(self, store: str, *, rate: str | int | None = None) -> Refill:
        """Queues a new copy of each of a running store's volumes. A stopped one may then start with empty disks."""
        return self._do(make_order(orders.Resync, store=store, rate=rate))
