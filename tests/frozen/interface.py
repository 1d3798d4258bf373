"""Lists the public interface, a line for each thing that a program can depend on. Run it to print the list."""

import inspect
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from unittest.mock import patch

from cyclopts import App
from prometheus_client.parser import text_string_to_metric_families

import hayrick
from hayrick.cli.app import build_app
from hayrick.metrics.exposition import exposition
from hayrick.metrics.gauges import gauges_of
from hayrick.metrics.requests import Api, Operation
from hayrick.web.openapi.document import encoded_document
from hayrick.web.s3.operations import OPERATIONS as S3_OPERATIONS
from hayrick.web.webhdfs.operations import OPERATIONS as WEBHDFS_OPERATIONS
from tests.frozen.python_names import python_lines
from tests.metrics.scrapes import Scrape
from tests.support.cluster import KEYS
from tests.support.server import Server

# With these in its status, one box has the gauges of a cluster, a cache, a checkpoint and a mirror too.
_OF_OTHER_STORES = {
    "stores": [{"url": "", "state": "live", "bytes_total": 0, "disks": [{"state": "live"}]}],
    "failures_survivable": 0,
    "caches": [{"address": "", "state": "live"}],
    "checkpoint_age_s": 0,
    "mirror": {"state": "following", "lag_s": 0, "bytes_behind": 0, "edits_behind": 0},
}


def lines() -> list[str]:
    app = build_app()
    sections = python_lines(), _commands(app, app, ()), _variables(), _native_routes(), _other_routes(), _metrics()
    return sorted({line for section in sections for line in section})


def _commands(root: App, app: App, words: tuple[str, ...]) -> Iterator[str]:
    if app.default_command:
        yield f"command {app.usage.removeprefix('Usage: ').removesuffix(' [FLAGS]')}"
        yield from _flags(root, app, words)
    for name in app:
        if not name.startswith("-"):
            yield from _commands(root, app[name], (*words, name))


def _flags(root: App, app: App, words: tuple[str, ...]) -> Iterator[str]:
    """Each with the variable that is seen to set it."""
    arguments = app.assemble_argument_collection(default_parameter=root.default_parameter)
    flags = [each for each in arguments if each.field_info.kind is inspect.Parameter.KEYWORD_ONLY and not each.children]
    variables = {"HAYRICK_" + flag.name.lstrip("-").replace("-", "_").upper(): "1" for flag in flags}
    with patch.dict(os.environ, variables, clear=True):
        for source in root.config:
            source(app, words, arguments)
    for flag in flags:
        yield " ".join(["command hayrick", *words, *flag.names, *(token.keyword for token in flag.tokens)])


def _variables() -> Iterator[str]:
    """Those that the code asks for by name."""
    for path in Path(hayrick.__file__).parent.rglob("*.py"):
        yield from (f"variable {name}" for name in re.findall(r'= ?"(HAYRICK_[A-Z_]+)"', path.read_text()))


def _native_routes() -> Iterator[str]:
    document = json.loads(encoded_document())
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            names = [each["name"] for each in operation["parameters"] if each["in"] != "path"]
            yield f"route {path} {method.upper()}" + f" takes {', '.join(sorted(names))}" * bool(names)
    for name, schema in document["components"]["schemas"].items():
        if fields := schema.get("properties", {}):
            marked = (field + "?" * (field not in schema.get("required", ())) for field in fields)
            yield f"schema {name} has {', '.join(marked)}"
        for field, shape in fields.items():
            if choices := sorted(_choices(shape)):
                yield f"schema {name}.{field} is one of {', '.join(choices)}"


def _choices(shape: dict) -> Iterator[str]:
    yield from shape.get("enum", ())
    for inner in filter(None, (*shape.get("anyOf", ()), shape.get("items"), shape.get("additionalProperties"))):
        yield from _choices(inner)


def _other_routes() -> Iterator[str]:
    for level, method, selector in S3_OPERATIONS:
        yield f"s3 {level} {method} {selector}".rstrip()
    for operation, (method, _) in WEBHDFS_OPERATIONS.items():
        yield f"webhdfs {operation} {method}"


def _metrics() -> Iterator[str]:
    with TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        with hayrick.open(server.url, **KEYS) as store:
            store.put(b"so that there is a request to count")
            status = store.status()
        text = Scrape(server).text + exposition(gauges_of(status | _OF_OTHER_STORES, []), {}).decode()
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            yield f"metric {sample.name} {family.type}" + f" by {', '.join(sorted(sample.labels))}" * bool(
                sample.labels
            )
        for label in ("kind", "state"):
            if values := {sample.labels[label] for sample in family.samples if label in sample.labels}:
                yield f"metric {family.samples[0].name} {label} is one of {', '.join(sorted(values))}"
    for label, values in (("api", Api), ("operation", Operation)):
        yield f"metric label {label} is one of {', '.join(sorted(get_args(values)))}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
