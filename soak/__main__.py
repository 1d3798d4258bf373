"""`python -m soak`: runs the load, and reports whether each gauge levelled off."""

import argparse
import sys
import tempfile
from pathlib import Path

import hayrick
from bench.run import Failed
from soak.gauges import Sample
from soak.levels import growth
from soak.run import soak
from soak.verdict import ALLOWANCES, PEAK_ALLOWANCES, faults, trends

_MINUTES_MAX = 600  # The console's session lasts 12 hours.


def main() -> int:
    parser = argparse.ArgumentParser("python -m soak", description="Checks that one box's use of resources levels off.")
    parser.add_argument("--minutes", type=_minutes, default=30, help="of load (default: 30)")
    parser.add_argument("--out", type=Path, help="where the samples and the log go (default: a new temporary folder)")
    options = parser.parse_args()
    out = (options.out or Path(tempfile.mkdtemp(prefix="hayrick-soak-"))).absolute()
    out.mkdir(parents=True, exist_ok=True)
    print(f"The samples and the server's log go to {out}", flush=True)
    with tempfile.TemporaryDirectory(prefix="data-", dir=out) as data:
        samples = soak(out, Path(data), 60 * options.minutes)
    _print_table(samples)
    found = faults(samples)
    print(f"Failed: {'; '.join(found)}." if found else "Everything levelled off.")
    return int(bool(found))


def _print_table(samples: list[Sample]) -> None:
    print("| Gauge | First window | Last window | Growth of troughs and peaks | Allowed |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for gauge, each in trends(samples).items():
        first, last = (f"{each.troughs[at]:,.0f} to {each.peaks[at]:,.0f}" for at in (0, -1))
        grown = " and ".join(f"{growth(line):,.1f}" for line in each)
        print(f"| `{gauge}` | {first} | {last} | {grown} | {ALLOWANCES[gauge]:,} and {PEAK_ALLOWANCES[gauge]:,} |")


def _minutes(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MINUTES_MAX):
        raise argparse.ArgumentTypeError(f"give a number from 1 to {_MINUTES_MAX}")
    return int(text)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except (Failed, OSError, hayrick.Error) as error:
        sys.exit(f"soak: {error}")
