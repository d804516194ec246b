"""Any world as a Gymnasium environment with `Tuple` spaces, alone or as a native vector env."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from gridfolk._base.errors import InputError
from gridfolk._base.settings import as_whole
from gridfolk.adapters import conversion
from gridfolk.adapters.registration import ANY_WORLD, NAMESPACE, gymnasium_entry
from gridfolk.adapters.single_env import RENDER_METADATA, SingleWorld, checked_flag, numeric_info, one_each
from gridfolk.adapters.vector import GridfolkVectorEnv
from gridfolk.assembly import Step, canonical_id, make_world, world_class
from gridfolk.plugins import import_object

__all__ = ["GridfolkGymnasiumEnv", "GridfolkVectorEnv", "make_gymnasium", "register"]

Info = dict[str, Any]


class GridfolkGymnasiumEnv(gymnasium.Env):
    """One world. Observations, actions and rewards list all agents; the end flags are shared.

    The info holds `action_mask` if the world has masks, and `labels` and `satisfied` with an objective.
    It holds nothing else that is not a number, because EPyMARL adds its values up: see `agent_infos`.
    """

    metadata = RENDER_METADATA

    def __init__(
        self,
        world_id: str,
        *,
        render_mode: str | None = None,
        seed: int | None = None,
        numeric_infos: bool = False,
        **options: Any,
    ) -> None:
        self._numeric_infos = checked_flag("numeric_infos", numeric_infos)
        self._single = SingleWorld.open(world_id, render_mode, seed, options)
        self.batch = self._single.batch
        self.render_mode = self._single.render_mode
        self.possible_agents = list(self.batch.spec.agents)
        self.n_agents = len(self.possible_agents)
        self.observation_space, self.action_space = conversion.tuple_spaces(self.batch)
        self._masked = any(group.masked for group in self._single.groups)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[tuple[Any, ...], Info]:
        step = self.batch.reset(seed, options)
        super().reset(seed=None if seed is None else as_whole(seed))
        if self.render_mode == "human":
            self.render()
        return tuple(self._single.observations(step)), self._info(step)

    def step(self, action: Sequence[Any]) -> tuple[tuple[Any, ...], Any, bool, bool, Info]:
        step = self._single.play(one_each(action, self.n_agents))
        if self.render_mode == "human":
            self.render()
        info = self._info(step)
        terminated, truncated = self._ends(info)
        obs = tuple(self._single.observations(step))
        return obs, step.reward.all[0].tolist(), terminated, truncated, info

    def agent_infos(self) -> list[Info]:
        """Each agent's info for the last step, as the PettingZoo env gives it."""
        return self._single.infos(self.batch.latest)

    def render(self) -> Any:
        return self._single.render()

    def close(self) -> None:
        self._single.close()

    def _ends(self, info: Info) -> tuple[bool, bool]:
        terminated, truncated = self._single.ends()
        if truncated:
            info["episode_limit"] = True  # without it, EPyMARL does not bootstrap
        return terminated, truncated

    def _info(self, step: Step) -> Info:
        info: Info = {"action_mask": tuple(self._single.masks(step))} if self._masked else {}
        if step.satisfied is not None:
            info["labels"], info["satisfied"] = (
                self._single.labels(),
                tuple(step.satisfied.all[0].tolist()),
            )
        if self._numeric_infos:
            for key in info.keys() & ("action_mask", "satisfied"):
                info[key] = dict(zip(self.possible_agents, info[key], strict=True))
            return numeric_info(info)
        return info


class PeerGymnasiumEnv(GridfolkGymnasiumEnv):
    """As in lbforaging and rware, the step limit is a termination, unless `truncate_at_limit` is set."""

    def seed(self, seed: int | None = None) -> None:
        """Reseed later starts, without resetting."""
        if seed is not None:
            self.batch.seed(seed)
            self.np_random = np.random.default_rng(as_whole(seed))

    def _ends(self, info: dict[str, Any]) -> tuple[bool, bool]:
        terminated, truncated = self._single.ends()
        return (
            (terminated, truncated)
            if self.batch.world.options.truncate_at_limit
            else (terminated or truncated, False)
        )


def make_gymnasium(world_id: str, **options: Any) -> GridfolkGymnasiumEnv:
    """One Gymnasium env. `options` are the world's own, `rewards`, `objective`, `seed` and `render_mode`."""
    env: GridfolkGymnasiumEnv = import_object(world_class(world_id).gymnasium_env)(world_id, **options)
    env.spec = EnvSpec(ANY_WORLD, **gymnasium_entry(world_id=world_id, **options))
    return env


# `gymnasium.make` reads its entry point's metadata to offer modes such as `rgb_array_list`.
vars(make_gymnasium)["metadata"] = RENDER_METADATA


def register(world_id: str, name: str | None = None, **options: Any) -> str:
    """Put any world in Gymnasium's registry, by default as `gridfolk/<world_id>`, and return that id."""
    common = ("rewards", "objective", "render_mode", "numeric_infos")
    make_world(world_id, {key: value for key, value in options.items() if key not in common})
    name = f"{NAMESPACE}/{canonical_id(world_id)}" if name is None else name
    entry = gymnasium_entry(world_id=world_id, **options)
    try:
        if gymnasium.registry.get(name) != EnvSpec(name, **entry):
            gymnasium.register(name, **entry)
    except gymnasium.error.Error as error:
        raise InputError(f"Gymnasium refuses {name!r}, so choose another: {error}", ["name"]) from None
    return name
