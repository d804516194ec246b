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
SCENARIO = """
from gridfolk.worlds import economy

@economy.scenario_registry.add
class Aging(economy.BaseEnvironment):
    name = "test-aging"
    agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]
    required_entities = []
    episodes = 0

    def reset_starting_layout(self):
        self.episodes += 1

    def reset_agent_states(self):
        self.world.clear_agent_locs()
        for agent in self.world.agents:
            self.world.set_agent_loc(agent, 0, agent.idx)

    def scenario_step(self):
        pass

    def generate_observations(self):
        return {str(agent.idx): {"episodes": self.episodes} for agent in self.all_agents}

    def compute_reward(self):
        return {str(agent.idx): 0.0 for agent in self.all_agents}
"""
COMPONENT = """
from gridfolk.worlds import economy

@economy.component_registry.add
class Alms(economy.WealthRedistribution):
    name = "TestAlms"

    def __init__(self, *args, among=1, **kwargs):
        super().__init__(*args, **kwargs)
        self.among = among

    def component_step(self):
        self.world.agents[0].state["inventory"]["Coin"] += 1 / self.among
"""
OBSERVATION = """
import numpy as np
from gridfolk.worlds.predator_prey.observations import ObservationBuilder

class Noise(ObservationBuilder):
    def build(self, env):
        return {agent.agent_name: {"noise": np.random.default_rng().random()} for agent in env.agents}

    def encode(self, observation, env):
        return np.float32([observation["noise"]])
"""
SHORT = {"episode_length": 5}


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


def test_a_scenario_may_remember_earlier_episodes_but_must_pay_everyone(plugin):
    assert check_target(plugin(SCENARIO), options=SHORT) == []
    (breach,) = check_target(
        plugin(SCENARIO.replace("0.0 for agent in self.all_agents", "0.0 for agent in []"))
    )
    assert "test-aging" in breach and "compute_reward" in breach


def test_a_component_is_tried_in_an_economy_with_its_params(plugin):
    assert check_target(plugin(COMPONENT), options=SHORT) == []
    (breach,) = check_target(plugin(COMPONENT), options=SHORT, params={"among": 0})
    assert breach.startswith("TestAlms in GatherTradeBuild-v0") and "ZeroDivisionError" in breach


def test_an_observation_is_tried_in_predator_prey(plugin):
    (breach,) = check_target(plugin(OBSERVATION), options={"max_steps": 5})
    assert breach.startswith("Noise in PredatorPrey-v0: seeding")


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


def test_a_reward_without_the_base_class_is_a_breach(plugin):
    (breach,) = check_target(plugin(REWARDS.replace("(RewardFunction)", "")))
    assert "line 8: compute is in a class that does not subclass RewardFunction" in breach
