"""A process that writes to a real folder until it is killed. It prints each change before and after making it."""

import json
import os
import signal
import sys
from itertools import count
from pathlib import Path
from random import Random

from hayrick.host import Host
from hayrick.host.disk import Disk, File
from hayrick.limits import VOLUME_BYTES_MIN
from hayrick.objects.local_box import LocalBox
from hayrick.objects.settings import Settings
from hayrick.volume.needle import Draft
from tests.storage.ledger import BUCKET, put_blobs, put_object

SETTINGS = Settings(volume_bytes=4 * VOLUME_BYTES_MIN)


def content(seed: str | None) -> bytes | None:
    return None if seed is None else Random(seed).randbytes(Random(seed).randrange(9000))


def say(state: str, table: str, key: str | None, seed: str | None) -> None:
    print(json.dumps([state, table, key, seed]), flush=True)


def write_for_ever(root: Path, writer: str, blob_ids: list[str]) -> None:
    """Changes only its own names and blobs, but those that it is given lie in volumes which the others change too."""
    box, random = LocalBox(root, SETTINGS), Random(writer)
    for number in count():
        seed = f"{writer} {number}"
        say("trying", "blobs", None, seed)
        blob_ids += put_blobs(box, content(seed))
        say("done", "blobs", blob_ids[-1], seed)

        blob_id, seed = random.choice(blob_ids), random.choice([None, f"{seed} again"])
        say("trying", "blobs", blob_id, seed)
        if seed:
            box.blobs.replace(blob_id, Draft(content(seed)))
        else:
            box.blobs.delete(blob_id)
            blob_ids.remove(blob_id)
        say("done", "blobs", blob_id, seed)

        name = f"{writer}/{random.randrange(3)}"
        say("trying", "objects", name, seed)
        if seed:
            put_object(box, name, content(seed))
        else:
            box.names.delete(BUCKET, name.encode())
        say("done", "objects", name, seed)
        box.upkeep.run_once()


class DiskThatKillsAfterASync(Disk):
    def open(self, path: Path, *, create: bool = False, private: bool = False) -> File:
        file = super().open(path, create=create, private=private)
        if path.suffix == ".vol":
            sync = file.sync
            file.sync = lambda: (sync(), os.kill(os.getpid(), signal.SIGKILL))
        return file


if __name__ == "__main__":
    mode, root, *arguments = sys.argv[1:]
    if mode == "for-ever":
        write_for_ever(Path(root), arguments[0], arguments[1:])
    else:
        put_blobs(LocalBox(Path(root), SETTINGS, Host(DiskThatKillsAfterASync())), arguments[0].encode())
