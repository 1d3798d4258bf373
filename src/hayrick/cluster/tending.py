"""What a volume needs next, short of a new copy. Pure: no clock, no socket."""

from hayrick.cluster.survey import Survey
from hayrick.node.messages import Copy, Grant
from hayrick.topology import Placement


def needs_stamp(survey: Survey, placement: Placement) -> bool:
    """A full volume waits until someone wants to write to it, so that a reboot sets off nothing."""
    mode, sound = survey.cluster.mode, survey.sound(placement)
    if len(sound) < mode.min_copies:
        return False
    if placement.fence > placement.stamp or len(placement.members) > mode.copies:
        return True
    is_whole, role = len(sound) == len(placement.members), sound[0].role
    if is_whole and role == "ready":
        return False
    is_wanted, is_level = any(copy.is_wanted for copy in sound), len({_log_of(copy) for copy in sound}) == 1
    if is_whole and role == "leads":  # Its followers' reports lag behind its own.
        return is_wanted or not (is_level or all(copy.confirmed == placement.stamp for copy in sound))
    present = {copy.disk for copy in sound}
    is_bereft = any(disk not in present and not survey.is_awaited(disk) for disk in placement.members)
    return is_wanted or is_bereft or not is_level or not placement.is_full


def grants(survey: Survey, placement: Placement, *, may_write: bool) -> list[Grant]:
    """For the copies that may serve and do not know it yet."""
    cluster, current = survey.cluster, survey.current(placement)
    is_whole = len(survey.sound(placement)) == len(placement.members) >= cluster.mode.min_copies
    found = []
    for copy in current:
        followers = None
        if (
            may_write
            and is_whole
            and copy.role == "ready"
            and placement.fence == copy.state.totals.stamp == placement.stamp
        ):
            followers = [cluster.peer(disk) for disk in placement.members if disk != copy.disk]
        if followers is not None or (copy.confirmed < placement.stamp and not _is_short(copy, current)):
            found.append(Grant(copy.disk, placement.id, placement.stamp, followers))
    return found


def leftovers(survey: Survey, placement: Placement) -> list[int]:
    """The disks whose copies are of no more use. None while the volume is short: one may be caught up, or mend."""
    wanted = max(len(placement.members), survey.cluster.mode.copies)
    if placement.fence > placement.stamp or len(survey.sound(placement)) < wanted:
        return []
    return [copy.disk for copy in survey.stale(placement) if copy.state.totals.stamp <= placement.fence]


def unknown(survey: Survey, *, used: bool) -> list[int]:
    """The volumes that the stores have and the map lacks, with needles or without."""
    return [
        volume_id
        for volume_id, copies in survey.copies.items()
        if volume_id not in survey.cluster.placements
        if any(copy.state.totals.next_key for copy in copies.values()) == used
    ]


def is_newer_than_the_catalog(survey: Survey, volume_id: int) -> bool:
    placement = survey.cluster.placements.get(volume_id)
    copies = survey.copies[volume_id].values()
    return placement is not None and any(copy.state.totals.stamp > placement.fence for copy in copies)


def adoption(survey: Survey, volume_id: int) -> Placement:
    """From the highest-stamped copy, for a volume that the catalog lacks or knows too little of."""
    best = _best(survey, volume_id)
    stamp, copies = best.state.totals.stamp, survey.copies[volume_id]
    has_a_member = any(disk in copies and copies[disk].state.rank == best.state.rank for disk in best.members)
    members = best.members if has_a_member else (best.disk,)
    # A member that an interrupted change did not reach is stale from here on.
    return Placement(volume_id, stamp, members, stamp, is_full=best.fill == "full")


def is_settled(survey: Survey, volume_id: int) -> bool:
    """Whether no later stamp can exist: it would have been written on one of the members of the last that is known."""
    return all(disk in survey.disks for disk in _best(survey, volume_id).members)


def _is_short(copy: Copy, others: list[Copy]) -> bool:
    """One that is shorter under the same stamp may be a disk's old snapshot, and waits to be levelled."""
    stamp, length = copy.state.rank
    return any(other.state.totals.stamp == stamp and other.state.length > length for other in others)


def _best(survey: Survey, volume_id: int) -> Copy:
    return max(survey.copies[volume_id].values(), key=lambda copy: copy.state.rank)


def _log_of(copy: Copy) -> tuple[int, tuple[int, int]]:
    return copy.file_id, copy.state.rank
