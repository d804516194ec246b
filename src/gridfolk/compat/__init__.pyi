from .ppage.algorithm import (
    BaseAlgorithm as BaseAlgorithm,
    get as get,
    list_algorithms as list_algorithms,
    register as register,
)
from .ppage.building import (
    build_agents as build_agents,
    build_environment as build_environment,
    load_all_configs as load_all_configs,
)
from .ppage.experiment import is_config_folder as is_config_folder, translate_folder as translate_folder
from .ppage.trainers import (
    A2C as A2C,
    A3C as A3C,
    CQL as CQL,
    DQN as DQN,
    IQL as IQL,
    ActorCritic as ActorCritic,
    MixedTrainer as MixedTrainer,
)
