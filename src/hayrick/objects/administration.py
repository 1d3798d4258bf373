"""Carries out an administrator's orders."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, cast

import msgspec

from hayrick import orders
from hayrick.accounts import ADMINISTRATOR, Caller, NewKey, Usage, User, new_key_pair, user_name
from hayrick.buckets import BucketChange, Level, given_fields
from hayrick.catalog import edits
from hayrick.catalog.records import BucketRow, no_such_bucket, no_such_key, no_such_user
from hayrick.delivery import delivery_changes
from hayrick.errors import Conflict, Invalid
from hayrick.model import check_bucket_name, duration_ns, encode_name
from hayrick.objects import mirror_role
from hayrick.objects.audit import audited
from hayrick.objects.box import Box
from hayrick.objects.local_box import LocalBox
from hayrick.objects.stored_settings import delivery_edits
from hayrick.topology import MODE_ID

if TYPE_CHECKING:
    from hayrick.objects.gateway import Gateway


def administer(box: Box, order: orders.Order[Any], by: Caller) -> Any:
    """Gives what the order's `answer` says."""
    now_ns, accounts = box.host.now_ns(), box.catalog.accounts

    def commit(edit: edits.Edit, target: str, detail: object = None) -> None:
        shown = msgspec.json.encode(detail).decode() if detail else ""
        box.committer.commit_one(audited(edit, by, now_ns, order.action, target, shown))

    if isinstance(order, orders.ClusterOrder):
        return _operate(box, order, by)
    match order:
        case orders.AddUser() | orders.ChangeUser():
            fields: dict[str, Any] = given_fields(order)
            name = _stored_user(fields.pop("name"))
            is_new = isinstance(order, orders.AddUser)
            commit(
                edits.AddUser(User(name, now_ns, **fields)) if is_new else edits.ChangeUser(name, fields), name, fields
            )
            return _user(box, name)
        case orders.RemoveUser():
            commit(edits.RemoveUser(name := _stored_user(order.name)), name)
        case orders.ListUsers():
            return _users(box)
        case orders.AddKey():
            key = _new_key(_stored_user(order.user), order.read_only, now_ns)
            commit(edits.AddKey(key), key.access_key, {"user": key.user, "read_only": key.read_only})
            return key
        case orders.RotateKey():
            if (found := accounts.key_and_user(order.access_key.strip())) is None:
                raise no_such_key()
            if (grace_ns := duration_ns(order.grace)) == 0:
                raise Invalid("The grace must end. To keep both keys, add one instead.")
            old, key = found[0], _new_key(found[0].user, found[0].read_only, now_ns)
            commit(edits.AddKey(key, old.access_key, grace_ns or 0), old.access_key, {"new": key.access_key})
            return key
        case orders.RevokeKey():
            commit(edits.RevokeKey(access_key := order.access_key.strip()), access_key)
        case orders.ListKeys():
            owner = None if order.user is None else _user(box, user_name(order.user)).name
            return [key for key in accounts.keys(now_ns) if owner in (None, key.user)]
        case orders.ChangeBucket():
            box.buckets.change(order.name, _bucket_change(order), by)
            return _described(box, order.name)[0]
        case orders.DescribeBuckets():
            return _described(box, order.name)
        case orders.ReadAudit():
            return accounts.audit(order.before, order.limit)
        case orders.PromoteMirror() | orders.ResumeMirror():
            obey = mirror_role.promote if isinstance(order, orders.PromoteMirror) else mirror_role.follow_again
            return obey(box, lambda edit: audited(edit, by, now_ns, order.action, box.directory.mode().mirror_of))
        case orders.StartUpgrade() | orders.FinalizeUpgrade():
            step = box.start_upgrade if isinstance(order, orders.StartUpgrade) else box.finalize_upgrade
            return step(lambda edit: audited(edit, by, now_ns, order.action, ""))
        case orders.DescribeDelivery():
            return box.catalog.cluster.mode().delivery
        case orders.ChangeDelivery():
            changes = delivery_changes(msgspec.structs.asdict(order))
            if pending := delivery_edits(box.host, box.catalog, changes, by):
                box.catalog.commit_all(pending)  # It is this site's own, so a mirror takes it too.
                box.outlast_old_mode()
            return box.catalog.cluster.mode().delivery
        case orders.ListLeases():
            return box.leases.page(order.after, order.limit)
        case orders.RevokeLease():
            return box.leases.revoke(check_bucket_name(order.bucket), encode_name(order.name), by)
    return None


def _operate(box: Box, order: orders.ClusterOrder, by: Caller) -> Any:
    def record(edit: edits.Edit | None, target: str) -> None:  # Safe mode must not stand in its own way.
        box.catalog.commit_one(audited(edit, by, box.host.now_ns(), order.action, target))

    if not isinstance(box, LocalBox):
        from hayrick.objects.operating import operate  # An embedded store need not load the cluster.

        return operate(cast("Gateway", box), order, record)
    if not isinstance(order, orders.SetSafeMode):
        raise Conflict("That is for a cluster, and this is one box. Start it with --copies, or join a store to it.")
    record(edits.ChangeRecord(MODE_ID, {"is_held": order.on}), "enter" if order.on else "leave")
    return box.catalog.cluster.mode().why_safe


def _stored_user(text: str) -> str:
    if (name := user_name(text)) == ADMINISTRATOR.user.name:
        raise Invalid(f"The user {name!r} is built in, and has the server's own keys. Add another with --admin.")
    return name


def _new_key(user: str, read_only: bool, now_ns: int) -> NewKey:
    access_key, secret_key = new_key_pair()
    return NewKey(access_key, user, read_only, now_ns, secret_key=secret_key)


def _bucket_change(order: orders.ChangeBucket) -> BucketChange:
    fields: dict[str, Any] = given_fields(order)
    del fields["name"]
    if "owner" in fields:
        fields["owner"] = user_name(fields["owner"])
    if "grants" in fields:
        fields["grants"] = {user_name(user): level for user, level in fields["grants"].items()}
    return BucketChange(**fields)


def _user(box: Box, name: str) -> orders.UserInfo:
    for user in _users(box):
        if user.name == name:
            return user
    raise no_such_user(name)


def _users(box: Box) -> list[orders.UserInfo]:
    levels: dict[str, dict[str, Level]] = defaultdict(dict)
    owned: dict[str, list[Usage]] = defaultdict(list)
    for bucket, (_, settings, usage) in box.catalog.buckets().items():
        owned[settings.owner].append(usage)
        for name, level in settings.grants.items():
            levels[name][bucket] = level
        levels[settings.owner][bucket] = "own"
    return [
        orders.UserInfo(
            **msgspec.structs.asdict(user),
            usage=Usage(sum(each.bytes for each in owned[user.name]), sum(each.objects for each in owned[user.name])),
            buckets=levels[user.name],
        )
        for user in (ADMINISTRATOR.user, *box.catalog.accounts.users())
    ]


def _described(box: Box, name: str | None) -> list[orders.BucketInfo]:
    rows = box.catalog.buckets() if name is None else box.catalog.buckets(check_bucket_name(name), 1)
    if name is not None and name not in rows:
        raise no_such_bucket(name)
    return [_info(bucket, row) for bucket, row in rows.items()]


def _info(name: str, row: BucketRow) -> orders.BucketInfo:
    settings = row.settings
    access = settings.owner, settings.grants, settings.public, settings.acl
    return orders.BucketInfo(name, row.created_ns, *access, settings.quota_bytes, settings.quota_objects, row.usage)
