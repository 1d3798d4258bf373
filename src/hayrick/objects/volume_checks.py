"""The part of fsck that reads the volumes themselves, which differs between one box and a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from hayrick.objects.collector import Collector
from hayrick.reports import Finding
from hayrick.volume.address import volume_name
from hayrick.volume.changes import Delete


@dataclass
class Seen:
    """Of one volume, so far."""

    offset: int = 0
    needles: int = 0
    damaged: dict[int, Delete | None] = field(default_factory=dict)  # By key. None where the front is lost too.


class VolumeChecks(Protocol):
    def bytes_total(self) -> int: ...

    def check(self, volume_id: int, seen: Seen, with_names: bool) -> Iterator[Finding | None]:
        """Yields None to show that `seen` has moved on."""

    def is_gone(self, volume_id: int) -> bool:
        """Whether there is no hope of reading it again."""


def orphans_finding(collector: Collector, volume_id: int, count: int, repairs: bool) -> Finding:
    name, swept = volume_name(volume_id), repairs and collector.try_sweep(volume_id)
    return Finding("orphans", f"Volume {name} has {count} needles that no name claims.", name, repaired=swept)


def wrong_index_finding(name: str) -> Finding:
    message = f"The index of volume {name} disagreed with its log, and was rebuilt."
    return Finding("wrong_index", message, name, repaired=True)
