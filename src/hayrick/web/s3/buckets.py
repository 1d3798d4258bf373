"""Creates and deletes buckets, and answers the small questions about them."""

import re

from hayrick.accounts import NOBODY
from hayrick.buckets import BucketSettings
from hayrick.errors import Conflict, Invalid, NotFound
from hayrick.limits import BUCKET_TAGS_MAX
from hayrick.objects.box import Box
from hayrick.objects.rights import is_allowed
from hayrick.web.messages import NO_CONTENT, Response
from hayrick.web.s3.acl import canned_acl
from hayrick.web.s3.call import Call, done
from hayrick.web.s3.tagging import tags_in
from hayrick.web.s3.xml import xml_response
from hayrick.web.s3.xml_reading import allow_only, optional_text, read_xml

_DEFAULT_REGION = "us-east-1"
_is_region = re.compile(r"[\w.-]{0,64}", re.ASCII).fullmatch


def create_bucket(box: Box, call: Call) -> Response:
    _refuse_if_there(box, call)
    box.access.authorise(call.caller, "create buckets")
    region, tags = "", {}
    if call.body:
        root = read_xml(call.body, "CreateBucketConfiguration")
        allow_only(root, "LocationConstraint", "Tags")
        region = (optional_text(root, "LocationConstraint") or "").strip()
        tags = tags_in(root.findall("Tags/Tag"), BUCKET_TAGS_MAX)
    if not _is_region(region):
        raise Invalid("A region's name has up to 64 letters, digits and hyphens.", "InvalidLocationConstraint")
    try:
        box.buckets.create(call.bucket, call.caller, BucketSettings(acl=canned_acl(call), region=region, tags=tags))
    except Conflict:
        _refuse_if_there(box, call)
        raise
    return done(b"location: /%b\r\n" % call.bucket.encode())


def head_bucket(box: Box, call: Call) -> Response:
    return done(b"x-amz-bucket-region: %b\r\n" % region_of(box.access.settings(call.bucket)).encode())


def delete_bucket(box: Box, call: Call) -> Response:
    box.buckets.delete(call.bucket, call.caller)
    return NO_CONTENT


def get_location(box: Box, call: Call) -> Response:
    region = region_of(box.access.settings(call.bucket))
    return xml_response("LocationConstraint", "" if region == _DEFAULT_REGION else region)


def get_versioning(box: Box, call: Call) -> Response:
    return xml_response("VersioningConfiguration", None)


def region_of(settings: BucketSettings) -> str:
    """Only a label: it places nothing."""
    return settings.region or _DEFAULT_REGION


def _refuse_if_there(box: Box, call: Call) -> None:
    """Comes before the right to create: rclone creates each bucket before it writes, and goes on only after this."""
    try:
        settings = box.access.settings(call.bucket)
    except NotFound:
        return
    if is_allowed(call.caller, "inspect", settings):
        raise Conflict(f"The bucket {call.bucket!r} exists already.", "BucketAlreadyOwnedByYou")
    if call.caller is not NOBODY:
        raise Conflict(f"The bucket {call.bucket!r} is another user's.", "BucketAlreadyExists")
