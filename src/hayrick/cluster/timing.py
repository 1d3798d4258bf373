"""A cluster's timeouts: a few seconds each, and less with a short --dead-after."""

from typing import NamedTuple

from hayrick.model import SECOND_NS

# How long a gateway reads by a map without asking the catalog. Writes wait as long after a member is dropped, so that
# no gateway can read from it what the others have deleted.
MAP_LEASE_S = 0.5


class Timing(NamedTuple):
    heartbeat_s: float
    stale_s: float  # A store, or a leader, that is silent for so long is passed over.
    dead_s: float
    extension_s: float  # Of safe mode, for the last stores to report.

    @staticmethod
    def of(dead_after_ns: int) -> "Timing":
        dead_s = dead_after_ns / SECOND_NS
        stale_s = min(max(dead_s / 3, 1.5), 6)
        return Timing(stale_s / 3, stale_s, dead_s, min(max(dead_s / 4, 1), 30))


def to_ns(seconds: float) -> int:
    return round(seconds * SECOND_NS)
