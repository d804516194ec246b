"""Who plays each group, and their learned numbers as a file."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np

from gridfolk._base.storage import hash_arrays
from gridfolk._base.trees import Tree
from gridfolk.assembly._step import Percept
from gridfolk.engine._arrays import Array
from gridfolk.engine._random import derive_seed
from gridfolk.learners._contract import Actions, Actor, Learner
from gridfolk.learners._random import RandomLearner


class Players(Protocol):
    """Fixed policies for all agents of a world."""

    @property
    def needs_state(self) -> bool: ...

    def actor(self, num_envs: int, seed: int) -> Actor: ...


class Lineup:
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
            name: "random" if isinstance(each, RandomLearner) else each.execution
            for name, each in self.by_group.items()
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
            f"{'+'.join(own['groups'])}/{name}": array
            for own in policy
            for name, array in own["weights"].items()
        }
    )


def load_policy_tree(learner: Learner, policy: Tree) -> bool:
    """Give a learner the numbers that a policy holds for its groups. False if it holds none."""
    groups = {group.name for group in learner.task.groups}
    for own in policy:
        if own["weights"] and groups & set(own["groups"]):
            learner.load_weights(own["weights"])
            return True
    return False
