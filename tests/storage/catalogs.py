"""Stops a machine and does things to its catalog."""

from hayrick.objects.local_box import LocalBox
from hayrick.objects.rebuild import rebuild
from hayrick.reports import Rebuilt
from tests.storage.background import remove_catalog
from tests.support.machine import Machine


def stop(machine: Machine, box: LocalBox) -> bytes:
    """Returns the catalog, which after a clean stop is one file."""
    box.close()
    machine.reboot()
    return (machine.root / "catalog.db").read_bytes()


def put_catalog(machine: Machine, content: bytes | None) -> None:
    remove_catalog(machine)
    disk = machine.host().disk
    if content is not None:
        disk.publish(machine.root / "catalog.db", [content])
    disk.sync_folder(machine.root)


def run_rebuild(machine: Machine) -> Rebuilt:
    host = machine.host()
    try:
        return rebuild(machine.root, host=host)
    finally:
        host.disk.kill()


def lose_catalog_and_rebuild(machine: Machine) -> LocalBox:
    machine.reboot()
    put_catalog(machine, None)
    run_rebuild(machine)
    return machine.open()
