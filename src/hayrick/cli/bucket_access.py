"""The `hayrick bucket …` commands about who may use a bucket, and how much."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from hayrick import BucketInfo
from hayrick.buckets import ACLS, LEVELS, Level
from hayrick.cli.arguments import BucketName, Count, Size, UserName, argument
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.quotas import bytes_used, given_quotas, objects_used
from hayrick.cli.terminal import local_time, say_json, say_table
from hayrick.errors import Invalid

T = TypeVar("T")

_LEVELS: dict[str, Level | None] = {level: level for level in LEVELS}
_LEVELS["none"] = None
_SWITCH = {"on": True, "off": False, "yes": True, "no": False, "true": True, "false": False}


def show(name: BucketName, /, *, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Show who may use a bucket, what it holds, and its quotas.

    Example: `hayrick bucket show photos`

    Args:
        name: The bucket.
        json: As JSON.
    """
    with open_store(at) as store:
        bucket = store.admin.bucket(name)
    if json:
        say_json(bucket)
    else:
        _say_bucket(bucket)


def grant(
    name: BucketName, user: UserName, level: Annotated[str, argument("LEVEL")], /, *, at: At = DEFAULT_AT
) -> None:
    """Set what a user may do in a bucket.

    Example: `hayrick bucket grant photos alice write`

    Args:
        name: The bucket.
        user: The user.
        level: read to get and list, write to put and delete too, own to change or delete the bucket too, or none.
    """
    chosen = _choice(level, _LEVELS)
    with open_store(at) as store:
        _say_bucket(store.admin.grant(name, user, chosen))


def public(name: BucketName, switch: Annotated[str, argument("ON|OFF")], /, *, at: At = DEFAULT_AT) -> None:
    """Let anyone read a bucket's objects without a key, though not list them.

    Example: `hayrick bucket public photos on`

    Args:
        name: The bucket.
        switch: on or off. Off leaves ACLs as they are.
    """
    chosen = _choice(switch, _SWITCH)
    with open_store(at) as store:
        _say_bucket(store.admin.change_bucket(name, public=chosen))


def acl(name: BucketName, canned: Annotated[str, argument("ACL")], /, *, at: At = DEFAULT_AT) -> None:
    """Set a bucket's S3 ACL, which lets others list it, or write to it.

    Example: `hayrick bucket acl photos private`

    Args:
        name: The bucket.
        canned: private, public-read, public-read-write or authenticated-read.
    """
    chosen = _choice(canned, {each: each for each in ACLS})
    with open_store(at) as store:
        _say_bucket(store.admin.change_bucket(name, acl=chosen))


def quota(name: BucketName, /, *, bytes: Size = None, objects: Count = None, at: At = DEFAULT_AT) -> None:
    """Limit what a bucket may hold. What is not given stays as it is.

    Example: `hayrick bucket quota photos --bytes 4GiB --objects 1,000,000`

    Args:
        name: The bucket.
        bytes: The most that it may hold, or unlimited.
        objects: The most objects that it may hold, or unlimited.
    """
    quotas = given_quotas(bytes, objects)
    with open_store(at) as store:
        _say_bucket(store.admin.change_bucket(name, **quotas) if quotas else store.admin.bucket(name))


def owner(name: BucketName, user: UserName, /, *, at: At = DEFAULT_AT) -> None:
    """Give a bucket to a user, against whose quotas it then counts.

    Example: `hayrick bucket owner photos alice`

    Args:
        name: The bucket.
        user: The new owner.
    """
    with open_store(at) as store:
        _say_bucket(store.admin.change_bucket(name, owner=user))


def _choice(text: str, choices: Mapping[str, T]) -> T:
    try:
        return choices[text.strip().lower()]
    except KeyError:
        raise Invalid(f"{text!r} is not one of {', '.join(choices)}.") from None


def _say_bucket(bucket: BucketInfo) -> None:
    rows = [
        ("Bucket", bucket.name),
        ("Created", local_time(bucket.created_ns)),
        ("Owner", bucket.owner),
        ("Grants", ", ".join(f"{user} ({level})" for user, level in sorted(bucket.grants.items())) or "none"),
        ("Public", "on: anyone may read its objects" if bucket.public else "off"),
        ("ACL", bucket.acl),
        ("Bytes", bytes_used(bucket)),
        ("Objects", objects_used(bucket)),
    ]
    say_table(rows)
