"""`hayrick user …`."""

from typing import Annotated, cast

from cyclopts import Parameter

from hayrick import UserInfo
from hayrick.accounts import user_name
from hayrick.cli.arguments import Count, Size, UserName
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.key import say_new_key
from hayrick.cli.quotas import bytes_used, given_quotas, objects_used
from hayrick.cli.terminal import say_json, say_table
from hayrick.client.orders import UserFields
from hayrick.errors import Error, Invalid


def add(
    name: UserName,
    /,
    *,
    admin: bool = False,
    blobs: bool = False,
    create_buckets: bool = False,
    quota_bytes: Size = None,
    quota_objects: Count = None,
    json: bool = False,
    at: At = DEFAULT_AT,
) -> None:
    """Add a user, and print a first key.

    Without flags the user can do nothing until `hayrick bucket grant` gives access to a bucket.

    Example: `hayrick user add alice --create-buckets --quota-bytes 50GiB`

    Args:
        name: Up to 64 letters, digits and . _ @ + -. Letter case does not count.
        admin: May do everything.
        blobs: May store, replace and delete blobs by id.
        create_buckets: May create buckets, and then owns them.
        quota_bytes: The most that the user's buckets may hold in all, like 50GiB.
        quota_objects: The most objects that they may hold in all.
        json: The key as JSON.
    """
    name, fields = user_name(name), _given(admin, blobs, create_buckets, quota_bytes, quota_objects)
    with open_store(at, create=True) as store:
        store.admin.add_user(name, **fields)
        try:
            key = store.admin.add_key(name)
        except Error as error:
            raise Error(f"{error} The user was added; get a key with `hayrick key add {name}`.") from error
    say_new_key(key, json=json)


def list_(*, json: bool = False, at: At = DEFAULT_AT) -> None:
    """List the users, with their rights, what their buckets hold, and their grants.

    Example: `hayrick user list`

    Args:
        json: As a JSON array.
    """
    with open_store(at) as store:
        users = store.admin.users()
    if json:
        say_json(users)
    else:
        _say_users(users)


def set_(
    name: UserName,
    /,
    *,
    admin: Annotated[bool | None, Parameter(negative="--no-admin")] = None,
    blobs: Annotated[bool | None, Parameter(negative="--no-blobs")] = None,
    create_buckets: Annotated[bool | None, Parameter(negative="--no-create-buckets")] = None,
    quota_bytes: Size = None,
    quota_objects: Count = None,
    at: At = DEFAULT_AT,
) -> None:
    """Change a user's rights or quotas. What is not given stays as it is.

    Example: `hayrick user set alice --no-create-buckets --quota-bytes unlimited`

    Args:
        name: The user.
        admin: Whether the user may do everything.
        blobs: Whether the user may store, replace and delete blobs by id.
        create_buckets: Whether the user may create buckets.
        quota_bytes: The most that the user's buckets may hold in all, or unlimited.
        quota_objects: The most objects that they may hold in all, or unlimited.
    """
    if not (fields := _given(admin, blobs, create_buckets, quota_bytes, quota_objects)):
        raise Invalid("Give a flag that says what to change, such as --quota-bytes 50GiB or --no-admin.")
    with open_store(at) as store:
        _say_users([store.admin.change_user(name, **fields)])


def remove(name: UserName, /, *, at: At = DEFAULT_AT) -> None:
    """Remove a user who owns no bucket, with all of the user's keys and grants.

    Example: `hayrick user remove alice`

    Args:
        name: The user.
    """
    with open_store(at) as store:
        store.admin.remove_user(name)


def _given(
    admin: bool | None, blobs: bool | None, create_buckets: bool | None, size: str | None, count: str | None
) -> UserFields:
    fields = cast(UserFields, given_quotas(size, count))
    if admin is not None:
        fields["is_admin"] = admin
    if blobs is not None:
        fields["uses_blobs"] = blobs
    if create_buckets is not None:
        fields["creates_buckets"] = create_buckets
    return fields


def _say_users(users: list[UserInfo]) -> None:
    say_table([("User", "Rights", "Bytes", "Objects", "Buckets"), *map(_row, users)])


def _row(user: UserInfo) -> tuple[str, ...]:
    held = {"admin": user.is_admin, "blobs": user.uses_blobs, "create-buckets": user.creates_buckets}
    rights = ", ".join(right for right, has_it in held.items() if has_it)
    buckets = ", ".join(f"{bucket} ({level})" for bucket, level in user.buckets.items())
    return user.name, rights or "-", bytes_used(user), objects_used(user), buckets or "-"
