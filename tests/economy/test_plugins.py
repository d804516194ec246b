"""Rewards, atoms and labels written as an economist would, and what snapshots keep of a scenario."""

import numpy as np
import pytest
from small_economies import Drizzle

import gridfolk
from gridfolk.checks.rewards import check_reward
from gridfolk.objectives import atoms, register_atom
from gridfolk.rewards import RewardFunction
from gridfolk.worlds import economy

SMALL = {"n_agents": 3, "world_size": [5, 6], "episode_length": 12}
with_and_without_a_planner = pytest.mark.parametrize("taxed", [True, False], ids=["planner", "no planner"])


def started(scenario=Drizzle, **options):
    batch = gridfolk.make_batch(economy.scenarios.add(scenario).name, 2, **SMALL, **options)
    batch.reset()
    return batch


class ByIdx(RewardFunction):
    def compute(self, env):
        return {agent.idx: self.weight * line for line, agent in enumerate(env.all_agents)}


class ForMobileAgents(ByIdx):
    def compute_batch(self, state, rows):
        return np.tile(np.arange(3), (len(rows), 1))


class ForAll(ByIdx):
    def compute_batch(self, state, rows):
        return np.tile(np.arange(4), (len(rows), 1))


@with_and_without_a_planner
@pytest.mark.parametrize(("term", "planners_pay"), [(ByIdx, 3), (ForMobileAgents, 0), (ForAll, 3)])
def test_a_reward_may_name_agents_by_idx_and_need_not_know_if_the_planner_acts(term, planners_pay, taxed):
    shaping = [{"name": f"{__name__}:{term.__name__}"}]
    batch = started(PeriodicBracketTax=taxed, rewards={"base": {"enabled": False}, "shaping": shaping})
    assert (
        batch.step(batch.sample_actions()).reward.all.tolist() == [[0, 1, 2, planners_pay][: 3 + taxed]] * 2
    )


def test_the_check_takes_such_a_reward_too():
    economy.scenarios.add(Drizzle)
    assert check_reward(ByIdx, "drizzle", {"n_agents": 2, "world_size": [2, 2]}, {}) == []


@with_and_without_a_planner
@pytest.mark.parametrize(
    "function",
    [
        lambda env: [agent.idx == 1 for agent in env.world.agents],
        lambda env: [agent.idx == 1 for agent in env.all_agents],
        lambda env: {agent.idx: agent.idx == 1 for agent in env.all_agents},
        lambda state, rows: np.tile([False, True, False], (len(rows), 1)),
    ],
)
def test_a_registered_atom_may_name_agents_by_idx_and_leave_out_the_planner(function, taxed, monkeypatch):
    monkeypatch.setitem(atoms.PLUGIN_ATOMS, ("player_i_second", None), None)
    register_atom("player_i_second", function)
    batch = started(PeriodicBracketTax=taxed, objective="F player_i_second")
    assert batch.step(batch.sample_actions()).satisfied["agents"].tolist() == [[False, True, False]] * 2


@pytest.mark.parametrize(
    "labels",
    [
        {0: {"player_i_rich": False}, 1: {"player_i_rich": True}, "p": {}, "dry": True},
        {"1": {"rich": True, "dry": True}},
        {1: {"player_i_rich"}, "p": ["dry"]},
    ],
)
def test_labels_may_be_grouped_by_agent(labels):
    scenario = type("Grouped", (Drizzle,), {"generate_labels": lambda self: labels})
    batch = started(scenario, objective="F (player_i_rich & dry)")
    assert batch.step(batch.sample_actions()).satisfied.all[0].tolist() == [False, True, False]


class Mint(Drizzle):
    """It keeps agents, a purse and a live layer in attributes."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.floor = self.world.maps.get("Coin")

    def additional_reset_steps(self):
        self.queue = self.world.get_random_order_agents()
        self.purse = self.queue[0].inventory
        self.queue[0].state["heir"] = self.queue[1]

    def scenario_step(self):
        self.queue.append(self.queue.pop(0))
        self.purse["Coin"] += 100
        self.queue[0].state.get("heir", self.queue[1]).inventory["Coin"] += 10
        self.floor[...] = 1


@pytest.mark.filterwarnings("error")
def test_a_snapshot_keeps_references_to_agents_purses_and_live_layers():
    def play(batch, steps):
        return [batch.step({"agents": np.zeros((2, 3), int)}).reward.all.tolist() for _ in range(steps)]

    batch, other = started(Mint, seed=0), started(Mint, seed=1)
    assert np.sum(play(batch, 4)[-1], axis=1).tolist() == [100 + 10 + 3] * 2
    other.restore(batch.snapshot())
    assert play(other, 20) == play(batch, 20)


def test_an_exception_without_a_message_is_reported_with_its_source_line():
    class Picky(Drizzle):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            if self.chance > 1:
                raise AssertionError

    with pytest.raises(gridfolk.PluginError, match="raised AssertionError: raise AssertionError"):
        started(Picky, chance=2)
