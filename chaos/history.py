"""All that a run records. Times are seconds on one monotonic clock, and a value is the digest of some bytes."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

Space = Literal["id", "name", "file"]
Verb = Literal["put", "replace", "delete", "get", "list", "open", "append"]

UNANSWERED = 0


class Call(Struct, omit_defaults=True):
    """One request. None is ever repeated."""

    space: Space
    verb: Verb
    key: str  # For a listing, its prefix. A put by id that failed has none.
    gateway: str
    start: float
    end: float
    status: int
    value: str = ""  # What was sent, or read.
    entries: dict[str, str] = {}  # A listing's keys, or a file's offsets, with their values. Listed ids have none.
    fence: int = 0
    offset: int = 0
    is_cached: bool = False
    is_final: bool = False  # Made after the healing.
    error: str = ""

    @property
    def is_ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def was_sent(self) -> bool:
        return not (self.status == UNANSWERED and self.error.startswith(ConnectionRefusedError.__name__))

    @property
    def is_write(self) -> bool:
        return self.verb in ("put", "replace", "delete", "append")


class Struck(Struct, omit_defaults=True):
    """A fault as it happened."""

    kind: str
    what: str
    start: float
    end: float
    bite: str  # The evidence that it had an effect, if it had one.
    without_catalog: list[str] = []  # The gateways that it parted from PostgreSQL.


class Copies(Struct):
    volume: str
    digests: dict[str, str]  # By store.
    is_scrubbed: bool = False

    def are_identical(self, count: int) -> bool:
        return len(self.digests) == count and len(set(self.digests.values())) == 1


class History(Struct):
    seconds: float
    copies_wanted: int
    cache_ttl_s: float
    dead_after_s: float
    calls: list[Call] = []
    faults: list[Struck] = []
    copies: list[Copies] = []
    troubles: list[str] = []  # Tracebacks, exits that nobody caused, fsck's findings, and waits that ran out.

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.encode(self))

    @staticmethod
    def load(path: Path) -> "History":
        return msgspec.json.decode(path.read_bytes(), type=History)


def digest(data: bytes) -> str:
    """The start of the ETag that a listing gives for these bytes."""
    return shorten(hashlib.md5(data, usedforsecurity=False).hexdigest())


def shorten(md5: str) -> str:
    return md5[:16]
