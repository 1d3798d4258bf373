"""The soak's verdict, on series whose shape is known."""

import random

import pytest

from soak.gauges import Sample, disk_bytes
from soak.verdict import ALLOWANCES, faults

SECONDS = 1800
MiB = 1 << 20


def run(**shapes):
    """Gauges that are not given stay level, and both logs are trimmed."""
    level = dict.fromkeys(ALLOWANCES, lambda _: 100)
    moving = dict.fromkeys(["at_s", "oldest_edit", "oldest_audited_delete"], lambda second: second)
    shapes = level | moving | shapes
    return [Sample(**{gauge: shape(second) for gauge, shape in shapes.items()}) for second in range(SECONDS)]


def failed_gauges(samples):
    return sorted({fault.split()[0] for fault in faults(samples)})


@pytest.mark.parametrize("gauge", ALLOWANCES)
def test_a_slow_leak_under_noise_is_found(gauge):
    dice, allowed = random.Random(gauge), ALLOWANCES[gauge]
    samples = run(**{gauge: lambda second: allowed * (2 * second / SECONDS + dice.random())})
    assert failed_gauges(samples) == [gauge]


def test_peaks_that_grow_over_level_troughs_are_found():
    assert failed_gauges(run(disk_mib=lambda second: 100 + second % 60 * second / SECONDS)) == ["disk_mib"]


@pytest.mark.parametrize(("rise_mib", "failed"), [(20, []), (60, ["heap_mib"])])
def test_the_heaps_peaks_may_rise_by_two_pieces(rise_mib, failed):
    assert failed_gauges(run(heap_mib=lambda second: 100 + second % 2 * rise_mib * second / SECONDS)) == failed


def test_a_warm_up_a_saw_and_a_lone_spike_all_pass():
    samples = run(
        heap_mib=lambda second: min(second, SECONDS // 4),
        disk_mib=lambda second: 100 + second % 60,
        descriptors=lambda second: 900 if second == SECONDS - 5 else 100,
    )
    assert faults(samples) == []


@pytest.mark.parametrize(("gauge", "log"), [("oldest_edit", "edit"), ("oldest_audited_delete", "audit")])
def test_a_log_that_is_level_only_because_it_stands_still_fails(gauge, log):
    assert faults(run(**{gauge: lambda _: 1})) == [f"the {log} log was not trimmed after the warm-up"]


def test_a_deleted_file_counts_while_it_is_open(tmp_path):
    with (tmp_path / "retired").open("wb", buffering=0) as file:
        before = disk_bytes(tmp_path, ["self"])
        file.write(random.Random(0).randbytes(4 * MiB))
        (tmp_path / "retired").unlink()
        assert disk_bytes(tmp_path, ["self"]) - before >= 3 * MiB
    assert disk_bytes(tmp_path, ["self"]) - before < MiB
