"""Says whether a series of samples levels off. Pure: the same samples always get the same verdict.

The first third is warm-up. The rest is cut into four windows, each long enough to hold many teeth of a saw. One line is
fitted through the windows' troughs and one through their peaks, and neither may rise by more than an allowance.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import linear_regression, quantiles
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_WINDOWS = 4
_SAMPLES_PER_WINDOW_MIN = 10


class Trend(NamedTuple):
    troughs: list[float]  # Each window's first percentile: a server under load is seldom at rest.
    peaks: list[float]  # Each window's last decile: unlike the maximum, it ignores a lone spike.


def growth(line: Sequence[float]) -> float:
    """From the end of the warm-up to the end of the run."""
    return linear_regression(range(_WINDOWS), line).slope * _WINDOWS


def after_warm_up(samples: Sequence[T]) -> Sequence[T]:
    return samples[len(samples) // 3 :]


def trend(samples: Sequence[float]) -> Trend:
    """The samples are evenly spaced in time."""
    judged = after_warm_up(samples)
    if len(judged) < _WINDOWS * _SAMPLES_PER_WINDOW_MIN:
        raise ValueError(f"{len(samples)} samples are too few to show a trend")
    edges = [len(judged) * number // _WINDOWS for number in range(_WINDOWS + 1)]
    percentiles = [quantiles(judged[start:stop], n=100, method="inclusive") for start, stop in pairwise(edges)]
    return Trend([each[0] for each in percentiles], [each[89] for each in percentiles])
