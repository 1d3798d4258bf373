"""A bucket's CORS rules, and the headers that they give to a browser's requests."""

import re
from xml.etree.ElementTree import Element

from hayrick.buckets import BucketChange, CorsRule
from hayrick.errors import Denied, Invalid, NotFound
from hayrick.limits import CORS_RULES_MAX
from hayrick.objects.box import Box
from hayrick.web.messages import NO_CONTENT, Headers, Response
from hayrick.web.s3.call import Call, done
from hayrick.web.s3.xml import Elements, xml_response
from hayrick.web.s3.xml_reading import allow_only, malformed, optional_number, optional_text, read_xml, text_in

_METHODS = ("GET", "PUT", "POST", "DELETE", "HEAD")
_LISTS = ("AllowedOrigin", "AllowedMethod", "AllowedHeader", "ExposeHeader")
_ID_CHARACTERS_MAX = 255
_is_fit_for_a_header = re.compile(r"[!-~]{1,255}").fullmatch
# Also on answers to requests with no Origin, or a CDN would hand those to a page that needs the headers.
_VARY = b"vary: Origin, Access-Control-Request-Headers, Access-Control-Request-Method\r\n"


def get_cors(box: Box, call: Call) -> Response:
    if not (rules := box.access.settings(call.bucket).cors):
        raise NotFound("The bucket has no CORS rules.", "NoSuchCORSConfiguration")
    return xml_response("CORSConfiguration", [("CORSRule", _elements(rule)) for rule in rules])


def put_cors(box: Box, call: Call) -> Response:
    root = read_xml(call.body, "CORSConfiguration")
    allow_only(root, "CORSRule")
    if not 1 <= len(root) <= CORS_RULES_MAX:
        raise malformed(f"it must have between 1 and {CORS_RULES_MAX} rules")
    box.buckets.change(call.bucket, BucketChange(cors=[_rule(element) for element in root]), call.caller)
    return done()


def delete_cors(box: Box, call: Call) -> Response:
    box.buckets.change(call.bucket, BucketChange(cors=[]), call.caller)
    return NO_CONTENT


def preflight(rules: list[CorsRule], headers: Headers) -> Response:
    if b"origin" not in headers or b"access-control-request-method" not in headers:
        raise Invalid("A preflight needs Origin and Access-Control-Request-Method.", "BadRequest")
    method, asked = (
        headers.get(b"access-control-request-" + each, b"").decode("latin-1") for each in (b"method", b"headers")
    )
    wanted = [name for each in asked.lower().split(",") if (name := each.strip())]
    if not (lines := _lines_of_first_match(rules, headers[b"origin"].decode("latin-1"), method, wanted)):
        raise Denied("No CORS rule of the bucket allows this origin, method and headers.", "AccessForbidden")
    return done(lines + _VARY)


def cors_lines(rules: list[CorsRule], method: str, headers: Headers) -> bytes:
    """For a bucket that has rules."""
    origin = headers.get(b"origin")
    return _lines_of_first_match(rules, origin.decode("latin-1"), method, []) + _VARY if origin else _VARY


def _lines_of_first_match(rules: list[CorsRule], origin: str, method: str, wanted: list[str]) -> bytes:
    for rule in rules:
        if method in rule.methods and _fits(rule.origins, origin) and all(_fits(rule.headers, each) for each in wanted):
            is_for_all = "*" in rule.origins
            fields = {
                "allow-origin": "*" if is_for_all else origin,
                "allow-credentials": "" if is_for_all else "true",
                "allow-methods": ", ".join(rule.methods),
                "allow-headers": ", ".join(wanted),
                "expose-headers": ", ".join(rule.exposed),
                "max-age": "" if rule.max_age_s is None else str(rule.max_age_s),
            }
            lines = (f"access-control-{name}: {value}\r\n" for name, value in fields.items() if value)
            return "".join(lines).encode("latin-1")
    return b""


def _fits(patterns: list[str], text: str) -> bool:
    text = text.lower()
    for pattern in patterns:
        front, star, back = pattern.lower().removesuffix("/").partition("*")
        if text == front or (star and text.startswith(front) and text[len(front) :].endswith(back)):
            return True
    return False


def _rule(element: Element) -> CorsRule:
    allow_only(element, "ID", "MaxAgeSeconds", *_LISTS)
    origins, methods, headers, exposed = ([text_in(each).strip() for each in element.findall(tag)] for tag in _LISTS)
    if not (origins and methods):
        raise malformed("a rule needs an AllowedOrigin and an AllowedMethod")
    if not set(methods := [method.upper() for method in methods]).issubset(_METHODS):
        raise Invalid(f"A CORS rule's methods are {', '.join(_METHODS)}.", "InvalidRequest")
    for text in origins + headers + exposed:
        if not _is_fit_for_a_header(text) or text.count("*") > 1:
            raise Invalid(
                f"{text[:255]!r} must be up to 255 ASCII characters: no spaces, one * at most.", "InvalidRequest"
            )
    if len((rule_id := optional_text(element, "ID")) or "") > _ID_CHARACTERS_MAX:
        raise Invalid(f"The limit for a rule's ID is {_ID_CHARACTERS_MAX} characters.")
    return CorsRule(origins, methods, headers, exposed, optional_number(element, "MaxAgeSeconds"), rule_id)


def _elements(rule: CorsRule) -> Elements:
    lists = zip(_LISTS, (rule.origins, rule.methods, rule.headers, rule.exposed), strict=True)
    return [
        ("ID", rule.id),
        *((tag, each) for tag, values in lists for each in values),
        ("MaxAgeSeconds", rule.max_age_s),
    ]
