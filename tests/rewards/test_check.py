import contextlib
import re
from pathlib import Path

import numpy as np
import pytest

import gridfolk
from gridfolk.checks.rewards import check_reward
from gridfolk.cli import main
from gridfolk.rewards import RewardFunction
from gridfolk.worlds.predator_prey import BaseReward, PredatorDistanceReward, SurvivalReward

EXAMPLE = Path(__file__).parents[2] / "examples" / "team_proximity.py"
FORAGING = "Foraging-8x8-2p-3f-v3"


class Wage(RewardFunction):
    def compute(self, env):
        return {agent.agent_name: self.weight for agent in env.agents}


class Noisy(RewardFunction):
    """Keeps state and draws random numbers, both of which are allowed."""

    calls = 0

    def compute(self, env):
        self.calls += 1
        return {
            a.agent_name: self.weight * self.calls * np.random.random() * env.rng.random() for a in env.agents
        }


@pytest.fixture(autouse=True)
def short_trials(monkeypatch):
    monkeypatch.setattr("gridfolk.checks.rewards._STEPS", 15)


def check(cls, world=None):
    return check_reward(cls, world or "PredatorPrey-v0", {} if world else {"size": 4}, {})


def that(change):
    """A wage whose `change(paid, env)` does something more."""

    def compute(self, env):
        paid = Wage.compute(self, env)
        change(paid, env)
        return paid

    return type("Faulty", (Wage,), {"compute": compute})


def step_quietly(paid, env):
    with contextlib.suppress(Exception):
        env.step({})


@pytest.mark.parametrize("cls", [Noisy, BaseReward, PredatorDistanceReward, SurvivalReward])
def test_a_sound_reward_passes(cls):
    assert check(cls) == []


@pytest.mark.parametrize("world", [FORAGING, "chemistry__two_metabolic_cycles", "GatherTradeBuild-v0"])
def test_a_sound_reward_passes_in_any_world(world):
    assert check(Wage, world) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda paid, env: paid.pop("prey_2"), "left out prey_2"),
        (lambda paid, env: [paid.pop(name) for name in env._captured_agents], "left out prey_"),
        (lambda paid, env: paid.update(wolf=0), "paid 'wolf', which is no agent"),
        (lambda paid, env: paid.update(prey_1=np.inf), "gave prey_1 inf, which is not a finite number"),
        (lambda paid, env: paid.update(prey_1=None), "gave prey_1 None"),
        (
            lambda paid, env: paid.update(prey_1=1),
            "does not scale with self.weight: prey_1 got 1 at 1 and 1 at",
        ),
        (lambda paid, env: env.agents[1]._agent_location.fill(0), r"changed env.agents\[1\]._agent_location"),
        (lambda paid, env: setattr(env.agents[0], "stamina", 3), r"changed env.agents\[0\].stamina"),
        (lambda paid, env: env._obstacle_location.pop(), "changed env._obstacle_location"),
        (lambda paid, env: setattr(env, "memo", 1), "changed env.memo"),
        (lambda paid, env: env.agents.pop(), "changed env.agents"),
        (lambda paid, env: env.step({}), r"calls env.step\(\)"),
        (step_quietly, r"calls env.step\(\)"),
        (lambda paid, env: env.reset(), r"calls env.reset\(\)"),
        (lambda paid, env: paid["wolf"], "raised KeyError"),
    ],
)
def test_each_breach_is_named_once(change, message):
    (found,) = check(that(change))
    assert re.search(rf"test_check.py, line \d+: Faulty.compute .*{message}", found)


def test_a_fault_on_an_episodes_last_step_is_found():
    hurried = that(lambda paid, env: 1 / (env.max_steps - env._episode_steps))
    (found,) = check_reward(hurried, "PredatorPrey-v0", {}, {})
    assert "ZeroDivisionError" in found


def test_several_breaches_are_all_named():
    class Careless(RewardFunction):
        def compute(self, env):
            env.agents[0]._agent_location = np.array([0, 0])
            return {"predator_1": 1.0, "predator_2": float("nan")}

    found = "\n".join(check(Careless))
    assert all(part in found for part in ("left out", "not a finite", "self.weight", "writes to the world"))


def test_a_write_to_another_worlds_arrays_is_named():
    (found,) = check(that(lambda paid, env: env.players.fill(0)), FORAGING)
    assert "must not write to the world" in found


@pytest.mark.parametrize(
    ("compute_batch", "message"),
    [
        (
            lambda self, state, rows: np.ones((len(rows), 4)),
            "disagrees with compute: predator_1 got 1 and not",
        ),
        (lambda self, state, rows: np.ones(state.role.shape), "not numbers of shape"),
        (lambda self, state, rows: np.full((len(rows), 4), np.nan), "gave predator_1 nan"),
        (
            lambda self, state, rows: state.position.fill(999) or np.full((len(rows), 4), self.weight),
            "must not write to the world",
        ),
    ],
)
def test_a_faulty_batch_method_is_named(compute_batch, message):
    (found,) = check(type("Faulty", (Wage,), {"compute_batch": compute_batch}))
    assert re.search(f"Faulty.* .*{message}", found)


def test_a_class_that_cannot_be_built_is_a_breach():
    (found,) = check(type("Empty", (RewardFunction,), {}))
    assert "must define compute" in found


def test_a_reward_cannot_be_checked_in_a_world_of_another_family():
    with pytest.raises(gridfolk.InputError, match="works only in predator_prey"):
        check(SurvivalReward, FORAGING)


def test_the_command_exits_with_1_on_a_breach(tmp_path, capsys):
    assert main(["check", str(EXAMPLE)]) == 0
    (tmp_path / "off_by_one.py").write_text(EXAMPLE.read_text().replace("gaps <= self", "gaps < self"))
    assert main(["check", str(tmp_path / "off_by_one.py")]) == 1
    assert "compute_batch disagrees with compute" in "".join(capsys.readouterr())
