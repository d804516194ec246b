"""Learners' weights as a file, and learners again from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.storage import hash_arrays
from gridfolk._base.trees import Tree
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.learners import Learner


def policy_tree(learners: Sequence[Learner]) -> Tree:
    """A copy of the learned numbers: what a policy file holds. Without `agents`, a part trained in all."""
    return [
        {
            "groups": [group.name for group in learner.task.groups],
            **({} if learner.task.seats is None else {"agents": _trained_agents(learner)}),
            "weights": {name: np.array(array, order="C") for name, array in learner.weights().items()},
        }
        for learner in learners
    ]


def policy_hash(policy: Tree) -> str:
    return hash_arrays(
        {
            f"{'+'.join([*entry['groups'], *entry.get('agents', ())])}/{name}": array
            for entry in policy
            for name, array in entry["weights"].items()
        }
    )


def entry_for(learner: Learner, policy: Tree) -> Tree:
    """The first part of a policy that is for the learner's agents, or else for its groups, or None."""
    groups, agents = {group.name for group in learner.task.groups}, set(_trained_agents(learner))
    entries = [entry for entry in policy if groups & set(entry["groups"])]
    fitting = [entry for entry in entries if "agents" not in entry or agents & set(entry["agents"])]
    return next((entry for entry in fitting or entries if entry["weights"]), None)


def load_policy_tree(learner: Learner, policy: Tree) -> bool:
    """Give a learner the numbers that a policy holds for it. False if it holds none."""
    if (entry := entry_for(learner, policy)) is not None:
        learner.load_weights(entry["weights"])
    return entry is not None


def restore_learners(experiment: Experiment, policy: Tree) -> list[Learner]:
    """The experiment's learners with a policy's numbers, on the CPU."""
    with experiment.running():
        flags = {"shaped": False, "with_state": experiment.needs_state}
        learners = experiment.make_learners(experiment.make_batch(1, experiment.config.seed, **flags), True)
        for learner in learners:
            if (entry := entry_for(learner, policy)) is not None:
                learner.load_weights(entry["weights"])
                # Keys on the command line may have given it seats that it never trained in.
                if trained := entry.get("agents"):
                    seats = (index for index, agent in enumerate(experiment.spec.agents) if agent in trained)
                    learner.task = replace(learner.task, seats=tuple(seats))
            elif learner.weights():
                title = experiment.spec.title_of(learner.task.agents.tolist())
                raise InputError(f"the run trained no learner for {title}; name a policy for it")
    return learners


def _trained_agents(learner: Learner) -> list[str]:
    return [learner.task.batch.spec.agents[agent] for agent in learner.task.trained]
