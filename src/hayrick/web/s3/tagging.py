"""Tags, on buckets and on objects."""

from xml.etree.ElementTree import Element

from hayrick.buckets import BucketChange, Tags, checked_tags
from hayrick.errors import NotFound
from hayrick.limits import BUCKET_TAGS_MAX, OBJECT_TAGS_MAX
from hayrick.model import Bytes
from hayrick.objects.box import Box
from hayrick.web.messages import NO_CONTENT, Response, query_pairs
from hayrick.web.s3.call import Call, done
from hayrick.web.s3.xml import xml_response
from hayrick.web.s3.xml_reading import allow_only, child_of, malformed, read_xml, required_text


def tags_in_header(call: Call) -> Tags | None:
    header = call.headers.get(b"x-amz-tagging")
    return checked_tags(query_pairs(header), OBJECT_TAGS_MAX) if header else None


def tags_in(elements: list[Element], count_max: int) -> Tags:
    return checked_tags([(required_text(tag, "Key"), required_text(tag, "Value")) for tag in elements], count_max)


def tags_in_document(body: Bytes, count_max: int) -> Tags:
    if (tag_set := child_of(read_xml(body, "Tagging"), "TagSet")) is None:
        raise malformed("Tagging needs TagSet")
    allow_only(tag_set, "Tag")
    return tags_in(list(tag_set), count_max)


def get_tags(box: Box, call: Call) -> Response:
    tags = box.names.row(call.bucket, call.name).tags if call.name else box.access.settings(call.bucket).tags
    if not (tags or call.name):
        raise NotFound("The bucket has no tags.", "NoSuchTagSet")
    listed = [("Tag", [("Key", key), ("Value", value)]) for key, value in sorted(tags.items())]
    return xml_response("Tagging", [("TagSet", listed)])


def put_tags(box: Box, call: Call) -> Response:
    _set(box, call, tags_in_document(call.body, OBJECT_TAGS_MAX if call.name else BUCKET_TAGS_MAX))
    return done() if call.name else NO_CONTENT


def delete_tags(box: Box, call: Call) -> Response:
    _set(box, call, {})
    return NO_CONTENT


def _set(box: Box, call: Call, tags: Tags) -> None:
    if call.name:
        box.names.label(call.bucket, call.name, call.caller, tags=tags)
    else:
        box.buckets.change(call.bucket, BucketChange(tags=tags), call.caller)
