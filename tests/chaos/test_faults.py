import time

import pytest

from chaos import faults, talk
from chaos.layout import COPIES, STORES
from chaos.schedule import Fault


@pytest.mark.parametrize(("volumes", "flipped"), [(2, 1), (30, 10)])
def test_flips_spare_most_volumes_and_damage_each_on_one_store(tmp_path, monkeypatch, volumes, flipped):
    monkeypatch.setattr(faults, "folder_of", tmp_path.joinpath)
    for volume in range(volumes):
        for at in range(volume, volume + COPIES):
            (folder := tmp_path / STORES[at % len(STORES)] / "data/current").mkdir(parents=True, exist_ok=True)
            (folder / f"{volume}.vol").write_bytes(bytes(4096))
    striking = faults.Faults(None, None, lambda: 100)
    striking.follow([Fault("flip", at, 0, STORES[at % len(STORES)]) for at in range(100)], 101)
    damaged = [(path.stem, path.parts[-4]) for path in tmp_path.rglob("*.vol") if any(path.read_bytes())]
    assert (sorted(damaged), len(damaged)) == (sorted(striking.flipped.items()), flipped)


@pytest.mark.parametrize(
    ("emptied_by", "unanswered", "bite"),
    [("move", 0, "store1, tasks done: 1"), ("move", 2, "store1, tasks done: 1"), ("repair", 0, "")],
)
def test_a_drain_that_ends_before_its_order_is_answered_is_judged_by_its_tasks(
    tmp_path, monkeypatch, emptied_by, unanswered, bite
):
    (log := tmp_path / "store1/data/current/1.vol").parent.mkdir(parents=True)
    log.touch()
    tasks, outage = [], []

    def ask_any(_talk, _method, target, /, **_fields):
        if target == "/v1/admin/drain" and log.exists():
            tasks.append({"kind": emptied_by, "state": "done", "created_ns": time.time_ns()})
            log.unlink()
            outage.extend([None] * unanswered)
        return outage.pop() if outage and target == "/v1/tasks" else {"tasks": list(tasks)}

    monkeypatch.setattr(faults, "folder_of", tmp_path.joinpath)
    monkeypatch.setattr(talk.Talk, "ask_any", ask_any)
    monkeypatch.setattr(talk, "_POLL_S", 0)
    striking = faults.Faults(None, None, lambda: 100)
    striking.follow([Fault("drain", 0, 0, "store1")], 101)
    assert ([each.bite for each in striking.struck], log.exists()) == ([bite], False)
