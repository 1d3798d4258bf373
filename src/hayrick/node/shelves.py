"""A store's disks, by id."""

from hayrick.node.messages import Refused
from hayrick.node.shelf import Shelf


class Shelves(dict[int, Shelf]):
    def __missing__(self, disk_id: int) -> Shelf:
        raise Refused(f"This store has no disk {disk_id:016x}.")
