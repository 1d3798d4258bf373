"""All that commands print. Names come from anyone, so they are never markup and never steer the terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import msgspec

from hayrick.model import SECOND_NS
from hayrick.units import format_size

# Control characters, line and direction marks, and the stand-ins for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]


def say(line: str = "") -> None:
    """A program at the end of a pipe gets names exactly."""
    sys.stdout.write(f"{printable(line) if sys.stdout.isatty() else line}\n")


def say_json(value: object) -> None:
    sys.stdout.write(f"{json.dumps(value, indent=2, default=msgspec.to_builtins)}\n")


def json_array(items: Iterable[object]) -> Iterator[str]:
    """Line by line, because a listing may not fit in memory."""
    lines = (json.dumps(item, default=msgspec.to_builtins) for item in items)
    held = next(lines, None)  # If that fails, nothing has been printed.
    yield "["
    if held:
        for line in lines:
            yield f"  {held},"
            held = line
        yield f"  {held}"
    yield "]"


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def complain(message: str) -> None:
    sys.stderr.write(f"hayrick: {printable(message)}\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local_time(time_ns: int) -> str:
    return f"{datetime.fromtimestamp(time_ns // SECOND_NS):%Y-%m-%d %H:%M:%S}"


def how_far(bytes_done: int, bytes_total: int) -> str:
    return f"{min(100, 100 * bytes_done // max(1, bytes_total))}% of {format_size(bytes_total)}"


@contextmanager
def progress(describe: Callable[[], str]) -> Iterator[None]:
    """Keeps one line up to date on a terminal, and takes it away at the end."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def line() -> Spinner:
        spinner.update(text=Text(printable(describe())))
        return spinner

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Live(console=console, get_renderable=line, transient=True, redirect_stdout=sys.stdout.isatty()):
        yield
