"""`store.admin` for asyncio."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Unpack

from hayrick import orders
from hayrick.accounts import AuditEntry, Key, NewKey
from hayrick.buckets import Level
from hayrick.client.orders import BucketFields, UserFields, make_order
from hayrick.delivery import Delivery, DeliveryFields
from hayrick.files import FileLease
from hayrick.limits import PAGE_ENTRIES_MAX
from hayrick.mirroring import MirrorStatus
from hayrick.model import Duration, check_bucket_name
from hayrick.orders import BucketInfo, Move, Refill, UserInfo
from hayrick.upgrading import UpgradeStatus

if TYPE_CHECKING:
    from hayrick.client.http.api import Api


class AsyncAdmin:
    """`Admin` for asyncio: see there for each method."""

    def __init__(self, api: "Api", /) -> None:
        self._do = api.administer

    async def add_user(self, name: str, **fields: Unpack[UserFields]) -> UserInfo:
        return await self._do(make_order(orders.AddUser, name=name, **fields))

    async def change_user(self, name: str, **fields: Unpack[UserFields]) -> UserInfo:
        return await self._do(make_order(orders.ChangeUser, name=name, **fields))

    async def remove_user(self, name: str) -> None:
        await self._do(make_order(orders.RemoveUser, name=name))

    async def users(self) -> list[UserInfo]:
        return await self._do(orders.ListUsers())

    async def add_key(self, user: str, *, read_only: bool = False) -> NewKey:
        return await self._do(make_order(orders.AddKey, user=user, read_only=read_only))

    async def rotate_key(self, access_key: str, *, grace: Duration | None = None) -> NewKey:
        return await self._do(make_order(orders.RotateKey, access_key=access_key, grace=grace))

    async def revoke_key(self, access_key: str) -> None:
        await self._do(make_order(orders.RevokeKey, access_key=access_key))

    async def keys(self, user: str | None = None) -> list[Key]:
        return await self._do(make_order(orders.ListKeys, user=user))

    async def bucket(self, name: str) -> BucketInfo:
        return (await self._do(make_order(orders.DescribeBuckets, name=check_bucket_name(name))))[0]

    async def buckets(self) -> list[BucketInfo]:
        return await self._do(orders.DescribeBuckets())

    async def change_bucket(self, name: str, **fields: Unpack[BucketFields]) -> BucketInfo:
        return await self._do(make_order(orders.ChangeBucket, name=name, **fields))

    async def grant(self, bucket: str, user: str, level: Level | None) -> BucketInfo:
        return await self._do(make_order(orders.ChangeBucket, name=bucket, grants={user: level}))

    async def audit(self) -> AsyncIterator[AuditEntry]:
        before = None
        while page := await self._do(orders.ReadAudit(before=before)):
            for entry in page:
                yield entry
            before = page[-1].number

    async def leases(self) -> list[FileLease]:
        leases = page = await self._do(orders.ListLeases())
        while len(page) == PAGE_ENTRIES_MAX:
            page = await self._do(orders.ListLeases(after=page[-1].fence))
            leases += page
        return leases

    async def revoke_lease(self, bucket: str, name: str) -> FileLease:
        return await self._do(make_order(orders.RevokeLease, bucket=bucket, name=name))

    async def delivery(self) -> Delivery:
        return await self._do(orders.DescribeDelivery())

    async def change_delivery(self, **fields: Unpack[DeliveryFields]) -> Delivery:
        return await self._do(make_order(orders.ChangeDelivery, **fields))

    async def promote_mirror(self) -> MirrorStatus:
        return await self._do(orders.PromoteMirror())

    async def resume_mirror(self) -> MirrorStatus:
        return await self._do(orders.ResumeMirror())

    async def start_upgrade(self) -> UpgradeStatus:
        return await self._do(orders.StartUpgrade())

    async def finalize_upgrade(self) -> None:
        await self._do(orders.FinalizeUpgrade())

    async def set_safe_mode(self, on: bool) -> str:
        return await self._do(make_order(orders.SetSafeMode, on=on))

    async def set_read_only(self, store_or_volume: str, on: bool = True) -> str:
        return await self._do(make_order(orders.SetReadOnly, target=store_or_volume, on=on))

    async def drain(self, store: str) -> str:
        return await self._do(make_order(orders.Drain, store=store))

    async def balance(self, *, dry_run: bool = False, rate: str | int | None = None) -> list[Move]:
        return await self._do(make_order(orders.Balance, dry_run=dry_run, rate=rate))

    async def resync(self, store: str, *, rate: str | int | None = None) -> Refill:
        return await self._do(make_order(orders.Resync, store=store, rate=rate))
