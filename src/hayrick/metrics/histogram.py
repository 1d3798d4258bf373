"""A histogram as a run of cells: a count for each bound, a count of what lies above them all, and the sum."""

from bisect import bisect_left
from collections.abc import Sequence

from hayrick.metrics.cells import Cells

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class Histogram:
    def __init__(self, bounds: Sequence[float], start: int = 0) -> None:
        self.bounds = bounds
        self.start = start
        self.sum_at = start + len(bounds) + 1
        self.stop = self.sum_at + 1

    def observe(self, cells: Cells, value: float) -> None:
        cells[self.start + bisect_left(self.bounds, value)] += 1.0
        cells[self.sum_at] += value

    def counts(self, cells: Sequence[float]) -> Sequence[float]:
        return cells[self.start : self.sum_at]

    def quantile(self, cells: Sequence[float], share: float) -> float | None:
        """Estimated as Prometheus does it: evenly spread within a bucket, and never above the last bound."""
        counts, low = self.counts(cells), 0.0
        if not (rank := share * sum(counts)):
            return None
        for high, count in zip(self.bounds, counts, strict=False):
            if rank <= count:
                return low + (high - low) * rank / count
            rank, low = rank - count, high
        return low
