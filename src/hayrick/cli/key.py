"""`hayrick key …`."""

from typing import Annotated

from hayrick import Key, NewKey
from hayrick.cli.arguments import Duration, UserName, argument
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.terminal import local_time, say, say_json, say_table
from hayrick.wire import ACCESS_KEY_VARIABLE, SECRET_KEY_VARIABLE

AccessKey = Annotated[str, argument("KEY")]


def add(user: UserName, /, *, read_only: bool = False, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Give a user another key, and print it.

    Example: `hayrick key add alice --read-only`

    Args:
        user: The user.
        read_only: The key can read what the user can, and change nothing.
        json: As JSON.
    """
    with open_store(at) as store:
        say_new_key(store.admin.add_key(user, read_only=read_only), json=json)


def list_(user: Annotated[str | None, argument("USER")] = None, /, *, json: bool = False, at: At = DEFAULT_AT) -> None:
    """List the keys that work, without their secrets.

    Example: `hayrick key list alice`

    Args:
        user: Only this user's.
        json: As a JSON array.
    """
    with open_store(at) as store:
        keys = store.admin.keys(user)
    if json:
        say_json(keys)
    elif keys:
        say_table([("Access key", "User", "Kind", "Created", "Expires"), *map(_row, keys)])
    else:
        say("There are no keys. `hayrick key add USER` makes one.")


def rotate(
    key: AccessKey,
    /,
    *,
    grace: Duration = None,
    json: bool = False,
    at: At = DEFAULT_AT,
) -> None:
    """Replace a key with a new one of the same rights, and print that.

    Example: `hayrick key rotate 5F0C2E9A71B34D68C0AE --grace 1h`

    Args:
        key: The access key to replace.
        grace: How long the old key goes on working. By default, it stops at once.
        json: As JSON.
    """
    with open_store(at) as store:
        say_new_key(store.admin.rotate_key(key, grace=grace), json=json)


def revoke(key: AccessKey, /, *, at: At = DEFAULT_AT) -> None:
    """Stop a key from working, at once.

    Example: `hayrick key revoke 5F0C2E9A71B34D68C0AE`

    Args:
        key: The access key.
    """
    with open_store(at) as store:
        store.admin.revoke_key(key)


def say_new_key(key: NewKey, *, json: bool) -> None:
    """As lines for a shell, which serve Hayrick's own commands and S3 clients alike."""
    if json:
        say_json(key)
        return
    say(f"# A new {'read-only key' if key.read_only else 'key'} for {key.user}. Its secret is shown only this once.")
    say(f"export {ACCESS_KEY_VARIABLE}={key.access_key}")
    say(f"export {SECRET_KEY_VARIABLE}={key.secret_key}")
    say(f"export AWS_ACCESS_KEY_ID={key.access_key}")
    say(f"export AWS_SECRET_ACCESS_KEY={key.secret_key}")


def _row(key: Key) -> tuple[str, ...]:
    expires = local_time(key.expires_ns) if key.expires_ns else "never"
    return key.access_key, key.user, "read-only" if key.read_only else "full", local_time(key.created_ns), expires
