"""The commands that operate a cluster."""

import time
from typing import Annotated, Any

import hayrick
from hayrick.cli.arguments import Size, argument
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.tasks import run_tasks
from hayrick.cli.terminal import progress, say, say_table
from hayrick.errors import Unavailable
from hayrick.units import counted, format_size

Store = Annotated[str, argument("STORE")]
StoreOrVolume = Annotated[str, argument("STORE|VOLUME")]

_POLL_S = 0.25
_STALL_S = 30


def enter(*, at: At = DEFAULT_AT) -> None:
    """Stop all writing, copying and deleting. Reads go on.

    Example: `hayrick safemode enter`
    """
    with open_store(at) as store:
        _say_safe_mode(store.admin.set_safe_mode(True))


def leave(*, at: At = DEFAULT_AT) -> None:
    """End safe mode, whatever it waits for.

    Example: `hayrick safemode leave`
    """
    with open_store(at) as store:
        reason, deadline_s = store.admin.set_safe_mode(False), time.monotonic() + _STALL_S
        while reason.startswith("it waits") and time.monotonic() < deadline_s:  # Until the leader has heard.
            time.sleep(_POLL_S)
            reason = store.status()["safe_mode_reason"]
    if reason.startswith("it waits"):
        raise Unavailable("No gateway leads now. Safe mode will end once one does.")
    _say_safe_mode(reason)


def safe_mode_status(*, at: At = DEFAULT_AT) -> None:
    """Say whether safe mode is on, and what it waits for.

    Example: `hayrick safemode status`
    """
    with open_store(at) as store:
        _say_safe_mode(store.status()["safe_mode_reason"])


def readonly(target: StoreOrVolume, /, *, at: At = DEFAULT_AT) -> None:
    """Give a store or a volume no more new blobs. Reads, deletes and replacements go on.

    Example: `hayrick readonly http://10.0.0.2:8421`

    Args:
        target: A store's URL or a volume's id, as `hayrick status` shows them.
    """
    with open_store(at) as store:
        say(f"{store.admin.set_read_only(target, True)} is read-only.")


def writable(target: StoreOrVolume, /, *, at: At = DEFAULT_AT) -> None:
    """Undo `readonly`, or call off a `drain`.

    Example: `hayrick writable http://10.0.0.2:8421`

    Args:
        target: A store's URL or a volume's id, as `hayrick status` shows them.
    """
    with open_store(at) as store:
        say(f"{store.admin.set_read_only(target, False)} is writable.")


def drain(target: Store, /, *, at: At = DEFAULT_AT) -> None:
    """Move all copies off a store, so that it can be taken away.

    The cluster goes on with it if this command is interrupted.

    Example: `hayrick drain http://10.0.0.2:8421`

    Args:
        target: The store's URL, as `hayrick status` shows it.
    """
    line = "Draining"
    with open_store(at) as store, progress(lambda: line):
        url = store.admin.drain(target)
        fewest, moved_s = None, time.monotonic()
        while (found := _store_at(store, url)) and (left := found["volumes"]):
            line = f"Draining {url}: {counted(left, 'volume')} left"
            if not found["is_draining"]:
                raise Unavailable(f"The drain of {url} was called off.")
            copies = [task for task in store.tasks() if task.target]
            if fewest is None or left < fewest or any(task.state == "running" for task in copies):
                fewest, moved_s = left, time.monotonic()
            elif time.monotonic() - moved_s >= _STALL_S:
                why = next((task.message for task in copies if task.state == "failed"), "No other store can take them.")
                raise Unavailable(f"{url} still has {counted(left, 'volume')}; the cluster will keep trying. {why}")
            time.sleep(_POLL_S)
    say(f"{url} holds nothing that the cluster needs, and is safe to unplug.")


def balance(*, dry_run: bool = False, rate: Size = None, at: At = DEFAULT_AT) -> None:
    """Move volumes from the fuller disks to the emptier ones.

    Example: `hayrick balance --dry-run`

    Args:
        dry_run: Only show the moves.
        rate: How much each move reads a second, or unlimited. By default, the cluster's --task-rate.
    """
    with open_store(at) as store:
        if not (moves := store.admin.balance(dry_run=dry_run, rate=rate)):
            say("The cluster is as balanced as its volumes allow.")
        elif dry_run:
            rows = [(each.task.volume, format_size(each.task.bytes_total), each.source, each.target) for each in moves]
            say_table([("Volume", "Size", "From", "To"), *rows])
            say(f"This would move {format_size(sum(each.task.bytes_total for each in moves))}. Nothing was changed.")
        else:
            run_tasks(lambda note: store.wait_for([each.task for each in moves], note), "Moving", "Moved")


def resync(target: Store, /, *, rate: Size = None, at: At = DEFAULT_AT) -> None:
    """Copy all of a store's volumes anew, from the other stores.

    For a store that is running, this replaces its copies. For one that is stopped, it lets the store start with empty
    disks, which are then refilled.

    Example: `hayrick resync http://10.0.0.2:8421`

    Args:
        target: The store's URL, as `hayrick status` shows it.
        rate: How much each copy reads a second, or unlimited. By default, the cluster's --task-rate.
    """
    with open_store(at) as store:
        refill = store.admin.resync(target, rate=rate)
        if not refill.is_running:
            say(f"{refill.store} is not running. Start it, with empty disks if need be, and it will be refilled.")
        elif not run_tasks(lambda note: store.wait_for(refill.tasks, note), "Copying", "Copied"):
            say(f"{refill.store} has no volumes, and no volume lacks a copy.")


def _store_at(store: hayrick.Store, url: str) -> dict[str, Any] | None:
    return next((each for each in store.status()["stores"] if each["url"] == url), None)


def _say_safe_mode(reason: str) -> None:
    say(f"Safe mode is on: {reason}." if reason else "Safe mode is off.")
