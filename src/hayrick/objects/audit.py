"""Puts an edit on the record."""

from collections.abc import Callable

from hayrick.accounts import AuditEntry, Caller
from hayrick.catalog.edits import Audited, Edit

Audit = Callable[[Edit], Edit]  # Wraps the edit that carries an order out.


def audited(edit: Edit | None, by: Caller, time_ns: int, action: str, target: str, detail: str = "") -> Audited:
    return Audited(AuditEntry(time_ns, by.user.name, by.access_key, action, target, detail), edit)
