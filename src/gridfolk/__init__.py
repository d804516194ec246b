"""A fast, repeatable laboratory for multi-agent reinforcement learning on grids.

Names load on first use, so importing the package loads no world, no Numba and no PyTorch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gridfolk._base.errors import GridfolkError, InputError, PluginError, StateError, StorageError
from gridfolk._base.lazy import load_lazily as _load_lazily
from gridfolk.adapters._presets import register_presets as _register_presets

if TYPE_CHECKING:
    from gridfolk.adapters.gymnasium import make_gymnasium
    from gridfolk.adapters.pettingzoo import make, make_aec
    from gridfolk.assembly._batch import Batch, make_batch
    from gridfolk.assembly._plugins import load_plugin
    from gridfolk.assembly._registry import list_worlds, register_world
    from gridfolk.assembly._step import Step
    from gridfolk.experiments import load_env, load_policy, train
    from gridfolk.learners import register_learner
    from gridfolk.objectives import register_atom
    from gridfolk.rewards import RewardFunction, register_reward

_HOMES = {
    "Batch": "assembly._batch",
    "RewardFunction": "rewards",
    "Step": "assembly._step",
    "list_worlds": "assembly._registry",
    "load_env": "experiments",
    "load_plugin": "assembly._plugins",
    "load_policy": "experiments",
    "make": "adapters.pettingzoo",
    "make_aec": "adapters.pettingzoo",
    "make_batch": "assembly._batch",
    "make_gymnasium": "adapters.gymnasium",
    "register_atom": "objectives",
    "register_learner": "learners",
    "register_reward": "rewards",
    "register_world": "assembly._registry",
    "train": "experiments",
}

__all__ = [
    "Batch",
    "GridfolkError",
    "InputError",
    "PluginError",
    "RewardFunction",
    "StateError",
    "Step",
    "StorageError",
    "list_worlds",
    "load_env",
    "load_plugin",
    "load_policy",
    "make",
    "make_aec",
    "make_batch",
    "make_gymnasium",
    "register_atom",
    "register_learner",
    "register_reward",
    "register_world",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    return _load_lazily(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__


_register_presets()
