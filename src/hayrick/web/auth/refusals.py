"""What both versions of the signature refuse, and in which words."""

from collections.abc import Iterable

from hayrick.errors import Denied
from hayrick.limits import CLOCK_SKEW_S_MAX


def wrong_signature() -> Denied:
    return Denied(
        "The signature does not match. Check the secret key, and that no proxy changes the Host header or the path.",
        "SignatureDoesNotMatch",
    )


def check_clock(signed_s: int, now_s: int) -> None:
    if abs(signed_s - now_s) > CLOCK_SKEW_S_MAX:
        raise Denied(
            f"The request's time is {abs(signed_s - now_s)} s from the server's; the limit is {CLOCK_SKEW_S_MAX} s.",
            "RequestTimeTooSkewed",
        )


def expired() -> Denied:
    return Denied("Request has expired.")


def no_date() -> Denied:
    return Denied("A signed request needs a valid x-amz-date or Date header.")


def refuse_unsigned(names: Iterable[bytes], prefixes: tuple[bytes, ...]) -> None:
    """Or whoever holds a presigned URL could add an ACL, an expiry, or a source to copy."""
    for name in names:
        if name.startswith(prefixes):
            raise Denied(f"The header {name.decode()} is present but not signed.")
