"""`hayrick checkpoint`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hayrick
from hayrick.cli.arguments import Duration, argument
from hayrick.cli.at import DEFAULT_AT, At, has_store, open_store
from hayrick.cli.terminal import complain, progress, say
from hayrick.client.paths import local_path
from hayrick.errors import Conflict, Denied, Error, Invalid, NotFound, Unsupported
from hayrick.limits import CHECKPOINTS_KEPT_DEFAULT
from hayrick.units import counted, format_duration, format_size, parse_duration

_EVERY_S_MAX = 365 * 86_400
NICENESS = 5  # Much more would starve it on a busy machine, with an image half sent.
_RETRY_S_FIRST, _RETRY_S_MAX = 1, 60
_MISTAKES = (Conflict, Denied, Invalid, NotFound, Unsupported)  # Before the first success, no wait will mend these.


def checkpoint(
    folder: Annotated[str, argument("FOLDER")],
    /,
    *,
    every: Duration = None,
    keep: Annotated[int, Parameter(metavar="N")] = CHECKPOINTS_KEPT_DEFAULT,
    at: At = DEFAULT_AT,
) -> None:
    """Save an image of the catalog for `hayrick restore`, and let the store trim its edit log.

    Best run on another machine. An image holds the names, the settings and the users' secret keys, but no data.

    Example: `hayrick checkpoint /backup/hayrick --every 1h --at http://127.0.0.1:8420`

    Args:
        folder: Where the images are kept. Each store needs its own.
        every: Go on until stopped, with one checkpoint so often, like 1h. It sits through outages.
        keep: How many images to keep.
    """
    path = local_path(folder, "a folder for the checkpoints")
    if path.absolute().name == "images" and has_store(str(path.absolute().parent)):
        raise Invalid(f"The server keeps its own copies in {path}. Name a folder on another disk.")
    os.nice(NICENESS)  # It may share a machine with the server or its clients.
    if every is None:
        _take_one(path, keep, at)
        return
    if not 0 < (every_s := parse_duration(every)) <= _EVERY_S_MAX:
        raise Invalid("--every must be more than 0, and a year at most.")
    with suppress(KeyboardInterrupt), _alone_in(path):  # That is how it ends, and by then the draft has been removed.
        _repeat(lambda: _take_one(path, keep, at), every_s)


def _take_one(folder: Path, keep: int, at: str) -> None:
    """It opens the store each time, since a folder's server may have come or gone."""
    with open_store(at) as store, progress(lambda: "Taking a checkpoint"):
        taken = hayrick.checkpoint(store, folder, keep=keep)
    for why in taken.passed_over:
        complain(f"{why} It was not built on.")
    how = "fetched whole" if taken.edits_merged is None else f"with {counted(taken.edits_merged, 'edit')} merged"
    trimmed = counted(taken.edits_trimmed, "edit")
    say(f"Saved {taken.path} ({format_size(taken.size)}, {how}). The store trimmed {trimmed}.")
    sys.stdout.flush()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """A single checkpoint by hand may still come between two rounds."""
    from hayrick.host import Host

    (disk := Host().disk).make_folder(folder.absolute())
    with closing(disk.lock(folder / "checkpoint.schedule")) as lock:
        if not lock.acquire(wait=False):
            raise Conflict(f"Another `hayrick checkpoint --every` uses {folder}.")
        yield


def _repeat(take_one: Callable[[], None], every_s: float) -> None:
    has_succeeded, retry_s = False, _RETRY_S_FIRST
    while True:
        began_s = time.monotonic()
        try:
            take_one()
        except Error as error:
            if isinstance(error, _MISTAKES) and not has_succeeded:
                raise
            pause_s, retry_s = min(retry_s, every_s), min(2 * retry_s, _RETRY_S_MAX)
            complain(f"{error} Trying again in {format_duration(max(1, pause_s))}.")
        else:
            has_succeeded, retry_s, pause_s = True, _RETRY_S_FIRST, began_s + every_s - time.monotonic()
        time.sleep(max(0, pause_s))
