"""`python -m bench.probe FOLDER IDS SCRATCH`: what a store costs a fresh process. IDS holds `id hex-body` lines."""

import json
import os
import sys
import time
from pathlib import Path

import hayrick
from bench.machine import heap_mib
from bench.run import require


def main(folder: str, listing: str, scratch: str) -> None:
    expected = [line.split() for line in Path(listing).read_text().splitlines()]
    with hayrick.open(scratch) as store:  # Loads the libraries, whose cost would hide that of opening.
        store.get(store.put(b"warm"))
    start = time.perf_counter()
    with hayrick.open(folder) as store:
        store.get(expected[0][0])
        open_ms = (time.perf_counter() - start) * 1000
        for blob_id, body in expected:
            require(store.get(blob_id).hex() == body, f"{blob_id} came back changed")
        print(json.dumps({"open_ms": open_ms, "heap_mib": heap_mib(os.getpid())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
