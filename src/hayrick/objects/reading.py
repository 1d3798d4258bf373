"""How much is read at a time, and how many needles are read at once."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter

from hayrick.directory.directory import Directory
from hayrick.errors import Error, TooLarge, WouldBlock
from hayrick.limits import PIECE_BYTES_MAX, KiB
from hayrick.model import Bytes
from hayrick.volume.needle import Needle
from hayrick.volume.volume import Place

# How much of a needle the first read takes.
WHOLE = 1 << 32
WINDOW = PIECE_BYTES_MAX + 128 * KiB  # A whole piece with its front.
FRONT = 4 * KiB


class TooLargeForBatch(TooLarge):
    code = "TooLargeForBatch"


def needle_chunks(needle: Needle, start: int, stop: int, wait: bool = True) -> Iterator[Bytes]:
    """A range of a needle's data, a window at a time."""
    while start < stop:
        end = min(stop, start - start % PIECE_BYTES_MAX + PIECE_BYTES_MAX)
        yield needle.read(start, end, wait)
        start = end


def read_many(
    directory: Directory, addresses: Sequence[bytes | Error], read: Callable[[int, bool], Bytes], bytes_max: int
) -> list[Bytes | Error]:
    """Calls `read(position, wait)` for each address. All misses are announced before any is waited for.

    The answer stops short once the needles add up to `bytes_max`, but always has at least one item.
    """
    results: list[Bytes | Error] = []
    misses: list[tuple[bytes, int, Place | None]] = []
    for position, address in enumerate(addresses):
        if bytes_max <= 0:
            break
        if isinstance(address, Error):
            results.append(address)
            continue
        if not misses:  # Where one was cold the next will be, and announcing a warm one costs less than trying a cold.
            try:
                results.append(data := read(position, False))
                bytes_max -= len(data)
                continue
            except WouldBlock:
                pass
            except Error as error:
                results.append(error)
                continue
        try:
            place = directory.locate(address)
        except Error:
            place = None  # The read will say why.
        results.append(b"")
        misses.append((address, position, place))
        bytes_max -= min(place[2], WINDOW) if place else 0
    misses.sort(key=itemgetter(0))  # Addresses sort as needles lie on the disk.
    for _, _, place in misses:
        if place:
            log, offset, length = place
            log.file.announce(min(length, WINDOW), offset)
    for _, position, _ in misses:
        try:
            results[position] = read(position, True)
        except Error as error:
            results[position] = error
    return results


def check_fits_a_batch(size: int) -> None:
    if size > PIECE_BYTES_MAX:
        raise TooLargeForBatch(f"It is larger than {PIECE_BYTES_MAX} bytes; fetch it by itself.")
