"""Keys and buckets' settings, held in memory for the checks that every request needs."""

from typing import NamedTuple

from hayrick.accounts import NOBODY, Caller
from hayrick.buckets import BucketSettings
from hayrick.catalog.catalog import Catalog
from hayrick.errors import Denied
from hayrick.host import Host
from hayrick.objects.rights import Right, is_allowed


class Credential(NamedTuple):
    secret: bytes
    caller: Caller
    expires_ns: int = 0


class _Known(NamedTuple):
    version: int | None
    keys: dict[str, Credential]
    buckets: dict[str, BucketSettings]


class Access:
    """A change that was acknowledged holds for the next request in every process."""

    def __init__(self, host: Host, catalog: Catalog) -> None:
        self._now_ns = host.now_ns
        self._catalog = catalog
        self._settings_version = catalog.settings_version
        self.forget()

    def forget(self, version: int | None = None) -> _Known:
        """Also a chore, for a change whose process died before it could tell the others."""
        known = self._known = _Known(version, {}, {})
        return known

    def credential(self, access_key: str) -> Credential | None:
        known = self._known
        if known.version != (version := self._settings_version()):
            known = self.forget(version)
        if (credential := known.keys.get(access_key)) is None:
            if (found := self._catalog.accounts.key_and_user(access_key)) is None:
                return None
            key, user = found
            credential = Credential(key.secret_key.encode(), Caller(user, access_key, key.read_only), key.expires_ns)
            known.keys[access_key] = credential
        return None if credential.expires_ns and credential.expires_ns <= self._now_ns() else credential

    def settings(self, bucket: str) -> BucketSettings:
        known = self._known
        if known.version != (version := self._settings_version()):
            known = self.forget(version)
        if (settings := known.buckets.get(bucket)) is None:
            settings = known.buckets[bucket] = self._catalog.bucket_settings(bucket)
        return settings

    def authorise(self, caller: Caller, right: Right, bucket: str | None = None) -> None:
        """Raises Denied, or NotFound for a missing bucket."""
        if not is_allowed(caller, right, None if bucket is None else self.settings(bucket)):
            raise refusal(caller, right, bucket)

    def check_owner(self, caller: Caller, bucket: str, expected: str) -> None:
        """To a stranger, a wrong guess reads like a refused read."""
        settings = self.settings(bucket)
        if expected != settings.owner:
            if not is_allowed(caller, "inspect", settings):
                raise refusal(caller, "read", bucket)
            raise Denied(f"The owner of the bucket {bucket!r} is not the expected one.")


def refusal(caller: Caller, right: Right, bucket: str | None) -> Denied:
    if caller is NOBODY:
        return Denied("This needs the access key and the secret key, by a signature or by Basic authentication.")
    who = f"{'A read-only key of the' if caller.read_only else 'The'} user {caller.user.name!r}"
    return Denied(f"{who} lacks the right to {right}" + (f" in the bucket {bucket!r}." if bucket else "."))
