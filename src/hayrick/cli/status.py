"""`hayrick status`."""

from collections import Counter

from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.terminal import say_json, say_table
from hayrick.units import format_size


def status(*, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Show what the store holds, and what state it is in.

    Example: `hayrick status --at http://127.0.0.1:8420`

    Args:
        json: Everything, as JSON, with each volume.
    """
    with open_store(at) as store:
        report = store.status()
        if json:
            say_json(report)
            return
        bucket_count = len(store.buckets())
    states = Counter(volume["state"] for volume in report["volumes"])
    rows = [("Store", f"{each['url']} ({each['state']})") for each in report["stores"]]
    rows += [
        ("Safe mode", "on" if report["safe_mode"] else "off"),
        ("Buckets", f"{bucket_count:,}"),
        ("Volumes", ", ".join(f"{count:,} {state}" for state, count in states.items()) or "0"),
        ("Live", format_size(report["bytes_live"])),
        ("Reclaimable", format_size(report["bytes_reclaimable"])),
        ("Free on disk", format_size(report["bytes_free"])),
    ]
    if report["bytes_damaged"]:
        rows.append(("Damaged", format_size(report["bytes_damaged"])))
    rows += [(f"Volume {volume['id']}", volume["reason"]) for volume in report["volumes"] if "reason" in volume]
    say_table(rows)
