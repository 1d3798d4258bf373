"""What has a good checksum but cannot be true counts as damage."""

import struct

import pytest

from hayrick.errors import Corrupt
from hayrick.host import Host
from hayrick.volume.index import possible_position
from hayrick.volume.needle import COMMIT, DATA, STAMP, TOMBSTONE, Draft, Log
from hayrick.volume.position import Position, Totals
from hayrick.volume.records import encode_commit, encode_runs
from hayrick.volume.scan import Gap, scan
from hayrick.volume.stamps import reigns
from hayrick.volume.superblock import LOG_START, Superblock, read_superblock


@pytest.fixture
def log(tmp_path):
    return Log(Host().disk.create(tmp_path / "log"), Superblock(bytes(16), 1, 2, 0))


def write(log, kind, data, key=0):
    log.file.write(log.encode(LOG_START, kind, key, 0, 1, 0, Draft(data)), LOG_START)
    return log.file.size()


@pytest.mark.parametrize(
    ("kind", "key", "data"),
    [
        (DATA, (1 << 32) - 1, b""),
        (TOMBSTONE, 0, bytes(7)),
        (TOMBSTONE, 0, struct.pack("<II", 0, (1 << 32) - 1)),
        (COMMIT, 0, bytes(75)),
        (COMMIT, 0, encode_commit(LOG_START + 8, Totals(1), b"", b"")),
        (COMMIT, 0, encode_commit(LOG_START, Totals(1 << 40), b"", b"")),
        (COMMIT, 0, encode_commit(LOG_START, Totals(1), encode_runs({1}), b"")),
    ],
    ids=["key", "half a run", "endless run", "short commit", "late start", "key count", "run past the keys"],
)
def test_a_needle_is_a_gap(log, kind, key, data):
    end = write(log, kind, data, key)
    assert list(scan(log, LOG_START, end)) == [Gap(LOG_START, end)]


@pytest.mark.parametrize("data", [b"short", struct.pack("<qq", 1, LOG_START)], ids=["short", "its own predecessor"])
def test_a_stamp_ends_the_chain(log, data):
    chain = reigns(log, Position(write(log, STAMP, data), Totals(0, stamp=1, stamp_at=LOG_START)))
    assert (next(chain).stamp, next(chain, None)) == (1, None)


def test_a_position_is_not_trusted():
    sound = Position(LOG_START, Totals(5))
    assert possible_position(sound.encode()) == sound
    for length, totals in [(0, [5]), (LOG_START + 1, [5]), (1 << 40, [5]), (LOG_START, [-1]), (LOG_START, [5, 2**62])]:
        assert possible_position(Position(length, Totals(*totals)).encode()) is None


def test_a_superblock_is_lost(log):
    log.file.write([log.superblock._replace(next_key=(1 << 32) - 1).encode()], 0)
    with pytest.raises(Corrupt, match="superblock"):
        read_superblock(log.file, "It")
