"""Any world as a Stable-Baselines3 `VecEnv`, with one slot for each agent of each world."""

import copy
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError, MissingExtraError, StateError
from gridfolk._base.settings import section, whole_in_range
from gridfolk.adapters import conversion
from gridfolk.adapters.single_env import open_viewer, shape_of, show
from gridfolk.assembly import Batch, Percept, Step
from gridfolk.engine import Array, Group

try:
    from stable_baselines3.common.vec_env import VecEnv
except ModuleNotFoundError as error:
    raise MissingExtraError.naming("sb3", __name__) from error

__all__ = ["GridfolkVecEnv"]


class GridfolkVecEnv(VecEnv):
    """`num_worlds` worlds whose agents share one policy. Slot `w * n + i` is agent i of n in world w.

    `group` names the one group that learns. The rest then play `others(step)`, a dict of actions by
    group as `Batch.step` takes it, or else random legal actions. A finished world resets in the same
    step, with `terminal_observation` and `TimeLimit.truncated` in its slots' infos.
    """

    def __init__(
        self,
        world_id: str,
        num_worlds: int = 1,
        *,
        group: str | None = None,
        others: Callable[[Step], Mapping[str, Any]] | None = None,
        render_mode: str | None = None,
        seed: int | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self._viewer = open_viewer(world_id, render_mode)
        self.render_mode = None if self._viewer is None else self._viewer.render_mode
        if "num_envs" in options:
            raise InputError("counts agents' slots in Stable-Baselines3; give num_worlds", ["num_envs"])
        num_worlds = whole_in_range("num_worlds", num_worlds, 1)
        self.batch = conversion.open_batch(world_id, options, num_envs=num_worlds, seed=seed, threads=threads)
        self._groups, self._others = _learning_groups(self.batch, group), others
        self.agents = [agent for member_group in self._groups for agent in member_group.agents]
        self._actions: Any = None
        obs_space = conversion.observation_space(self.batch, self._groups[0])
        if isinstance(obs_space, spaces.Dict):
            obs_space = spaces.Dict(list(_unnested(obs_space).items()))
        slots = self.batch.num_envs * len(self.agents)
        super().__init__(slots, obs_space, copy.deepcopy(self._groups[0].action_space))

    def reset(self) -> Any:
        step = self.batch.reset(self._seeds[0], self._options[0])
        self._reset_seeds()
        self._reset_options()
        return self._observations(step)

    def step_async(self, actions: Array) -> None:
        wanted = (self.num_envs, *(self.action_space.shape or ()))
        if (shape := shape_of(actions)) != wanted:
            raise InputError(f"actions must have shape {wanted}, not {shape}")
        self._actions = np.reshape(actions, (self.batch.num_envs, len(self.agents), *wanted[1:]))

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        if self._actions is None:
            raise StateError("there are no actions to play; call step_async first")
        chosen, self._actions = self._actions, None
        step = self.batch.step(self._by_group(chosen))
        rewards = self._in_slots([step.reward[group.name] for group in self._groups]).astype(np.float32)
        done = step.done.repeat(len(self.agents))
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if done.any():
            finals = self._observations(step.final, step.done)
            for line, slot in enumerate(np.flatnonzero(done).tolist()):
                infos[slot]["terminal_observation"] = conversion.map_leaves(itemgetter(line), finals)
                infos[slot]["TimeLimit.truncated"] = bool(step.truncated[slot // len(self.agents)])
        return self._observations(step), rewards, done, infos

    def action_masks(self) -> Array:
        """bool (slots, actions), with several heads laid end to end, as sb3-contrib's MaskablePPO wants."""
        return self._in_slots([self.batch.latest.action_mask[group.name] for group in self._groups])

    def get_images(self) -> list[Any]:
        """One picture for each world."""
        return [show(None, self.batch, index, "rgb_array") for index in range(self.batch.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """All worlds side by side as `rgb_array`; the first world in the other modes."""
        if self.render_mode == "rgb_array":
            return super().render(mode)
        return show(self._viewer, self.batch, mode=mode)

    def close(self) -> None:
        self.batch.close()
        if self._viewer is not None:
            self._viewer.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError("all slots share one object, so an attribute is set for all", ["indices"])
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        """Call a method once. Each slot gets its row of `action_masks`, and the whole of any other result."""
        result = getattr(self, method_name)(*args, **kwargs)
        return [
            result[slot] if method_name == "action_masks" else result for slot in self._get_indices(indices)
        ]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _by_group(self, chosen: Array) -> dict[str, Any]:
        if len(self._groups) == len(self.batch.groups):
            return {group.name: chosen[:, group.members] for group in self._groups}
        rest = self.batch.sample_actions() if self._others is None else self._others(self.batch.latest)
        return {**rest, self._groups[0].name: chosen}

    def _observations(self, percept: Percept, worlds: Any = conversion.EVERY_WORLD) -> Any:
        by_group = [conversion.observations(self.batch, group, percept, worlds) for group in self._groups]
        if not isinstance(by_group[0], dict):
            return self._in_slots(by_group)
        parts = [_unnested(obs) for obs in by_group]
        return {key: self._in_slots([obs[key] for obs in parts]) for key in parts[0]}

    def _in_slots(self, by_group: list[Array]) -> Array:
        joined = np.concatenate(by_group, axis=1)
        return joined.reshape(len(joined) * len(self.agents), *joined.shape[2:])


def _learning_groups(batch: Batch, name: str | None) -> tuple[Group, ...]:
    with section("group"):
        if name is not None:
            return (batch.spec.group(name),)
        first, *rest = batch.spec.groups
        spaces_of_first = (first.observation_space, first.action_space)
        if any((group.observation_space, group.action_space) != spaces_of_first for group in rest):
            raise InputError(
                f"the groups' spaces differ, so name the one that learns: {', '.join(batch.groups)}"
            )
    return batch.spec.groups


def _unnested(parts: Any) -> dict[str, Any]:
    """Stable-Baselines3 takes no dict within a dict, so inner keys become `outer/inner`."""
    flat: dict[str, Any] = {}
    for key, part in parts.items():
        inner = isinstance(part, dict | spaces.Dict)
        flat |= {f"{key}/{name}": value for name, value in part.items()} if inner else {key: part}
    return flat
