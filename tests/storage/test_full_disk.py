"""A full disk refuses new data and nothing else, and recovers with no command."""

from contextlib import suppress
from pathlib import Path

import pytest

from hayrick.errors import NoSpace
from hayrick.limits import KiB, MiB
from hayrick.model import batched
from hayrick.objects.local_box import LocalBox
from hayrick.units import format_size
from tests.storage.background import check_totals, pass_time
from tests.storage.ledger import BUCKET, Ledger, get_blob, get_object, put_blobs, put_brief_blob
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("no_waiting_for_room")


@pytest.fixture
def box(machine: Machine, request: pytest.FixtureRequest) -> LocalBox:
    machine.drive.capacity = getattr(request, "param", 2 * MiB)
    box = machine.open()
    box.buckets.create(BUCKET)
    return box


def fill_with_blobs(box: LocalBox, size: int) -> Ledger:
    ledger = Ledger()
    for batch_count in max(1, 20 * KiB // (size + 300)), 1:
        with suppress(NoSpace):
            while True:
                ledger.put_blobs(box, *[box.host.random_bytes(size) for _ in range(batch_count)])
    return ledger


def take_the_rest(machine: Machine, path: Path) -> None:
    file = machine.host().disk.open(path, create=True)
    file.truncate(machine.drive.free())
    file.sync()
    machine.host().disk.sync_folder(path.parent)


def test_the_refusal_says_what_is_live_what_is_reclaimable_and_what_to_do(box: LocalBox) -> None:
    ledger = fill_with_blobs(box, 20 * KiB)
    ledger.delete_blobs(box, ledger.live_blobs()[0])

    with pytest.raises(NoSpace) as refusal:
        put_blobs(box, bytes(100 * KiB))

    status = box.status()
    assert f"{format_size(status['bytes_live'])} is live" in str(refusal.value)
    assert f"{format_size(status['bytes_reclaimable'])} is reclaimable" in str(refusal.value)
    assert "hayrick compact" in str(refusal.value)


@pytest.mark.parametrize(
    ("box", "size", "at_a_time", "one_in"),
    [
        (4 * MiB, 10, 500, 3),  # The logs of so many deletes take half a MiB, however small the disk.
        (2 * MiB, 600, 1, 2),
        (2 * MiB, 20 * KiB, 1, 2),
        (2 * MiB, 20 * KiB, 50, 2),
        (2 * MiB, 150 * KiB, 1, 2),
    ],
    indirect=["box"],
)
def test_blobs_can_be_read_and_deleted_and_then_writes_resume(
    machine: Machine, box: LocalBox, size: int, at_a_time: int, one_in: int
) -> None:
    ledger = fill_with_blobs(box, size)
    kept, *ids = ledger.live_blobs()
    machine.random.shuffle(ids)

    for doomed in batched(ids[len(ids) // 10 :], at_a_time):
        ledger.delete_blobs(box, *doomed)
        assert {get_blob(box, kept)} == ledger.blobs[kept]
    pass_time(machine, box, 20, tick_s=2)

    assert len(fill_with_blobs(box, size).blobs) >= len(ids) // one_in
    assert all({get_blob(box, blob_id)} == data for blob_id, data in ledger.blobs.items())
    check_totals(box)


@pytest.mark.parametrize(("size", "at_a_time"), [(10, 100), (4 * KiB, 1)])
def test_names_and_buckets_can_be_deleted_and_then_writes_resume(
    machine: Machine, box: LocalBox, size: int, at_a_time: int
) -> None:
    names: list[str] = []
    box.buckets.create("empty")
    with pytest.raises(NoSpace):
        while True:
            batch = [f"{len(names) + number:0100}" for number in range(10)]
            Ledger().put_objects(box, dict.fromkeys(batch, bytes(size)))
            names += batch
    assert get_object(box, names[0]) == bytes(size)

    box.buckets.delete("empty")
    ledger = Ledger()
    ledger.objects = {name: {bytes(size)} for name in names}
    for doomed in batched(names[len(names) // 10 :], at_a_time):
        ledger.delete_objects(box, *doomed)
    pass_time(machine, box, 20, tick_s=2)

    ledger.put_objects(box, {f"later-{number}": bytes(size) for number in range(20)})
    ledger.check(box)


def test_writes_resume_once_what_filled_the_disk_has_expired(machine: Machine, box: LocalBox) -> None:
    with pytest.raises(NoSpace):
        while True:
            put_brief_blob(box, bytes(20 * KiB), 60)

    pass_time(machine, box, 80, tick_s=10)

    assert get_blob(box, *put_blobs(box, bytes(100 * KiB))) == bytes(100 * KiB)


@pytest.mark.parametrize("restarts", [False, True])
def test_deletes_go_on_when_another_program_has_filled_the_disk(
    machine: Machine, box: LocalBox, restarts: bool
) -> None:
    ledger = Ledger()
    ledger.put_blobs(box, *[machine.random.randbytes(2 * KiB) for _ in range(150)])
    ledger.put_objects(box, {"a": b"a", "b": b"b"})
    take_the_rest(machine, machine.drive.folder / "stranger")
    assert machine.drive.free() == 0
    if restarts:
        machine.reboot()
        box = machine.open()

    with pytest.raises(NoSpace):
        ledger.put_blobs(box, bytes(100 * KiB))
    ledger.check(box)
    ledger.delete_objects(box, "a")
    for blob_id in ledger.live_blobs()[10:]:
        ledger.delete_blobs(box, blob_id)
    pass_time(machine, box, 20, tick_s=2)
    ledger.check(box)

    machine.host().disk.remove(machine.drive.folder / "stranger")
    ledger.put_blobs(box, bytes(100 * KiB))
    ledger.check(box)


def test_a_commit_takes_no_more_of_the_ballast_than_it_needs(machine: Machine, box: LocalBox) -> None:
    take_the_rest(machine, machine.drive.folder / "stranger")
    whole = box.store.space.ballast_bytes()

    box.buckets.delete(BUCKET)

    assert 0 < box.store.space.ballast_bytes() < whole
