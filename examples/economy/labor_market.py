"""A labor market with two classes of agent. A planner sets a minimum wage, firms post wages, workers choose.

Each worker's cost of working at each firm is drawn anew, so a firm keeps some workers however little it pays.

    python examples/economy/labor_market.py runs/labor 0 1 2
"""

import sys
from pathlib import Path

import numpy as np

import gridfolk
from gridfolk.worlds import economy

PLANNER_MOVES, FIRMS_MOVE, WORKERS_MOVE = 1, 2, 3
TOP_WAGE = 10


@economy.agents.add
class Worker(economy.BasicMobileAgent):
    name = "Worker"


@economy.agents.add
class Firm(economy.BasicMobileAgent):
    name = "Firm"


@economy.components.add
class MinimumWage(economy.BaseComponent):
    """The planner's action k forbids wages below k."""

    name = "MinimumWage"
    agent_subclasses = ["BasicPlanner"]

    def get_n_actions(self, agent_cls_name):
        return TOP_WAGE if agent_cls_name == "BasicPlanner" else None

    def get_additional_state_fields(self, agent_cls_name):
        return {"minimum_wage": 0} if agent_cls_name == "BasicPlanner" else {}

    def component_step(self):
        if self.world.timestep == PLANNER_MOVES:
            self.world.planner.state["minimum_wage"] = self.world.planner.get_component_action(self.name)

    def generate_observations(self):
        minimum = self.world.planner.state["minimum_wage"]
        return {firm.idx: {"level": minimum / TOP_WAGE} for firm in self.world.agents_of("Firm")}

    def generate_masks(self, completions=0):
        return {"p": np.full(TOP_WAGE, self.world.timestep + 1 == PLANNER_MOVES)}

    def get_metrics(self):
        return {"level": self.world.planner.state["minimum_wage"]}


@economy.components.add
class Jobs(economy.BaseComponent):
    """A firm's action k posts the wage k, and 0 hires nobody. A worker's action k joins the k-th firm."""

    name = "Jobs"
    required_entities = ["Coin", "Labor"]
    agent_subclasses = ["Worker", "Firm"]

    def __init__(self, *args, output=7.5, **kwargs):
        super().__init__(*args, **kwargs)
        self.output = output
        self.workers, self.firms = self.world.agents_of("Worker"), self.world.agents_of("Firm")

    def get_n_actions(self, agent_cls_name):
        return {"Worker": len(self.firms), "Firm": TOP_WAGE}.get(agent_cls_name)

    def get_additional_state_fields(self, agent_cls_name):
        return {"Worker": {"costs": None, "pay": 0}, "Firm": {"wage": 0}}.get(agent_cls_name, {})

    def additional_reset_steps(self):
        for worker in self.workers:
            worker.state["costs"] = np.random.uniform(0, TOP_WAGE, len(self.firms))

    def minimum(self):
        return self.world.planner.state.get("minimum_wage", 0)

    def component_step(self):
        if self.world.timestep == FIRMS_MOVE:
            for firm in self.firms:
                wage = firm.get_component_action(self.name)
                firm.state["wage"] = wage if wage >= self.minimum() else 0
        if self.world.timestep == WORKERS_MOVE:
            for worker in self.workers:
                job = worker.get_component_action(self.name) - 1
                if job >= 0 and self.firms[job].state["wage"]:
                    worker.state["pay"] = self.firms[job].state["wage"]
                    worker.inventory["Coin"] += worker.state["pay"]
                    worker.endogenous["Labor"] += worker.state["costs"][job]
                    self.firms[job].inventory["Coin"] += self.output - worker.state["pay"]

    def generate_observations(self):
        wages = np.array([firm.state["wage"] for firm in self.firms])
        return {worker.idx: {"gains": (wages - worker.state["costs"]) / 2} for worker in self.workers}

    def generate_masks(self, completions=0):
        turn = self.world.timestep + 1
        legal = (np.arange(1, TOP_WAGE + 1) >= self.minimum()) & (turn == FIRMS_MOVE)
        hiring = [firm.state["wage"] > 0 and turn == WORKERS_MOVE for firm in self.firms]
        return {**{firm.idx: legal for firm in self.firms}, **{worker.idx: hiring for worker in self.workers}}

    def get_metrics(self):
        return {
            "wage": np.mean([firm.state["wage"] for firm in self.firms]),
            "employment": np.mean([worker.state["pay"] > 0 for worker in self.workers]),
        }


@economy.scenarios.add
class LaborMarket(economy.BaseEnvironment):
    """Everyone gets their Coin less their Labor. The planner gets the surplus of all, for each worker."""

    name = "labor-market"
    agent_subclasses = ["Worker", "Firm", "BasicPlanner"]
    component_set = ["MinimumWage", "Jobs"]

    def __init__(self, n_agents=None, world_size=(1, 1), episode_length=WORKERS_MOVE, **kwargs):
        n_agents = n_agents or {"Worker": 4, "Firm": 2}
        super().__init__(n_agents=n_agents, world_size=world_size, episode_length=episode_length, **kwargs)

    def reset_starting_layout(self):
        pass

    def reset_agent_states(self):
        for agent in self.world.agents:
            agent.inventory["Coin"] = agent.endogenous["Labor"] = 0

    def scenario_step(self):
        pass

    def generate_observations(self):
        return {agent.idx: {} for agent in self.all_agents}

    def compute_reward(self):
        is_payday = self.world.timestep == WORKERS_MOVE
        rewards = {
            a.idx: (a.inventory["Coin"] - a.endogenous["Labor"]) * is_payday for a in self.world.agents
        }
        return {**rewards, "p": sum(rewards.values()) / len(self.world.agents_of("Worker"))}


def outcome(out, seed, regulated):
    overrides = {"seed": seed, "options.MinimumWage": regulated}
    result = gridfolk.train(Path(__file__).with_suffix(".yaml"), out, overrides=overrides, quiet=True)
    scores = result["evaluation"]
    surplus = (scores["group_return"]["Worker"] + scores["group_return"]["Firm"]) / 4
    return {**scores["metrics"], "surplus": surplus}


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:] or [0]):
        for name, regulated in (("free", False), ("planner", True)):
            metrics = outcome(Path(sys.argv[1], f"{name}_{seed}"), seed, regulated)
            keys = ("MinimumWage/level", "Jobs/wage", "Jobs/employment", "Firm/income", "surplus")
            print(f"seed {seed}, {name}:", ", ".join(f"{key} {metrics.get(key, 0):.2f}" for key in keys))
