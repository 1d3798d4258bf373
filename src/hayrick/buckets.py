"""What can be set on a bucket, and on an object apart from its bytes."""

from typing import Literal, get_args

from msgspec import UNSET, Struct, UnsetType

from hayrick.accounts import ADMINISTRATOR, Amount
from hayrick.errors import Invalid
from hayrick.model import DAY_NS

Acl = Literal["private", "public-read", "public-read-write", "authenticated-read"]
Level = Literal["read", "write", "own"]  # Each includes those before it.
Tags = dict[str, str]

ACLS: tuple[Acl, ...] = get_args(Acl)
LEVELS: tuple[Level, ...] = get_args(Level)

_NOT_IN_XML = "\ufffe\uffff"
_TAG_KEY_CHARACTERS_MAX, _TAG_VALUE_CHARACTERS_MAX = 128, 256


class CorsRule(Struct, frozen=True):
    origins: list[str]
    methods: list[str]
    headers: list[str] = []
    exposed: list[str] = []
    max_age_s: int | None = None
    id: str | None = None


class LifecycleRule(Struct, frozen=True):
    """One that is enabled."""

    id: str
    prefix: str = ""
    tags: Tags = {}
    size_above: int = -1
    size_below: int | None = None
    expire_days: int | None = None
    expire_at_ns: int | None = None
    abort_days: int | None = None

    def expiry_ns(self, name: str, size: int, tags: Tags, stored_ns: int) -> int | None:
        fits = self.size_above < size and (self.size_below is None or size < self.size_below)
        if not (fits and name.startswith(self.prefix) and self.tags.items() <= tags.items()):
            return None
        return _midnight_after(stored_ns, self.expire_days) if self.expire_days else self.expire_at_ns

    def abort_ns(self, name: str, created_ns: int) -> int | None:
        if self.abort_days and name.startswith(self.prefix):
            return _midnight_after(created_ns, self.abort_days)
        return None


class Lifecycle(Struct, frozen=True):
    rules: list[LifecycleRule] = []
    document: str = ""  # The rules as they were given, disabled ones too: tools compare what comes back.

    def expiry(self, name: str, size: int, tags: Tags, stored_ns: int) -> tuple[int, str] | None:
        """The earliest time that a rule gives, and that rule's id."""
        times = ((rule.expiry_ns(name, size, tags, stored_ns), rule.id) for rule in self.rules)
        return min(((time_ns, id_) for time_ns, id_ in times if time_ns is not None), default=None)

    def abort(self, name: str, created_ns: int) -> tuple[int, str] | None:
        times = ((rule.abort_ns(name, created_ns), rule.id) for rule in self.rules)
        return min(((time_ns, id_) for time_ns, id_ in times if time_ns is not None), default=None)


class BucketSettings(Struct, frozen=True, omit_defaults=True):
    owner: str = ADMINISTRATOR.user.name
    grants: dict[str, Level] = {}
    acl: Acl = "private"
    public: bool = False  # Anyone may read its objects, though not list them.
    ttl_ns: int = 0
    quota_bytes: int | None = None
    quota_objects: int | None = None
    region: str = ""
    tags: Tags = {}
    cors: list[CorsRule] = []
    lifecycle: Lifecycle | None = None

    def level_of(self, user: str) -> Level | None:
        return "own" if user == self.owner else self.grants.get(user)


class BucketChange(Struct, frozen=True, forbid_unknown_fields=True):
    """Fields of the settings to replace. `grants` are merged, and None takes one away."""

    owner: str | UnsetType = UNSET
    grants: dict[str, Level | None] | UnsetType = UNSET
    acl: Acl | UnsetType = UNSET
    public: bool | UnsetType = UNSET
    ttl_ns: Amount | UnsetType = UNSET
    quota_bytes: Amount | UnsetType | None = UNSET
    quota_objects: Amount | UnsetType | None = UNSET
    tags: Tags | UnsetType = UNSET
    cors: list[CorsRule] | UnsetType = UNSET
    lifecycle: Lifecycle | UnsetType | None = UNSET


def given_fields(change: Struct) -> dict[str, object]:
    return {field: value for field in change.__struct_fields__ if (value := getattr(change, field)) is not UNSET}


def checked_tags(pairs: list[tuple[str, str]], count_max: int) -> Tags:
    tags = dict(pairs)
    if len(pairs) > count_max:
        raise Invalid(f"The limit is {count_max} tags.", "InvalidTag")
    if len(tags) < len(pairs):
        raise Invalid("Two tags have the same key.", "InvalidTag")
    for key, value in pairs:
        if not 0 < len(key) <= _TAG_KEY_CHARACTERS_MAX or len(value) > _TAG_VALUE_CHARACTERS_MAX:
            limits = f"1 to {_TAG_KEY_CHARACTERS_MAX} characters, and its value up to {_TAG_VALUE_CHARACTERS_MAX}"
            raise Invalid(f"A tag's key has {limits}.", "InvalidTag")
        if key.startswith("aws:") or any(each < " " or each in _NOT_IN_XML for each in key + value):
            raise Invalid("A tag cannot have control characters, nor a key that starts with aws:.", "InvalidTag")
    return tags


def _midnight_after(time_ns: int, days: int) -> int:
    """S3 adds the days and goes on to the next midnight, UTC."""
    return (time_ns // DAY_NS + days + 1) * DAY_NS
