"""PPAGE's algorithm names, keys and defaults, in gridfolk's terms.

`translate` gives the `learner:` section alone. The other keys of `params` come out like this:

| key | where it goes |
|---|---|
| `episodes`, `seed` | `run_keys`, as the experiment's own `episodes` and `seed` |
| `num_workers` | stays in the section, and sets the default size of `a3c`'s batch |
| `action_dim` | `check_action_dim`; the number itself always comes from the action space |
| `verbose`, `log_interval`, `debug_first_episode` | nowhere: a run has its own progress display |
| `save_path`, `curves_path`, and unknown keys | `unused_keys`, for the caller to warn about |

Every function raises `InputError` with a key relative to `params`, or with none for a bad name.
"""

import copy
from collections.abc import Mapping
from typing import Any

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import whole_in_range
from gridfolk.learners import LEARNERS, LearnerSettings

_EXPLORING = {"gamma": 0.99, "epsilon": 1.0, "epsilon_decay": 0.995, "min_epsilon": 0.05}
# `averaging` and `weight_decay` are ours: PPAGE's budgets are short, and its step sizes never fall.
_TABULAR = {**_EXPLORING, "alpha": 0.1, "averaging": 0.05}
_NEURAL = {"gamma": 0.99, "hidden_layers": [128, 128], "grad_clip": 5.0, "share": False}
_ONE_TRUNK = {**_NEURAL, "lr": 0.001, "value_coef": 0.5, "normalize_returns": False}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "iql": {**_TABULAR, "epsilon": 0.1, "epsilon_decay": 1.0, "min_epsilon": 0.01},
    "cql": _TABULAR,
    "mixed": {**_TABULAR, "predator_algo": "cql", "prey_algo": "iql"},
    "dqn": {
        **_EXPLORING,
        **_NEURAL,
        "lr": 0.001,
        "batch_size": 32,
        "buffer_size": 10_000,
        "target_update_interval": 100,
        "double_dqn": False,
        "dueling": False,
        "averaging": 0.005,
        "weight_decay": 0.3,
    },
    "actor_critic": {**_ONE_TRUNK, "entropy_coef": 0.0},
    "a2c": {**_NEURAL, "lr": 0.0003, "critic_lr": 0.001, "n_steps": 5, "entropy_coef": 0.01},
    "a3c": {**_ONE_TRUNK, "n_steps": 5, "entropy_coef": 0.05, "num_workers": 4},
}
_Q_LEARNERS = ("iql", "cql", "mixed", "dqn")
_RUN_KEYS = ("episodes", "seed", "action_dim", "verbose", "log_interval", "debug_first_episode")
_FILE_KEYS = ("save_path", "curves_path")
_EPISODES_PER_WORLD = 200


def translate(name: str, params: Mapping[str, Any] | None, agents: int = 2) -> dict[str, Any]:
    """The checked `learner:` section for an algorithm, with PPAGE's defaults for the keys left out.

    Any other registered learner may be named too, and any of a learner's own settings given. `agents` is
    their number in the world, as PPAGE's `target_update_interval` counts the updates of all together.
    """
    settings = LEARNERS.get(name).Settings
    name, accepted = LEARNERS.spelling(name), _settings_keys(name)
    chosen = {key: value for key, value in _lowered(params).items() if key in accepted}
    section = copy.deepcopy(_DEFAULTS.get(name, {}))
    if name == "a2c" and (rate := chosen.pop("learning_rate", None)) is not None:
        # It replaces the defaults of both rates, and yields to either one's own key.
        section["lr"] = section["critic_lr"] = rate
    section |= settings.unaliased(chosen)
    try:
        checked: Any = settings.parse(section)
    except InputError as error:
        as_written = {settings.aliases.get(key, key): key for key in _lowered(params)}
        error.key = (*(as_written.get(str(key), key) for key in error.key[:1]), *error.key[1:])
        raise
    if name == "dqn":
        section["target_update_interval"] = max(1, checked.target_update_interval // agents)
        section.setdefault("min_replay_size", checked.batch_size)
        # One update for each step.
        section.setdefault("replay_ratio", checked.batch_size)
    return {"name": name, **section}


def as_attributes(name: str, params: Mapping[str, Any], settings: LearnerSettings) -> dict[str, Any]:
    """The settings in effect, under every name that PPAGE has for them, except `epsilon`, which changes."""
    values = {
        key: list(value) if isinstance(value, tuple) else value for key, value in dict(settings).items()
    }
    values |= {alias: values[key] for alias, key in settings.aliases.items() if key in values}
    if name == "a2c":
        values["actor_lr"] = values["lr"]
    if name == "dqn":
        # `translate` has divided it among the agents.
        key = "target_update_interval"
        values[key] = _lowered(params).get(key, _DEFAULTS[name][key])
    return {key: value for key, value in values.items() if key not in ("epsilon", "name")}


def run_keys(name: str, params: Mapping[str, Any] | None) -> dict[str, Any]:
    """The experiment's `episodes`, its `seed` unless that is null, and for Q-learners its `num_envs`.

    Exploration decays episode by episode, so the batch is kept small enough for each world to play many.
    """
    lowered, name = _lowered(params), str(name).lower()
    episodes = whole_in_range("episodes", lowered.get("episodes", 500 if name == "iql" else 1000), 1)
    keys = {"episodes": episodes}
    if lowered.get("seed") is not None:
        keys["seed"] = whole_in_range("seed", lowered["seed"], 0)
    if name in _Q_LEARNERS:
        keys["num_envs"] = min(max(episodes // _EPISODES_PER_WORLD, 1), 256)
    return keys


def unused_keys(name: str, params: Mapping[str, Any] | None) -> dict[str, str]:
    """The keys that have no effect on a run, each with the reason, worded to follow the key."""
    known = sorted({*_settings_keys(name), *_RUN_KEYS})
    unused = {}
    for key, value in (params or {}).items():
        if str(key).lower() in _FILE_KEYS:
            if value is not None:
                unused[key] = "is ignored; the run folder holds the policy and metrics.csv"
        elif str(key).lower() not in known:
            unused[key] = f"is not a key of {name}, and is ignored; {suggest(key, known)}"
    return unused


def check_action_dim(params: Mapping[str, Any] | None, actions: int) -> None:
    """Refuse an `action_dim` that is not the number of actions."""
    action_dim = _lowered(params).get("action_dim")
    if action_dim is not None and whole_in_range("action_dim", action_dim, 1) != actions:
        raise InputError(f"is {action_dim}, but the action space has {actions}; leave it out", ["action_dim"])


def _settings_keys(name: str) -> set[str]:
    settings = LEARNERS.get(name).Settings
    return {*settings.model_fields, *settings.aliases}


def _lowered(params: Mapping[str, Any] | None) -> dict[str, Any]:
    if not (params is None or isinstance(params, Mapping)):
        raise InputError(f"must be a mapping of keys to values, not {params!r}")
    return LearnerSettings.unaliased(params or {})
