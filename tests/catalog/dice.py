"""Random edits over so few names and ids that they meet, and every question that a catalog answers about them."""

import itertools
from collections.abc import Callable
from random import Random
from typing import get_args

from hayrick.accounts import AuditEntry, NewKey, User
from hayrick.buckets import BucketChange, BucketSettings, Lifecycle, LifecycleRule
from hayrick.catalog import edits as e
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.records import Body, CheckpointMark, Completion, Held, Multipart, Part, Token
from hayrick.errors import Error
from hayrick.files import FileLease, Posix
from hayrick.mirroring import Following, Tail
from hayrick.model import Attributes
from hayrick.policy import Policy
from hayrick.reports import Task
from hayrick.topology import DiskRecord, Lease, Placement
from hayrick.volume.address import pack_address, volume_name

BUCKETS = ["a-z", "ab", "Zoo", "a\0", "a\1\1"]
USERS = ["a.z", "ab", "Bob", "n\0l"]
NAMES = [b"a", b"a\0", b"a\1", b"B", "é/😀".encode(), b"\\x00'"]
VOLUMES = [1, 2, (1 << 63) - 1]
UPLOADS = [bytes([each]) * 16 for each in range(5)]
EDIT_KINDS = get_args(e.Edit)
_COMMON_KINDS = [e.PutName] * 6 + [e.BeginMultipart, e.PutPart, e.CompleteMultipart, e.AddKey, e.AddUser] * 2
_COMMON_KINDS += [e.TakeLease, e.AppendPacket, e.MoveNames, e.ClaimPieces, e.CreateBucket, e.DeleteBucket] * 2


class Dice:
    """It looks at the catalog, so that edits which need something to exist often find it."""

    def __init__(self, seed: int, catalog: Catalog) -> None:
        self._random, self._catalog = Random(seed), catalog
        self._serials = itertools.count(1)
        self._addresses = [pack_address(1, 0, 0)]
        self._keys, self._multiparts = ["no\0key"], [b"none"]
        self._origins = [b"none"]

    def batch(self) -> list[e.Edit]:
        return [self._edit() for _ in range(self._pick(1, 3, 12, 30))]

    def _pick(self, *choices):
        return self._random.choice(choices)

    def _address(self) -> bytes:
        self._addresses.append(pack_address(self._pick(*VOLUMES), self._random.randrange(40), next(self._serials)))
        return self._addresses[-1]

    def _edit(self) -> e.Edit:
        kind = self._pick(*EDIT_KINDS, *_COMMON_KINDS)
        return kind(*self._fields(kind))

    def _fields(self, kind: type) -> tuple:
        pick, catalog, serial = self._pick, self._catalog, next(self._serials)
        bucket, user, name, volume, upload = pick(*BUCKETS), pick(*USERS), pick(*NAMES), pick(*VOLUMES), pick(*UPLOADS)
        time_ns, tags = self._random.randrange(100), pick(None, {}, {"k": "v"})
        acl = pick(None, "private", "public-read")
        head = catalog.head_of(bucket, name) or self._address()
        known = self._random.choices(self._addresses[-20:], k=3)
        multipart, key = pick(*self._multiparts[-3:]), pick(*self._keys[-3:])
        task = pick("compact", "scrub"), volume_name(volume), "why", pick(1, 2), 9, 0
        lease, fence = catalog.cluster.lease(), pick(1, 2, 3)
        lifecycle = Lifecycle([LifecycleRule("old", expire_at_ns=20, tags=tags or {})])

        def put(upload: bytes | None) -> tuple:
            conditions = pick(None, None, None, e.ABSENT, head), pick(0, 0, 30, 70), time_ns
            return bucket, name, self._address(), pick(0, 7, 1 << 40), f"e{serial}", 3, upload, *conditions, acl, tags

        def new(ids: list, value: object) -> object:
            ids.append(value)
            return value

        def part() -> Part:
            return Part(pick(1, 2, 3), b"part%d" % serial, serial, bytes(16), None, time_ns, pick(1, 1, 1, 2))

        def completion() -> tuple:
            parts = [each.upload for each in catalog.multiparts.parts(multipart)][:2]
            return multipart, parts, e.PutName(*put(upload)), Completion("e-2", None), pick(False, False, True)

        held = pick(None, *catalog.leases.after(0, 10) * 3)
        writer = held.lease.fence if held else 1

        def succession(bucket: str, name: bytes, to: tuple[str, bytes]) -> e.Succession:
            step = e.PutName(*to, *put(new(self._origins, b"o%d" % serial))[2:], posix=pick(None, Posix(user)))
            return e.Succession(bucket, name, catalog.head_of(bucket, name) or head, step)

        def growth() -> e.Growth:
            packet = held.staged.size if held else 0, serial, 7
            return e.Growth(writer, packet, time_ns, pick(None, None, upload), pick([], known[:1]))

        place = (held.lease.bucket, held.lease.name.encode()) if held else (bucket, name)
        file_lease = FileLease(bucket, name.decode(), "holder", user, pick(True, False), 1, time_ns, time_ns, 20, 50)
        changes = [
            BucketChange(owner=user),
            BucketChange(grants={user: pick("read", None)}),
            BucketChange(quota_objects=pick(None, 2), lifecycle=lifecycle),
        ]
        makers: dict[type, Callable[[], tuple]] = {
            e.CreateBucket: lambda: (bucket, time_ns, BucketSettings(pick("admin", user), lifecycle=lifecycle)),
            e.ChangeBucket: lambda: (bucket, pick(*changes)),
            e.DeleteBucket: lambda: (bucket,),
            e.AddUser: lambda: (User(user, time_ns),),
            e.ChangeUser: lambda: (user, {"quota_bytes": pick(None, 1 << 41)}),
            e.RemoveUser: lambda: (user,),
            e.AddKey: lambda: (
                NewKey(new(self._keys, f"K\0{serial}"), user, pick(True, False), pick(1, 60), secret_key="s"),
                *pick((), (key, 10)),
            ),
            e.RevokeKey: lambda: (key,),
            e.PutName: lambda: (*put(pick(None, None, upload)), pick(False, True)),
            e.DeleteName: lambda: (bucket, name, pick(None, None, head), time_ns, pick(False, True)),
            e.ExpireName: lambda: (bucket, name, head, time_ns),
            e.LabelName: lambda: (bucket, name, time_ns, acl, tags),
            e.PutSize: lambda: (
                *(bucket, name, head, "small", self._address()),
                *(pick(None, catalog.sizes_of(bucket, name).get("small")), pick(False, False, True)),
            ),
            e.ReleaseRival: lambda: (bucket, name, pick(head, known[0]), known),
            e.TakeLease: lambda: (Held(file_lease, pick("a", "b"), b"staged%d" % serial),),
            e.RenewLease: lambda: (writer, time_ns),
            e.PauseLeases: lambda: ([writer, 2], pick(0, 30)),
            e.EndLease: lambda: (writer, pick(0, time_ns, time_ns)),
            e.AppendPacket: lambda: (growth(), succession(*place, place)),
            e.StagePacket: lambda: (growth(), Body(serial, b"manifest", b"tail", b"crcs")),
            e.MoveNames: lambda: (
                [succession(*pick(place, *self._places()), (bucket, name))],
                *(pick(upload, *sorted(catalog.uploads_silent_since(100))), time_ns, pick(None, None, (name, b"new"))),
            ),
            e.PutToken: lambda: (Token(upload, key, user, "", 0, pick(30, 200)), time_ns, pick(True, False)),
            e.DropToken: lambda: (upload,),
            e.ClaimPieces: lambda: (upload, [self._address() for _ in range(pick(0, 2))], time_ns, pick(True, False)),
            e.AdoptPieces: lambda: (b"adopted%d" % serial, known),
            e.AbortUpload: lambda: (upload,),
            e.ForgetReleased: lambda: (known,),
            e.BeginMultipart: lambda: (
                Multipart(new(self._multiparts, b"m%d" % serial), bucket, name, time_ns, user, Attributes()),
            ),
            e.PutPart: lambda: (multipart, part(), self._address(), b"manifest%d" % serial),
            e.CompleteMultipart: completion,
            e.AbortMultipart: lambda: (multipart,),
            e.ForgetCompletions: lambda: (time_ns,),
            e.AddVolume: lambda: (volume, time_ns, pick(False, True)),
            e.DropVolume: lambda: (volume,),
            e.MarkVerified: lambda: (volume, time_ns),
            e.RaiseKeyFloor: lambda: (volume, pick(1, 3, 6)),
            e.SetPolicy: lambda: (Policy(bytes_per_s=serial),),
            e.QueueTask: lambda: (Task(*task),),
            e.UpdateTask: lambda: (Task(*task, pick("running", "done")),),
            e.SwapLease: lambda: (pick(lease, Lease()), Lease("gateway", epoch=pick(1, 2), renewals=serial)),
            e.PutRecord: lambda: (pick(Placement(volume, 1, (1, 2)), DiskRecord(9, 1, "/disk")),),
            e.ChangeRecord: lambda: pick((volume, {"is_full": True}), (0, {"copies": fence})),
            e.DropRecord: lambda: (pick(volume, 9),),
            e.RaiseFence: lambda: (volume, fence),
            e.ChangeMembers: lambda: (*pick((volume, fence), *self._fences()), (2, 3), (1,)),
            e.DeclareIntent: lambda: (serial, time_ns),
            e.WithdrawIntent: lambda: (pick(0, *catalog.cluster.intents()),),
            e.BeginLineage: lambda: (time_ns,),
            e.RecordCheckpoint: lambda: (
                CheckpointMark(pick(1, *[catalog.cluster.mode().lineage] * 3), pick(1, serial), time_ns),
            ),
            e.BeginRestore: lambda: (),
            e.SwapFollowing: lambda: (
                *(pick(None, *[catalog.cluster.following()] * 3), pick(None, Following(b"source", serial, (1, 2)))),
                pick(None, {volume: Tail(1, serial)}, {volume: Tail(2, serial, 3, 4)}),
            ),
            e.DeferDeletes: lambda: (volume, [1, serial]),
            e.ForgetDeferred: lambda: (pick(0, 1, 2),),
            e.InheritPhotoSizes: lambda: (pick({}, catalog.cluster.mode().delivery.photo_sizes), {"tile": serial}),
            e.Led: lambda: (pick(lease.epoch, 1), self._edit()),
            e.Audited: lambda: (AuditEntry(time_ns, user, key, "act", name.decode(), "\1\2"), pick(None, self._edit())),
        }
        return makers[kind]()

    def _places(self) -> list[tuple[str, bytes]]:
        return [(bucket, name) for bucket in BUCKETS for name in NAMES if self._catalog.head_of(bucket, name)]

    def _fences(self) -> list[tuple[int, int]]:
        records = (record for _, _, record in self._catalog.cluster.map_from(0))
        return [(record.id, record.fence) for record in records if isinstance(record, Placement)]

    def answers(self, catalog: Catalog) -> dict[tuple, object]:
        accounts, multiparts, cluster, leases = catalog.accounts, catalog.multiparts, catalog.cluster, catalog.leases
        questions = [
            *zip([catalog.buckets, catalog.volume_ids, catalog.verified_ns, catalog.policy, catalog.tasks]),
            *zip([catalog.last_edit_number, catalog.checkpoint, catalog.integrity_problems, accounts.users]),
            *zip([cluster.lease, cluster.intents, cluster.following, cluster.tails, catalog.closed_volume_ids]),
            (lambda: catalog.tasks(unfinished_only=True),),
            (catalog.buckets, "a\0", 2),
            (catalog.buckets, "a\1"),
            (lambda: list(cluster.deferred(cluster.last_deferred())),),
            (catalog.expired, 100),
            (catalog.released, b"", 10_000),
            (catalog.released, self._addresses[-1], 3),
            (catalog.uploads_silent_since, 50),
            (catalog.edits_after, max(0, catalog.last_edit_number() - 60), 50),
            (catalog.has_volume, 1 << 63),
            (accounts.keys, 50),
            (accounts.audit, None, 1000),
            (accounts.audit, 5, 2),
            (multiparts.has_completions_before, 50),
            (cluster.map_from, 3),
            (leases.after, 0, 100),
            (leases.past_the_hard_limit, 100, 3),
            *itertools.product([leases.with_fence], range(0, 60, 3)),
            *itertools.product([leases.on_name], BUCKETS, NAMES),
            *itertools.product([leases.between], BUCKETS, [b"a"], [b"\xff"]),
            *itertools.product([accounts.token], UPLOADS, [50]),
            *itertools.product([catalog.has_volume, catalog.key_floor], VOLUMES),
            *itertools.product([catalog.is_released, catalog.has_piece], self._addresses[-10:]),
            *itertools.product([catalog.pieces_of], UPLOADS),
            *itertools.product([accounts.key_and_user], self._keys[-4:]),
            *itertools.product([catalog.check_bucket, catalog.bucket_settings, catalog.allowances], BUCKETS),
            *itertools.product([catalog.find, catalog.head_of], BUCKETS, NAMES[:2]),
            *itertools.product([catalog.find_many, catalog.heads_of], BUCKETS, [(*NAMES, b"a", b"\xff"), ()]),
            *itertools.product([catalog.rows_between, catalog.entries_between], BUCKETS, [b"", b"a\0"], [b"\xff"], [4]),
            *itertools.product([multiparts.unfinished], BUCKETS, [(b"", b""), (b"a", b"m5")], [b"\xff"], [5]),
        ]
        questions += [(catalog.owner_of, each) for each in self._origins[-5:]]
        for multipart in self._multiparts[-4:]:
            questions += [(multiparts.parts, multipart), (multiparts.parts, multipart, 1, 1)]
            questions += [(multiparts.manifest, multipart, part) for part in multiparts.parts(multipart)]
        for bucket in BUCKETS:
            for each in multiparts.unfinished(bucket, (b"", b""), b"\xff", 1):
                questions += [(multiparts.find, bucket, each.name, each.id), (multiparts.find, "no", b"", each.id)]
        return {(at, ask.__name__, *values): _answer(ask, values) for at, (ask, *values) in enumerate(questions)}


def _answer(ask: Callable[..., object], values: list) -> object:
    try:
        answer = ask(*values)
    except Error as error:
        return comparable(error)
    if ask.__name__ in ("expired", "uploads_silent_since"):  # They promise no order.
        return sorted(answer)
    return list(answer.items()) if ask.__name__ == "buckets" else answer


def comparable(outcome: list[bytes] | Error) -> object:
    return (type(outcome), outcome.code, str(outcome)) if isinstance(outcome, Error) else sorted(outcome)
