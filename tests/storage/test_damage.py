"""Bytes that were durable go bad. That may cost a blob, but never gives a wrong answer."""

from collections.abc import Callable

import pytest

from hayrick.errors import Corrupt, Unavailable
from hayrick.objects.local_box import LocalBox
from hayrick.volume.address import parse_id, unpack_address
from hayrick.volume.index import UNKNOWN
from hayrick.volume.needle import HEADER_BYTES, Draft
from hayrick.volume.superblock import BLOCK_BYTES
from tests.storage.harm import Harm, damaged_blobs, flip, invert, lose_index, only_volume, write_history, zero
from tests.storage.ledger import Ledger, get_blob, get_object, put_blobs
from tests.support.fake_disk import Crash, Drive, Fault
from tests.support.machine import Machine


@pytest.mark.parametrize("harm", [zero, invert, Drive.make_unreadable])
@pytest.mark.parametrize("index_is_lost", [False, True])
def test_a_lost_block_anywhere_gives_no_wrong_answer_and_revives_nothing(
    machine: Machine, box: LocalBox, harm: Harm, index_is_lost: bool
) -> None:
    ledger = write_history(machine, box)
    ledger.put_blobs(box, b"last")
    box.close()
    for offset in range(0, only_volume(machine).log.stat().st_size, BLOCK_BYTES):
        with machine.rebooted_copy() as twin:
            harm(twin.drive, only_volume(twin).log, offset, BLOCK_BYTES)
            if index_is_lost:
                lose_index(twin)
            reopened = twin.open()
            assert len(damaged_blobs(reopened, ledger)) <= 6
            assert put_blobs(reopened, b"new")[0] not in ledger.blobs


@pytest.mark.parametrize("record", ["tombstone", "commit"])
def test_a_delete_outlives_the_block_of_either_record_and_the_index(
    machine: Machine, box: LocalBox, record: str
) -> None:
    """There is no clean stop, so the damaged batch may look like a torn write."""
    deleted, kept = put_blobs(box, bytes(BLOCK_BYTES), bytes(BLOCK_BYTES))
    (last,) = put_blobs(box, bytes(2 * BLOCK_BYTES))
    machine.do_chores(box)
    log = only_volume(machine).log
    tombstone_at = log.stat().st_size
    box.blobs.delete(deleted)
    offset = tombstone_at if record == "tombstone" else log.stat().st_size - 1

    for _ in range(6):
        with machine.rebooted_copy() as twin:
            zero(twin.drive, only_volume(twin).log, offset - offset % BLOCK_BYTES, BLOCK_BYTES)
            for _ in range(2):
                lose_index(twin)
                reopened = twin.open()
                assert get_blob(reopened, deleted) is None
                assert reopened.blobs.ids(None, 10) == [kept, last]
                twin.reboot()


def test_damage_to_a_last_replacement_does_not_bring_the_old_bytes_back(machine: Machine, box: LocalBox) -> None:
    (blob_id,) = put_blobs(box, b"old")
    box.blobs.replace(blob_id, Draft(b"new"))
    offset = box.blobs.open(blob_id).offset

    for _ in range(10):
        with machine.rebooted_copy() as twin:
            zero(twin.drive, only_volume(twin).log, offset, HEADER_BYTES)
            with pytest.raises(Corrupt):
                get_blob(twin.open(), blob_id)


def test_a_volume_stored_as_a_blob_is_never_taken_for_needles(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    ledger.put_blobs(box, *[b"blob %d" % number for number in range(500)])
    ledger.replace_blob(box, ledger.live_blobs()[0], b"in the copy")
    copy = only_volume(machine).log.read_bytes()
    ledger.replace_blob(box, ledger.live_blobs()[0], b"newer than the copy")
    # Two chunks make a front that leaves the inner needles aligned, as real ones are.
    ledger.put_blobs(box, copy.ljust(70_000, b"\0"))
    victim = ledger.live_blobs()[-1]
    ledger.put_blobs(box, *[b"blob %d" % number for number in range(500, 999)])
    needle = box.blobs.open(victim)
    assert needle.data_start % 8 == 0
    box.close()
    machine.reboot()
    zero(machine.drive, only_volume(machine).log, needle.offset, HEADER_BYTES)
    lose_index(machine)

    box = machine.open()

    assert damaged_blobs(box, ledger) == [victim]
    assert len(box.blobs.ids(None, 2000)) == 999
    (volume,) = box.status()["volumes"]
    assert (volume["state"], volume["bytes_damaged"]) == ("damaged", needle.length)


def test_every_bit_of_a_needle_is_checked(machine: Machine, box: LocalBox) -> None:
    (receipt,) = box.blobs.put_many([Draft(machine.random.randbytes(100), meta=b"some meta", chunk_shift=5)])
    blob_id, log = receipt.address.hex(), only_volume(machine).log
    needle = box.blobs.open(blob_id)
    for bit in range(8 * needle.offset, 8 * (needle.offset + needle.data_start + needle.size)):
        flip(machine.drive, log, bit)
        with pytest.raises(Corrupt):
            get_blob(box, blob_id)
        flip(machine.drive, log, bit)
    assert get_blob(box, blob_id) == needle.data()


def test_a_range_is_served_only_from_chunks_that_verify(machine: Machine, box: LocalBox) -> None:
    data = machine.random.randbytes(200_000)
    (blob_id,) = put_blobs(box, data)
    needle = box.blobs.open(blob_id)
    flip(machine.drive, only_volume(machine).log, 8 * (needle.offset + needle.data_start + 70_000))

    needle = box.blobs.open(blob_id, bytes_max=4096)

    assert needle.read(10, 65_536) == data[10:65_536]
    assert needle.read(131_072, 200_000) == data[131_072:]
    with pytest.raises(Corrupt):
        needle.read(65_536, 65_537)


@pytest.mark.parametrize("deleted", [False, True])
def test_every_bit_of_a_slot_is_checked(machine: Machine, box: LocalBox, deleted: bool) -> None:
    _, blob_id, _ = put_blobs(box, b"before", b"mine", b"after")
    if deleted:
        box.blobs.delete(blob_id)
    volume_id, key, _ = unpack_address(parse_id(blob_id))
    slot_at = 256 + 8 * key
    for bit in range(8 * slot_at, 8 * (slot_at + 8)):
        flip(machine.drive, only_volume(machine).index, bit)
        with box.directory.volume(volume_id).locked() as (view, _):
            assert view.index.find(key)[1] == UNKNOWN
        assert get_blob(box, blob_id) == (None if deleted else b"mine")


INDEX_FAULTS: dict[str, Callable[[bytes], bytes | None]] = {
    "missing": lambda index: None,
    "empty": lambda index: b"",
    "cut inside its header": lambda index: index[:100],
    "cut inside its slots": lambda index: index[:300],
    "zeroed": lambda index: bytes(len(index)),
    "slots zeroed": lambda index: index[:256].ljust(len(index), b"\0"),
    "slots shifted": lambda index: index[:256] + index[264:] + bytes(8),
}


@pytest.mark.parametrize("fault", INDEX_FAULTS)
def test_a_power_cut_in_a_write_and_a_bad_index_cost_nothing(machine: Machine, box: LocalBox, fault: str) -> None:
    ledger = write_history(machine, box)
    machine.do_chores(box)
    ledger.delete_blobs(box, ledger.live_blobs()[0])
    machine.do_chores(box)
    machine.drive.plan(Fault.POWER_CUT, kind="sync", suffix=".vol")
    with pytest.raises(Crash):
        ledger.put_blobs(box, bytes(range(256)) * 40)
    machine.reboot()
    disk, path = machine.host().disk, only_volume(machine).index
    content = INDEX_FAULTS[fault](path.read_bytes())
    disk.remove(path)
    if content is not None:
        disk.publish(path, [content])

    box = machine.open()

    ledger.check(box)
    ledger.put_blobs(box, b"later")
    machine.reboot()
    ledger.check(machine.open())


def test_an_index_that_points_past_the_log_is_not_believed(machine: Machine, box: LocalBox) -> None:
    """As after copying a folder in use: the log and its lock file first, and the index later."""
    ledger = write_history(machine, box)
    files = only_volume(machine)
    older = {path.name: path.read_bytes() for path in (files.log, files.lock)}
    (newer,) = put_blobs(box, b"only in the index")
    box.blobs.delete(ledger.live_blobs()[0])
    box.close()
    newer_index = files.index.read_bytes()
    machine.reboot()
    for name, content in {**older, files.index.name: newer_index}.items():
        machine.host().disk.publish(machine.root / "current" / name, [content])

    box = machine.open()

    assert get_blob(box, newer) is None
    ledger.put_blobs(box, b"later")
    ledger.check(box)


def test_a_log_cut_short_reports_its_lost_blobs_and_does_not_reuse_their_keys(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    ledger.put_blobs(box, b"kept")
    length = only_volume(machine).log.stat().st_size
    ledger.put_blobs(box, b"lost")
    kept, lost = ledger.live_blobs()
    box.close()
    machine.reboot()
    machine.host().disk.open(only_volume(machine).log).truncate(length)
    lose_index(machine)

    box = machine.open()

    assert damaged_blobs(box, ledger) == [lost]
    assert put_blobs(box, b"new")[0][:24] not in (kept[:24], lost[:24])


def test_a_torn_tail_is_kept_aside_and_cut_off(machine: Machine, box: LocalBox) -> None:
    (kept,) = put_blobs(box, b"kept")
    box.close()
    machine.reboot()
    log = only_volume(machine).log
    length = log.stat().st_size
    machine.host().disk.open(log).write([b"half a batch"], length)

    assert get_blob(machine.open(), kept) == b"kept"

    machine.reboot()
    assert only_volume(machine).log.stat().st_size == length
    assert [path.read_bytes() for path in machine.root.glob("current/*.torn")] == [b"half a batch"]


def test_a_missing_volume_is_an_outage_and_never_not_found(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    ledger.put_blobs(box, b"blob")
    ledger.put_objects(box, {"name": b"object"})
    (blob_id,) = ledger.live_blobs()
    machine.reboot()
    machine.host().disk.remove(only_volume(machine).log)

    box = machine.open()

    for attempt in (
        lambda: box.blobs.open(blob_id),
        lambda: box.blobs.delete(blob_id),
        lambda: box.blobs.replace(blob_id, Draft(b"")),
        lambda: box.blobs.ids(None, 10),
        lambda: get_object(box, "name"),
    ):
        with pytest.raises(Unavailable, match="out of reach"):
            attempt()
    assert box.status()["volumes_short_of_copies"] == 1
    assert get_blob(box, put_blobs(box, b"new")[0]) == b"new"


@pytest.mark.parametrize("change", ["delete", "replace"])
def test_an_unreadable_block_does_not_hide_the_record_just_before_it(
    machine: Machine, box: LocalBox, change: str
) -> None:
    (blob_id,) = put_blobs(box, b"old".ljust(BLOCK_BYTES - 400))
    if change == "delete":
        box.blobs.delete(blob_id)
    else:
        box.blobs.replace(blob_id, Draft(b"new"))
    box.close()
    machine.reboot()
    log = only_volume(machine).log
    assert log.stat().st_size // BLOCK_BYTES == 3
    machine.drive.make_unreadable(log, 3 * BLOCK_BYTES, BLOCK_BYTES)
    lose_index(machine)

    assert get_blob(machine.open(), blob_id) == (None if change == "delete" else b"new")
