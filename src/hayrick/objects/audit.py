"""Puts an edit on the record."""

from hayrick.accounts import AuditEntry, Caller
from hayrick.catalog.edits import Audited, Edit


def audited(edit: Edit | None, by: Caller, time_ns: int, action: str, target: str, detail: str = "") -> Audited:
    return Audited(AuditEntry(time_ns, by.user.name, by.access_key, action, target, detail), edit)
