"""`hayrick fsck`."""

import sys
from collections.abc import Iterator

from hayrick import Checked, Report
from hayrick.cli.at import DEFAULT_AT, At, open_store
from hayrick.cli.terminal import how_far, printable, progress, say, say_json
from hayrick.reports import FindingKind
from hayrick.units import counted, format_size

_MENDABLE: set[FindingKind] = {"dead_name", "damaged_log", "failed_volume", "orphans"}
_BEYOND_REPAIR: set[FindingKind] = {"damaged_blob", "damaged_object", "lost_key"}


def fsck(*, repair: bool = False, forget: bool = False, json: bool = False, at: At = DEFAULT_AT) -> None:
    """Check logs, indexes and names against each other, and name all that is damaged.

    The store stays in use meanwhile. The exit status is 0 only if nothing is wrong at the end.

    Example: `hayrick fsck --repair`

    Args:
        repair: Mend what can be mended, set copies of damaged bytes aside, and collect orphans.
        forget: Repair, and also delete what is damaged beyond repair, after setting its bytes aside.
        json: As JSON.
    """
    checked = Checked()

    def note(now: Checked) -> None:
        nonlocal checked
        checked = now

    def so_far() -> str:
        return f"Checking: {how_far(checked.bytes_done, checked.bytes_total)}, {counted(checked.names, 'name')}"

    with open_store(at) as store, progress(so_far):
        report = store.fsck(repair=repair, forget=forget, progress=note)
    if json:
        say_json(report)
    else:
        for line in (*_findings(report), *_advice(report, has_repaired=repair or forget)):
            say(printable(line))
    if not report.ok:
        sys.exit(1)


def _findings(report: Report) -> Iterator[str]:
    for finding in report.findings:
        is_forgotten = finding.kind in _BEYOND_REPAIR or finding.kind == "missing_volume"
        yield finding.message + ((" Forgotten." if is_forgotten else " Repaired.") if finding.repaired else "")
    left = sum(not finding.is_harmless for finding in report.findings)
    mended = any(finding.repaired for finding in report.findings)
    verdict = f"Found {counted(left, 'problem')}." if left else f"Nothing is wrong{' now' * mended}."
    amounts = f"{format_size(report.bytes_checked)}, {counted(report.needles, 'needle')}"
    yield f"Checked {amounts} and {counted(report.names, 'name')}. {verdict}"


def _advice(report: Report, *, has_repaired: bool) -> Iterator[str]:
    left = {finding.kind for finding in report.findings if not finding.repaired}
    if "damaged_catalog" in left:
        yield "Stop the server and run `hayrick rebuild DIR`; names cannot be checked until then."
    if left & _MENDABLE and not has_repaired:
        yield "`hayrick fsck --repair` mends logs, drops names that have no bytes, and collects orphans."
    if left & _MENDABLE - {"orphans"} and has_repaired:
        yield "See to the disk, then run `hayrick fsck --repair` again."
    if left & _BEYOND_REPAIR:
        yield "Store what is damaged again from a backup, or delete it with `hayrick fsck --forget`."
    if "missing_volume" in left:
        yield "Put the volume's file back, or if it is gone for good, give it up with `hayrick fsck --forget`."
    if any(finding.repaired and finding.kind in _BEYOND_REPAIR for finding in report.findings):
        yield "Whatever bytes were left are in the data folder, as current/*.damaged."
