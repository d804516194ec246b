from pathlib import Path

import pytest

import gridfolk
from gridfolk.checks import check_target
from gridfolk.objectives.atoms import PLUGIN_ATOMS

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
    (contract_error,) = check_target(plugin(STRAYING))
    assert "Straying: bounds: a kernel indexes outside an array" in contract_error


@pytest.mark.parametrize(("world", "agent"), [(None, "predator_1"), ("Foraging-5x5-2p-1f-v3", "player_0")])
def test_each_reward_of_a_file_is_tried_in_the_world(plugin, world, agent):
    (contract_error,) = check_target(plugin(REWARDS + FORGETFUL), world)
    assert "Forgetful" in contract_error and f"left out {agent}" in contract_error


def test_a_scenario_may_remember_earlier_episodes_but_must_pay_everyone(plugin):
    assert check_target(plugin(SCENARIO), options=SHORT) == []
    (contract_error,) = check_target(
        plugin(SCENARIO.replace("0.0 for agent in self.all_agents", "0.0 for agent in []"))
    )
    assert "test-aging" in contract_error and "compute_reward" in contract_error


def test_a_component_is_tried_in_an_economy_with_its_params(plugin):
    assert check_target(plugin(COMPONENT), options=SHORT) == []
    (contract_error,) = check_target(plugin(COMPONENT), options=SHORT, params={"among": 0})
    assert (
        contract_error.startswith("TestAlms in GatherTradeBuild-v0") and "ZeroDivisionError" in contract_error
    )


def test_an_observation_is_tried_in_predator_prey(plugin):
    (contract_error,) = check_target(plugin(OBSERVATION), options={"max_steps": 5})
    assert contract_error.startswith("Noise in PredatorPrey-v0: seeding")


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
    (contract_error,) = check_target(plugin(REWARDS.replace("(RewardFunction)", "")))
    assert "line 8: compute is in a class that does not subclass RewardFunction" in contract_error


FORAGING = "Foraging-5x5-2p-1f-v3"
LEARNER = """
import numpy as np
from gridfolk.learners import Learner

class Dice(Learner):
    def __init__(self, task, settings):
        super().__init__(task, settings)
        self.random, self.steps = np.random.default_rng(task.seed_for("dice")), 0
    def act(self, percept, starts):
        return {"agents": self.random.integers(6, size=(len(starts), 2))}
    def learn(self, transition):
        self.steps += 1
    def actor(self, num_envs, seed):
        return lambda percept, starts: {"agents": np.full((num_envs, 2), self.steps % 7 % 6 or 1)}
    def weights(self):
        return {"steps": np.array([self.steps])}
    def load_weights(self, weights):
        self.steps = int(weights["steps"][0])
"""
STRAYING_PARTS = """
import numpy as np
import gridfolk
from gridfolk.engine import kernel

@kernel(allocates=True)
def stray(rows, counts):
    counts[len(rows) + 1] += 1
    return np.zeros(len(rows), np.bool_)

def spare():
    return np.zeros(100)[:1]

class Stray(gridfolk.RewardFunction):
    def compute(self, env):
        return {agent.agent_name: 0.0 for agent in env.agents}
    def compute_batch(self, state, rows):
        return np.zeros((len(rows), 2)) * stray(rows, spare())[:, None]

gridfolk.register_atom("astray", lambda state, rows: stray(rows, spare()))
"""
COUNTING = """
import numpy as np
from gridfolk import RewardFunction

class Counting(RewardFunction):
    def reset(self):
        self.steps = 0
    def compute(self, env):
        self.steps += 1
        return {agent.agent_name: self.weight * self.steps for agent in env.agents}
    def reset_batch(self, state, rows):
        self.counts = getattr(self, "counts", np.zeros(len(state.step_count)))
        self.counts[rows] = 0
    def compute_batch(self, state, rows):
        self.counts[rows] += 1
        return self.weight * self.counts[rows, None].repeat(2, axis=1)
"""


@pytest.fixture
def own_atoms():
    earlier = dict(PLUGIN_ATOMS)
    yield
    PLUGIN_ATOMS.clear()
    PLUGIN_ATOMS.update(earlier)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "", None),
        ('task.seed_for("dice")', "", "differs between two runs"),
        ("self.steps % 7 % 6 or 1", "self.random.integers(6)", "after its actor has played"),
        ("    def learn", "    def load_state_dict(self, state): pass\n    def learn", "after resuming"),
        ('int(weights["steps"][0])', "2", "after load_weights"),
        ("self.steps += 1", "1 / 0", "line 12: Dice.learn raised ZeroDivisionError"),
        ("def actor", "def player", "line 5: Dice must define actor"),
    ],
)
def test_a_learner_is_trained_resumed_and_played(plugin, old, new, message):
    problems = check_target(plugin(LEARNER.replace(old, new)))
    assert [message in contract_error for contract_error in problems] == ([True] if message else [])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("lambda env: env.step_count > 10", None),
        ("lambda env: 'yes'", "not a bool"),
        ("lambda env: setattr(env, 'mark', 1) or True", "writes to the world"),
        ("lambda state, rows: state.step_count.fill(0)", "read-only"),
    ],
)
def test_an_atom_is_tried_in_a_formula(plugin, own_atoms, function, message):
    path = plugin(f"import gridfolk\ngridfolk.register_atom('late', {function})")
    for _ in range(2):
        assert [message in contract_error for contract_error in check_target(path, FORAGING)] == (
            [True] if message else []
        )


def test_an_objective_is_tried_in_a_world_that_has_its_atoms(plugin, own_atoms):
    text = "from gridfolk.objectives import Objective\nclass Goal(Objective):\n    formula = 'F {}'\n"
    atom = gridfolk.make_batch(FORAGING, 1).spec.atoms[0]
    assert check_target(plugin(text.format(atom))) == []
    (contract_error,) = check_target(plugin(text.format("unheard_of")), FORAGING)
    assert "Goal" in contract_error and "unheard_of" in contract_error


def test_stray_indices_of_rewards_and_atoms_are_found(plugin, own_atoms):
    problems = check_target(plugin(STRAYING_PARTS), FORAGING)
    assert [contract_error.partition(": bounds: ")[0] for contract_error in problems] == [
        "atom astray",
        "Stray",
    ]


def test_a_reward_is_reset_when_an_episode_begins(plugin):
    assert check_target(plugin(COUNTING), FORAGING) == []
    (contract_error,) = check_target(plugin(COUNTING.replace("self.counts[rows] = 0", "pass")), FORAGING)
    assert "disagrees with compute" in contract_error
    writing = COUNTING.replace("self.counts[rows] = 0", "self.counts[rows] = state.step_count[rows] = 0")
    (contract_error,) = check_target(plugin(writing), FORAGING)
    assert "reset_batch" in contract_error and "must not write" in contract_error
