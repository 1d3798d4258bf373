"""What a group of rows is given to work with."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class Failed(Exception):
    """The work was not done as asked, so its figure would be a lie."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failed(otherwise)


@dataclass(frozen=True)
class Run:
    disk: Path  # Both folders are empty, and are removed when the group ends.
    memory: Path
    quick: bool
    missing: set[str]

    def pick(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    @property
    def pairs(self) -> int:
        return self.pick(7, quick=1)

    @property
    def round_s(self) -> int:
        return self.pick(2, quick=1)

    def has(self, *tools: str) -> bool:
        """Notes those that are not on PATH, for the line under the table."""
        absent = {tool for tool in tools if not shutil.which(tool)}
        self.missing.update(absent)
        return not absent
