"""Dense logs of episodes, their files, and the random states that make an episode replayable."""

import copy
import json
import os
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lz4.frame
import numpy as np

from gridfolk._base.errors import InputError, StorageError
from gridfolk._base.files import atomic_write
from gridfolk._base.settings import whole_in_range
from gridfolk.engine import derive_seed
from gridfolk.worlds.economy.api.contract import method_error
from gridfolk.worlds.economy.api.entities import COIN
from gridfolk.worlds.economy.api.world import World

MAX_LOG_BYTES = 2**30
_SEED_STATE_FORMAT = 1
DenseLog = dict[str, Any]


def new_dense_log() -> DenseLog:
    return {"world": [], "states": [], "actions": [], "rewards": []}


def log_state(log: DenseLog, world: World, with_map: bool) -> None:
    layers = world.maps.state_dict if with_map else {}
    if with_map and world.maps.get(COIN).any():
        layers[COIN] = world.maps.get(COIN)
    log["world"].append(plain(layers))
    log["states"].append({agent.agent_name: plain(agent.state) for agent in (*world.agents, world.planner)})


def finish_dense_log(log: DenseLog, env: Any) -> DenseLog:
    """Add the final state and the components' logs, and return a copy in plain JSON types."""
    log_state(log, env.world, with_map=True)
    for component in env.components:
        events = component.get_dense_log()
        if isinstance(events, Mapping):
            log.update({f"{component.shorthand}-{key}": plain(value) for key, value in events.items()})
        elif isinstance(events, list | tuple):
            log[component.shorthand] = plain(events)
        elif events is not None:
            raise method_error(
                component, "get_dense_log", f"must give a list, a dict or None, not {type(events)}"
            )
    return plain(log)


def plain(value: Any) -> Any:
    """A deep copy in JSON's types. An object that has none becomes its `repr`."""
    if value is None or type(value) in (float, int, str, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biuf" else plain(value.tolist())
    if hasattr(value, "__len__") and hasattr(value, "__iter__") and not isinstance(value, str | bytes):
        return [plain(item) for item in value]
    return repr(value)


def save_episode_log(env: Any, filepath: str | os.PathLike[str], compression_level: int = 16) -> None:
    """Write the last logged episode as JSON in an LZ4 frame."""
    level = whole_in_range("compression_level", compression_level, 0, lz4.frame.COMPRESSIONLEVEL_MAX)
    text = json.dumps(env.previous_episode_dense_log).encode()
    atomic_write(Path(filepath), lz4.frame.compress(text, compression_level=level, content_checksum=True))


def load_episode_log(filepath: str | os.PathLike[str]) -> DenseLog:
    try:
        with lz4.frame.open(filepath, "rb") as file:
            text = bytearray()
            while chunk := file.read(2**20):
                text += chunk
                if len(text) > MAX_LOG_BYTES:
                    raise ValueError(f"it unpacks to more than the limit of {MAX_LOG_BYTES // 2**30} GiB")
        log = json.loads(text)
    except (OSError, EOFError, RuntimeError, ValueError) as error:
        raise StorageError(f"{filepath} cannot be read as an episode log: {error}") from None
    if not isinstance(log, dict):
        raise StorageError(f"{filepath} holds JSON that is no episode log")
    return log


class Recorder:
    """Notes the random state before each reset and step."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._python_state: Any = None
        self.log: dict[str, Any] = {"reset": {"seed_state": None}, "step": []}

    def note_reset(self) -> None:
        self.log = {"reset": {"seed_state": self._state(with_globals=True)}, "step": []}

    def note_step(self, actions: Any, with_globals: bool) -> None:
        kept = actions and {idx: k if type(k) is int else copy.copy(k) for idx, k in actions.items()}
        self.log["step"].append({"actions": kept, "seed_state": self._state(with_globals)})

    def restore(self, state: Any) -> None:
        """Take a state from a replay log, or what `np.random.get_state()` gave."""
        before = self._state(with_globals=True)
        try:
            self._set(state)
        except (TypeError, ValueError, LookupError, OverflowError):
            self._set(before)
            raise InputError("must come from a replay log or np.random.get_state()", ["seed_state"]) from None

    def _state(self, with_globals: bool) -> dict[str, Any]:
        state = {"format": _SEED_STATE_FORMAT, "stream": self._world.arrays.rng.item()}
        if not with_globals:
            return state
        if (present := random.getstate()) != self._python_state:
            self._python_state = present
        return {**state, "numpy": np.random.get_state(), "random": self._python_state}

    def _set(self, state: Any) -> None:
        if not isinstance(state, Mapping):
            np.random.set_state(tuple(state))
            self._world.arrays.rng[0] = derive_seed(state[2], np.asarray(state[1], np.uint32).tobytes().hex())
            return
        if state["format"] != _SEED_STATE_FORMAT:
            raise ValueError
        self._world.arrays.rng[0] = state["stream"]
        if "numpy" in state:
            version, words, gauss = state["random"]
            np.random.set_state(tuple(state["numpy"]))
            random.setstate((version, tuple(words), gauss))
