"""Reads the XML of a request: no document type, and so no entities, within limits on size and depth."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ExpatError, ParserCreate

from hayrick.errors import Invalid, Unsupported
from hayrick.limits import XML_DEPTH_MAX, XML_ELEMENTS_MAX
from hayrick.model import Bytes
from hayrick.web.messages import whole_number
from hayrick.web.s3.xml import Content


class _Builder:
    def __init__(self) -> None:
        self._tree = TreeBuilder()
        self._depth = self._count = 0
        self.data, self.close = self._tree.data, self._tree.close

    def doctype(self, *_: object) -> None:
        raise malformed("it cannot have a document type")

    def start(self, tag: str, _: object) -> None:
        self._depth, self._count = self._depth + 1, self._count + 1
        if self._depth > XML_DEPTH_MAX or self._count > XML_ELEMENTS_MAX:
            raise malformed(f"the limits are {XML_DEPTH_MAX} levels and {XML_ELEMENTS_MAX} elements")
        self._tree.start(tag.rpartition("}")[2], {})

    def end(self, tag: str) -> None:
        self._depth -= 1
        self._tree.end(tag.rpartition("}")[2])


def read_xml(body: Bytes, *roots: str) -> Element:
    """Tags lose their namespace."""
    # Bare expat stops at a handler's refusal. ElementTree's parser runs on, and expands the entities first.
    parser, builder = ParserCreate(namespace_separator="}"), _Builder()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler, parser.CharacterDataHandler = builder.doctype, builder.data
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(bytes(body).lstrip(), True)
    except Invalid:
        raise
    except (ExpatError, ValueError, LookupError) as error:
        raise malformed(str(error)) from None
    root = builder.close()
    if root.tag not in roots:
        raise malformed(f"its root must be {roots[0]}")
    return root


def malformed(why: str) -> Invalid:
    return Invalid(f"The XML is malformed: {why}.", "MalformedXML")


def allow_only(element: Element, *tags: str) -> None:
    for child in element:
        if child.tag not in tags:
            raise Unsupported(f"The element {child.tag[:100]} is not supported in {element.tag}.")


def child_of(element: Element, tag: str) -> Element | None:
    """Refuses a repeat, rather than ignore one of them."""
    found = element.findall(tag)
    if len(found) > 1:
        raise malformed(f"{element.tag} can have only one {tag}")
    return found[0] if found else None


def optional_text(element: Element, tag: str) -> str | None:
    return None if (child := child_of(element, tag)) is None else text_in(child)


def text_in(element: Element) -> str:
    """Taking only the text before a nested element would name another key, or a wider prefix."""
    if len(element):
        raise malformed(f"{element.tag} can hold only text")
    return element.text or ""


def required_text(element: Element, tag: str) -> str:
    if (text := optional_text(element, tag)) is None:
        raise malformed(f"{element.tag} needs {tag}")
    return text


def optional_number(element: Element, tag: str, least: int = 0) -> int | None:
    if (text := optional_text(element, tag)) is None:
        return None
    if not least <= (number := number_in(text, tag)) < 1 << 63:
        raise Invalid(f"{tag} must be at least {least}, and below 2**63.")
    return number


def number_in(text: str, tag: str) -> int:
    try:
        return whole_number(text.strip(), tag)
    except Invalid:
        raise malformed(f"{tag} must be a whole number") from None


def content_of(element: Element) -> Content:
    return [(child.tag, content_of(child)) for child in element] if len(element) else element.text or ""
