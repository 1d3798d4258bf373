"""A ceiling cuts a log short and a fence shuts a copy out, so damage to the mark must never pass for either."""

from hayrick.host import Host
from hayrick.volume.mark import Mark


def test_no_flipped_bit_makes_or_moves_a_ceiling(tmp_path):
    file = Host().disk.create(tmp_path / "lock")
    mark, mapping = Mark(file, 1), file.map()
    for length in 0, 8192, 1 << 38:
        mark.set_ceiling(length)
        for bit in range(64):
            assert mark.ceiling == length
            mapping[256 + bit // 8] ^= 1 << bit % 8
            assert mark.ceiling == 0
            mapping[256 + bit // 8] ^= 1 << bit % 8


def test_no_flipped_bit_moves_a_fence(tmp_path):
    file = Host().disk.create(tmp_path / "lock")
    mark, mapping = Mark(file, 1), file.map()
    for fence in 0, 7, 1_800_000_000_000_000:
        mark.raise_fence(fence)
        for bit in range(8 * len(mapping)):
            mapping[bit // 8] ^= 1 << bit % 8
            assert mark.fence == fence
            mapping[bit // 8] ^= 1 << bit % 8


def test_a_ruined_fence_can_be_raised_again(tmp_path):
    file = Host().disk.create(tmp_path / "lock")
    file.write([b"\xa5" * 512], 0)
    (mark := Mark(file, 1)).raise_fence(7)
    assert mark.fence == 7
