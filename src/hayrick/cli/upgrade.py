"""`hayrick upgrade`."""

import sys
import time
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

import msgspec

from hayrick.cli.arguments import Url, argument
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.terminal import local_time, printable, progress, say, say_json, say_table
from hayrick.client.paths import is_url, stopped_folder
from hayrick.errors import Conflict
from hayrick.units import counted, format_size
from hayrick.upgrading import Loss, UpgradeStatus

_POLL_S, _POLLS_MAX = 0.1, 600
_STATES = {
    "starting": "starting; if that was interrupted, run `hayrick upgrade start` again",
    "pending": "pending: it can be rolled back until `hayrick upgrade finalize`",
    "unlisted": "stores have a snapshot that the catalog has lost track of; finalize it, or roll back to it",
    "damaged": "its snapshot is damaged, so it can only be finalized",
    "deleting": "finalized; its snapshot is being deleted",
}


def start(*, at: At = DEFAULT_AT) -> None:
    """Take a snapshot to roll back to, before installing another release.

    It copies no volume, and writes wait for a moment. Until it is finalized, deletes free no space.

    Example: `hayrick upgrade start --at /srv/hayrick`
    """
    with open_store(at) as store, progress(lambda: "Taking a snapshot"):
        upgrade = store.admin.start_upgrade()
    say_table(_rows(upgrade))


def status(*, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Show whether an upgrade is pending, and the space that its snapshot holds.

    Example: `hayrick upgrade status --at /srv/hayrick`

    Args:
        json: As JSON.
    """
    with open_store(at) as store:
        report = store.status()
    if json:
        say_json(report["upgrade"])
    else:
        say_table(upgrade_rows(report) or [("Upgrade", "none")])


def finalize(*, at: At = DEFAULT_AT) -> None:
    """Keep the upgrade, and give up its snapshot. This cannot be undone.

    Example: `hayrick upgrade finalize --at /srv/hayrick`
    """
    from hayrick.store.presence import find_server

    is_served = is_url(at) or find_server(Path(expanduser(at)))
    with open_store(at) as store, progress(lambda: "Finalizing"):
        store.admin.finalize_upgrade()
        for _ in range(0 if is_served else _POLLS_MAX):  # There is no background but this process's.
            if is_deleted := not store.status()["upgrade"]:
                break
            time.sleep(_POLL_S)
        else:
            is_deleted = False
    say(f"The upgrade is final. Its snapshot {'has been deleted' if is_deleted else 'is deleted in the background'}.")


def rollback(
    folder: Annotated[str, argument("DIR")],
    /,
    *,
    catalog: Url = None,
    yes: bool = False,
) -> None:
    """Return to the moment of `upgrade start`, discarding every later change.

    Stop the server, and run this with the release that you are going back to.
    For a cluster, stop every gateway; this prepares the catalog, and each store follows when it next registers.

    Example: `hayrick upgrade rollback /srv/hayrick`

    Args:
        folder: The data folder. For a cluster, that of the gateway which started the upgrade.
        catalog: The cluster's postgresql:// URL.
        yes: Do not ask.
    """
    from hayrick.objects.rollback import roll_back

    def consent(loss: Loss) -> None:
        _say_loss(loss)
        sys.stdout.flush()
        if not yes:
            _ask()

    if roll_back(stopped_folder(folder, "A rollback"), consent, catalog=catalog or None):
        say("The catalog is rolled back. Start the gateways and the stores; each store rolls back as it registers.")
    else:
        say("Rolled back.")
    say("Take a new checkpoint once it serves: those since the snapshot are of the history that was discarded.")


def upgrade_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    return _rows(msgspec.convert(report["upgrade"], UpgradeStatus)) if report["upgrade"] else []


def _rows(upgrade: UpgradeStatus) -> list[tuple[str, str]]:
    rows = [
        ("Upgrade", _STATES[upgrade.state]),
        ("Snapshot of", upgrade.started_ns and f"{local_time(upgrade.started_ns)}, format {upgrade.format_version}"),
        ("Snapshot holds", format_size(upgrade.bytes_held)),
        ("Catalog's image", upgrade.image),
        ("No snapshot yet", ", ".join(upgrade.stores_waiting)),
    ]
    return [(name, value) for name, value in rows if value]


def _say_loss(loss: Loss) -> None:
    say(f"A rollback discards every change since {local_time(loss.since_ns)}:")
    about = "" if loss.are_names_complete else "at least "
    if about:
        say("  (The edit log no longer reaches back that far, so there may be many more than are counted here.)")
    say(f"  {about}{counted(loss.names_written, 'write')} to named objects{', such as' if loss.examples else ''}")
    for name in loss.examples:
        say(f"    {printable(name)}")
    say(f"  {about}{counted(loss.names_deleted, 'delete')} of named objects, which come back")
    total = "" if loss.needles_written is None else f" (new blobs, objects and pieces in all: {loss.needles_written:,})"
    say(f"  every put, replacement and delete of a blob{total}")
    say("  every change to buckets, users, keys and settings: a key that was revoked since will work again")
    if loss.warning:
        say(loss.warning)


def _ask() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise Conflict("Nothing was changed. There is no terminal to ask on, so give --yes to go ahead.")
    sys.stderr.write("Discard all that? Type yes: ")
    sys.stderr.flush()
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Conflict("Nothing was changed.")
