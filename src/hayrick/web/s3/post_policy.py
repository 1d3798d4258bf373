"""The signed policy of a form: until when it holds, and what its fields and its file may be."""

import re
from base64 import b64decode
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from hayrick.errors import Denied, Invalid
from hayrick.model import SECOND_NS

ANY_SIZE = range(1 << 63)

_NEED_NO_CONDITION = ("policy", "x-amz-signature", "signature", "awsaccesskeyid")

# S3 allows two escapes that JSON lacks, and a comma before a closing bracket.
_STRING_OR_LAST_COMMA = re.compile(rb'("(?:[^"\\]|\\.)*"?)|,(?=\s*[]}])', re.DOTALL)
_ESCAPE = re.compile(rb"\\.")
_IN_JSON = {rb"\$": b"$", rb"\v": rb"\u000b"}


class _Policy(msgspec.Struct, forbid_unknown_fields=True):
    expiration: str
    conditions: list[dict[str, str | int] | tuple[str, str | int, str | int]]


def allowed_sizes(fields: Mapping[str, str], now_ns: int) -> range:
    """Raises unless the fields, with the bucket among them, meet their policy."""
    try:
        policy = msgspec.json.decode(_as_json(b64decode(fields["policy"])), type=_Policy)
        expiry = datetime.fromisoformat(policy.expiration)
        expiry_s = expiry.replace(tzinfo=expiry.tzinfo or UTC).timestamp()
    except (ValueError, RecursionError) as error:
        raise _malformed(str(error)) from None
    if now_ns > expiry_s * SECOND_NS:
        raise _refusal("it has expired")
    sizes, covered = ANY_SIZE, set(_NEED_NO_CONDITION)
    for condition in policy.conditions:
        if not condition:
            raise _malformed("a condition is empty")
        tests = (
            [("eq", f"${name}", value) for name, value in condition.items()]
            if isinstance(condition, dict)
            else [condition]
        )
        for test, subject, value in tests:
            if test.lower() == "content-length-range":
                sizes = range(max(sizes.start, _size(subject)), min(sizes.stop, _size(value) + 1))
            else:
                covered.add(_checked_field(fields, test.lower(), str(subject).lower(), str(value)))
    if extra := [name for name in fields if name not in covered and not name.startswith("x-ignore-")]:
        raise _refusal(f"it has no condition for the field {extra[0]!r}")
    return sizes


def _as_json(policy: bytes) -> bytes:
    policy = _STRING_OR_LAST_COMMA.sub(rb"\1", policy)
    return _ESCAPE.sub(lambda escape: _IN_JSON.get(escape[0], escape[0]), policy)


def _checked_field(fields: Mapping[str, str], test: str, subject: str, wanted: str) -> str:
    if test not in ("eq", "starts-with") or not subject.startswith("$"):
        raise _malformed("a condition is eq or starts-with on a $field, or content-length-range")
    name = subject[1:]
    value = fields.get(name, "")
    # Of several types, a browser takes the last.
    values = [each.strip() for each in value.split(",")] if name == "content-type" else [value]
    if not (value == wanted if test == "eq" else all(each.startswith(wanted) for each in values)):
        raise _refusal(f"the condition {[test, subject, wanted]} failed")
    return name


def _size(bound: str | int) -> int:
    if not (str(bound).isascii() and str(bound).isdigit() and len(str(bound)) < 30):
        raise _malformed("content-length-range takes two whole numbers")
    return int(bound)


def _malformed(why: str) -> Invalid:
    return Invalid(f"The form's policy is malformed: {why}.", "InvalidPolicyDocument")


def _refusal(why: str) -> Denied:
    return Denied(f"Invalid according to Policy: {why}.")
