"""How much is read at a time, and how many needles are read at once."""

from collections.abc import Callable, Iterator, Sequence

from hayrick.directory.directory import Directory
from hayrick.errors import Error, TooLarge, WouldBlock
from hayrick.limits import PIECE_BYTES_MAX, KiB
from hayrick.model import Bytes
from hayrick.volume.needle import Needle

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
    misses: list[int] = []
    for position, address in enumerate(addresses):
        if bytes_max <= 0:
            break
        if isinstance(address, Error):
            results.append(address)
            continue
        try:
            results.append(data := read(position, False))
            bytes_max -= len(data)
        except WouldBlock:
            results.append(b"")
            misses.append(position)
            bytes_max -= directory.announce(address, WINDOW)
        except Error as error:
            results.append(error)
    for position in misses:
        try:
            results[position] = read(position, True)
        except Error as error:
            results[position] = error
    return results


def check_fits_a_batch(size: int) -> None:
    if size > PIECE_BYTES_MAX:
        raise TooLargeForBatch(f"It is larger than {PIECE_BYTES_MAX} bytes; fetch it by itself.")
