"""Picks the checkpoint to restore from, and reads all of it before anything is changed."""

from pathlib import Path
from typing import NamedTuple

from hayrick.catalog.image import Cover, Image
from hayrick.catalog.image_folder import images_in, of_another_cluster, read_image
from hayrick.catalog.records import decode_mode
from hayrick.errors import Conflict, Corrupt, NotFound, Unsupported
from hayrick.topology import MODE_ID

_NOTHING_CHANGED = "Nothing was changed."


class Choice(NamedTuple):
    path: Path
    cover: Cover
    is_of_a_cluster: bool
    is_of_a_mirror: bool
    passed_over: list[str]


def choose(checkpoints: Path, cluster_id: bytes | None) -> Choice:
    """The newest that is sound. `checkpoints` is their folder, or one image. Without an id, any one cluster will do."""
    passed_over: list[str] = []
    for path in [checkpoints] if checkpoints.is_file() else _candidates(checkpoints, cluster_id):
        try:
            with read_image(path) as image:
                if cluster_id and cluster_id != image.cover.cluster_id:
                    raise of_another_cluster(path, image.cover.cluster_id, cluster_id, _NOTHING_CHANGED)
                return _read(path, image, passed_over)
        except (Corrupt, Unsupported) as error:
            passed_over.append(str(error))
    raise Corrupt(f"No checkpoint can be used, though `hayrick rebuild` needs none. {' '.join(passed_over)}")


def _candidates(folder: Path, cluster_id: bytes | None) -> list[Path]:
    if not (found := images_in(folder) if folder.is_dir() else []):
        raise NotFound(f"There is no checkpoint in {folder}.", "NoSuchCheckpoint")
    if cluster_id is None and len({each.cluster_id for each in found}) > 1:
        raise Conflict(f"{folder} holds checkpoints of several clusters. Name one of its images instead.")
    wanted = cluster_id or found[0].cluster_id
    if not (own := [each.path for each in found if each.cluster_id == wanted]):
        raise of_another_cluster(found[0].path, found[0].cluster_id, wanted, _NOTHING_CHANGED)
    return own


def _read(path: Path, image: Image, passed_over: list[str]) -> Choice:
    is_of_a_cluster = is_of_a_mirror = has_cluster = False
    for page in image.pages():
        has_cluster |= page.table == "cluster" and page.rows[0][0] == image.cover.cluster_id
        for record_id, _, record in page.rows if page.table == "map" else ():
            if record_id == MODE_ID:
                try:
                    is_of_a_mirror = bool(decode_mode(record).mirror_of)
                except (ValueError, RecursionError) as error:
                    raise Corrupt(f"{path} is damaged: {error}.") from None
            else:  # One box has no other record.
                is_of_a_cluster = True
    if not has_cluster:
        raise Corrupt(f"{path} is damaged: it holds no catalog.")
    return Choice(path, image.cover, is_of_a_cluster, is_of_a_mirror, passed_over)
