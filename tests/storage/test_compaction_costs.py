"""What a compaction takes of the heap and the page cache, and how it keeps the disk busy."""

import tracemalloc
from pathlib import Path
from unittest.mock import Mock

import pytest

from hayrick.host.disk import Disk, File
from hayrick.limits import KiB, MiB
from hayrick.objects.local_box import LocalBox
from hayrick.volume import compaction
from hayrick.volume.trail import Trail
from tests.storage.background import compact, finish_tasks, task_of
from tests.storage.ledger import Ledger
from tests.support.fake_disk import Fault
from tests.support.machine import Machine


def fill(box: LocalBox, count: int, keep_every: int) -> Ledger:
    ledger = Ledger()
    ledger.put_blobs(box, *(number.to_bytes(2) * 32 * KiB for number in range(count)))
    ledger.delete_blobs(box, *(blob for number, blob in enumerate(ledger.live_blobs()) if number % keep_every))
    return ledger


def test_scattered_survivors_do_not_keep_their_reads_in_the_heap(
    box: LocalBox, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(compaction, "_BATCH_SPAN_BYTES", 2 * MiB)
    ledger = fill(box, 240, keep_every=16)

    tracemalloc.start()
    try:
        compact(box)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 10 * MiB  # Of a log of 15.
    ledger.check(box)


def test_writeback_starts_early_but_only_the_sync_counts(machine: Machine, box: LocalBox) -> None:
    ledger = fill(box, 160, keep_every=2)
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol.next")

    box.request("compact")
    finish_tasks(box)

    assert any(each.is_a("start_writeback", ".vol.next") for each in machine.drive.reads)
    assert task_of(box, "compact").state == "failed"
    machine.reboot()
    ledger.check(machine.open())


@pytest.mark.parametrize("cold", [False, True])
def test_only_a_cold_log_is_dropped_from_the_cache(machine: Machine, box: LocalBox, cold: bool) -> None:
    fill(box, 160, keep_every=16)
    machine.drive.cold = cold

    compact(box)

    assert any(each.is_a("forget", ".vol") for each in machine.drive.reads) == cold


def test_a_trail_spares_what_readers_had_cached_and_is_not_fooled_by_readahead() -> None:
    offset, hot, dropped = 0, 200 * MiB, []

    def forget(length: int, start: int) -> None:
        assert start + length <= offset
        dropped.extend(range(start, start + length, MiB))

    def is_cold(length: int, start: int) -> bool:
        is_read_ahead = offset and start < offset + 32 * MiB
        return not is_read_ahead and not start <= hot < start + length

    trail = Trail(Mock(File, forget=forget, is_cold=is_cold), 256 * MiB)
    for offset in range(MiB, 257 * MiB, MiB):
        trail.advance(offset)

    assert dropped == [at for at in range(0, 256 * MiB, MiB) if not hot <= at < hot + 8 * MiB]


def test_a_real_range_is_cold_until_a_page_of_it_is_cached(tmp_path: Path) -> None:
    file = Disk().create(tmp_path / "sparse")
    file.truncate(32 * MiB)
    assert file.is_cold(16 * MiB, 16 * MiB)

    file.write([b"x"], 24 * MiB)

    assert not file.is_cold(16 * MiB, 16 * MiB)
    assert file.is_cold(16 * MiB, 0)
    assert not file.is_cold(MiB, 32 * MiB)  # Past the end, nothing is known.
