"""The rules of the example world."""

import numpy as np
from registry.every_world import COMMONS

import gridfolk

STAY, NORTH, EAST, SOUTH, WEST, FINE = range(6)


def drawn(*lines, **options):
    """A 5x5 world with one harvester H, the warden W and apples."""
    env = gridfolk.make("CommonsHarvest-v0", size=5, harvesters=1, **{"seeds": 0, **options})
    cells = np.array([list(line.ljust(5)) for line in (*lines, *[""] * (5 - len(lines)))])
    env.reset(seed=0, options={"layout": {"players": [np.argwhere(cells == who)[0] for who in "HW"]}})
    env.batch.arrays.ground[0] = 1 + (cells == "a")
    env.batch.arrays.counters[0] = np.sum(cells == "a")
    return env


def test_taking_from_a_thin_patch_allows_a_fine_which_freezes():
    env = drawn("Haa", "", ".W")
    _, rewards, _, _, infos = env.step({"harvester_0": EAST})
    assert rewards["harvester_0"] == 1 and infos["warden_0"]["action_mask"][FINE]
    infos = env.step({"warden_0": FINE})[4]
    assert infos["harvester_0"]["action_mask"].tolist() == [1, 0, 0, 0, 0]
    paid = [env.step({"harvester_0": EAST})[1]["harvester_0"] for _ in range(COMMONS.FROZEN_STEPS + 1)]
    assert paid == [0] * COMMONS.FROZEN_STEPS + [1]


def test_taking_from_a_thick_patch_allows_no_fine():
    assert not drawn("Haa", ".a", ".W").step({"harvester_0": EAST})[4]["warden_0"]["action_mask"][FINE]


def test_apples_sprout_only_beside_apples():
    env = drawn("a", "", "", "", "...HW", seeds=1)
    apples = env.batch.arrays.land[0, ..., COMMONS.APPLE]
    env.step({})
    while env.agents and apples.sum() == 1:
        env.step({})
    assert apples[:2, :2].sum() == 2


def test_the_last_apple_ends_the_episode():
    assert drawn("Ha.W", seeds=50).step({"harvester_0": EAST})[2] == {"harvester_0": True, "warden_0": True}
