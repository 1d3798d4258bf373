"""What was promised to clients. A failed write may or may not have happened, and may seem to do either by turns."""

from collections.abc import Sequence
from random import Random

from hayrick.errors import Error, NotFound
from hayrick.node.messages import Failure, Found, Read, Want
from hayrick.objects.gateway import Gateway
from hayrick.volume.address import unpack_address
from hayrick.volume.audit import data_if_intact
from hayrick.volume.changes import Delete, Replace
from hayrick.volume.needle import Draft, Log
from hayrick.volume.superblock import Superblock
from tests.stamps.store import Store

_ALL_BYTES = 1 << 30


def volume_of(address: bytes) -> int:
    return unpack_address(address)[0]


def _verified(found: Found) -> bytes | None:
    """A store leaves that to the gateway."""

    def read(length: int, offset: int) -> memoryview:
        return found.record

    log = Log(None, Superblock(b"", 0, found.file_id, 0), read=read)
    data = data_if_intact(log.needle_at(found.offset, len(found.record)))
    return None if data is None else bytes(data)


class Ledger:
    def __init__(self, gateway: Gateway, random: Random) -> None:
        self._gateway = gateway
        self._random = random
        self.allowed: dict[bytes, set[bytes | None]] = {}  # None is absence.

    def live(self) -> list[bytes]:
        return [address for address, values in self.allowed.items() if None not in values]

    def put(self, size: int = 0) -> bytes | Error:
        (outcome,) = self._gateway.directory.add([Draft(data := self._data(size))])
        if isinstance(outcome, Error):
            return outcome
        assert outcome.address not in self.allowed
        self.allowed[outcome.address] = {data}
        return outcome.address

    def replace(self, address: bytes, size: int = 0) -> Error | None:
        return self._change(Replace(address, Draft(data := self._data(size))), data)

    def delete(self, address: bytes) -> Error | None:
        return self._change(Delete(address), None)

    def write_each_kind(self) -> list[Error]:
        """Gives the failures."""
        first, second, *_ = self.live()
        return [each for each in (self.delete(first), self.put(), self.replace(second)) if isinstance(each, Error)]

    def check(self, stores: Sequence[Store], *, all_served: bool = False) -> None:
        """Asks every copy, member or not, and then the gateway, which must answer if a member does."""
        placements, addresses = self._gateway.maps.refresh().placements, list(self.allowed)
        served = set(addresses) if all_served else set()
        for store in stores:
            wants = [Want(store.disk, placements[volume_of(each)].stamp, each) for each in addresses]
            answers = store.ask(Read(wants, _ALL_BYTES, _ALL_BYTES, True))
            for address, answer in zip(addresses, answers if isinstance(answers, list) else (), strict=False):
                values = self.allowed[address]
                if isinstance(answer, Found) and (data := _verified(answer)) is not None:
                    assert data in values, "a copy is behind"
                elif isinstance(answer, Failure) and isinstance(answer.error(), NotFound):
                    assert None in values, "a copy denies a blob"
                else:
                    continue
                if store.disk in placements[volume_of(address)].members and not store.is_cut_off:
                    served.add(address)
        self.check_gateway(served)

    def check_gateway(self, served: set[bytes] | None = None) -> None:
        """Those in `served`, or all, must get an answer."""
        addresses = list(self.allowed)
        for address, found in zip(addresses, self._gateway.blobs.get_many([a.hex() for a in addresses]), strict=True):
            if isinstance(found, NotFound):
                assert None in self.allowed[address], "a blob is lost"
            elif isinstance(found, Error):
                assert served is not None and address not in served, found
            else:
                assert bytes(found) in self.allowed[address], "a blob is back, or is an old version"

    def _change(self, change: Replace | Delete, value: bytes | None) -> Error | None:
        before = self.allowed[change.address]
        self.allowed[change.address] = before | {value}  # The ledger is checked while the write waits.
        (outcome,) = self._gateway.directory.change([change])
        if isinstance(outcome, NotFound):
            assert None in before, "a blob is lost"
            self.allowed[change.address] = {None}
        elif not isinstance(outcome, Error):
            self.allowed[change.address] = {value}
        return outcome if isinstance(outcome, Error) else None

    def _data(self, size: int) -> bytes:
        return self._random.randbytes(size or self._random.randint(600, 2500))
