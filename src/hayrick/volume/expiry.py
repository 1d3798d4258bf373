"""Tombstones a volume's expired blobs. Reads refuse them on time without this; it is what frees their space."""

from collections.abc import Iterable

from hayrick.errors import NotFound, unwrap
from hayrick.host import Host
from hayrick.model import batched
from hayrick.volume.audit import Job, Step, cost_of
from hayrick.volume.batch import Batch
from hayrick.volume.changes import Delete
from hayrick.volume.needle import Needle
from hayrick.volume.position import sooner
from hayrick.volume.scan import Gap, scan
from hayrick.volume.volume import Volume

_KEYS_PER_STEP = 512


def expire(host: Host, volume: Volume) -> Job:
    """Also brings the volume's `next_expiry_ns` up to date, which appends can only ever lower."""
    view, (start, _) = volume.snapshot()
    key_count, count, next_expiry_ns = start.totals.next_key, 0, 0
    for keys in batched(range(key_count), _KEYS_PER_STEP):
        needles = list(volume.fronts(range(keys[0], keys[-1] + 1)))
        now_ns = host.now_ns()
        due = [Delete(each.address, expired=True) for each in needles if 0 < each.own_expiry_ns <= now_ns]
        for outcome in volume.append(due, volume_bytes=0):
            count += not isinstance(outcome, NotFound) and bool(unwrap(outcome))
        next_expiry_ns = _soonest(next_expiry_ns, (each for each in needles if each.own_expiry_ns > now_ns))
        yield Step(start.length * (keys[-1] + 1) // key_count, cost_of(0, len(needles)))

    seen_to = start.length
    for end in volume.tail_ends(seen_to):
        next_expiry_ns, seen_to = _soonest(next_expiry_ns, scan(view.log, seen_to, end)), end
    with volume.locked() as (current, (last, failed)):
        if current.file_id == view.file_id and not failed:
            batch = Batch(current.log, last)
            batch.next_expiry_ns = _soonest(next_expiry_ns, scan(view.log, seen_to, last.length))
            current.commit(batch, relay=volume.relay)
    return f"Removed {count} expired blobs."


def _soonest(time_ns: int, needles: Iterable[Needle | Gap]) -> int:
    for needle in needles:
        if isinstance(needle, Needle):
            time_ns = sooner(time_ns, needle.own_expiry_ns)
    return time_ns
