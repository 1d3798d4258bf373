"""Finds the store or the volume that an operator has typed."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from hayrick.cluster.cluster_map import ClusterMap
from hayrick.errors import Invalid, NotFound
from hayrick.topology import Placement, StoreRecord


def find_store(cluster: ClusterMap, text: str, wanted: str = "store") -> StoreRecord:
    """By its URL, with or without the scheme, or by its host if that has only one."""
    host, port = _address(text)
    found = [each for each in cluster.stores.values() if _address(each.url) in ((host, port), (host, None))]
    found = found or [each for each in cluster.stores.values() if port is None and _address(each.url)[0] == host]
    found = [each for each in found if each.state == "live"] or found if port else found
    if len(found) > 1:
        raise Invalid(f"{text!r} fits more than one store: {', '.join(sorted(each.url for each in found))}.")
    if not found:
        raise NotFound(f"There is no {wanted} {text!r}. `hayrick status` lists them.", "NoSuchStore")
    return found[0]


def find_store_or_volume(cluster: ClusterMap, text: str) -> StoreRecord | Placement:
    if not re.fullmatch("[0-9a-f]{16}", name := text.strip().lower().removesuffix(".vol")):
        return find_store(cluster, text, "store or volume")
    if (placement := cluster.placements.get(int(name, 16))) is None:
        raise NotFound(f"There is no volume {name}.", "NoSuchVolume")
    return placement


def _address(text: str) -> tuple[str | None, int | None]:
    with suppress(ValueError):
        parts = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
        return {"localhost": "127.0.0.1"}.get(parts.hostname or "", parts.hostname), parts.port
    return None, None
