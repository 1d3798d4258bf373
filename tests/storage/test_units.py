"""Sizes and durations as people type them."""

import pytest

from hayrick.errors import Invalid
from hayrick.units import format_duration, format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [(7, 7), ("0", 0), ("12 bytes", 12), ("1b", 1), ("512KiB", 512 << 10), ("1.5 MB", 3 << 19), ("2t", 2 << 40)]
    + [(text, 4 << 30) for text in ("4GiB", "4 gb", "4G", " 4gib ")],
)
def test_sizes_are_binary_however_they_are_spelled(text: str | int, size: int) -> None:
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "GiB", "-1", -1, "4 gibberish", "1e3", "1,000", "4 G B", "1.2.3", "\u0664"])
def test_anything_else_is_not_a_size(text: str | int) -> None:
    with pytest.raises(Invalid, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (0.25, ["250ms", "0.25", 0.25]),
        (30, ["30", 30, "30s", "30 sec", "30 secs", "30 Seconds"]),
        (1200, ["20m", "20 min", "20 mins", "20 minutes"]),
        (5400, ["1.5h", "1.5 hours"]),
        (604_800, ["7D", "7 days", "1w", "1 week"]),
    ],
)
def test_durations_are_seconds_however_they_are_spelled(seconds: float, spellings: list[str | float]) -> None:
    assert [parse_duration(spelling) for spelling in spellings] == [seconds] * len(spellings)


@pytest.mark.parametrize("text", ["", "s", "-1s", -1, "1month", "1h30m", "soon", float("inf"), float("nan")])
def test_anything_else_is_not_a_duration(text: str | float) -> None:
    with pytest.raises(Invalid, match="is not a duration"):
        parse_duration(text)


def test_what_is_printed_can_be_typed_back() -> None:
    for size in 0, 1, 1023, 64 << 10, 3 << 29:
        assert parse_size(format_size(size)) == size
    for seconds in 1, 45, 120, 86_400:
        assert parse_duration(format_duration(seconds)) == seconds
