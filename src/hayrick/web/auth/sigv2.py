"""AWS Signature Version 2, with which boto3 still presigns by default."""

import hmac
from base64 import b64encode

from hayrick.errors import Denied
from hayrick.web.auth.query import Query
from hayrick.web.auth.refusals import check_clock, expired, no_date, refuse_unsigned
from hayrick.web.conditions import time_of
from hayrick.web.messages import Headers

# Only these parameters are signed.
_SUBRESOURCES = frozenset(
    """accelerate acl analytics cors delete inventory lifecycle location logging metrics notification object-lock
    partNumber policy replication requestPayment response-cache-control response-content-disposition
    response-content-encoding response-content-language response-content-type response-expires restore select
    select-type storageClass tagging torrent uploadId uploads versionId versioning versions website""".split()
)


def checked_dates(query: Query, headers: Headers, now_s: int) -> list[bytes]:
    """What may stand on the signed text's line for the date."""
    if "AWSAccessKeyId" in query.credentials:
        expires = query.credentials.get("Expires", "")
        if not (expires.isascii() and expires.isdigit() and len(expires) < 20):
            raise Denied("A presigned URL needs Expires, in seconds since 1970.")
        if now_s > int(expires):
            raise expired()
        return [expires.encode()]
    date = headers.get(b"date", b"")
    if (signed_s := time_of(headers.get(b"x-amz-date", date))) is None:
        raise no_date()
    check_clock(signed_s, now_s)
    return [b"", date] if b"x-amz-date" in headers else [date]


def matches(
    secret: bytes, signature: bytes, method: bytes, date: bytes, path: bytes, query: Query, headers: Headers
) -> bool:
    """`path` starts with the bucket, even if the request named it in the host."""
    refuse_unsigned(headers, (b"x-hayrick-",))
    lines = [method, headers.get(b"content-md5", b""), headers.get(b"content-type", b""), date]
    lines += [
        b"%b:%b" % (name, value)
        for name, value in sorted((headers | query.headers).items())
        if name.startswith(b"x-amz-") and name != b"x-amz-cf-id"
    ]
    if names := sorted(_SUBRESOURCES & query.parameters.keys()):
        shown = (f"{name}={value}" if (value := query.parameters[name]) else name for name in names)
        path += b"?" + "&".join(shown).encode()
    return signs(secret, b"\n".join([*lines, path]), signature)


def signs(secret: bytes, text: bytes, signature: bytes) -> bool:
    return hmac.compare_digest(b64encode(hmac.digest(secret, text, "sha1")), signature)
