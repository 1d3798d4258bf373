"""Canned ACLs, on buckets and on objects."""

from xml.etree.ElementTree import Element

from hayrick.buckets import ACLS, Acl, BucketChange, Level
from hayrick.errors import Denied, Invalid, Unsupported
from hayrick.objects.box import Box
from hayrick.web.messages import Response
from hayrick.web.s3.call import Call, done
from hayrick.web.s3.xml import Elements, person, xml_response
from hayrick.web.s3.xml_reading import allow_only, malformed, read_xml, required_text

_Grant = tuple[str, str]  # A user's name or a group's URI, and a permission.

_GROUPS = "http://acs.amazonaws.com/groups/global/"
_GRANTS_BY_ACL: dict[Acl, list[_Grant]] = {
    "private": [],
    "public-read": [(f"{_GROUPS}AllUsers", "READ")],
    "public-read-write": [(f"{_GROUPS}AllUsers", "READ"), (f"{_GROUPS}AllUsers", "WRITE")],
    "authenticated-read": [(f"{_GROUPS}AuthenticatedUsers", "READ")],
}
_PERMISSIONS: dict[Level, list[str]] = {"read": ["READ"], "write": ["READ", "WRITE"], "own": ["FULL_CONTROL"]}
_S3_PERMISSIONS = ("FULL_CONTROL", "READ", "WRITE", "READ_ACP", "WRITE_ACP")
_GRANTEE = 'Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="{}"'


def canned_acl(call: Call) -> Acl:
    name = (call.text(b"x-amz-acl") or "private").lower()
    if name in ("bucket-owner-read", "bucket-owner-full-control"):  # A bucket's owner always has its objects.
        return "private"
    for acl in ACLS:
        if acl == name:
            return acl
    kind = Unsupported if name in ("aws-exec-read", "log-delivery-write") else Invalid
    raise kind(f"The ACLs are {', '.join(ACLS)}, not {name!r}.")


def get_acl(box: Box, call: Call) -> Response:
    settings = box.access.settings(call.bucket)
    acl = box.names.row(call.bucket, call.name).acl if call.name else settings.acl
    grants: Elements = [
        ("Grant", [_grantee(who), ("Permission", permission)])
        for who, permission in _users_grants(box, call) + _GRANTS_BY_ACL[acl or "private"]
    ]
    return xml_response("AccessControlPolicy", [("Owner", person(settings.owner)), ("AccessControlList", grants)])


def put_acl(box: Box, call: Call) -> Response:
    if bool(call.body) == (b"x-amz-acl" in call.headers):
        code = "UnexpectedContent" if call.body else "MissingSecurityHeader"
        raise Invalid("Give the ACL either in x-amz-acl or in the body.", code)
    acl = _acl_in_body(box, call) if call.body else canned_acl(call)
    if call.name:
        box.names.label(call.bucket, call.name, call.caller, acl=acl)
    else:
        box.buckets.change(call.bucket, BucketChange(acl=acl), call.caller)
    return done()


def _acl_in_body(box: Box, call: Call) -> Acl:
    """Takes what `get_acl` could have given, since tools read an ACL, change it and put it back."""
    try:
        policy = read_xml(call.body, "AccessControlPolicy")
        grants = {_grant(element) for element in policy.findall("AccessControlList/Grant")}
    except Invalid as error:
        raise Invalid(str(error), "MalformedACLError") from None
    allow_only(policy, "Owner", "AccessControlList")
    owner, *others = _users_grants(box, call)
    if policy.findtext("Owner/ID") not in (None, "", owner[0]):
        raise Denied("An ACL cannot change the owner.")
    for acl, groups in _GRANTS_BY_ACL.items():
        if grants - {owner} == {*others, *groups}:
            return acl
    raise Unsupported("Only grants that amount to a canned ACL are supported. Use `hayrick bucket grant` for users.")


def _grant(element: Element) -> _Grant:
    if (permission := required_text(element, "Permission")) not in _S3_PERMISSIONS:
        raise malformed(f"a Permission is one of {', '.join(_S3_PERMISSIONS)}")
    return element.findtext("Grantee/URI") or element.findtext("Grantee/ID") or "", permission


def _users_grants(box: Box, call: Call) -> list[_Grant]:
    """The owner's comes first."""
    settings = box.access.settings(call.bucket)
    others = {} if call.name else settings.grants
    grants = [(user, each) for user, level in others.items() if user != settings.owner for each in _PERMISSIONS[level]]
    return [(settings.owner, "FULL_CONTROL"), *grants]


def _grantee(who: str) -> tuple[str, Elements]:
    is_group = who.startswith(_GROUPS)
    return _GRANTEE.format("Group" if is_group else "CanonicalUser"), [("URI", who)] if is_group else person(who)
