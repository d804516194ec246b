"""Plays a plug-in in Python and compiled, and holds the two to the same outputs."""

import itertools
import runpy
import textwrap
import warnings

import numpy as np

import gridfolk
from gridfolk._base.trees import from_tree

_numbers = itertools.count()
_REWARD = """
import collections, enum, itertools, math, random
import numpy as np
from gridfolk import RewardFunction, register_reward
{top}
class Trial(RewardFunction):
    def __init__(self, weight=1.0):
        super().__init__(weight)
{init}
    def compute(self, env):
        cell = env.agents[0]._agent_location.tolist()
        return {{env.agents[0].agent_name: self.value(env, env.agents, *cell)}}
    def value(self, env, agents, x, y):
{body}
register_reward("trial", Trial)
"""
WORLD = {
    "size": 6,
    "predators": 3,
    "prey": 2,
    "max_steps": 7,
    "observation": "compact",
    "capture_threshold": 2,
}


def load(folder, text):
    path = folder / f"plugin_{next(_numbers)}.py"
    path.write_text(textwrap.dedent(text))
    return runpy.run_path(str(path))


def reward(folder, body, init="", top=""):
    """Registers `trial`, which pays the first agent what `body` returns."""
    indented = {
        name: textwrap.indent(textwrap.dedent(text), " " * 8)
        for name, text in (("body", body), ("init", init))
    }
    return load(folder, _REWARD.format(top=textwrap.dedent(top), **indented))


def trial_batch(compiled, worlds=3, **options):
    shaping = {"base": {"enabled": False}, "shaping": [{"name": "trial"}]}
    batch = gridfolk.make_batch(
        "PredatorPrey-v0", worlds, rewards=shaping, compile_plugins=compiled, **WORLD | options
    )
    batch.reset()
    return batch


def outputs(batch, steps):
    played = []
    for _ in range(steps):
        step = batch.step(batch.sample_actions())
        parts = [*step.reward.values(), *step.obs.values(), *step.action_mask.values(), batch.arrays.labels]
        parts += [batch.arrays.agent_labels, getattr(batch.arrays, "plugin_labels", np.zeros(1))]
        leaves = [leaf for part in parts for leaf in (part.values() if isinstance(part, dict) else [part])]
        played.append(np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=float))
    return np.array(played)


def attributes(batch):
    return [from_tree(instance["values"]) for instance in batch.snapshot()["terms"][0]]


def returned_calls(batch):
    return sum(method.returned for program in batch._python.programs for method in program.methods.values())


def agree(make, steps=16, tolerance=0.0):
    """`make(compiled)` gives a batch that has been reset. Returns the two."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*a bug in gridfolk")
        slow, fast = make(False), make(True)
        np.testing.assert_allclose(outputs(fast, steps), outputs(slow, steps), tolerance)
    return slow, fast
