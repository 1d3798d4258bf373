"""Judges a run by its samples. Pure."""

from collections.abc import Sequence

from hayrick.limits import PIECE_BYTES_MAX, MiB
from soak.gauges import Sample
from soak.levels import Trend, after_warm_up, growth, trend

# How much each gauge may rise after the warm-up.
ALLOWANCES = {
    "heap_mib": 4,
    "decoders_heap_mib": 4,
    "descriptors": 6,
    "threads": 4,
    "mappings": 20,
    "disk_mib": 12,
    "wal_mib": 2,
    "edit_rows": 1000,  # The logs are trimmed once in a thousand edits.
    "audit_rows": 1000,
    "other_rows": 20,
}
# The heap's peaks are pieces in flight, and how many overlap depends on what else the machine does.
PEAK_ALLOWANCES = ALLOWANCES | {"heap_mib": 2 * PIECE_BYTES_MAX // MiB}


def trends(samples: Sequence[Sample]) -> dict[str, Trend]:
    return {gauge: trend([getattr(each, gauge) for each in samples]) for gauge in ALLOWANCES}


def faults(samples: Sequence[Sample]) -> list[str]:
    found = [
        f"{gauge} rose by {growth(line):,.1f} at its {where}, and may by {allowances[gauge]:,}"
        for gauge, each in trends(samples).items()
        for where, line, allowances in zip(each._fields, each, (ALLOWANCES, PEAK_ALLOWANCES), strict=True)
        if growth(line) > allowances[gauge]
    ]
    first, *_, last = after_warm_up(samples)
    # A log to which nothing is written is level too.
    if last.oldest_edit == first.oldest_edit:
        found.append("the edit log was not trimmed after the warm-up")
    if last.oldest_audited_delete == first.oldest_audited_delete:
        found.append("the audit log was not trimmed after the warm-up")
    return found
