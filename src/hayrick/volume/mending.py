"""Puts damaged bytes right from other copies, which hold the same bytes at the same offsets."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from hayrick.errors import Corrupt, Error, Unavailable
from hayrick.limits import KiB, MiB
from hayrick.model import Bytes
from hayrick.volume.audit import Step, cost_of, data_if_intact, sequential
from hayrick.volume.needle import Log, Needle
from hayrick.volume.scan import FRONT_GUESS_BYTES, Gap, scan
from hayrick.volume.superblock import BLOCK_BYTES, LOG_START, has_both_copies
from hayrick.volume.view import View
from hayrick.volume.volume import Volume

logger = logging.getLogger(__name__)

_STEP_COST = 4 * MiB
_FIRST_READ_BYTES = 72 * KiB

Donors = Callable[[], Sequence[Log]]  # Asked only once there is damage.


def is_sound(found: Needle | Gap) -> bool:
    """Of every byte, the padding too, since copies are compared by digest."""
    if isinstance(found, Gap) or data_if_intact(found) is None:
        return False
    start = found.data_start + found.size
    if start == found.length:
        return True
    try:
        padding = found.record[start : found.length]
        return not any(padding or found.log.read_exactly(found.length - start, found.offset + start))
    except Corrupt:
        return False


def sound_parts(damaged: Needle | Gap, donors: Sequence[Log]) -> Iterator[tuple[int, list[Bytes]]]:
    """The offset and bytes of each needle in that stretch which some donor has whole.

    Raises Unavailable rather than give up on a needle that a silent donor may have.
    """
    offset = damaged.offset
    while offset < damaged.end:
        needle, silence = None, None
        for donor in donors:
            try:
                needle = donor.needle_at(offset, FRONT_GUESS_BYTES)
                data = needle.data()
            except Error as error:
                silence = error if isinstance(error, Unavailable) else silence
                continue
            yield (
                offset,
                [needle.record[: needle.data_start], data, bytes(needle.length - needle.data_start - len(data))],
            )
            break
        else:
            if silence:
                raise Unavailable(f"A copy is damaged, and another that may be sound cannot be read. {silence}")
            if needle and isinstance(damaged, Gap):  # The data is lost everywhere, but its id can be saved.
                yield offset, [needle.record[: needle.data_start]]
        offset = needle.end if needle else _past_lost_front(donors, offset, damaged.end)


def _past_lost_front(donors: Sequence[Log], offset: int, stop: int) -> int:
    """A donor's gap may be shorter than ours."""
    ends = [stop]
    for donor in donors:
        with suppress(Corrupt):
            ends.append(next(scan(donor, offset, stop, search=donor.read_exactly)).end)
    return min(ends)


def mend(volume: Volume, donors: Donors) -> Iterator[Step]:
    """Goes through every needle, the dead ones too. Raises Unavailable if any is left that another copy may have."""
    view, (position, failed) = volume.snapshot()
    generation, cost, mended_a_gap = volume.mark.generation[0], 0, False
    is_cured = True
    if failed:  # Its syncs mean nothing any more; it is copied anew.
        return
    view.log.file.forget(position.length, 0)
    if not has_both_copies(view.log.file, view.log.superblock):
        _overwrite(volume, view, generation, 0, [view.log.superblock.encode()])
    for found in scan(sequential(view.log), LOG_START, position.length, _FIRST_READ_BYTES):
        if not is_sound(found):
            for offset, parts in sound_parts(found, donors()):
                is_cured &= _overwrite(volume, view, generation, offset, parts)
                logger.warning("Volume %s was damaged at offset %d, and is mended from a copy.", volume.name, offset)
                mended_a_gap |= isinstance(found, Gap)
                yield Step(offset, 0)
        cost += cost_of(found.end - found.offset, 1)
        if cost >= _STEP_COST:
            yield Step(found.end, cost)
            cost = 0
    if mended_a_gap or position.gap_bytes:
        volume.rebuild_index()
    if not is_cured:
        raise Unavailable(f"Volume {volume.name} cannot be mended in place: its disk does not keep what is written.")


def _overwrite(volume: Volume, view: View, generation: int, offset: int, parts: list[Bytes]) -> bool:
    """Gives whether the disk has the bytes now."""
    with volume.locked() as (current, (position, _)):
        if current.file_id != view.file_id or volume.mark.generation[0] != generation:
            raise Unavailable(f"Volume {volume.name} was replaced while it was being mended.")
        current.overwrite(parts, offset, position)
        data, file = b"".join(parts), current.log.file
        start, stop = offset - offset % BLOCK_BYTES, offset + len(data)
        file.forget(stop + -stop % BLOCK_BYTES - start, start)
        try:
            return file.read(len(data), offset) == data
        except OSError:
            return False
