"""What a compaction keeps, what it drops, and what it does about damage."""

from collections.abc import Callable

import pytest

from hayrick.errors import Corrupt, Unavailable
from hayrick.limits import KiB, MiB
from hayrick.model import SECOND_NS, Attributes
from hayrick.objects.blobs import blob_draft
from hayrick.objects.local_box import LocalBox
from hayrick.volume.address import parse_id, unpack_address
from hayrick.volume.superblock import BLOCK_BYTES
from tests.storage.background import check_totals, compact, files_holding, finish_tasks, pass_time, set_policy, task_of
from tests.storage.harm import (
    Harm,
    damaged_blobs,
    lose_index,
    only_volume,
    spoil_data,
    spoil_front,
    write_history,
    zero,
)
from tests.storage.ledger import (
    BUCKET,
    PIECE_BYTES,
    Ledger,
    get_blob,
    live_needles,
    put_blobs,
    put_brief_blob,
    put_object,
)
from tests.support.fake_disk import Drive, Fault
from tests.support.machine import Machine


def restart_without_index(machine: Machine) -> LocalBox:
    machine.reboot()
    lose_index(machine)
    return machine.open()


def test_ids_times_expiry_and_attributes_do_not_change(machine: Machine, box: LocalBox) -> None:
    def described(box: LocalBox) -> list[tuple]:
        return [
            (n.address, n.time_ns, n.expires_ns, n.flags, bytes(n.meta), bytes(n.data())) for n in live_needles(box)
        ]

    write_history(machine, box)
    box.blobs.put_many([blob_draft(b"<p>", Attributes("text/html", ttl_ns=3600 * SECOND_NS))])
    put_object(box, "named", b"bytes")
    before, size = described(box), only_volume(machine).log.stat().st_size
    reclaimable = box.status()["bytes_reclaimable"]
    machine.clock.advance(5)

    compact(box)

    assert described(box) == before
    assert only_volume(machine).log.stat().st_size <= size - reclaimable + BLOCK_BYTES
    assert box.status()["bytes_reclaimable"] == 0
    check_totals(box)
    assert box.request("compact") == []
    assert described(restart_without_index(machine)) == before


def test_a_key_is_never_given_twice_though_all_were_deleted(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    for _ in range(3):
        ledger.put_blobs(box, b"a", b"b")
        ledger.delete_blobs(box, *ledger.live_blobs())
        compact(box)
        box = restart_without_index(machine)
        ledger.check(box)

    assert [unpack_address(parse_id(blob_id))[1] for blob_id in ledger.blobs] == list(range(6))


def test_what_died_during_the_copy_is_counted_and_goes_with_the_next(machine: Machine, box: LocalBox) -> None:
    ledger, secret = Ledger(), machine.random.randbytes(500)
    ledger.put_blobs(box, secret, *[b"x"] * 99)
    first, second, *_, last = ledger.live_blobs()
    ledger.delete_blobs(box, last)
    box.request("compact")
    box.tasks.run_once()
    ledger.delete_blobs(box, first)
    ledger.replace_blob(box, second, b"y")
    finish_tasks(box)
    check_totals(box)
    assert box.status()["bytes_reclaimable"] > len(secret)

    compact(box)

    assert files_holding(machine, secret) == []
    ledger.check(box)


@pytest.mark.parametrize("harm", [zero, Drive.make_unreadable])
def test_a_lost_block_anywhere_in_the_new_file_revives_nothing(machine: Machine, box: LocalBox, harm: Harm) -> None:
    ledger = write_history(machine, box)
    box.request("compact")
    box.tasks.run_once()
    box.tasks.run_once()
    ledger.replace_blob(box, ledger.live_blobs()[0], b"in the tail")
    ledger.delete_blobs(box, *ledger.live_blobs()[1:3])
    finish_tasks(box)

    for offset in range(0, only_volume(machine).log.stat().st_size, BLOCK_BYTES):
        with machine.rebooted_copy() as twin:
            harm(twin.drive, only_volume(twin).log, offset, BLOCK_BYTES)
            lose_index(twin)
            damaged = damaged_blobs(box := twin.open(), ledger)
            assert set(damaged) < set(ledger.live_blobs())
            compact(box)
            assert damaged_blobs(restart_without_index(twin), ledger) == damaged


@pytest.mark.parametrize("harm", [zero, Drive.make_unreadable])
def test_a_lost_block_anywhere_in_the_old_file_costs_only_what_lay_in_it(
    machine: Machine, box: LocalBox, harm: Harm
) -> None:
    ledger = write_history(machine, box)
    box.close()

    for offset in range(0, only_volume(machine).log.stat().st_size, BLOCK_BYTES):
        with machine.rebooted_copy() as twin:
            harm(twin.drive, only_volume(twin).log, offset, BLOCK_BYTES)
            damaged = damaged_blobs(box := twin.open(), ledger)
            compact(box)
            assert damaged_blobs(box, ledger) == damaged
            assert damaged_blobs(restart_without_index(twin), ledger) == damaged


@pytest.mark.parametrize("spoil", [spoil_data, spoil_front])
def test_a_damaged_needle_is_kept_aside_and_the_rest_compacts(machine: Machine, box: LocalBox, spoil: Callable) -> None:
    ledger, blobs = Ledger(), [machine.random.randbytes(3000) for _ in range(21)]
    ledger.put_blobs(box, *blobs)
    victim, *rest = ledger.live_blobs()
    spoil(machine, box.blobs.open(victim))
    ledger.delete_blobs(box, *rest[::2])

    compact(box)

    assert task_of(box, "compact").found_damage
    assert ".damaged" in [path.suffix for path in files_holding(machine, blobs[0][1:])]
    assert files_holding(machine, blobs[1]) == []
    assert damaged_blobs(box, ledger) == [victim]
    ledger.delete_blobs(box := restart_without_index(machine), rest[1])
    compact(box)
    with pytest.raises(Corrupt):
        get_blob(box, victim)


def test_a_failed_volume_takes_deletes_again_unaided(machine: Machine, box: LocalBox) -> None:
    kept, doomed = put_blobs(box, b"kept", b"doomed")
    machine.drive.plan(Fault.IO_ERROR, kind="sync", suffix=".vol")
    with pytest.raises(Unavailable):
        put_blobs(box, b"never acknowledged")
    with pytest.raises(Unavailable):
        box.blobs.delete(doomed)

    pass_time(machine, box, 3)

    box.blobs.delete(doomed)
    assert box.blobs.ids(None, 10) == [kept]
    assert files_holding(machine, b"never acknowledged") == []


@pytest.mark.usefixtures("small_pieces")
def test_a_large_read_survives_the_compaction_of_its_volume(machine: Machine, box: LocalBox) -> None:
    data = machine.random.randbytes(11 * PIECE_BYTES)
    box.blobs.delete(*put_blobs(box, bytes(5000)))
    put_object(box, "large", data)
    chunks = (reader := machine.open()).names.open(BUCKET, b"large").chunks(0, len(data))
    start = bytes(next(chunks))

    compact(box)
    machine.do_chores(reader)

    assert start + b"".join(chunks) == data


@pytest.mark.usefixtures("small_pieces")
def test_deleted_replaced_and_expired_bytes_are_in_no_file_by_the_deadline(machine: Machine, box: LocalBox) -> None:
    set_policy(box, erase_within_ns=40 * SECOND_NS, compact_at=0)
    kept, *secrets = [machine.random.randbytes(100) for _ in range(7)]
    _, deleted, replaced = put_blobs(box, kept * 5000, *secrets[:2])
    put_object(box, "deleted", secrets[2] * 50)
    put_object(box, "overwritten", secrets[3])
    put_object(box, "expired", secrets[4] * 50, Attributes(ttl_ns=50 * SECOND_NS))
    put_brief_blob(box, secrets[5], 100)

    box.blobs.delete(deleted)
    box.blobs.replace(replaced, blob_draft(b"new", Attributes()))
    box.names.delete(BUCKET, b"deleted")
    put_object(box, "overwritten", b"new")

    for seconds, erased in (40, 4), (50, 5), (50, 6):
        pass_time(machine, box, seconds)
        assert [not files_holding(machine, secret) for secret in secrets] == [at < erased for at in range(6)]
    assert files_holding(machine, kept)


def test_the_throttle_paces_by_the_clock(machine: Machine, box: LocalBox) -> None:
    box.blobs.delete(put_blobs(box, *[bytes(256 * KiB)] * 17)[0])
    box.request("compact", 1 * MiB)

    pass_time(machine, box, 3, tick_s=0.1)
    assert task_of(box, "compact").state == "running"
    assert 1 * MiB <= task_of(box, "compact").bytes_done < 4 * MiB

    pass_time(machine, box, 3, tick_s=0.1)
    assert task_of(box, "compact").state == "done"
