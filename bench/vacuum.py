"""SeaweedFS's compaction. A volume is filled once, and each round vacuums a new copy of it."""

import itertools
import shutil
import signal
from pathlib import Path

from bench import machine, samples
from bench.halved import Halved
from bench.run import require
from bench.servers import Seaweed
from bench.table import seconds

_COLLECTION = "vacuum"
_SURVIVORS_CHECKED = 200
_volume_ids = itertools.count(1000, 1000)  # The master numbers its own from the highest that it has seen.


class Vacuum:
    def __init__(self, server: Seaweed, data: Halved, template: Path) -> None:
        self._server, self._data, self._template = server, data, template
        paths = server.new_paths(data.count, _COLLECTION)
        for path, body in zip(paths, samples.bodies(data.count, data.size), strict=True):
            server.ask("PUT", path, body, status=201)
        for number in data.deleted:
            server.ask("DELETE", paths[number], status=202)
        volume_id = paths[0].removeprefix("/").partition(",")[0]
        self._keys = [path.partition(",")[2] for path in paths]
        template.mkdir()
        for file in server.folder.glob(f"{_COLLECTION}_{volume_id}.*"):
            shutil.copyfile(file, template / f"volume{file.suffix}")
        self._drop_volumes()

    def live_bytes_per_s(self) -> float:
        server, data = self._server, self._data
        volume_id = self._load_a_copy()
        machine.evict(server.folder.glob(f"{_COLLECTION}_*"))
        # The master answers once the new file has been committed, which the size of the log then proves.
        elapsed_s = seconds(lambda: server.master.ask("GET", "/vol/vacuum?garbageThreshold=0.1"))
        data.check_space_came_back([server.folder / f"{_COLLECTION}_{volume_id}.dat"])
        for number in samples.shuffled(data.survivors)[:_SURVIVORS_CHECKED]:
            path = f"/{volume_id},{self._keys[number]}"
            require(server.ask("GET", path) == samples.body(number, data.size), f"SeaweedFS: wrong bytes at {path}")
        self._drop_volumes()
        return data.live_bytes / elapsed_s

    def _load_a_copy(self) -> int:
        """A copy also has no ids granted lately, for whose writes a vacuum would first wait up to 30 seconds."""
        server, volume_id = self._server, next(_volume_ids)
        for file in self._template.iterdir():
            shutil.copyfile(file, server.folder / f"{_COLLECTION}_{volume_id}{file.suffix}")
        server.child.process.send_signal(signal.SIGHUP)  # It looks for new volumes.
        # A lookup could be answered from elsewhere; this list is the one that a vacuum walks.
        server.child.wait_until(lambda: volume_id in server.writable_volumes())
        return volume_id

    def _drop_volumes(self) -> None:
        self._server.master.ask("GET", f"/col/delete?collection={_COLLECTION}", status=204)
