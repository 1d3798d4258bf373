"""What the store holds, and what state it is in."""

from typing import Any

import msgspec

from hayrick.catalog.catalog import Catalog
from hayrick.directory.directory import Directory
from hayrick.errors import Error
from hayrick.model import SECOND_NS
from hayrick.store.local import LocalStore
from hayrick.store.state import VolumeState
from hayrick.volume.address import volume_name
from hayrick.volume.aside import DAMAGED, TORN
from hayrick.volume.changes import is_full
from hayrick.volume.superblock import FORMAT_VERSION

_SUMMED = ("needles", "bytes_live", "bytes_reclaimable", "bytes_damaged")


def status(store: LocalStore, directory: Directory, catalog: Catalog, url: str) -> dict[str, Any]:
    now_ns, verified_ns, tasks = store.host.now_ns(), catalog.verified_ns(), catalog.tasks()
    last_checks = {
        task.volume: task
        for task in sorted(tasks, key=lambda task: task.changed_ns)
        if task.kind != "expire" and task.state == "done"
    }
    volumes: list[dict[str, Any]] = []
    for volume_id in directory.volume_ids():
        name = volume_name(volume_id)
        try:
            state = directory.state(volume_id)
        except Error as error:
            volumes.append({"id": name, "state": "unavailable", "reason": str(error)})
        else:
            age_s = max(0, now_ns - verified_ns.get(volume_id, now_ns)) // SECOND_NS
            found_damage = name in last_checks and last_checks[name].found_damage
            volumes.append(_volume_status(state, store.space.volume_bytes, found_damage) | {"unscrubbed_s": age_s})
    bytes_total, bytes_free = store.host.disk.space(store.folder.current)
    aside = [path for kind in (TORN, DAMAGED) for path in store.folder.current.glob(f"*.{kind}")]
    return {
        "cluster_id": store.cluster_id.hex(),
        "format_version": FORMAT_VERSION,
        "safe_mode": False,  # One box has no reports to wait for.
        "stores": [{"url": url, "state": "live", "bytes_total": bytes_total, "bytes_free": bytes_free}],
        "volumes_short_of_copies": sum(volume["state"] == "unavailable" for volume in volumes),
        **{field: sum(volume.get(field, 0) for volume in volumes) for field in _SUMMED},
        "bytes_free": bytes_free,
        "bytes_reserved": store.space.reserved,
        "bytes_set_aside": sum(path.stat().st_size for path in aside),
        "oldest_unscrubbed_s": max((volume.get("unscrubbed_s", 0) for volume in volumes), default=0),
        "tasks_unfinished": sum(not task.is_finished for task in tasks),
        "policy": msgspec.to_builtins(catalog.policy()),
        "volumes": volumes,
    }


def _volume_status(volume: VolumeState, volume_bytes: int, found_damage: bool) -> dict[str, Any]:
    totals = volume.totals
    full = is_full(volume.length, totals.next_key, volume_bytes)
    damaged = volume.gap_bytes or found_damage
    return {
        "id": volume_name(volume.id),
        "state": "failed" if volume.failed else "damaged" if damaged else "full" if full else "writable",
        "bytes": volume.length,
        "needles": totals.live_count,
        "bytes_live": totals.live_bytes,
        "bytes_reclaimable": totals.dead_bytes,
        "bytes_free": 0 if full else volume_bytes - volume.length,
        "bytes_damaged": volume.gap_bytes,
    }
