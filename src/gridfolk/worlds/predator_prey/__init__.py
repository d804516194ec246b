"""Predator-prey: `PredatorPrey-v0` on the engine, and PPAGE's interface over the same rules."""

from gridfolk.worlds.predator_prey._building import build_agents, build_environment, load_all_configs
from gridfolk.worlds.predator_prey._world import PredatorPrey
from gridfolk.worlds.predator_prey.actions import (
    ActionSpace,
    CrossActionSpace,
    DiscreteActionSpace,
    SpeedDiscreteActionSpace,
)
from gridfolk.worlds.predator_prey.core import Agent, GridWorldEnv
from gridfolk.worlds.predator_prey.observations import (
    AbsoluteObservation,
    CompactObservation,
    DefaultObservation,
    LocalOnlyObservation,
    LocalRadiusObservation,
    ObservationBuilder,
    RelativeObservation,
)
from gridfolk.worlds.predator_prey.registry import (
    get_action_space,
    get_observation_builder,
    get_reward_function,
    register_action_space,
    register_observation,
    register_reward,
)
from gridfolk.worlds.predator_prey.rewards import (
    BaseReward,
    PredatorDistanceReward,
    RewardFunction,
    SurvivalReward,
)
from gridfolk.worlds.predator_prey.wrappers import SpeedWrapper

__all__ = [
    "AbsoluteObservation",
    "ActionSpace",
    "Agent",
    "BaseReward",
    "CompactObservation",
    "CrossActionSpace",
    "DefaultObservation",
    "DiscreteActionSpace",
    "GridWorldEnv",
    "LocalOnlyObservation",
    "LocalRadiusObservation",
    "ObservationBuilder",
    "PredatorDistanceReward",
    "PredatorPrey",
    "RelativeObservation",
    "RewardFunction",
    "SpeedDiscreteActionSpace",
    "SpeedWrapper",
    "SurvivalReward",
    "build_agents",
    "build_environment",
    "get_action_space",
    "get_observation_builder",
    "get_reward_function",
    "load_all_configs",
    "register_action_space",
    "register_observation",
    "register_reward",
]
