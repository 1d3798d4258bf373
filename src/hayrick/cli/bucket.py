"""The `hayrick bucket …` commands that make, list and delete buckets, and set their times to live."""

from typing import Annotated

from cyclopts import Parameter

from hayrick import BucketInfo
from hayrick.cli.arguments import BucketName, argument
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.ls import ls
from hayrick.cli.quotas import bytes_used, objects_used
from hayrick.cli.terminal import say, say_json, say_table
from hayrick.model import check_bucket_name
from hayrick.units import format_duration


def list_(*, long: Annotated[bool, Parameter(alias="-l")] = False, json: bool = False, at: At = DEFAULT_AT) -> None:
    """List the buckets.

    Example: `hayrick bucket list`

    Args:
        long: With their owners, usage and quotas. This needs an administrator.
        json: As a JSON array.
    """
    if not long:
        ls(json=json, at=at)
        return
    with open_store(at) as store:
        buckets = store.admin.buckets()
    if json:
        say_json(buckets)
    else:
        say_table([("Bucket", "Owner", "Bytes", "Objects", "Public", "ACL"), *map(_row, buckets)])


def _row(bucket: BucketInfo) -> tuple[str, ...]:
    public = "on" if bucket.public else "off"
    return bucket.name, bucket.owner, bytes_used(bucket), objects_used(bucket), public, bucket.acl


def create(name: BucketName, /, *, at: At = DEFAULT_AT) -> None:
    """Create a bucket, unless it exists.

    Example: `hayrick bucket create photos`

    Args:
        name: 3 to 63 lower-case letters, digits, dots and hyphens.
    """
    check_bucket_name(name)
    with open_store(at, create=True) as store:
        store.bucket(name, create=True)


def delete(name: BucketName, /, *, at: At = DEFAULT_AT) -> None:
    """Delete an empty bucket.

    Example: `hayrick bucket delete photos`

    Args:
        name: The bucket. `hayrick rm -r BUCKET` empties it.
    """
    with open_store(at) as store:
        store.delete_bucket(name)


def ttl(
    name: BucketName, duration: Annotated[str | None, argument("DURATION")] = None, /, *, at: At = DEFAULT_AT
) -> None:
    """Show or set the time to live of objects that are put without one.

    Objects that are stored already keep the expiry they have.

    Example: `hayrick bucket ttl thumbnails 30d`

    Args:
        name: The bucket.
        duration: Like 12h or 30d, or never.
    """
    with open_store(at) as store:
        bucket = store.bucket(name)
        if duration is not None:
            bucket.set_ttl(duration)
        life = bucket.ttl()
    say(
        f"New objects in {name} "
        + (f"expire after {format_duration(life.total_seconds())}." if life else "never expire.")
    )
