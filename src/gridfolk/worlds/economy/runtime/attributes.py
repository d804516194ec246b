"""What a scenario, its components, its world and its agents keep in attributes."""

from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.trees import Shared, Tree, from_tree, to_tree
from gridfolk.engine import Arrays
from gridfolk.plugins import capture_attributes, restore_attributes
from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.maps import Maps
from gridfolk.worlds.economy.api.module import EconomyModule
from gridfolk.worlds.economy.api.options import option_classes
from gridfolk.worlds.economy.api.world import World
from gridfolk.worlds.economy.runtime.driver import modules_of

_LOGS = ("dense_log", "previous_episode_dense_log", "previous_episode_replay_log")
_NOT_STATE: dict[type, tuple[str, ...]] = {
    EconomyModule: ("world", "_driver"),
    BaseEnvironment: ("all_agents", "components", *_LOGS),
    BaseAgent: ("state", "action", "_table"),
    World: (
        *("world_size", "n_agents", "resources", "endogenous", "landmarks", "maps", "agents", "planner"),
        *("arrays", "_named", "_layers", "_coin", "_labor", "_fields", "_unlogged", "_sync", "_unseeded"),
        *("_core", "_lasting", "_per_episode", "_cache", "_classes", "_groups", "_mask_array"),
    ),
    Maps: ("_world", "_layers", "size", "sz_h", "sz_w"),
}
_HOLDINGS = ("inventory", "escrow", "endogenous")


class AgentState:
    """Lends a dict the form of an object, whose values are stored, or warned of, one by one."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state


def capture_parts(env: BaseEnvironment) -> Tree:
    shared = _shared(env, _HOLDINGS)
    return [_capture(part, shared) for part in modules_of(env)]


def restore_parts(env: BaseEnvironment, saved: Tree) -> None:
    """Call it after `restore_agents`, which makes the dicts that parts may refer to."""
    shared = _shared(env, _HOLDINGS)
    for part, values in zip(modules_of(env), saved, strict=True):
        _restore(part, values, shared)


def capture_agents(env: BaseEnvironment) -> Tree:
    shared = _shared(env)
    return [[_capture(own, shared) for own in (agent, AgentState(agent.state))] for agent in env.all_agents]


def restore_agents(env: BaseEnvironment, saved: Tree) -> None:
    shared = _shared(env)
    for agent, (attributes, state) in zip(env.all_agents, saved, strict=True):
        _restore(agent, attributes, shared)
        _restore(AgentState(agent.state), state, shared)


def capture_world(env: BaseEnvironment) -> Tree:
    """What users' code has added to `world` and `world.maps`."""
    shared = _shared(env, _HOLDINGS)
    return [_capture(owner, shared) for owner in (env.world, env.world.maps)]


def restore_world(env: BaseEnvironment, saved: Tree) -> None:
    shared = _shared(env, _HOLDINGS)
    for owner, values in zip((env.world, env.world.maps), saved, strict=True):
        _restore(owner, values, shared)


def capture_by_owner(env: BaseEnvironment) -> Tree:
    """All attributes but the agents' holdings, under names that mean the same with other options."""
    shared, captured = _shared(env, _HOLDINGS), {}
    for name, owner in _owners(env).items():
        if callable(getattr(owner, "state_dict", None)):
            captured[name] = {"values": _capture(owner, shared), "names": []}
        else:
            captured[name] = capture_attributes(owner, _skipped_or_mirrored(owner), shared)
    return captured


def restore_by_owner(env: BaseEnvironment, saved: Tree) -> None:
    shared = _shared(env, _HOLDINGS)
    for name, owner in _owners(env).items():
        try:
            if callable(getattr(owner, "state_dict", None)):
                _restore(owner, saved[name]["values"], shared)
            else:
                restore_attributes(owner, saved[name], _skipped_or_mirrored(owner), shared)
        except KeyError as error:
            raise InputError(
                f"what the {name} carries over needs {error}, which this economy lacks"
            ) from None
    env.world._sync.forget()


def _owners(env: BaseEnvironment) -> dict[str, Any]:
    owners: dict[str, Any] = {"scenario": env, "world": env.world, "maps": env.world.maps}
    owners |= {f"component {component.name}": component for component in env.components}
    for agent in env.all_agents:
        owners |= {f"agent {agent.idx}": agent, f"state of agent {agent.idx}": AgentState(agent.state)}
    return owners


def _skipped_or_mirrored(owner: object) -> set[str]:
    return {"loc", *_HOLDINGS} if isinstance(owner, AgentState) else {"_logged_events", *_skipped(owner)}


def move_into_batch(env: BaseEnvironment, arrays: Arrays, row: int) -> None:
    """Make it the view of one world. A live layer that a constructor kept in an attribute stays live."""
    before = _shared(env)
    env.world._attach(arrays, row)
    after = _shared(env).objects
    for part in (*modules_of(env), env.world):
        for attribute, value in vars(part).items():
            if isinstance(value, np.ndarray) and (name := before.name_of(value)):
                setattr(part, attribute, after[name])


def _shared(env: BaseEnvironment, holdings: tuple[str, ...] = ()) -> Shared:
    """The economy's own objects, which every instance has."""
    world, layers = env.world, env.world._layers
    objects: dict[str, Any] = {"scenario": env, "world": world, "maps": world.maps}
    objects |= {f"component {component.name}": component for component in env.components}
    objects |= {f"layer {name}": world.maps.get(name) for name in layers.channel}
    objects |= {f"owners of {name}": world.maps.get(name, owner=True) for name in layers.private}
    for agent in env.all_agents:
        own = {"agent": agent, "state": agent.state, **{name: agent.state[name] for name in holdings}}
        objects |= {f"{name} {agent.idx}": value for name, value in own.items()}
    return Shared(objects)


def _skipped(owner: object) -> set[str]:
    return {name for kind, names in _NOT_STATE.items() if isinstance(owner, kind) for name in names}


def _capture(owner: Any, shared: Shared) -> Tree:
    own = getattr(owner, "state_dict", None)
    if callable(own):
        return {"own": to_tree(own(), shared)}
    return capture_attributes(owner, _skipped(owner), shared)


def _restore(owner: Any, saved: Tree, shared: Shared) -> None:
    if "own" in saved:
        owner.load_state_dict(from_tree(saved["own"], shared))
    else:
        # An option that is newer than the snapshot keeps the value that it was made with.
        options = {name for settings in option_classes(type(owner)) for name in settings.model_fields}
        restore_attributes(owner, saved, _skipped(owner) | options, shared)
