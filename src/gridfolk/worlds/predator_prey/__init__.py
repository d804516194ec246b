"""Predator-prey: `PredatorPrey-v0` on the engine, and PPAGE's interface over the same rules."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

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
