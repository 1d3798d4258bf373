"""Another store's copy of a log, as something to read from."""

from collections import deque
from collections.abc import Generator, Sequence
from functools import partial
from itertools import islice
from typing import NoReturn

from hayrick.errors import Error, Unavailable, unwrap
from hayrick.limits import MiB
from hayrick.model import Bytes
from hayrick.node.links import Links, Pending, Unreachable, allowing_for
from hayrick.node.messages import Describe, Fetch, Offer, Peer, Refused
from hayrick.volume.needle import Log
from hayrick.volume.position import Position
from hayrick.volume.stamps import Reign, reigns

_TIMEOUT_S = 20
_WINDOW_BYTES = 2 * MiB
_WINDOWS_AHEAD = 4
_WASTE_IS_SMALL_FROM_BYTES = 64 * MiB
_REIGNS_SHOWN = 16  # A copy that has more stamps than this which its source lacks is made anew.
_REIGNS_SHOWN_TO_DONORS = 1000  # A former member lacks the later ones. Each may take a call to read.


def recent_reigns(log: Log, position: Position) -> list[Reign]:
    return list(islice(reigns(log, position), _REIGNS_SHOWN))


class Source:
    def __init__(self, links: Links, peer: Peer, volume_id: int, file_id: int, own: list[list[Reign]]) -> None:
        self._links = links
        self._peer = peer
        self.offer: Offer = unwrap(links.ask(peer.url, Describe(peer.disk, volume_id, file_id, own), _TIMEOUT_S))

    def read(self, length: int, offset: int) -> Bytes:
        return _bytes_of(self._fetch(length, offset))

    def windows(self, start: int, wanted: int) -> Generator[Bytes, None, None]:
        """The rest of the log, in order. The source works ahead of a reader who has `wanted` bytes or more in mind."""
        stop, ahead = self.offer.position.length, deque[Pending[memoryview]]()
        try:
            for offset in range(start, stop, _WINDOW_BYTES):
                may_be_wasted = offset - start >= wanted and wanted < _WASTE_IS_SMALL_FROM_BYTES
                while len(ahead) >= (1 if may_be_wasted else _WINDOWS_AHEAD):
                    yield _bytes_of(ahead.popleft())
                ahead.append(self._fetch(min(_WINDOW_BYTES, stop - offset), offset))
            while ahead:
                yield _bytes_of(ahead.popleft())
        finally:
            for pending in ahead:
                pending.abandon()

    def _fetch(self, length: int, offset: int) -> Pending[memoryview]:
        superblock, (url, disk) = self.offer.superblock, self._peer
        call = Fetch(disk, superblock.volume_id, superblock.file_id, self.offer.generation, length, offset)
        return self._links.begin(url, call, allowing_for(length, _TIMEOUT_S))


def _bytes_of(pending: Pending[memoryview]) -> Bytes:
    if isinstance(answer := pending.result(), Error):
        raise Unavailable(str(answer))  # Whatever it was there, it is no damage here.
    return answer


def donors(links: Links, peers: Sequence[Peer], own: Log, position: Position) -> list[Log]:
    """The logs of those peers that have the same file, each as far as it is known to be the same.

    That of a peer which does not answer raises Unavailable when it is read.
    """
    found, own_reigns = [], list(islice(reigns(own, position), _REIGNS_SHOWN_TO_DONORS))
    for peer in peers:
        try:
            source = Source(links, peer, own.superblock.volume_id, own.superblock.file_id, [own_reigns])
        except Error as error:
            if isinstance(error, Unreachable) or not isinstance(error, Refused):
                found.append(Log(own.file, own.superblock, read=partial(_fail, str(error))))
            continue

        def read(length: int, offset: int, source: Source = source) -> Bytes:
            length = min(length, source.offer.common_lengths[0] - offset)
            return source.read(length, offset) if length > 0 else b""

        found.append(Log(own.file, own.superblock, read=read))
    return found


def _fail(why: str, length: int, offset: int) -> NoReturn:
    raise Unavailable(why)
