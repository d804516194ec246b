"""PPAGE's config folders, translated into experiments."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridfolk._base.errors import InputError
from gridfolk._base.yaml import load_yaml

if TYPE_CHECKING:
    from gridfolk.compat.ppage.config_folder import Folder

_WORLD = "PredatorPrey-v0"
_TELLING_FILES = ("env.yaml", "env.yml", "agents.yaml", "agents.yml")
_ALGORITHM = ("experiment", "algorithm")
_STEP_LIMIT = 500


def is_config_folder(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is such a folder, or one of its experiment files."""
    path = Path(path)
    try:
        names = {name.lower() for name in os.listdir(path if path.is_dir() else path.parent)}
        if names.isdisjoint(_TELLING_FILES) or path.is_dir():
            return not names.isdisjoint(_TELLING_FILES)
        data = load_yaml(path).data
    except (OSError, ValueError):
        return False
    return isinstance(data, dict) and "experiment" in map(str.lower, data)


def translate_folder(path: str | os.PathLike[str], algorithm: str | None = None) -> dict[str, Any]:
    """The experiment that a config folder describes. Its `plugins` are relative to the folder.

    Mistakes are raised, and ignored keys warned of, with their own file and line. An `algorithm` takes
    the place of the folder's, and gets those of its params that it knows.
    """
    # Only now, so that an ordinary experiment does not load this world.
    from gridfolk.compat.ppage.building import EnvExtras, hooked_env
    from gridfolk.compat.ppage.config_files import USUAL_EXPERIMENT, read_configs
    from gridfolk.compat.ppage.config_folder import Folder
    from gridfolk.worlds.predator_prey import PredatorPreyOptions

    path = Path(path)
    folder = Folder(read_configs(*((path.parent, path.name) if path.is_file() else (path, USUAL_EXPERIMENT))))
    folder.warn_of_unknown_keys()
    plugins = folder.plugins()
    if folder.value("env", "termination", "max_steps") is None:
        cause = f"is not set, so an episode might never end; training stops each after {_STEP_LIMIT} steps"
        folder.warn(cause, "env", "termination", "max_steps")
    options, seed = folder.parse(PredatorPreyOptions, max_steps=_STEP_LIMIT), folder.parse(EnvExtras).seed
    rewards = folder.rewards()
    env: Any = hooked_env(folder, options, rewards)
    return {
        "world": _WORLD,
        "options": options.model_dump(exclude_defaults=True),
        "plugins": plugins,
        "rewards": rewards,
        **({} if seed is None else {"seed": seed}),
        **_training(folder, algorithm, len(env.agents), env.action_space_plugin.n_actions),
    }


def _training(folder: "Folder", algorithm: str | None, agents: int, actions: int) -> dict[str, Any]:
    """`learner`, and the top-level keys that PPAGE keeps among an algorithm's params."""
    from gridfolk.compat.ppage import learner_keys
    from gridfolk.learners import LEARNERS

    if algorithm is not None:
        LEARNERS.get(algorithm)
    name, params = algorithm or folder.value(*_ALGORITHM, "name"), folder.value(*_ALGORITHM, "params")
    with folder.under(*_ALGORITHM, "name"):
        if name is None:
            raise InputError("is required")
        LEARNERS.get(name)
    with folder.under(*_ALGORITHM, "params"):
        learner_keys.check_action_dim(params, actions)
        training = {
            "learner": learner_keys.translate(name, params, agents),
            **learner_keys.run_keys(name, params),
        }
    for key, reason in learner_keys.unused_keys(name, params).items():
        folder.warn(reason, *_ALGORITHM, "params", key)
    return training
