"""A piece has one owner at a time: a part, then the object."""

import zlib

import pytest

from hayrick.accounts import ADMINISTRATOR
from hayrick.catalog.edits import ABSENT
from hayrick.checksums import Checksum
from hayrick.errors import Conflict, Invalid, NotFound, PreconditionFailed, Unavailable
from hayrick.limits import COMPLETION_KEPT_S, MiB
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from hayrick.objects.reading import FRONT
from hayrick.volume.needle import MANIFEST
from tests.storage.background import compact, fsck
from tests.storage.harm import die_before_committing, lose_index, spoil_data, spoil_front
from tests.storage.ledger import BUCKET, PIECE_BYTES, get_object, live_needles, put_object
from tests.storage.parts import (
    Parts,
    abort_all,
    before_commit,
    begin,
    check_nothing_leaks,
    complete,
    joined,
    plan,
    put_part,
    unfinished,
)
from tests.support.fake_disk import Fault
from tests.support.machine import Machine

YEAR_S = 365 * 86_400


@pytest.fixture
def parts(machine: Machine, small_pieces: None) -> Parts:
    """Completing them takes two commits: an inner manifest's, and the head's."""
    return {1: machine.random.randbytes(2 * PIECE_BYTES), 2: b"middle", 5: b"end"}


def test_completing_neither_reads_nor_writes_the_data(machine: Machine, box: LocalBox) -> None:
    parts = {1: machine.random.randbytes(5 * MiB), 2: b"end"}
    multipart = begin(box, parts=parts)
    (log,) = machine.root.glob("current/*.vol")
    length = log.stat().st_size
    machine.drive.reads.clear()

    complete(box, multipart, parts)

    assert log.stat().st_size - length < 512
    assert [read for read in machine.drive.reads if read.name.endswith(".vol")] == []
    assert get_object(box, "name") == joined(parts)


@pytest.mark.usefixtures("small_pieces")
def test_manifests_nest_within_parts_and_above_them(machine: Machine, box: LocalBox) -> None:
    sizes = [10 * PIECE_BYTES + 1, 1, 3 * PIECE_BYTES, PIECE_BYTES, *[7] * 9, 0]
    parts = {number: machine.random.randbytes(size) for number, size in enumerate(sizes, 1)}
    multipart, whole = box.multiparts.begin(Target(BUCKET, b"name"), ADMINISTRATOR, "crc32"), joined(parts)
    for number in machine.random.sample(sorted(parts), len(parts)):
        put_part(box, multipart, number, parts[number])

    assert complete(box, multipart, parts).checksum == Checksum("crc32", zlib.crc32(whole).to_bytes(4))

    machine.do_chores(box, after_s=YEAR_S)
    assert sum(bool(needle.flags & MANIFEST) for needle in live_needles(box)) > 8
    found = box.names.open(BUCKET, b"name")
    for start, stop in [(0, len(whole)), *(sorted(machine.random.sample(range(len(whole)), 2)) for _ in range(50))]:
        assert b"".join(found.chunks(start, stop)) == whole[start:stop]
    assert fsck(box) == []
    check_nothing_leaks(machine, box)


def test_sweeps_and_repairs_spare_parts_however_old(machine: Machine, box: LocalBox, parts: Parts) -> None:
    multipart = begin(doomed := machine.open(), parts=parts)
    machine.kill(doomed)
    die_before_committing(machine)

    machine.do_chores(box, after_s=10 * YEAR_S)
    assert all(map(box.collector.sweep, box.directory.volume_ids()))
    assert fsck(box, "forget") == []
    compact(box)

    complete(box, multipart, parts)
    assert get_object(box, "name") == joined(parts)


def test_a_completion_that_a_sweep_overtakes_is_written_again(
    machine: Machine, box: LocalBox, parts: Parts, monkeypatch: pytest.MonkeyPatch
) -> None:
    multipart, sweeper = begin(box, parts=parts), machine.open()
    before_commit(monkeypatch, box, lambda: sweeper.collector.sweep(box.directory.placement.current), skip=1)

    complete(box, multipart, parts)

    assert get_object(box, "name") == joined(parts)
    check_nothing_leaks(machine, box)


@pytest.mark.parametrize("moment", ["after the plan", "before the inner manifest", "before the head"])
class TestRivals:
    @pytest.fixture
    def race(self, machine: Machine, box: LocalBox, parts: Parts, moment: str, monkeypatch: pytest.MonkeyPatch):
        """Completes an upload while another process does something else to it."""

        def race(rival) -> object:
            multipart, other = begin(box, parts=parts), machine.open()
            planned = plan(box, multipart, parts)
            if moment == "after the plan":
                rival(other, multipart)
            else:
                before_commit(monkeypatch, box, lambda: rival(other, multipart), skip=moment == "before the head")
            return box.multiparts.complete(planned)

        return race

    def test_an_abort_wins_and_leaves_nothing(self, box: LocalBox, race) -> None:
        with pytest.raises(NotFound, match="no such upload"):
            race(lambda other, _: abort_all(other))

        assert list(live_needles(box)) == []

    def test_a_repeat_gets_the_same_answer(self, machine: Machine, box: LocalBox, parts: Parts, race) -> None:
        answers = []
        answers.append(race(lambda other, multipart: answers.append(complete(other, multipart, parts))))

        assert answers[0] == answers[1]
        machine.do_chores(box, after_s=7200)
        assert get_object(box, "name") == joined(parts)
        check_nothing_leaks(machine, box)

    def test_a_completion_of_other_parts_wins(self, machine: Machine, box: LocalBox, parts: Parts, race) -> None:
        with pytest.raises(NotFound, match="no such upload"):
            race(lambda other, multipart: complete(other, multipart, {1: parts[1]}))

        assert get_object(box, "name") == parts[1]
        check_nothing_leaks(machine, box)

    def test_a_replaced_part_leaves_the_upload_open(self, machine: Machine, box: LocalBox, parts: Parts, race) -> None:
        with pytest.raises(Invalid, match="replaced"):
            race(lambda other, multipart: put_part(other, multipart, 2, b"other"))

        assert get_object(box, "name") is None
        complete(box, *unfinished(box), parts := parts | {2: b"other"})
        assert get_object(box, "name") == joined(parts)
        check_nothing_leaks(machine, box)


def test_a_late_abort_or_part_cannot_touch_the_object(machine: Machine, box: LocalBox, parts: Parts) -> None:
    multipart = begin(box, parts=parts)
    complete(box, multipart, parts)

    with pytest.raises(NotFound):
        box.multiparts.abort(multipart, ADMINISTRATOR)
    with pytest.raises(NotFound):
        put_part(box, multipart, 1, bytes(4 * PIECE_BYTES))

    assert get_object(box, "name") == joined(parts)
    check_nothing_leaks(machine, box)


def test_a_repeat_revives_nothing_and_is_forgotten_in_time(machine: Machine, box: LocalBox, parts: Parts) -> None:
    multipart = begin(box, parts=parts)
    answer = complete(box, multipart, parts)
    box.names.delete(BUCKET, b"name")

    machine.do_chores(box, after_s=COMPLETION_KEPT_S - 1)
    assert complete(box, multipart, parts) == answer
    assert get_object(box, "name") is None

    machine.do_chores(box, after_s=86_400)
    with pytest.raises(NotFound):
        complete(box, multipart, parts)


def test_a_failed_condition_keeps_the_object_and_the_parts(machine: Machine, box: LocalBox, parts: Parts) -> None:
    put_object(box, "name", b"old")
    multipart = begin(box, parts=parts)

    with pytest.raises(PreconditionFailed):
        box.multiparts.complete(plan(box, multipart, parts), ABSENT)

    assert get_object(box, "name") == b"old"
    complete(box, multipart, parts)
    assert get_object(box, "name") == joined(parts)
    check_nothing_leaks(machine, box)


@pytest.mark.parametrize("commit", [0, 1])
def test_a_completion_can_be_retried_after_a_failed_commit(
    machine: Machine, box: LocalBox, parts: Parts, commit: int
) -> None:
    multipart = begin(box, parts=parts)
    machine.drive.plan(Fault.IO_ERROR, commit, kind="sync", suffix="-wal")
    with pytest.raises(Unavailable):
        complete(box, multipart, parts)

    complete(box, multipart, parts)

    machine.do_chores(box, after_s=7200)
    assert get_object(box, "name") == joined(parts)
    check_nothing_leaks(machine, box)


def test_a_bucket_takes_its_uploads_with_it_unless_it_has_names(machine: Machine, box: LocalBox, parts: Parts) -> None:
    multipart = begin(box, parts=parts)
    put_object(box, "other", b"")
    with pytest.raises(Conflict):
        box.buckets.delete(BUCKET)
    assert len(box.catalog.multiparts.parts(multipart.id)) == len(parts)
    box.names.delete(BUCKET, b"other")

    box.buckets.delete(BUCKET)

    assert list(live_needles(box)) == []
    box.buckets.create(BUCKET)
    with pytest.raises(NotFound):
        put_part(box, multipart, 1, parts[1])
    check_nothing_leaks(machine, box)


def test_a_part_known_to_be_lost_replaces_no_object(machine: Machine, box: LocalBox, parts: Parts) -> None:
    put_object(box, "name", b"old")
    multipart = begin(box, parts=parts)
    (piece,) = box.catalog.pieces_of(box.catalog.multiparts.parts(multipart.id)[1].upload)
    spoil_front(machine, box.directory.read(piece, FRONT))
    machine.reboot()
    lose_index(machine)

    with pytest.raises(Invalid, match=r"Part 2 .* damaged"):
        complete(box := machine.open(), multipart, parts)

    assert get_object(box, "name") == b"old"
    put_part(box, multipart, 2, parts[2])
    complete(box, multipart, parts)
    assert get_object(box, "name") == joined(parts)


@pytest.mark.parametrize("spoil", [spoil_data, spoil_front])
def test_fsck_names_a_damaged_upload_and_can_forget_it(machine: Machine, box: LocalBox, parts: Parts, spoil) -> None:
    sound, damaged = begin(box, "sound", parts), begin(box, "damaged", parts)
    (piece,) = box.catalog.pieces_of(box.catalog.multiparts.parts(damaged.id)[1].upload)
    spoil(machine, box.directory.read(piece, FRONT))

    for mode in "check", "repair", "forget":
        (finding,) = (each for each in fsck(box, mode) if each.kind != "damaged_log")
        assert (finding.kind, finding.name, finding.repaired) == ("damaged_object", None, mode == "forget")
        assert "unfinished upload of 'photos/damaged'" in finding.message

    assert (fsck(box), unfinished(box)) == ([], [sound])
    check_nothing_leaks(machine, box)
