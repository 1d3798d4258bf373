"""Refuses the headers of features that Hayrick lacks. Ignoring one could store plain what was to be encrypted."""

from collections.abc import Set

from hayrick import wire
from hayrick.errors import Invalid, Unsupported
from hayrick.web.messages import Headers

_METADATA_PREFIX = wire.METADATA_PREFIX.encode()
_ANYWHERE = frozenset(
    b"x-amz-" + name
    for name in b"""api-version bypass-governance-retention cf-id checksum-mode content-sha256 date
    expected-bucket-owner optional-object-attributes request-payer te transition-default-minimum-object-size
    user-agent""".split()
)
_VALUES_THAT_CHANGE_NOTHING = {
    b"x-amz-storage-class": (b"standard",),
    b"x-amz-object-annotation-directive": (b"copy", b"exclude"),
    b"x-amz-bucket-namespace": (b"global",),
    b"x-amz-server-side-encryption-bucket-key-enabled": (b"false",),
    b"x-amz-object-lock-event-hold": (b"off",),
    b"x-amz-bucket-object-lock-enabled": (b"false",),
    b"x-amz-object-lock-legal-hold": (b"off",),
    b"x-amz-object-ownership": (b"bucketownerpreferred", b"objectwriter"),
}


def refuse_other_headers(headers: Headers, known: Set[bytes]) -> None:
    """`known` may have the prefix of metadata, which stands for all of it."""
    for name, value in headers.items():
        if not name.startswith(b"x-amz-") or name in known or name in _ANYWHERE:
            continue
        if name.startswith(_METADATA_PREFIX) and _METADATA_PREFIX in known:
            continue
        if name == b"x-amz-security-token":
            raise Invalid("Hayrick's keys have no session token. Unset AWS_SESSION_TOKEN.", "InvalidToken")
        if (harmless := _VALUES_THAT_CHANGE_NOTHING.get(name)) is None:
            raise Unsupported(f"The header {name.decode()!r} is not supported here.")
        if value and value.lower() not in harmless:
            raise Unsupported(f"{name.decode()}: {value.decode(errors='replace')!r} is not supported.")
