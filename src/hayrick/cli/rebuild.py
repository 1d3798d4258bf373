"""`hayrick rebuild`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import hayrick
from hayrick.cli.arguments import Url, argument
from hayrick.cli.terminal import complain, progress, say
from hayrick.units import counted


def rebuild(folder: Annotated[str, argument("DIR")], /, *, catalog: Url = None) -> None:
    """Get the buckets and names back from the volumes, when the catalog is lost or damaged.

    Stop the server first. A sound catalog is kept and brought up to date; any other is moved aside.
    For a cluster, stop every gateway; this prepares the catalog, and the next start finishes in safe mode.

    Example: `hayrick rebuild /srv/hayrick`

    Args:
        folder: The data folder, or any folder of the cluster.
        catalog: The cluster's postgresql:// URL.
    """
    with volume_progress("Rebuilding") as note:
        rebuilt = hayrick.rebuild(folder, note, catalog=catalog)
    say_rebuilt(rebuilt)
    say("Volumes do not tell everything. Unless the catalog was sound and has been kept:")
    say("  Buckets have come back private.")
    say("  Users, settings, buckets' default times to live and empty buckets were not recovered.")
    say("  Nor were the audit log, objects' tags and ACLs, and unfinished multipart uploads.")
    exit_on_problems(rebuilt)


@contextmanager
def volume_progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    line = doing

    def note(done: int, total: int) -> None:
        nonlocal line
        line = f"{doing}: {done:,} of {counted(total, 'volume')}"

    with progress(lambda: line):
        yield note


def say_rebuilt(rebuilt: hayrick.Rebuilt) -> None:
    if rebuilt.is_pending:
        say("The catalog is prepared. Start a gateway and all the stores; safe mode lasts until the names are back.")
    else:
        say(
            f"Recovered {counted(rebuilt.names_adopted, 'name')}; the catalog has {counted(rebuilt.buckets, 'bucket')}."
        )
    if rebuilt.names_dropped:
        say(f"Dropped {counted(rebuilt.names_dropped, 'name')} that had been deleted or overwritten.")
    if rebuilt.old_catalog:
        say(f"The old catalog was moved to {rebuilt.old_catalog}")


def exit_on_problems(rebuilt: hayrick.Rebuilt) -> None:
    for problem in rebuilt.problems:
        complain(problem)
    if rebuilt.problems:
        complain("Not everything came back. `hayrick fsck` names what is damaged.")
        sys.exit(1)
