from . import (
    actions as actions,
    core as core,
    observations as observations,
    registry as registry,
    rewards as rewards,
    wrappers as wrappers,
)
from .actions import (
    ActionSpace as ActionSpace,
    CrossActionSpace as CrossActionSpace,
    DiscreteActionSpace as DiscreteActionSpace,
    SpeedDiscreteActionSpace as SpeedDiscreteActionSpace,
)
from .core import Agent as Agent, GridWorldEnv as GridWorldEnv
from .hooks import single_env as single_env
from .observations import (
    AbsoluteObservation as AbsoluteObservation,
    CompactObservation as CompactObservation,
    DefaultObservation as DefaultObservation,
    LocalOnlyObservation as LocalOnlyObservation,
    LocalRadiusObservation as LocalRadiusObservation,
    ObservationBuilder as ObservationBuilder,
    RelativeObservation as RelativeObservation,
)
from .options import SIDES as SIDES, PredatorPreyOptions as PredatorPreyOptions, Roster as Roster
from .registry import (
    get_action_space as get_action_space,
    get_observation_builder as get_observation_builder,
    get_reward_function as get_reward_function,
    register_action_space as register_action_space,
    register_observation as register_observation,
    register_reward as register_reward,
)
from .registry.action_registry import ACTION_SPACES as ACTION_SPACES
from .registry.observation_registry import OBSERVATIONS as OBSERVATIONS
from .render import MAX_WINDOW as MAX_WINDOW
from .rewards import (
    BaseReward as BaseReward,
    PredatorDistanceReward as PredatorDistanceReward,
    RewardFunction as RewardFunction,
    SurvivalReward as SurvivalReward,
)
from .rewards.kernels import BaseAmounts as BaseAmounts
from .run_from_config import (
    build_agents as build_agents,
    build_environment as build_environment,
    load_all_configs as load_all_configs,
)
from .state import BYSTANDER as BYSTANDER, FAMILY as FAMILY, role_of as role_of
from .world import PredatorPrey as PredatorPrey
from .wrappers import SpeedWrapper as SpeedWrapper
