"""A volume that was away during a rebuild holds names that the catalog has never heard of."""

import pytest

from hayrick.objects.local_box import LocalBox
from hayrick.volume.superblock import LOG_START
from tests.storage.background import fsck
from tests.storage.catalogs import lose_catalog_and_rebuild, run_rebuild, stop
from tests.storage.harm import invert, only_volume
from tests.storage.ledger import PIECE_BYTES, Ledger
from tests.support.machine import Machine


@pytest.mark.usefixtures("small_pieces")
def test_its_objects_are_not_collected_as_orphans(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    ledger.upload(box, "small", b"small")
    ledger.upload(box, "large", bytes(5 * PIECE_BYTES))
    name, disk = only_volume(machine).log.name, machine.host().disk
    disk.rename(machine.root / "current" / name, machine.root / "current/away")
    disk.sync_folder(machine.root / "current")
    box = lose_catalog_and_rebuild(machine)
    box.host.disk.rename(machine.root / "current/away", machine.root / "current" / name)
    ledger.put_blobs(box, b"a write must not make the catalog list it")

    findings = fsck(box, "repair")

    stop(machine, box)
    run_rebuild(machine)
    ledger.check(box := machine.open())
    assert [(each.kind, "hayrick rebuild" in each.message) for each in findings] == [("damaged_catalog", True)]
    assert fsck(box) == []


def test_nor_are_those_of_one_that_could_not_be_read_then(machine: Machine, box: LocalBox) -> None:
    ledger = Ledger()
    ledger.upload(box, "small", b"small")
    invert(machine.drive, only_volume(machine).log, 0, LOG_START)
    box = lose_catalog_and_rebuild(machine)
    invert(machine.drive, only_volume(machine).log, 0, LOG_START)

    assert [each.kind for each in fsck(box, "repair")] == ["damaged_catalog"]

    stop(machine, box)
    run_rebuild(machine)
    ledger.check(machine.open())
