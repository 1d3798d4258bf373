"""A store's steps in a change of members: the fence, the stamp, the Directory's word, and a copy's removal."""

from hayrick.errors import Unavailable, disk_errors
from hayrick.node import messages
from hayrick.node.jobs import Jobs
from hayrick.node.messages import Copy, Grant, Refused
from hayrick.node.shelf import Shelf
from hayrick.volume.audit import IndexMismatch
from hayrick.volume.batch import Batch
from hayrick.volume.volume import Volume, create_volume


def create(shelf: Shelf, call: messages.Create) -> Copy:
    files = shelf.folder.volume(call.volume)
    with disk_errors("create a volume"):
        if files.log.exists():
            raise Refused("That volume exists already.")
        create_volume(shelf.host, files, shelf.store.cluster_id)
    shelf.observe(call.volume)
    return fence(shelf, messages.Fence(call.disk, call.volume, call.fence))


def fence(shelf: Shelf, call: messages.Fence) -> Copy:
    replica, volume = shelf.replica(call.volume), shelf.volume(call.volume)
    with volume.locked() as (view, note):
        if volume.mark.fence >= call.fence:
            raise overtaken(volume)
        replica.step_down()
        volume.mark.raise_fence(call.fence)
        return shelf.note(volume, view, note)


def stamp(shelf: Shelf, jobs: Jobs, call: messages.Stamp) -> Copy:
    replica, volume = shelf.replica(call.volume), shelf.volume(call.volume)
    try:
        with volume.locked() as (view, (position, failed)):
            if failed or volume.mark.fence != call.fence or position.totals.stamp >= call.fence:
                raise overtaken(volume)
            if call.file_id:
                jobs.take_rewrite(shelf, volume, call.file_id).swap_in(view, position, (call.fence, call.members))
            else:
                batch = Batch(view.log, position)
                batch.stamp(call.fence, call.members, shelf.host.now_ns())
                shelf.space.free_ballast_for()
                view.commit(batch)
            replica.role = "ready"
    except IndexMismatch:
        volume.rebuild_index()
        raise Unavailable(f"The index of volume {volume.name} disagreed with its log, and was rebuilt.") from None
    finally:
        copy = shelf.observe(call.volume)
    return copy


def confirm(shelf: Shelf, grant: Grant) -> Copy:
    replica = shelf.replica(grant.volume)
    if grant.followers is None or replica.role != "ready":
        _let_serve(shelf, grant)
        return shelf.touch(replica)
    with (volume := shelf.volume(grant.volume)).locked():
        _let_serve(shelf, grant)
        if replica.role == "ready" and volume.mark.fence == replica.confirmed == grant.stamp:
            replica.followers, replica.role = grant.followers, "leads"
        return shelf.touch(replica)


def remove(shelf: Shelf, call: messages.Remove) -> None:
    with (volume := shelf.volume(call.volume)).locked():
        if volume.mark.fence > call.fence:
            raise overtaken(volume)
        shelf.remove_files(volume.files)
        shelf.forget(call.volume)


def overtaken(volume: Volume) -> Refused:
    return Refused(f"A later change of members has reached volume {volume.name}.")


def _let_serve(shelf: Shelf, grant: Grant) -> None:
    replica = shelf.replica(grant.volume)
    if replica.state.totals.stamp >= grant.stamp > replica.confirmed:
        replica.confirmed, replica.is_wanted = grant.stamp, False
