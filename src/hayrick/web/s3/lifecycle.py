"""A bucket's lifecycle rules, in S3's XML."""

from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from hayrick.buckets import BucketChange, Lifecycle, LifecycleRule, Tags
from hayrick.errors import Invalid, NotFound
from hayrick.limits import DURATION_S_MAX, LIFECYCLE_RULES_MAX, OBJECT_TAGS_MAX
from hayrick.model import DAY_NS, SECOND_NS
from hayrick.objects.box import Box
from hayrick.web.messages import NO_CONTENT, Response
from hayrick.web.s3.call import Call, done
from hayrick.web.s3.tagging import tags_in
from hayrick.web.s3.xml import render, xml_response
from hayrick.web.s3.xml_reading import (
    allow_only,
    child_of,
    content_of,
    malformed,
    optional_number,
    optional_text,
    read_xml,
    required_text,
)

_ROOT = "LifecycleConfiguration"
_ABORT = "AbortIncompleteMultipartUpload"
_ACTIONS = ("Expiration", _ABORT, "NoncurrentVersionExpiration")  # The last finds nothing to do without versions.
_TESTS = ("Prefix", "Tag", "ObjectSizeGreaterThan", "ObjectSizeLessThan")
_ID_CHARACTERS_MAX = 255
_DAYS_MAX = DURATION_S_MAX * SECOND_NS // DAY_NS


def get_lifecycle(box: Box, call: Call) -> Response:
    if not (lifecycle := box.access.settings(call.bucket).lifecycle):
        raise NotFound("The bucket has no lifecycle rules.", "NoSuchLifecycleConfiguration")
    return xml_response(_ROOT, None, markup=lifecycle.document)


def put_lifecycle(box: Box, call: Call) -> Response:
    root = read_xml(call.body, _ROOT)
    allow_only(root, "Rule")
    if not 1 <= len(root) <= LIFECYCLE_RULES_MAX:
        raise malformed(f"it must have between 1 and {LIFECYCLE_RULES_MAX} rules")
    for element in root:
        named = SubElement(element, "ID") if (given := child_of(element, "ID")) is None else given
        named.text = named.text or box.host.random_bytes(8).hex()
    rules = [_rule(element) for element in root]
    if len({rule.id for rule in rules}) < len(rules):
        raise Invalid("Two lifecycle rules have the same ID.")
    enabled = [rule for rule, element in zip(rules, root, strict=True) if element.findtext("Status") == "Enabled"]
    box.buckets.change(call.bucket, BucketChange(lifecycle=Lifecycle(enabled, render(content_of(root)))), call.caller)
    return done()


def delete_lifecycle(box: Box, call: Call) -> Response:
    box.buckets.change(call.bucket, BucketChange(lifecycle=None), call.caller)
    return NO_CONTENT


def expiration_line(lifecycle: Lifecycle, name: bytes, size: int, tags: Tags, stored_ns: int) -> bytes:
    if not (due := lifecycle.expiry(name.decode(), size, tags, stored_ns)):
        return b""
    date = formatdate(due[0] // SECOND_NS, usegmt=True)
    return f'x-amz-expiration: expiry-date="{date}", rule-id="{quote(due[1])}"\r\n'.encode()


def _rule(rule: Element) -> LifecycleRule:
    """Strict, since a filter that was misread would delete what it should have spared."""
    allow_only(rule, "ID", "Status", "Prefix", "Filter", *_ACTIONS)
    if required_text(rule, "Status") not in ("Enabled", "Disabled"):
        raise malformed("a rule's Status is Enabled or Disabled")
    if len(rule_id := required_text(rule, "ID")) > _ID_CHARACTERS_MAX:
        raise Invalid(f"The limit for a rule's ID is {_ID_CHARACTERS_MAX} characters.")
    expiration, abort, old_versions = (child_of(rule, action) for action in _ACTIONS)
    if expiration is None and abort is None and old_versions is None:
        raise Invalid("A lifecycle rule needs an action.", "InvalidRequest")
    tests = _tests_of(rule)
    tags = tags_in(tests.findall("Tag"), OBJECT_TAGS_MAX)
    above, below = optional_number(tests, "ObjectSizeGreaterThan"), optional_number(tests, "ObjectSizeLessThan")
    if above is not None and below is not None and above >= below:
        raise Invalid("ObjectSizeGreaterThan must be below ObjectSizeLessThan.")
    if abort is not None and (tags or above is not None or below is not None):
        raise Invalid(f"A rule with {_ABORT} can filter only by prefix.", "InvalidRequest")
    if expiration is not None:
        allow_only(expiration, "Days", "Date", "ExpiredObjectDeleteMarker")
        if len(expiration) != 1:
            raise malformed("Expiration needs exactly one of Days, Date and ExpiredObjectDeleteMarker")
        if tags and expiration[0].tag == "ExpiredObjectDeleteMarker":
            raise Invalid("A rule with ExpiredObjectDeleteMarker cannot filter by tags.", "InvalidRequest")
    if old_versions is not None:
        _days(old_versions, "NoncurrentDays")
    if abort is not None:
        required_text(abort, "DaysAfterInitiation")
    filters = optional_text(tests, "Prefix") or "", tags, -1 if above is None else above, below
    return LifecycleRule(
        rule_id, *filters, _days(expiration, "Days"), _date(expiration), _days(abort, "DaysAfterInitiation")
    )


def _tests_of(rule: Element) -> Element:
    """The element whose children an object must all pass."""
    if (tests := child_of(rule, "Filter")) is None:
        required_text(rule, "Prefix")
        return rule
    if rule.find("Prefix") is not None or len(tests) > 1 or (tests.text or "").strip():
        raise malformed("a rule has a Prefix or a Filter, and a Filter has one test or an And of several")
    tests = tests if (several := child_of(tests, "And")) is None else several
    if (tests.text or "").strip():
        raise malformed("an And holds tests, not text")
    allow_only(tests, *_TESTS)
    return tests


def _days(action: Element | None, tag: str) -> int | None:
    days = None if action is None else optional_number(action, tag, least=1)
    if days and days > _DAYS_MAX:
        raise Invalid(f"The limit for {tag} is {_DAYS_MAX}.")
    return days


def _date(expiration: Element | None) -> int | None:
    if expiration is None or (text := optional_text(expiration, "Date")) is None:
        return None
    try:
        date = datetime.fromisoformat(text.strip())
        time_ns = int(date.replace(tzinfo=date.tzinfo or UTC).timestamp()) * SECOND_NS
    except ValueError:
        time_ns = -1
    if time_ns % DAY_NS or not 0 < time_ns < 1 << 63:
        raise Invalid("A rule's Date must be a midnight, UTC, like 2030-01-01T00:00:00Z.")
    return time_ns
