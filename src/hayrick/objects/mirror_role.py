"""Makes a store a mirror, and carries out an operator's orders to one."""

import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import BeginLineage, ChangeRecord, SwapFollowing
from hayrick.catalog.schema import MIRRORED_TABLES
from hayrick.errors import Conflict, Error, Unavailable
from hayrick.mirroring import Following, MirrorStatus
from hayrick.model import SECOND_NS
from hayrick.objects.audit import Audit
from hayrick.objects.box import Box
from hayrick.objects.reconcile import Reconciler
from hayrick.topology import MODE_ID
from hayrick.volume.address import unpack_address, volume_name
from hayrick.volume.changes import Bury

logger = logging.getLogger(__name__)

_CATCH_UP_S_MAX, _IDLE_S_MAX, _POLL_S = 40, 5, 0.05
_UNCLAIMED_NS_MAX = 3600 * SECOND_NS  # Far longer than a source takes from a needle to its commit.
_SWAPS_MAX = 100


def become_mirror(catalog: Catalog, url: str) -> None:
    """For each start with --mirror-of."""
    mode = catalog.cluster.mode()
    if mode.mirror_of:
        catalog.commit([ChangeRecord(MODE_ID, {"mirror_of": url})] if url != mode.mirror_of else [])
    elif mode.is_promoted:
        logger.warning("This store was promoted, so --mirror-of no longer counts. Leave it out.")
    elif catalog.volume_ids() or catalog.buckets() or catalog.accounts.users() or mode.is_unreconciled:
        raise Conflict("This store has been used, and a mirror must begin empty. Give --mirror-of a new folder.")
    else:
        catalog.commit(
            [SwapFollowing(None, Following()), ChangeRecord(MODE_ID, {"mirror_of": url, "is_filling": True})]
        )


def follow_again(box: Box, audit: Audit) -> MirrorStatus:
    if not (old := _following(box.catalog)).went_back:
        raise Conflict("The mirror is not held: its source has not been seen to go back. Nothing was changed.")
    level_ns = 0 if old.reuses_keys else old.level_ns
    new = Following(old.source_id, prunes=True, level_ns=level_ns, photo_sizes=old.photo_sizes)
    consent = audit(SwapFollowing(old, new, None))
    if old.reuses_keys:
        box.catalog.load([], MIRRORED_TABLES, [consent, ChangeRecord(MODE_ID, {"is_filling": True})])
    else:
        box.catalog.commit_all([consent])
    return _status(box)


def promote(box: Box, audit: Audit) -> MirrorStatus:
    """Gives the status at which the following ended. It can be run again after any interruption."""
    catalog = box.catalog
    _following(catalog)
    box.directory.check_not_in_safe_mode()
    _await_one_more_round(box)
    status = _status(box)
    last = _stop_the_follower(catalog)
    _bury_the_unclaimed_dead(box)
    # Needles come before their edits, so some writes are here with nothing to claim them.
    since_ns = last.settled_ns - _UNCLAIMED_NS_MAX
    reconciler = Reconciler(box.host, box.directory, catalog, catalog.commit)
    for volume_id in (volume_ids := box.directory.volume_ids()):
        try:
            reconciler.adopt_since(volume_id, since_ns)
        except Error as error:  # A site is down already, and this one must open with what it has.
            logger.error("The last writes to volume %s were not adopted. %s", volume_name(volume_id), error)
    writable = ChangeRecord(MODE_ID, {"mirror_of": "", "is_filling": False, "is_promoted": True})
    catalog.commit_all([SwapFollowing(last, None, None), BeginLineage(box.host.now_ns()), audit(writable)])
    box.outlast_old_mode()
    for volume_id in volume_ids:
        box.collector.try_sweep(volume_id, since_ns)
    return status


def _await_one_more_round(box: Box) -> None:
    """So that a source which is still up loses nothing that it has acknowledged."""
    asked_ns, seen, idle_s = box.host.now_ns(), _following(box.catalog), 0.0
    for _ in range(round(_CATCH_UP_S_MAX / _POLL_S) if seen.is_level(asked_ns) else 0):
        following = _following(box.catalog)
        seen, idle_s = following, idle_s + _POLL_S if following == seen else 0
        if following.level_ns >= asked_ns or following.trouble or idle_s >= _IDLE_S_MAX:
            return
        time.sleep(_POLL_S)


def _bury_the_unclaimed_dead(box: Box) -> None:
    """A head that the source refused, or had deleted, must not be adopted."""
    for volume_id, keys in box.catalog.cluster.deferred(box.catalog.cluster.last_deferred()):
        with suppress(Unavailable):  # Then nothing is adopted from it either.
            needles = filter(None, box.directory.fronts_among(volume_id, keys).values())
            box.directory.graft(
                volume_id, [Bury([unpack_address(each)[1] for each in box.collector.unclaimed(needles)])]
            )


def _following(catalog: Catalog) -> Following:
    if (following := catalog.cluster.following()) is None:
        raise Conflict("This store is not a mirror.", "NotAMirror")
    return following


def _status(box: Box) -> MirrorStatus:
    return _following(box.catalog).status(box.catalog.cluster.mode().mirror_of, box.host.now_ns())


def _stop_the_follower(catalog: Catalog) -> Following:
    for _ in range(_SWAPS_MAX):
        new = replace(old := _following(catalog), is_promoting=True)
        if not isinstance(catalog.commit([SwapFollowing(old, new)])[0], Error):
            return new
    raise Unavailable("The mirror is too busy to take the order. Try again.")
