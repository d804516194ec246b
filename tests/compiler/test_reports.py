"""What a run and `gridfolk check` say about plain methods."""

import operator
import re
import textwrap
import time

import pytest
from compiler.both_forms import WORLD, load

import gridfolk
from gridfolk.checks import check_target
from gridfolk.cli.tools import check
from gridfolk.experiments.training.trainer import Trainer
from gridfolk.plugins.compiler import arithmetic

REWARDS = """
import time
import gridfolk

class East(gridfolk.RewardFunction):
    def compute(self, env):
        return {a.agent_name: self.weight * float(a._agent_location[0] * (env._episode_steps > 20))
                for a in env.agents}

class Sleepy(gridfolk.RewardFunction):
    def compute(self, env):
        time.sleep(0)
        return {a.agent_name: 0.0 for a in env.agents}

gridfolk.register_reward("east", East)
gridfolk.register_reward("sleepy", Sleepy)
gridfolk.register_policy("drift", lambda env, agent: 0 if agent._agent_location[0] < 3 else 2)
"""
TWINS = """
import numpy as np
from gridfolk.worlds import economy

@economy.scenario_registry.add
class Rain(economy.BaseEnvironment):
    name = "trial-rain"
    def reset_starting_layout(self): pass
    def reset_agent_states(self):
        for agent in self.world.agents:
            agent.inventory["Coin"] = 0
            self.world.set_agent_loc(agent, 0, agent.idx)
    def generate_observations(self): return {}
    def scenario_step(self):
        for agent in self.world.agents:
            agent.inventory["Coin"] += np.random.rand()
    def compute_reward(self):
        return {agent.idx: agent.inventory["Coin"] for agent in self.all_agents}

@economy.scenario_registry.add
class FastRain(Rain):
    name = "trial-fast-rain"
    def scenario_step_batch(self, state, rows):
        state.inventory[rows, :-1, 0] += economy.random_uniforms(state, rows, [self.n_agents])
    def compute_reward_batch(self, state, rows):
        return FACTOR * state.inventory[rows, :, 0]

@economy.scenario_registry.add
class Drought(FastRain):
    name = "trial-drought"
    def compute_reward_batch(self, state, rows):
        return -state.inventory[rows, :, 0]
"""


def written(folder, name, text):
    (folder / name).write_text(textwrap.dedent(text))
    return folder / name


def train(folder, **keys):
    config = {
        "world": "PredatorPrey-v0",
        "options": WORLD,
        "rewards": {"shaping": [{"name": "east"}, {"name": "sleepy"}]},
        "learner": {"predator": {"name": "random"}},
        "policies": {"prey": "drift"},
        "evaluation": {"episodes": 2, "checkpoints": 0},
    }
    return gridfolk.train(config | {"steps": 80, "num_envs": 2, "pictures": False} | keys, folder / "run")


def test_a_run_lists_what_was_compiled_and_why_the_rest_was_not(tmp_path, without_numba, capsys):
    load(tmp_path, REWARDS)
    result, shown = train(tmp_path, compile_plugins=True), capsys.readouterr().err
    assert result["compiled_methods"] == ["East.compute", "policy drift"]
    assert result["python_passes"] == list(result["python_reasons"]) == ["Sleepy.compute"]
    assert shown.count("compiled from plain Python: East.compute, policy drift") == 1
    assert len(re.findall(r"Sleepy.compute is not compiled: \S+, line 12 calls sleep", shown)) == 1


def test_the_share_of_the_time_leaves_out_the_start(tmp_path, capsys, monkeypatch):
    module, clock, step = load(tmp_path, REWARDS), [0.0], Trainer.step

    def spend(seconds):
        clock[0] += seconds

    module["Sleepy"].compute = lambda self, env: spend(0.003) or {}
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(Trainer, "step", lambda self: spend(0.002 if self.steps > 10 else 3) or step(self))
    train(tmp_path)
    shown = capsys.readouterr().err
    assert "Sleepy.<lambda> 75%" in shown and "compile_plugins is false" in shown
    assert "compile_plugins: false" in (tmp_path / "run" / "config.yaml").read_text()


def test_auto_writes_its_choice(tmp_path, without_numba, monkeypatch):
    monkeypatch.setattr("gridfolk.experiments.config.resolve.STEPS_WORTH_COMPILING", 80)
    load(tmp_path, REWARDS)
    assert train(tmp_path)["compiled_methods"]
    assert "compile_plugins: true" in (tmp_path / "run" / "config.yaml").read_text()


def test_check_shows_each_kernel_or_the_reason(tmp_path, without_numba, capsys):
    check(str(written(tmp_path, "shown.py", REWARDS)), show_kernel=True)
    shown = capsys.readouterr().out
    assert "def compiled_East_compute(" in shown and "def compiled_policy_drift(" in shown
    assert "In Python: Sleepy.compute: shown.py, line 12 calls sleep" in shown and "passed" in shown


def test_check_finds_a_kernel_that_goes_wrong_late(tmp_path, without_numba, monkeypatch):
    monkeypatch.setitem(arithmetic.COMPARISONS, operator.gt, "> 1 +")
    (problem,) = check_target(written(tmp_path, "late.py", REWARDS), options={"size": 20})
    assert "East.compute: its kernel gave another" in problem and "compile_plugins" in problem


def test_check_plays_a_policy(tmp_path):
    text = "import gridfolk\ngridfolk.register_policy('wild', lambda env, agent: 'up')"
    (problem,) = check_target(written(tmp_path, "wild.py", text))
    assert "policy wild gave 'up', not an integer" in problem


@pytest.mark.parametrize("factor", [1, 2])
def test_check_holds_a_scenarios_batch_methods_to_its_plain_ones(tmp_path, without_numba, factor):
    path = written(tmp_path, f"rain_{factor}.py", TWINS.replace("FACTOR", str(factor)))
    problems = check_target(path, options={"world_size": [4, 4], "episode_length": 9})
    wanted = "line 25: FastRain.compute_reward_batch disagrees with Rain.compute_reward"
    assert [wanted in problem for problem in problems] == [True] * (factor != 1), problems
