"""`python -m bench.chore CHORE FOLDER COUNT`: does one chore on COUNT named objects, and prints its seconds."""

import sys
import time
from pathlib import Path

import hayrick
from bench.run import require
from bench.table import seconds
from bench.tasks import unthrottled_seconds


def fsck(folder: Path, count: int) -> float:
    with hayrick.open(folder) as store:
        start = time.perf_counter()
        report = store.fsck()
        elapsed_s = time.perf_counter() - start
    require(not report.findings and report.names == count <= report.needles, f"fsck ended as {report}")
    return elapsed_s


def rebuild(folder: Path, count: int) -> float:
    def work() -> None:
        rebuilt = hayrick.rebuild(folder)
        require(rebuilt.names_adopted == count and not rebuilt.problems, f"rebuild ended as {rebuilt}")

    hayrick.open(folder).close()  # Loads the libraries, whose cost would flatter the ratio.
    for path in folder.glob("catalog.db*"):
        path.unlink()
    return seconds(work)


def compaction(folder: Path, _count: int) -> float:
    with hayrick.open(folder) as store:
        return unthrottled_seconds(store.compact)


if __name__ == "__main__":
    chore = {each.__name__: each for each in (fsck, rebuild, compaction)}[sys.argv[1]]
    print(chore(Path(sys.argv[2]), int(sys.argv[3])))
