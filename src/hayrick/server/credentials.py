"""The administrator's keys and the cluster secret: from the environment, or generated once and kept in the folder."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values

from hayrick.accounts import new_key_pair
from hayrick.errors import Invalid
from hayrick.host.disk import Disk
from hayrick.node.hello import SECRET_VARIABLE
from hayrick.wire import ACCESS_KEY_VARIABLE, SECRET_KEY_VARIABLE

_CREDENTIALS_FILE = "credentials.env"
_SECRET_FILE = "cluster.env"


class KeyPair(NamedTuple):
    access_key: str
    secret_key: str


def generate_key_pair() -> KeyPair:
    return KeyPair(*new_key_pair())


def administrator(disk: Disk, folder: Path) -> tuple[KeyPair, str]:
    """The keys, and where a person can find them."""
    if os.environ.get(ACCESS_KEY_VARIABLE) or os.environ.get(SECRET_KEY_VARIABLE):
        return _key_pair(os.environ, "The environment"), f"{ACCESS_KEY_VARIABLE} and {SECRET_KEY_VARIABLE}"
    path = folder / _CREDENTIALS_FILE
    if not path.exists():
        access_key, secret_key = generate_key_pair()
        lines = f"export {ACCESS_KEY_VARIABLE}={access_key}\nexport {SECRET_KEY_VARIABLE}={secret_key}\n"
        disk.publish(path, [lines.encode()], private=True)
    return _key_pair(_read(path), str(path)), str(path)


def check_keys_are_given(folder: Path) -> None:
    """A mirror shows its own to its source, so new ones would not do."""
    if not (os.environ.get(ACCESS_KEY_VARIABLE) or (folder / _CREDENTIALS_FILE).exists()):
        raise Invalid(f"A mirror needs {ACCESS_KEY_VARIABLE} and {SECRET_KEY_VARIABLE} of its source's administrator.")


def given_cluster_secret(*, required: bool = False) -> str | None:
    if not (secret := os.environ.get(SECRET_VARIABLE, "").strip()) and required:
        raise Invalid(
            f"Set {SECRET_VARIABLE} to the cluster's secret. "
            f"If the first gateway was given none, it has made one, in the file {_SECRET_FILE} of its folder."
        )
    return secret or None


def cluster_secret(disk: Disk, folder: Path, *, may_generate: bool) -> tuple[str, str]:
    """The secret, and where a person can find it."""
    path = folder / _SECRET_FILE
    if secret := given_cluster_secret(required=not (may_generate or path.exists())):
        return secret, SECRET_VARIABLE
    if not path.exists():
        disk.publish(path, [f"export {SECRET_VARIABLE}={secrets.token_urlsafe(32)}\n".encode()], private=True)
    if not (secret := (_read(path).get(SECRET_VARIABLE) or "").strip()):
        raise Invalid(f"{path} must set {SECRET_VARIABLE}.")
    return secret, str(path)


def _read(path: Path) -> Mapping[str, str | None]:
    try:
        return dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8, or remove it to get new keys.") from None


def _key_pair(values: Mapping[str, str | None], source: str) -> KeyPair:
    pair = KeyPair(*((values.get(name) or "").strip() for name in (ACCESS_KEY_VARIABLE, SECRET_KEY_VARIABLE)))
    if not all(pair):
        raise Invalid(f"{source} must set both {ACCESS_KEY_VARIABLE} and {SECRET_KEY_VARIABLE}.")
    if ":" in pair.access_key or not "".join(pair).isprintable():
        raise Invalid(f"{source} must have keys of printable text, and no colon in the access key.")
    return pair
