"""Takes each read and write to its volume."""

from collections import defaultdict
from collections.abc import Sequence

from hayrick.catalog.sqlite import Catalog
from hayrick.directory.placement import Placement
from hayrick.errors import Error, Unavailable
from hayrick.store.local import LocalStore, NoSuchVolume
from hayrick.volume.address import no_such_blob, unpack_address, volume_name
from hayrick.volume.changes import Delete, Outcome, Replace, VolumeFull
from hayrick.volume.needle import Draft, Needle
from hayrick.volume.volume import Place, Volume, read_place


class Directory:
    def __init__(self, store: LocalStore, catalog: Catalog) -> None:
        self._store = store
        self._open_volumes = store.open_volumes
        self._catalog = catalog
        self.placement = Placement(store, catalog)

    def volume_ids(self) -> list[int]:
        """Those that exist, and those that should."""
        return sorted({*self._store.folder.volume_ids(), *self._catalog.volume_ids()})

    def volume(self, volume_id: int, wait: bool = True) -> Volume:
        try:
            return self._store.volume(volume_id, wait)
        except NoSuchVolume as missing:
            if self._catalog.has_volume(volume_id):
                raise Unavailable(f"Volume {volume_name(volume_id)} is out of reach. {missing}") from None
            raise no_such_blob() from None

    def locate(self, address: bytes, wait: bool = True) -> Place:
        volume_id, key, _ = unpack_address(address)
        return self.volume(volume_id, wait).locate(key, wait)

    def read(self, address: bytes, bytes_max: int, wait: bool = True) -> Needle:
        volume_id, key, cookie = unpack_address(address)
        volume = self._open_volumes.get(volume_id) or self.volume(volume_id, wait)
        return read_place(volume.locate(key, wait), key, cookie, bytes_max, wait)

    def announce(self, address: bytes, bytes_max: int) -> int:
        """Starts the disk on a needle that is about to be read. Returns how many bytes that is."""
        try:
            log, offset, length = self.locate(address)
        except Error:
            return 0  # The read will say so.
        log.file.announce(min(length, bytes_max), offset)
        return length

    def add(self, drafts: Sequence[Draft]) -> list[Outcome]:
        """Stores new needles, moving on to another volume when one fills."""
        outcomes: list[Outcome] = []
        while rest := drafts[len(outcomes) :]:
            try:
                volume_id = self.placement.volume_id()
            except Error as error:
                return outcomes + [error] * len(rest)
            tried = self._append(volume_id, rest)
            if isinstance(tried[-1], Error):  # Whatever refuses one new needle refuses those after it.
                self.placement.give_up(volume_id)
                tried = [outcome for outcome in tried if not isinstance(outcome, VolumeFull)]
            outcomes += tried
        return outcomes

    def change(self, changes: Sequence[Replace | Delete]) -> list[Outcome]:
        """Replaces and deletes needles, with one batch for each volume."""
        positions_by_volume: dict[int, list[int]] = defaultdict(list)
        for position, change in enumerate(changes):
            positions_by_volume[unpack_address(change.address)[0]].append(position)
        outcomes: dict[int, Outcome] = {}
        for volume_id, positions in positions_by_volume.items():
            outcomes.update(zip(positions, self._append(volume_id, [changes[at] for at in positions]), strict=True))
        return [outcomes[position] for position in range(len(changes))]

    def _append(self, volume_id: int, changes: Sequence[Draft | Replace | Delete]) -> list[Outcome]:
        try:
            return self._store.append(self.volume(volume_id), changes)
        except Error as error:
            return [error] * len(changes)
