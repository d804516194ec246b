"""Which policy plays each group, and their weights as a file."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np

from gridfolk._base.storage import hash_arrays
from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array, derive_seed
from gridfolk.learners import Actions, Actor, Learner, RandomLearner


class JointPolicy(Protocol):
    """Fixed policies for all agents of a world."""

    @property
    def needs_state(self) -> bool: ...

    def actor(self, num_envs: int, seed: int) -> Actor: ...


class PolicyMap:
    """A learner's present policy for each group. The learners may come from different runs."""

    def __init__(self, by_group: Mapping[str, Learner]) -> None:
        self.by_group = dict(by_group)
        self.learners = list({id(learner): learner for learner in by_group.values()}.values())

    @classmethod
    def of(cls, learners: Sequence[Learner]) -> Self:
        return cls({group.name: learner for learner in learners for group in learner.task.groups})

    @property
    def needs_state(self) -> bool:
        return any(learner.needs_state(learner.settings) for learner in self.learners)

    def __str__(self) -> str:
        styles = {
            name: "random" if isinstance(learner, RandomLearner) else learner.execution
            for name, learner in self.by_group.items()
        }
        return " and ".join(f"{style} actions for {name}" for name, style in styles.items())

    def actor(self, num_envs: int, seed: int) -> Actor:
        parts = []
        for learner in self.learners:
            groups = [name for name, player in self.by_group.items() if player is learner]
            parts.append((groups, learner.actor(num_envs, derive_seed(seed, "actor", *groups))))

        def act(percept: Percept, starts: Array) -> Actions:
            actions: dict[str, Array] = {}
            for groups, actor in parts:
                chosen = actor(percept, starts)
                actions.update((name, chosen[name]) for name in groups)
            return actions

        return act


def policy_tree(learners: Sequence[Learner]) -> Tree:
    """A copy of the learned numbers: what a policy file holds."""
    return [
        {
            "groups": [group.name for group in learner.task.groups],
            "weights": {name: np.array(array, order="C") for name, array in learner.weights().items()},
        }
        for learner in learners
    ]


def policy_hash(policy: Tree) -> str:
    return hash_arrays(
        {
            f"{'+'.join(entry['groups'])}/{name}": array
            for entry in policy
            for name, array in entry["weights"].items()
        }
    )


def load_policy_tree(learner: Learner, policy: Tree) -> bool:
    """Give a learner the numbers that a policy holds for its groups. False if it holds none."""
    groups = {group.name for group in learner.task.groups}
    for entry in policy:
        if entry["weights"] and groups & set(entry["groups"]):
            learner.load_weights(entry["weights"])
            return True
    return False
