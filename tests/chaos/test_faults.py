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
