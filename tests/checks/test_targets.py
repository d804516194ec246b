from pathlib import Path

import pytest

import gridfolk
from gridfolk.checks import check_target

COMMONS = Path(__file__).parents[2] / "examples" / "commons_harvest.py"
REWARDS = """
from gridfolk import RewardFunction

class Base(RewardFunction):
    pass

class Flat(Base):
    def compute(self, env):
        return {agent.agent_name: self.weight for agent in env.agents}
"""
FORGETFUL = """
class Forgetful(Base):
    def compute(self, env):
        return {agent.agent_name: self.weight for agent in env.agents[1:]}
"""
STRAYING = """
import numpy as np
from gymnasium import spaces
from gridfolk.engine import *

@kernel
def look(rows, obs, step_count):
    for world in rows:
        obs[world, 0, step_count[world]] = 1

class Straying(World):
    def __init__(self, options):
        self.spec = WorldSpec((Group("agents", ["a_0"], spaces.Box(0, 1, (5,)), spaces.Discrete(2)),), 5)
        self.observe = [look]

    def allocate(self, count):
        return {"obs": np.zeros((count, 1, 5), np.float32)}

    def tiles(self, arrays, row):
        return Scene(1, 1)
"""


@pytest.fixture
def plugin(tmp_path, request):
    def write(text):
        path = tmp_path / f"{request.node.originalname}.py"
        path.write_text(text)
        return path

    return write


def test_the_example_world_passes():
    assert check_target(COMMONS) == []


def test_an_id_is_checked_as_a_world():
    assert check_target("Foraging-grid-2s-6x6-3p-2f-pen-v2") == []


def test_a_stray_index_is_found_before_it_can_do_harm(plugin):
    (breach,) = check_target(plugin(STRAYING))
    assert "Straying: bounds: a kernel indexes outside an array" in breach


@pytest.mark.parametrize(("world", "agent"), [(None, "predator_1"), ("Foraging-5x5-2p-1f-v3", "player_0")])
def test_each_reward_of_a_file_is_tried_in_the_world(plugin, world, agent):
    (breach,) = check_target(plugin(REWARDS + FORGETFUL), world)
    assert "Forgetful" in breach and f"left out {agent}" in breach


def test_what_cannot_be_checked_is_an_error(plugin, tmp_path):
    (tmp_path / "run.yaml").write_text("world: PredatorPrey-v0")
    for arguments, message in [
        ([tmp_path / "absent.py"], "absent.py"),
        ([tmp_path / "run.yaml"], "neither a .py file nor"),
        (["PredatorPrey-v0", "PredatorPrey-v0"], "only to a file"),
        ([plugin("SIZE = 3")], "defines no world"),
    ]:
        with pytest.raises(gridfolk.InputError, match=message):
            check_target(*arguments)
    with pytest.raises(gridfolk.InputError, match="did you mean 'PredatorPrey-v0'"):
        check_target(plugin(REWARDS), "PredatorPray-v0")
