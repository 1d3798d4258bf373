"""Reads a volume back from its disk and verifies it, so that damage is found before someone needs the bytes."""

import logging
from collections.abc import Callable

from hayrick.errors import disk_errors
from hayrick.limits import MiB
from hayrick.units import format_size
from hayrick.volume.audit import GONE, Audit, Job, Live, Step, with_a_sound_index
from hayrick.volume.scan import Gap
from hayrick.volume.superblock import LOG_START, has_both_copies
from hayrick.volume.volume import Volume

logger = logging.getLogger(__name__)

_FORGET_BYTES = 64 * MiB


def scrub(volume: Volume, resume_at: tuple[int, int], found_damage: Callable[[], None]) -> Job:
    """`resume_at` is a file id and the offset of one of its steps. In any other file the scrub starts over."""
    with disk_errors(f"scrub volume {volume.name}"):
        return (yield from with_a_sound_index(volume, lambda: _scrub(volume, resume_at, found_damage)))


def _scrub(volume: Volume, resume_at: tuple[int, int], found_damage: Callable[[], None]) -> Job:
    view, (position, _) = volume.snapshot()
    file, stop = view.log.file, position.length
    start = max(resume_at[1], LOG_START) if resume_at[0] == view.file_id else LOG_START
    audit = Audit(view, stop, position.totals.next_key)
    # The page cache would vouch for bytes that the disk has lost. Nor should a scrub fill it.
    file.forget(stop, 0)
    forgotten_to = start
    if not has_both_copies(file, view.log.superblock):
        logger.error("Volume %s has lost one copy of its superblock.", volume.name)
        found_damage()
    for found in audit.skim(start):
        if isinstance(found, Step):
            if found.offset >= min(forgotten_to + _FORGET_BYTES, stop) > forgotten_to:
                file.forget(found.offset - forgotten_to, forgotten_to)
                forgotten_to = found.offset
            yield found
        elif isinstance(found, Gap):
            logger.error("Volume %s is damaged from offset %d to %d.", volume.name, *found)
            found_damage()
        elif isinstance(found, Live) and found.data is None:
            logger.error("The needle %s is damaged.", found.needle.address.hex())
            found_damage()
    if GONE in audit.fates:
        found_damage()
    return f"Verified {format_size(stop)}."
