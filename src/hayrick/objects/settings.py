"""What can be chosen when a data folder is opened."""

from dataclasses import dataclass, field
from typing import Any

from hayrick import limits
from hayrick.errors import Invalid
from hayrick.units import format_size


@dataclass(frozen=True)
class Settings:
    volume_bytes: int = limits.VOLUME_BYTES_DEFAULT
    resident: bool = False  # Pin the indexes in memory.
    policy_changes: dict[str, Any] = field(default_factory=dict)  # They stay in force after this process.

    def __post_init__(self) -> None:
        if not limits.VOLUME_BYTES_MIN <= self.volume_bytes <= limits.VOLUME_BYTES_MAX:
            low, high = format_size(limits.VOLUME_BYTES_MIN), format_size(limits.VOLUME_BYTES_MAX)
            raise Invalid(f"The volume size must be between {low} and {high}, not {format_size(self.volume_bytes)}.")
