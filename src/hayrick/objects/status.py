"""What the store holds, and what state it is in."""

from typing import Any

from hayrick.directory.directory import Directory
from hayrick.errors import Error
from hayrick.store.local import LocalStore
from hayrick.volume.address import volume_name
from hayrick.volume.changes import is_full
from hayrick.volume.superblock import FORMAT_VERSION

_SUMMED = ("needles", "bytes_live", "bytes_reclaimable", "bytes_damaged")


def status(store: LocalStore, directory: Directory, url: str) -> dict[str, Any]:
    volumes = [_volume_status(store, directory, volume_id) for volume_id in directory.volume_ids()]
    bytes_total, bytes_free = store.host.disk.space(store.folder.current)
    return {
        "cluster_id": store.cluster_id.hex(),
        "format_version": FORMAT_VERSION,
        "safe_mode": False,  # One box has no reports to wait for.
        "stores": [{"url": url, "state": "live", "bytes_total": bytes_total, "bytes_free": bytes_free}],
        "volumes_short_of_copies": sum(volume["state"] == "unavailable" for volume in volumes),
        **{field: sum(volume.get(field, 0) for volume in volumes) for field in _SUMMED},
        "bytes_free": bytes_free,
        "volumes": volumes,
    }


def _volume_status(store: LocalStore, directory: Directory, volume_id: int) -> dict[str, Any]:
    try:
        (length, totals, gap_bytes), failed = directory.volume(volume_id).note()
    except Error as error:
        return {"id": volume_name(volume_id), "state": "unavailable", "reason": str(error)}
    full = is_full(length, totals.next_key, store.volume_bytes)
    return {
        "id": volume_name(volume_id),
        "state": "failed" if failed else "damaged" if gap_bytes else "full" if full else "writable",
        "bytes": length,
        "needles": totals.live_count,
        "bytes_live": totals.live_bytes,
        "bytes_reclaimable": totals.dead_bytes,
        "bytes_damaged": gap_bytes,
    }
