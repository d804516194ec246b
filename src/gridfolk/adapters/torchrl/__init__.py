"""TorchRL environments: any world as a native batch, and a wrapper for Level-Based Foraging."""

import importlib.util

from gridfolk._base.errors import MissingExtraError

if importlib.util.find_spec("torchrl") is None:
    raise MissingExtraError.naming("torchrl", __name__)

from gridfolk.adapters.torchrl.batched import GridfolkEnv
from gridfolk.adapters.torchrl.lbforaging import LBForagingEnv, LBForagingWrapper

__all__ = ["GridfolkEnv", "LBForagingEnv", "LBForagingWrapper"]
