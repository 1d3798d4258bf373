"""The names come back from the volumes alone."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

import pytest

from hayrick.errors import Conflict, Corrupt, Error, NotFound, Unavailable
from hayrick.model import SECOND_NS, Attributes
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from tests.storage.background import compact, fsck
from tests.storage.catalogs import lose_catalog_and_rebuild, put_catalog, run_rebuild, stop
from tests.storage.harm import spoil_data, spoil_front
from tests.storage.ledger import BUCKET, PIECE_BYTES, Ledger, get_object, orphans, put_object
from tests.support.fake_disk import Crash, Fault
from tests.support.machine import Machine

pytestmark = pytest.mark.usefixtures("small_pieces")


def live_a_life(machine: Machine, box: LocalBox) -> tuple[Ledger, dict[str, bytes | None]]:
    """Stops the box. Also gives what its catalog might be replaced with."""
    ledger, data = Ledger(), machine.random.randbytes
    ledger.put_blobs(box, data(100))
    ledger.put_objects(box, {"kept": data(10), "empty": b"", "overwritten": data(10), "deleted": data(10)})
    for name in "large", "large overwritten", "large deleted":
        ledger.upload(box, name, data(2 * PIECE_BYTES))
    older = stop(machine, box)
    ledger.put_objects(box := machine.open(), {"overwritten": data(20), "new": data(5)})
    ledger.upload(box, "large overwritten", data(11 * PIECE_BYTES))
    ledger.delete_objects(box, "deleted", "large deleted")
    sound = stop(machine, box)
    with Machine(machine.drive.folder.parent, seed=99) as other:
        foreign = stop(other, other.open())
    return ledger, {
        "missing": None,
        "empty": b"",
        "noise": data(len(sound)),
        "cut short": sound[: len(sound) // 2],
        "foreign": foreign,
        "older": older,
        "sound": sound,
    }


def check_rebuilt(machine: Machine, ledger: Ledger) -> None:
    """What the new catalog lets the collector do must be right too."""
    machine.do_chores(box := machine.open(), after_s=7200)
    assert fsck(box, "repair") == []
    ledger.check(box)
    ledger.delete_objects(box, *ledger.objects)
    assert box.status()["needles"] == len(ledger.blobs)


@pytest.mark.parametrize("kind", ["missing", "empty", "noise", "cut short", "foreign", "older", "sound"])
def test_the_names_return_whatever_became_of_the_catalog(machine: Machine, box: LocalBox, kind: str) -> None:
    ledger, catalogs = live_a_life(machine, box)
    put_catalog(machine, catalogs[kind])

    rebuilt = run_rebuild(machine)

    assert (rebuilt.buckets, rebuilt.problems) == (1, [])
    assert bool(rebuilt.old_catalog) == (kind not in ("missing", "older", "sound"))
    assert not rebuilt.old_catalog or Path(rebuilt.old_catalog).read_bytes() == catalogs[kind]
    check_rebuilt(machine, ledger)


@pytest.mark.parametrize("kind", ["missing", "empty", "noise", "foreign"])
def test_volumes_without_their_catalog_are_refused_and_the_command_is_named(
    machine: Machine, box: LocalBox, kind: str
) -> None:
    ledger, catalogs = live_a_life(machine, box)
    put_catalog(machine, catalogs[kind])

    with pytest.raises((Unavailable, Corrupt), match="hayrick rebuild"):
        machine.open()

    put_catalog(machine, catalogs["sound"])
    ledger.check(machine.open())


def test_an_older_catalog_is_brought_up_to_date_on_opening(machine: Machine, box: LocalBox) -> None:
    ledger, catalogs = live_a_life(machine, box)
    put_catalog(machine, catalogs["older"])

    check_rebuilt(machine, ledger)


def test_metadata_times_and_expiry_return_after_a_compaction_too(machine: Machine, box: LocalBox) -> None:
    def described(box: LocalBox) -> list[tuple]:
        found = [box.names.open(BUCKET, str(size).encode()) for size in sizes]
        return [(each.row._replace(upload=None), each.attributes) for each in found]

    sizes = 0, 10, 2 * PIECE_BYTES, 11 * PIECE_BYTES
    attributes = Attributes("image/png", {"camera": "é"}, {"cache-control": "no-store"}, 3600 * SECOND_NS)
    for size in *sizes, *sizes:
        upload = box.names.begin_upload(Target(BUCKET, str(size).encode(), attributes, modified_ns=size or None))
        upload.write(bytes(size))
        upload.finish()
    before = described(box)
    compact(box)

    box = lose_catalog_and_rebuild(machine)

    assert described(box) == before
    machine.do_chores(box, after_s=3600)
    assert box.status()["needles"] == 0


@pytest.mark.parametrize("kind", ["missing", "noise", "older"])
def test_a_power_cut_at_any_operation_never_leaves_a_partial_catalog_in_use(
    machine: Machine, box: LocalBox, kind: str
) -> None:
    ledger, catalogs = live_a_life(machine, box)
    put_catalog(machine, catalogs[kind])

    for step in count():
        with machine.rebooted_copy() as twin:
            twin.drive.plan(Fault.POWER_CUT, step)
            try:
                run_rebuild(twin)
            except (Crash, Error):  # APSW may raise an error of its own while rolling back.
                assert not twin.drive.cancel_plans()
            if twin.drive.cancel_plans():
                break
            twin.reboot()
            try:
                box = twin.open()
            except Error as refusal:
                assert "hayrick rebuild" in str(refusal)
                run_rebuild(twin)
                box = twin.open()
            twin.do_chores(box, after_s=7200)
            ledger.check(box)
            assert orphans(box) == []


@pytest.mark.parametrize(("spoil", "error"), [(spoil_data, Corrupt), (spoil_front, NotFound)])
def test_a_damaged_head_costs_only_its_own_name(machine: Machine, box: LocalBox, spoil: Callable, error: type) -> None:
    put_object(box, "damaged", bytes(2 * PIECE_BYTES))
    put_object(box, "sound", b"sound")
    spoil(machine, box.directory.read(box.catalog.head_of(BUCKET, b"damaged"), 4096))
    stop(machine, box)
    put_catalog(machine, None)

    assert bool(run_rebuild(machine).problems) == (error is NotFound)

    box = machine.open()
    assert get_object(box, "sound") == b"sound"
    with pytest.raises(error):
        box.names.open(BUCKET, b"damaged")


def test_a_folder_in_use_is_refused(machine: Machine, box: LocalBox) -> None:
    with pytest.raises(Conflict, match="in use"):
        run_rebuild(machine)

    assert not box.folder.unreconciled.exists()
