"""The edits that mark a point in this history, begin a new one, or say how far a mirror has followed another's."""

from typing import assert_never

from msgspec import to_builtins
from msgspec.msgpack import encode
from msgspec.structs import replace

from hayrick.catalog import apply_cluster, apply_leases, edits
from hayrick.catalog.records import CheckpointMark, decode_checkpoint, decode_following
from hayrick.catalog.transaction import Transaction
from hayrick.errors import Conflict
from hayrick.mirroring import Following
from hayrick.topology import MODE_ID

_RESTORED_MIRROR = (
    "The catalog was restored from a checkpoint of a mirror. `hayrick mirror follow` makes it follow again, and drops "
    "what the source does not have; `hayrick mirror promote` keeps all that is here."
)


def apply(tables: Transaction, edit: edits.HistoryEdit) -> list[bytes]:
    match edit:
        case edits.BeginLineage(time_ns):
            lineage = max(time_ns, apply_cluster.mode(tables).lineage + 1)
            apply_cluster.apply(tables, edits.ChangeRecord(MODE_ID, {"lineage": lineage}))
            if following := _following(tables):
                _save(tables, replace(following, last_edit=None, settled_ns=0))
                _forget_tails(tables)
            return apply_leases.end_all(tables)
        case edits.RecordCheckpoint(mark):
            _record_checkpoint(tables, mark)
        case edits.BeginRestore():
            _begin_restore(tables)
        case edits.SwapFollowing(old, new, tails):
            if _following(tables) != old:
                raise Conflict("The mirror was given another order meanwhile.")
            _save(tables, new)
            if tails is None:
                _forget_tails(tables)
            else:
                tables.run_many(
                    "INSERT OR REPLACE INTO tails VALUES (?, ?)", zip(tails, map(encode, tails.values()), strict=True)
                )
        case edits.DeferDeletes(volume_id, keys):
            number = (tables.value("SELECT max(number) FROM deferred") or 0) + 1
            tables.run("INSERT INTO deferred VALUES (?, ?, ?)", number, volume_id, encode(keys))
        case edits.ForgetDeferred(last):
            tables.run("DELETE FROM deferred WHERE number <= ?", last)
        case edits.InheritPhotoSizes(old_sizes, new_sizes):
            if (own := apply_cluster.mode(tables).delivery).photo_sizes == old_sizes:
                fields = {"delivery": to_builtins(replace(own, photo_sizes=new_sizes))}
                apply_cluster.apply(tables, edits.ChangeRecord(MODE_ID, fields))
        case _:
            assert_never(edit)
    return []


def _record_checkpoint(tables: Transaction, mark: CheckpointMark) -> None:
    if mark.lineage != apply_cluster.mode(tables).lineage:
        raise Conflict("The store was restored, rebuilt or rolled back since that checkpoint began.")
    last = decode_checkpoint(tables.value("SELECT checkpoint FROM cluster"))
    if last is None or last.edit_number <= mark.edit_number:  # Of two checkpointers, the slower may end last.
        tables.run("UPDATE cluster SET checkpoint = ?", encode(mark))


def _begin_restore(tables: Transaction) -> None:
    """The stores register again, and their stamps tell where the copies lie now."""
    old = apply_cluster.mode(tables).upgrades  # One that was pending may have ended since. Only the stores know.
    upgrades = {"ended": old.ended, "rolled_back": old.rolled_back}
    apply_cluster.apply(tables, edits.ChangeRecord(MODE_ID, {"is_held": False, "upgrades": upgrades}))
    # The volumes may be older than the image, or rolled back, and then what it had condemned is their only copy.
    tables.run("DELETE FROM released")
    tables.run("UPDATE volumes SET key_floor = 0")
    tables.key_floors.clear()
    tables.run("DELETE FROM map WHERE id != ?", MODE_ID)
    tables.run("DELETE FROM tasks")
    tables.run("DELETE FROM intents")
    tables.run("UPDATE cluster SET lease = NULL")
    if following := _following(tables):  # It may have been promoted since, and to follow would undo its writes.
        _save(tables, replace(following, went_back=True, is_promoting=False, trouble=_RESTORED_MIRROR))


def _forget_tails(tables: Transaction) -> None:
    tables.run("DELETE FROM tails")
    tables.run("DELETE FROM deferred")


def _following(tables: Transaction) -> Following | None:
    return decode_following(tables.value("SELECT mirror FROM cluster"))


def _save(tables: Transaction, following: Following | None) -> None:
    tables.run("UPDATE cluster SET mirror = ?", encode(following) if following else None)
