"""Scenarios and components give the same steps compiled as in Python."""

# ruff: noqa: E501

import numpy as np
import pytest
from compiler.both_forms import agree, load, outputs, returned_calls

import gridfolk

ORCHARD = """
import numpy as np
from gridfolk.worlds import economy
from gridfolk.worlds.economy import rewards, social_metrics


@economy.scenario_registry.add
class Orchard(economy.BaseEnvironment):
    name = "trial-orchard"
    required_entities = ["Wood", "Stone", "House"]
    component_set = [("Gather", {}), ("TrialFair", {})]
    atoms = ["bare", "player_i_rich"]

    def reset_starting_layout(self):
        self.world.maps.clear()
        self.soil = np.random.randint(1, 6, self.world_size)

    def reset_agent_states(self):
        self.world.clear_agent_locs()
        for agent in self.world.agents:
            agent.state["inventory"] = {k: 0 for k in agent.inventory}
            self.world.set_agent_loc(agent, *self.world.get_random_unoccupied_loc())
        self.before = {agent.idx: 0.0 for agent in self.all_agents}

    def scenario_step(self):
        wood = self.world.maps.get("Wood")
        wood[(wood == 0) & (self.soil == self.world.timestep % 6)] = 1.5
        self.world.maps.set("Wood", wood - 0.25)
        self.world.maps.set_point_add("Stone", self.world.timestep % 4, 2, 1)

    def generate_observations(self):
        ground = np.pad(self.world.maps.state, [(0, 0), (1, 1), (1, 1)])
        seen = {"p": {"equality": social_metrics.get_equality([a.total_endowment("Coin") for a in self.world.agents])}}
        for agent in self.world.agents:
            row, col = agent.loc
            seen[str(agent.idx)] = {"loc": np.array(agent.loc) / 4, "near": ground[0, row : row + 3, col : col + 3].sum()}
            seen[str(agent.idx)].update({"has-" + k: v * self.inv_scale for k, v in agent.inventory.items()})
            seen["p" + str(agent.idx)] = {"labor": agent.endogenous["Labor"]}
        return seen

    def compute_reward(self):
        now = {
            a.idx: rewards.isoelastic_coin_minus_labor(a.total_endowment("Coin"), a.endogenous["Labor"], 0.3, 0.1)
            for a in self.world.agents
        }
        now["p"] = rewards.coin_eq_times_productivity(np.array([a.inventory["Coin"] for a in self.world.agents]), 1)
        gains = {k: float(v - self.before[k]) for k, v in now.items()}
        self.before = now
        return gains

    def generate_labels(self):
        rich = [agent.inventory["Coin"] > 2 for agent in self.world.agents]
        return {"bare": not self.world.maps.get("Wood").any(), "player_i_rich": rich}

    def scenario_metrics(self):
        return {"utility": self.before[0], "sales": sum(a.state["sales"] for a in self.world.agents)}


@economy.component_registry.add
class TrialFair(economy.BaseComponent):
    name = "TrialFair"
    required_entities = ["Wood", "Coin", "House"]
    agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]

    def get_n_actions(self, agent_cls_name):
        return [("price", 3), ("fee", 2)] if agent_cls_name == "BasicPlanner" else 3

    def get_additional_state_fields(self, agent_cls_name):
        return {"sales": 0, "last": None} if agent_cls_name == "BasicMobileAgent" else {}

    def additional_reset_steps(self):
        self.price, self.sold, self.open_mask = 1, [], None

    def component_step(self):
        world, today = self.world, []
        self.price = world.planner.get_component_action(self.name, "price") or self.price
        for agent in world.get_random_order_agents():
            action = agent.get_component_action(self.name)
            if action == 0:
                continue
            elif action == 1:
                agent.inventory["Coin"] += self.price * agent.inventory_to_escrow("Wood", 1) + 0.5
                agent.state["sales"] += 1
                today.append({"seller": agent.idx, "loc": np.array(agent.loc)})
            elif action == 2:
                if not world.location_resources(*agent.loc) and not world.location_landmarks(*agent.loc):
                    world.create_landmark("House", *agent.loc, agent.idx)
            elif action == 3:
                world.set_agent_loc(agent, agent.loc[1], agent.loc[0])
            else:
                raise ValueError(f"no action {action}")
            agent.state["last"] = ("sale", "house", "jump")[action - 1]
        self.sold.append(today)

    def generate_observations(self):
        return {a.idx: {"sales": a.state["sales"], "jumped": a.state["last"] == "jump"} for a in self.world.agents}

    def generate_masks(self, completions=0):
        if self.open_mask is None:
            self.open_mask = super().generate_masks(completions)[self.world.planner.idx]
        masks = {a.idx: np.arange(3) <= a.inventory["Wood"] + completions for a in self.world.agents}
        closed = {k: np.zeros_like(v) for k, v in self.open_mask.items()}
        masks[self.world.planner.idx] = self.open_mask if self.world.timestep % 2 else closed
        return masks

    def get_dense_log(self):
        return self.sold
"""


def orchard(compiled, worlds=2, **options):
    options = {"n_agents": 3, "world_size": [4, 4], "episode_length": 7, "with_metrics": True} | options
    batch = gridfolk.make_batch("trial-orchard", worlds, compile_plugins=compiled, **options)
    batch.reset()
    return batch


def test_every_method_of_a_step_compiles_and_resumes(tmp_path, without_numba):
    load(tmp_path, ORCHARD)
    slow, fast = agree(orchard, tolerance=1e-12)
    assert not fast.python_reasons, str(fast.python_reasons)
    assert (len(fast.compiled_methods), returned_calls(fast)) == (7, 0)
    assert all("reset" in name for name in fast.python_passes)
    np.testing.assert_allclose(fast.latest.metrics["utility"], slow.latest.metrics["utility"])
    assert np.array_equal(fast.latest.metrics["sales"], slow.latest.metrics["sales"])
    snapshot, expected = fast.snapshot(), outputs(fast, 8)
    for batch in (fast, slow):
        batch.restore(snapshot)
        np.testing.assert_allclose(outputs(batch, 8), expected, 1e-12)


@pytest.mark.slow
def test_numba_gives_the_same_on_threads(tmp_path):
    load(tmp_path, ORCHARD)
    _, fast = agree(lambda compiled: orchard(compiled, 6, threads=2), tolerance=1e-12)
    assert (fast.python_reasons, fast.threads) == ({}, 2)


def test_one_method_stays_in_python_and_shares_the_state(tmp_path, without_numba):
    load(tmp_path, ORCHARD.replace("        self.sold.append(today)", "        print(end='')"))
    _, fast = agree(orchard, tolerance=1e-12)
    assert list(fast.python_reasons) == ["TrialFair.component_step"] and len(fast.compiled_methods) == 6


READERS = {
    "through the dense log": 'TrialFair.get_metrics = lambda self: {"days": len(self.get_dense_log())}',
    "by a computed name": """
def by_name(self):
    return {"days": len(getattr(self, "sol" + "d"))}
TrialFair.get_metrics = by_name""",
    "under another name": """
def also_on_the_world(self):
    self.price, self.open_mask = 1, None
    self.sold = self.world.days = []
TrialFair.additional_reset_steps = also_on_the_world
TrialFair.get_metrics = lambda self: {"days": len(self.world.days)}""",
}


@pytest.mark.parametrize("reader", READERS)
def test_a_log_that_is_read_is_kept(tmp_path, without_numba, reader):
    load(tmp_path, ORCHARD + READERS[reader])
    outputs(batch := orchard(True), 7)
    assert batch.latest.metrics["TrialFair/days"].tolist() == [7, 7]


def test_a_log_that_a_helper_in_another_file_reads_is_kept(tmp_path, without_numba, monkeypatch):
    (tmp_path / "fair_statistics.py").write_text("def days(fair):\n    return len(fair.sold)\n")
    monkeypatch.syspath_prepend(tmp_path)
    metrics = 'from fair_statistics import days\nTrialFair.get_metrics = lambda self: {"days": days(self)}'
    load(tmp_path, f"{ORCHARD}\n{metrics}")
    outputs(batch := orchard(True), 7)
    assert batch.latest.metrics["TrialFair/days"].tolist() == [7, 7]


def test_a_log_that_a_reward_in_another_file_reads_is_kept(tmp_path, without_numba):
    load(tmp_path, ORCHARD)
    days = """
        import gridfolk

        class Days(gridfolk.RewardFunction):
            def compute(self, env):
                return {0: len(env.get_component("TrialFair").sold)}

        gridfolk.register_reward("trial_days", Days)
        """
    load(tmp_path, days)
    agree(lambda compiled: orchard(compiled, rewards={"shaping": [{"name": "trial_days"}]}), 6, 1e-12)


def test_a_kernel_that_fails_leaves_no_write_behind(tmp_path, without_numba):
    # NumPy only warns of this division, so Python goes on where the kernel hands over.
    late = "        np.float64(1) / (world.timestep % 2)\n        self.sold.append(today)"
    load(tmp_path, ORCHARD.replace("        self.sold.append(today)", late))
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        _, fast = agree(orchard, tolerance=1e-12)
    assert returned_calls(fast) > 10


def test_a_reward_reads_a_built_in_economy(tmp_path, without_numba):
    load(
        tmp_path,
        """
        import gridfolk

        class Holdings(gridfolk.RewardFunction):
            def compute(self, env):
                return {a.idx: a.inventory["Wood"] + a.loc[0] / env.world_size[0] for a in env.world.agents}

        gridfolk.register_reward("trial_holdings", Holdings)
        """,
    )

    def make(compiled):
        rewards = {"shaping": [{"name": "trial_holdings"}]}
        batch = gridfolk.make_batch("GatherTradeBuild-v0", 2, rewards=rewards, compile_plugins=compiled)
        batch.reset()
        return batch

    assert agree(make, steps=5)[1].compiled_methods == ["Holdings.compute"]
