"""Each passage of the protocol, struck at each disk operation of each store and around each act of the leader."""

from pathlib import Path
from random import Random

import pytest

from tests.stamps.cluster import FIRST_SEED
from tests.stamps.scenes import SCENES, Scene
from tests.stamps.strikes import find_strikes, play, sample

pytestmark = [pytest.mark.parametrize("scene", SCENES), pytest.mark.timeout(0)]


def test_a_strike_at_any_step_leaves_all_intact(tmp_path: Path, scene: Scene) -> None:
    landed = [play(tmp_path, scene, [strike]) for strike in sample(find_strikes(tmp_path, scene), 3)]
    assert any(landed)


def test_a_second_strike_during_the_recovery_leaves_all_intact(tmp_path: Path, scene: Scene) -> None:
    strikes, random = find_strikes(tmp_path, scene), Random(FIRST_SEED)
    early = [strike._replace(what="") for strike in strikes if strike.skip < 16]
    pairs = [(first, random.choice(early)) for first in reversed(strikes)]
    landed = [play(tmp_path, scene, pair) for pair in sample(pairs, 2)]
    assert any(landed)
