"""`hayrick restore`."""

from typing import Annotated

import hayrick
from hayrick.cli.arguments import Url, argument
from hayrick.cli.rebuild import exit_on_problems, say_rebuilt, volume_progress
from hayrick.cli.terminal import complain, local_time, say


def restore(
    checkpoints: Annotated[str, argument("FOLDER")],
    folder: Annotated[str, argument("DIR")],
    /,
    *,
    catalog: Url = None,
    force: bool = False,
) -> None:
    """Make a lost catalog again from a checkpoint, and bring it up to date from the volumes.

    Stop the server first. For a cluster, stop every gateway; the next start finishes in safe mode.

    Example: `hayrick restore /backup/hayrick /srv/hayrick`

    Args:
        checkpoints: The folder of checkpoints, whose newest sound image is used, or one image.
        folder: The data folder, or a gateway's.
        catalog: The cluster's postgresql:// URL.
        force: Replace a catalog that is sound. It is kept aside.
    """
    with volume_progress("Restoring") as note:
        restored = hayrick.restore(checkpoints, folder, note, catalog=catalog, force=force)
    for why in restored.passed_over:
        complain(f"{why} An older checkpoint was used.")
    say(f"Restored the catalog as of {local_time(restored.time_ns)}, from {restored.path}")
    say_rebuilt(restored.rebuilt)
    say("Later writes, renames and deletes hold. All else is as it was at that time:")
    say("  Users, keys, grants, quotas, lifecycle rules and settings. Revoke again what was revoked since.")
    say("  Tags and ACLs. Objects that were written since have none, and buckets that were made since are private.")
    if restored.is_a_mirror:
        say("It was a mirror then, and now waits for `hayrick mirror follow` or `hayrick mirror promote`.")
    exit_on_problems(restored.rebuilt)
