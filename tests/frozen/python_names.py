"""All that a program can reach from `hayrick` without an underscore."""

import ast
import inspect
import typing
from collections.abc import Iterator

import hayrick
from hayrick.client.files.nonblocking import AsyncOpening
from hayrick.client.files.text import TextFile
from hayrick.filesystem import HayrickFileSystem
from hayrick.filesystem.files import Reader, Writer

_PROTOCOLS = {f"__{name}__" for name in "aenter aexit aiter anext await enter exit getitem getitems iter len".split()}
# A program gets these from a call, and never names them.
_UNNAMED = {
    "AsyncBucket.open()": AsyncOpening,
    "Bucket.open('r')": TextFile,
    "filesystem.HayrickFileSystem.open('rb')": Reader,
    "filesystem.HayrickFileSystem.open('wb')": Writer,
}


def python_lines() -> Iterator[str]:
    for name, value in (vars(hayrick) | {"filesystem.HayrickFileSystem": HayrickFileSystem}).items():
        if name.startswith("_") or inspect.ismodule(value):
            continue
        yield f"python {name}" + ("" if inspect.isclass(value) else _parameters(value))
        if inspect.isclass(value):
            yield from _constructor(name, value)
            yield from _class(name, value)
    for call, cls in _UNNAMED.items():
        yield from _class(call, cls)


def _constructor(name: str, cls: type) -> Iterator[str]:
    """A handle's takes our own parts, by position only, so it has nothing that a program could name."""
    if make := (cls if cls is hayrick.NewObject else vars(cls).get("__init__")):
        kinds = {each.kind for each in inspect.signature(make).parameters.values()}
        if kinds != {inspect.Parameter.POSITIONAL_ONLY}:
            yield f"python {name}{_parameters(make)}"


def _class(name: str, cls: type) -> Iterator[str]:
    """Leaves out what it inherits from a public class, or from another package."""
    ours = [each for each in cls.__mro__ if _is_ours(each)]
    public = [each for each in ours[1:] if each.__name__ in hayrick.__all__]
    ours = [each for each in ours if each not in public]
    foreign = [base for each in ours for base in each.__bases__ if not _is_ours(base)]
    for base in {each.__name__ for each in public + foreign} - {"object", "Generic", "Struct"}:
        yield f"python {name} is a {base}"
    if fields := getattr(cls, "__struct_fields__", None) or getattr(cls, "_fields", ()):
        yield f"python {name} has {', '.join(fields)}"
    for member in {member for each in ours for member in (*vars(each), *_set_on_instances(each))} - set(fields):
        if not member.startswith("_") or member in _PROTOCOLS:
            value = getattr(cls, member, None)
            is_called = inspect.isfunction(value) and member not in _PROTOCOLS
            yield f"python {name}.{member}" + (_parameters(value) if is_called else _constant(value))


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("hayrick")


def _set_on_instances(cls: type) -> Iterator[str]:
    for node in ast.walk(ast.parse(inspect.getsource(cls))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def _constant(value: object) -> str:
    return f" = {value}" if value and isinstance(value, str) else ""


def _parameters(function: object) -> str:
    """Without their types, whose spelling differs between Pythons."""
    given = inspect.signature(function).parameters.values()
    bare = [_bare(each) for each in given if each.name != "self" and not _is_private(each)]
    unpacked = [
        key
        for each in given
        if typing.get_origin(each.annotation) is typing.Unpack
        for key in sorted(typing.get_args(each.annotation)[0].__annotations__)
    ]
    is_awaited = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return str(inspect.Signature(bare)) + f" with {', '.join(unpacked)}" * bool(unpacked) + " async" * is_awaited


def _is_private(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.KEYWORD_ONLY and parameter.name.startswith("_")


def _bare(parameter: inspect.Parameter) -> inspect.Parameter:
    """A default that is an object would show its address."""
    is_plain = parameter.default is parameter.empty or isinstance(parameter.default, str | int | float | None)
    return parameter.replace(annotation=parameter.empty, default=parameter.default if is_plain else ...)
