"""Whichever page of the catalog is lost, the names can be had back."""

import pytest

from hayrick.objects.local_box import LocalBox
from tests.storage.catalogs import run_rebuild, stop
from tests.storage.harm import Harm, invert, zero
from tests.storage.ledger import Ledger
from tests.support.fake_disk import Drive
from tests.support.machine import Machine

PAGE_BYTES = 4096


@pytest.mark.parametrize("harm", [zero, invert, Drive.make_unreadable])
def test_a_rebuild_gets_past_any_lost_page(machine: Machine, box: LocalBox, harm: Harm) -> None:
    ledger = Ledger()
    ledger.put_objects(box, {"a": b"a", "b": b"b"})

    for offset in range(0, len(stop(machine, box)), PAGE_BYTES):
        with machine.rebooted_copy() as twin:
            harm(twin.drive, twin.root / "catalog.db", offset, PAGE_BYTES)
            assert run_rebuild(twin).problems == []
            ledger.check(twin.open())
