"""DeleteObject and DeleteObjects."""

from xml.etree.ElementTree import Element

from hayrick.errors import Error
from hayrick.limits import PAGE_ENTRIES_MAX
from hayrick.model import each_valid, encode_name
from hayrick.objects.box import Box
from hayrick.web.messages import NO_CONTENT, Response
from hayrick.web.s3.call import Call, check_version
from hayrick.web.s3.writing import expected_head
from hayrick.web.s3.xml import Content, xml_response
from hayrick.web.s3.xml_reading import allow_only, malformed, optional_text, read_xml, required_text


def delete_object(box: Box, call: Call) -> Response:
    box.names.delete(call.bucket, call.name, expected_head(box, call.bucket, call.name, call.headers), call.caller)
    return NO_CONTENT


def delete_objects(box: Box, call: Call) -> Response:
    root = read_xml(call.body, "Delete")
    allow_only(root, "Object", "Quiet")
    objects = root.findall("Object")
    if not 1 <= len(objects) <= PAGE_ENTRIES_MAX:
        raise malformed(f"it must name between 1 and {PAGE_ENTRIES_MAX} objects")
    named = [[("Key", required_text(each, "Key")), ("VersionId", optional_text(each, "VersionId"))] for each in objects]
    is_quiet = (optional_text(root, "Quiet") or "").strip().lower() == "true"

    def version(element: Element) -> tuple[bytes, bytes | None]:
        allow_only(element, "Key", "VersionId", "ETag")
        check_version(optional_text(element, "VersionId") or None)
        name, etag = encode_name(required_text(element, "Key")), optional_text(element, "ETag")
        return name, expected_head(box, call.bucket, name, {} if etag is None else {b"if-match": etag.encode()})

    outcomes = each_valid(objects, version, lambda valid: box.names.delete_versions(call.bucket, valid, call.caller))
    results: list[tuple[str, Content]] = []
    for which, outcome in zip(named, outcomes, strict=True):
        if isinstance(outcome, Error):
            results.append(("Error", [*which, ("Code", outcome.code), ("Message", str(outcome))]))
        elif not is_quiet:
            results.append(("Deleted", which))
    return xml_response("DeleteResult", results)
