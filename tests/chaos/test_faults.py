import pytest

from chaos import faults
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
    ("outcomes", "bites"),
    [(["", "", "moved", ""], ["moved", ""]), (["moved", ""], ["moved", ""]), ([""] * 6, ["", ""])],
)
def test_a_drain_tries_thrice_only_until_one_has_had_an_effect(monkeypatch, outcomes, bites):
    left = iter(outcomes)
    monkeypatch.setattr(faults.Faults, "_drain_once", lambda *_: next(left))
    striking = faults.Faults(None, None, lambda: 100)
    striking.follow([Fault("drain", 0, 0, STORES[0])] * 2, 101)
    assert ([each.bite for each in striking.struck], list(left)) == (bites, [])
