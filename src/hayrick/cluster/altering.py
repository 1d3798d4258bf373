"""A gateway's deletes and replacements. Unlike a new needle, each has only one volume that can take it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from hayrick.cluster.cluster_map import ClusterMap
from hayrick.cluster.maps import Maps
from hayrick.cluster.reads import Reads
from hayrick.cluster.writes import Writes
from hayrick.errors import Corrupt, Error, NotFound, PreconditionFailed, Unavailable
from hayrick.host import Host
from hayrick.model import batched
from hayrick.node.messages import Refused
from hayrick.volume.address import unpack_address, volume_name
from hayrick.volume.changes import Bury, Delete, Graft, Outcome, Receipt, Replace
from hayrick.volume.needle import Needle
from hayrick.volume.scan import FRONT_GUESS_BYTES

_VOLUMES_AT_ONCE = 16
_RACES_MAX = 200


class _Overtaken(Unavailable):
    """The needle has changed since an attempt whose answer was lost, perhaps by that attempt."""


class Altering:
    def __init__(self, host: Host, maps: Maps, reads: Reads, writes: Writes) -> None:
        self._host = host
        self._maps = maps
        self._reads = reads
        self._writes = writes

    def change(self, changes: Sequence[Replace | Delete]) -> list[Outcome]:
        if changes and isinstance(changes[0], Replace):
            return [self._replace(change) for change in changes if isinstance(change, Replace)]
        return self._send(changes)

    def graft(self, volume_id: int, changes: Sequence[Graft | Bury]) -> None:
        """It is sent again only if surely nothing was done."""
        failure: Error = Unavailable("The volume takes no writes now.")
        for cluster in self._writes.attempts(lambda cluster: _why_unchangeable(cluster, volume_id)):
            if not cluster.mode.mirror_of:
                raise Unavailable("The mirror was promoted while a write waited.")
            (outcomes,) = self._writes.append(cluster, [(cluster.placements[volume_id], changes)])
            if not (failures := [each for each in outcomes if isinstance(each, Error)]):
                return
            if not isinstance(failure := failures[0], Refused):
                break
        raise failure

    def _replace(self, change: Replace) -> Outcome:
        """It always names the version that it replaces, or a call that was held up could undo a later one."""
        if change.only_time_ns is not None:
            return self._send([change])[0]
        for _ in range(_RACES_MAX):
            if isinstance(old := self._front(change.address), Error):
                return old
            (outcome,) = self._send([Replace(change.address, change.draft, old.time_ns)])
            if isinstance(outcome, _Overtaken):
                return self._receipt_if_stored(change) or outcome
            if not isinstance(outcome, PreconditionFailed):
                return outcome
        return Unavailable("Too many others are replacing this blob. Try again.")

    def _receipt_if_stored(self, change: Replace) -> Receipt | None:
        """The primary that refused the second attempt leads level copies, so what one of them has, all have."""
        draft, now = change.draft, self._front(change.address)
        with suppress(Error):
            if isinstance(now, Needle) and draft.ttl_ns is None and (now.meta, now.data()) == (draft.meta, draft.data):
                return Receipt(change.address, now.time_ns)
        return None

    def _send(self, changes: Sequence[Replace | Delete]) -> list[Outcome]:
        """All volumes are tried before any is waited for, so they share one wait for the leader."""
        outcomes: dict[int, Outcome] = {}
        failures: dict[int, Error] = {}
        in_doubt: set[int] = set()
        left: dict[int, list[int]] = defaultdict(list)  # Positions by volume.
        for at, change in enumerate(changes):
            left[unpack_address(change.address)[0]].append(at)
        # The catalog's queue will see to its own needles, and other writers are waiting for this one.
        is_queued = any(isinstance(change, Delete) and change.owned for change in changes)

        def hindrance(cluster: ClusterMap) -> Error | None:
            why = {each: error for each in left if (error := _why_unchangeable(cluster, each))}
            for volume_id, error in why.items():
                failures.update(dict.fromkeys(left.pop(volume_id) if is_queued else left[volume_id], error))
            return next(iter(why.values())) if why and why.keys() == left.keys() else None

        last: Error = Unavailable("The volume takes no writes now.")
        try:
            if (mode := self._maps.fresh().mode).mirror_of:
                raise mode.refusal()
            for volume_id in left.keys() - self._maps.fresh().placements.keys():
                if missing := self._reads.missing(volume_id):
                    outcomes |= dict.fromkeys(left.pop(volume_id), missing)
            for cluster in self._writes.attempts(hindrance) if left else ():
                ready = [each for each in left if not _why_unchangeable(cluster, each)]
                for some in batched(ready, _VOLUMES_AT_ONCE):
                    batches = [(cluster.placements[each], [changes[at] for at in left[each]]) for each in some]
                    for volume_id, tried in zip(some, self._writes.append(cluster, batches), strict=True):
                        for at, outcome in zip(left.pop(volume_id), tried, strict=True):
                            if isinstance(outcome, Corrupt):
                                outcome = self._after_damage(changes[at].address, outcome)
                            if isinstance(outcome, Unavailable):
                                failures[at] = outcome
                                left[volume_id].append(at)
                                in_doubt |= set() if isinstance(outcome, Refused) else {at}
                            else:
                                outcomes[at] = self._after_doubt(changes[at], outcome) if at in in_doubt else outcome
                if not left:
                    break
        except Error as error:
            last = error
        return [outcomes.get(at) or failures.get(at, last) for at in range(len(changes))]

    def _front(self, address: bytes) -> Needle | Error:
        return self._reads.needle(address, FRONT_GUESS_BYTES)

    def _after_damage(self, address: bytes, damage: Corrupt) -> Error:
        """The primary speaks only for its own copy, which a scrub is about to mend if any other is sound."""
        found = self._front(address)
        return damage if isinstance(found, Corrupt) else Refused(f"The primary's copy has yet to be mended. {damage}")

    def _after_doubt(self, change: Replace | Delete, outcome: Outcome) -> Outcome:
        """The attempt whose answer was lost may be what this one has met."""
        if isinstance(outcome, NotFound) and isinstance(change, Delete):
            return Receipt(change.address, self._host.now_ns())
        if isinstance(outcome, NotFound | PreconditionFailed):
            return _Overtaken("A store failed during the write, which may or may not have happened.")
        return outcome


def _why_unchangeable(cluster: ClusterMap, volume_id: int) -> Error | None:
    placement, needed = cluster.placements.get(volume_id), cluster.mode.min_copies
    live = len(cluster.live_disks.intersection(placement.members)) if placement else 0
    if live >= needed:
        return None
    name = volume_name(volume_id)
    return Unavailable(f"Volume {name} has {live} of the {needed} copies that a write needs (--min-copies).")
