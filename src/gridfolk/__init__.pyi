from ._base.errors import (
    GridfolkError as GridfolkError,
    InputError as InputError,
    PluginError as PluginError,
    StateError as StateError,
    StorageError as StorageError,
)
from .adapters import make as make, make_aec as make_aec, make_gymnasium as make_gymnasium
from .assembly import (
    Batch as Batch,
    Step as Step,
    list_worlds as list_worlds,
    make_batch as make_batch,
    register_world as register_world,
)
from .experiments import (
    evaluate as evaluate,
    load_env as load_env,
    load_policy as load_policy,
    record as record,
    train as train,
)
from .learners import register_learner as register_learner
from .objectives import register_atom as register_atom
from .plugins import load_plugin as load_plugin
from .policies import ScriptedPolicy as ScriptedPolicy, register_policy as register_policy
from .rewards import RewardFunction as RewardFunction, register_reward as register_reward

__version__: str
