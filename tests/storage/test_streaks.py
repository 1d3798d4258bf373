"""A streak is a short cut past `needle_at`, so it must take no needle that a careful reader would refuse."""

from random import Random

import pytest

from hayrick.host import Host
from hayrick.volume.changes import Delete, Replace
from hayrick.volume.copying import copy_batches
from hayrick.volume.files import VolumeFiles
from hayrick.volume.mending import is_sound
from hayrick.volume.needle import COMMIT, DATA, SMALL_BYTES_MAX, Draft, Log, Streak
from hayrick.volume.scan import scan, skim
from hayrick.volume.superblock import KEY_COUNT_MAX, LOG_START, Superblock
from hayrick.volume.volume import Volume, create_log, create_volume

DRAFTS = [Draft(Random(size).randbytes(size), b"meta"[: size % 5]) for size in range(1, 10)]


def log_over(content: bytearray, file_id: int = 7) -> Log:
    return Log(None, Superblock(bytes(16), 1, file_id, 0), read=lambda length, at: bytes(content[at : at + length]))


def append(content: bytearray, draft: Draft, key: int, kind: int = DATA, expires_ns: int = 0) -> None:
    content += b"".join(log_over(content).encode(len(content), kind, key, 99, 5, expires_ns, draft))


def written(drafts: list[Draft]) -> bytearray:
    content = bytearray(LOG_START)
    for key, draft in enumerate(drafts):
        append(content, draft, key)
    return content


def streak_of(content: bytearray) -> Streak:
    return log_over(content).streak_in(bytes(content[LOG_START:]), LOG_START)


def test_it_stops_at_the_needle_with_any_flipped_bit_or_missing_byte():
    content = written(DRAFTS)
    whole = streak_of(content).needles
    assert [key for key, *_ in whole] == list(range(len(DRAFTS)))
    for count, (_, offset, length, _) in enumerate(whole):
        for at in range(offset, offset + length):
            assert streak_of(content[:at]).needles == whole[:count]
            for bit in range(8):
                content[at] ^= 1 << bit
                assert streak_of(content).needles == whole[:count]
                content[at] ^= 1 << bit


@pytest.mark.parametrize(
    ("draft", "fields"),
    [
        (Draft(b"x"), {"key": 1, "kind": COMMIT}),
        (Draft(b"x"), {"key": 1, "expires_ns": 1}),
        (Draft(b"x"), {"key": KEY_COUNT_MAX}),
        (Draft(b""), {"key": 1}),
        (Draft(bytes(513), chunk_shift=9), {"key": 1}),
        (Draft(bytes(SMALL_BYTES_MAX)), {"key": 1}),
    ],
)
def test_it_leaves_unusual_needles_alone(draft, fields):
    content = written(DRAFTS[:1])
    end = len(content)
    append(content, draft, **fields)
    assert streak_of(content).end == end


def test_skimming_finds_what_scanning_does():
    content = written([*DRAFTS * 20, Draft(b""), Draft(bytes(70_000)), *DRAFTS])
    log, stop = log_over(content), list(scan(log_over(content), LOG_START, len(content)))[-2].offset
    finds = list(skim(log, LOG_START, stop, 512, lambda at: bytes(content[at : at + 5000])))
    skimmed = [
        needle
        for each in finds
        for needle in (
            each.needles if isinstance(each, Streak) else [(each.key, each.offset, each.length, each.data_start)]
        )
    ]
    assert skimmed == [(each.key, each.offset, each.length, each.data_start) for each in scan(log, LOG_START, stop)]
    assert len(finds) < len(skimmed) // 10


def test_moved_needles_verify_in_their_new_place():
    streak, moved = streak_of(written(DRAFTS)), bytearray(LOG_START + 800)
    del streak.needles[::2]
    moved += b"".join((log := log_over(moved, file_id=8)).move_streak(streak, len(moved)))
    needles = list(scan(log, LOG_START + 800, len(moved)))
    assert all(map(is_sound, needles))
    assert [Draft(each.data(), each.meta) for each in needles] == DRAFTS[1::2]


@pytest.mark.parametrize("window_bytes", [1000, 1 << 20])
def test_a_copy_gets_the_slots_of_its_source(tmp_path, window_bytes):
    host, files = Host(), VolumeFiles(tmp_path, 1)
    create_volume(host, files, bytes(16))
    source = Volume(host, files, bytes(16))
    receipts = source.append(DRAFTS * 20, 1 << 30)
    source.append([Delete(each.address) for each in receipts[::7]], 0)
    source.append([*(Replace(each.address, Draft(b"new")) for each in receipts[1::7]), *DRAFTS], 1 << 30)
    original, (goal, _) = source.snapshot()
    content = files.log.read_bytes()

    create_log(host, files.incoming, original.log.superblock)
    with Volume(host, files.incoming, bytes(16)).locked() as (view, (start, _)):
        windows = (content[at : at + window_bytes] for at in range(start.length, len(content), window_bytes))
        assert copy_batches(view, start, goal, windows, list, len(content)) == goal

    assert files.incoming.log.read_bytes() == content
    keys = range(goal.totals.next_key)
    assert list(map(view.index.find, keys)) == list(map(original.index.find, keys))
