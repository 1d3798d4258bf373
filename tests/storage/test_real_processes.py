"""Real processes on the real disk, killed with SIGKILL."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import Ledger, get_blob, orphans
from tests.storage.real_writer import SETTINGS, content

WRITER = [sys.executable, "-m", "tests.storage.real_writer"]
PROJECT = Path(__file__).parents[2]


@pytest.fixture
def survivor(tmp_path: Path) -> Iterator[LocalBox]:
    with closing(LocalBox(tmp_path, SETTINGS)) as box:
        yield box


def enter(ledger: Ledger, line: str) -> None:
    state, table, key, seed = json.loads(line)
    if key is None:
        ledger.unanswered_blobs.append(content(seed))
    elif state == "trying":
        getattr(ledger, table).setdefault(key, {None}).add(content(seed))
    else:
        getattr(ledger, table)[key] = {content(seed)}


def test_a_delete_after_another_process_died_between_sync_and_index_overwrites_nothing(
    tmp_path: Path, survivor: LocalBox
) -> None:
    ledger = Ledger()
    ledger.put_blobs(survivor, b"kept", b"deleted")
    survivor.directory.placement.give_up()
    ledger.unanswered_blobs.append(b"synced")
    assert subprocess.run([*WRITER, "once", tmp_path, "synced"], cwd=PROJECT).returncode == -signal.SIGKILL

    ledger.delete_blobs(survivor, ledger.live_blobs()[1])

    ledger.check(survivor)
    (index,) = tmp_path.glob("current/*.idx")
    index.unlink()
    with closing(LocalBox(tmp_path, SETTINGS)) as box:
        assert [get_blob(box, blob_id) for blob_id in box.blobs.ids(None, 10)] == [b"kept", b"synced"]


def test_writers_killed_under_load_lose_nothing_that_they_were_told_was_stored(
    tmp_path: Path, survivor: LocalBox
) -> None:
    ledger = Ledger()
    ledger.ensure_bucket(survivor)
    ledger.put_blobs(survivor, *[b"shared volume"] * 30)
    for round_number in range(2):
        blob_ids = ledger.live_blobs()
        with ExitStack() as stack:
            writers = []
            for number in range(3):
                command = [*WRITER, "for-ever", tmp_path, f"{round_number}-{number}", *blob_ids[number::3]]
                writers.append(stack.enter_context(subprocess.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE)))
                stack.callback(writers[-1].kill)
            for writer in writers:  # Each goes on working while those before it die.
                for _ in range(150):
                    enter(ledger, writer.stdout.readline())
                writer.kill()
                for line in writer.stdout:
                    if line.endswith(b"\n"):
                        enter(ledger, line)
                assert writer.wait() == -signal.SIGKILL
        ledger.check(survivor, settle=False)

    survivor.collector.run_once()
    assert orphans(survivor) == []
    survivor.close()
    with closing(LocalBox(tmp_path, SETTINGS)) as box:
        ledger.check(box)
