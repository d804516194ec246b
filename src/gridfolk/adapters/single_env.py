"""One world, agent by agent: all that the PettingZoo and Gymnasium envs have in common."""

import reprlib
import warnings
from collections.abc import Mapping, Sequence
from operator import index
from typing import Any, Self

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError, StateError
from gridfolk.adapters import conversion
from gridfolk.assembly import Batch, Step
from gridfolk.engine import Array, Group
from gridfolk.objectives import LabelHistory
from gridfolk.rendering import RENDER_MODES, Viewer, checked_mode

_RENDER_FPS = 8
RENDER_METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": _RENDER_FPS}


def open_viewer(world_id: str, render_mode: str | None) -> Viewer | None:
    return None if render_mode is None else Viewer(render_mode, _RENDER_FPS, f"gridfolk: {world_id}")


def show(viewer: Viewer | None, batch: Batch, index: int = 0, mode: str | None = None) -> Array | str | None:
    """Render one world in the viewer's mode, or in the one that some trainers pass."""
    if mode is not None and (viewer is None or checked_mode(mode) != viewer.render_mode):
        viewer = Viewer(mode, _RENDER_FPS)
    if viewer is None:
        warnings.warn("there is nothing to render: make the env with render_mode='rgb_array'", stacklevel=3)
        return None
    return viewer.show(batch.scene(index))


def shape_of(values: Any) -> tuple[int, ...] | str:
    try:
        return np.shape(values)
    except ValueError:
        return "a ragged one"


def one_each(actions: Any, agents: int) -> Sequence[Any]:
    """Check that `actions` is a sequence with one entry for each agent."""
    if type(actions) not in (tuple, list):
        if isinstance(actions, str | bytes) or not (isinstance(actions, Sequence) or np.ndim(actions)):
            raise InputError(f"actions must be a sequence, one for each agent, not {reprlib.repr(actions)}")
        actions = list(actions)
    if len(actions) != agents:
        raise InputError(f"there are {agents} agents, so actions needs {agents} entries, not {len(actions)}")
    return actions


def checked_flag(name: str, flag: Any) -> bool:
    if not isinstance(flag, bool | np.bool_):
        raise InputTypeError(f"must be True or False, not {flag!r}", [name])
    return bool(flag)


def numeric_info(info: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Only its numbers and arrays. The entries of a dict within it become `outer/inner`."""
    flat: dict[str, Any] = {}
    for key, value in info.items():
        if isinstance(value, Mapping):
            flat |= numeric_info(value, f"{prefix}{key}/")
        elif "action_mask" in f"{prefix}{key}".split("/"):
            flat[f"{prefix}{key}"] = conversion.joined_heads(value)
        elif (
            isinstance(value, int | float | np.generic | np.ndarray)
            and np.asarray(value).dtype.kind in "biuf"
        ):
            flat[f"{prefix}{key}"] = value
    return flat


class SingleWorld:
    """A batch of one that waits for `reset`. Its lists run over all agents, and hold fresh values."""

    def __init__(self, batch: Batch, viewer: Viewer | None, history: LabelHistory | None = None) -> None:
        self.batch, self._viewer = batch, viewer
        if history is None and batch.objective is not None:
            history = LabelHistory(batch.spec, batch.objective.plugin_atoms)
        self._history = history
        self.groups = batch.spec.groups
        self.group_of = [group for group in self.groups for _ in group.agents]
        self._masked = [group for group in self.groups if group.masked]
        self._flags = (batch.arrays.terminated, batch.arrays.truncated)

    @classmethod
    def open(
        cls, world_id: str, render_mode: str | None, seed: int | None, options: Mapping[str, Any]
    ) -> Self:
        viewer = open_viewer(world_id, render_mode)
        batch = conversion.open_batch(world_id, options, num_envs=1, seed=seed, threads=1, auto_reset=False)
        return cls(batch, viewer)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.batch, self._viewer, self._history)

    @property
    def render_mode(self) -> str | None:
        return None if self._viewer is None else self._viewer.render_mode

    def ends(self) -> tuple[bool, bool]:
        """Whether the last step terminated the episode, and whether it truncated it."""
        terminated, truncated = self._flags
        return terminated.item(), truncated.item()

    def play(self, actions: Sequence[Any]) -> Step:
        """Step with one action for each agent."""
        step = self.batch.latest
        if step.terminated.item() or step.truncated.item():
            raise StateError("the episode has ended; call reset() to start another")
        return self.batch.step(
            {group.name: [_parsed(group, actions[group.members])] for group in self.groups}
        )

    def observations(self, step: Step) -> list[Any]:
        obs: list[Any] = []
        for group in self.groups:
            obs += _by_agent(step.obs[group.name], len(group.agents))
        if self.batch.objective is None:
            return obs
        added = conversion.objective_parts(self.batch, step, conversion.EVERY_WORLD, slice(None))
        return [
            {"observation": agent_obs, "monitor": monitor, "time_left": time_left}
            for agent_obs, monitor, time_left in zip(
                obs, added["monitor"][0], added["time_left"][0], strict=True
            )
        ]

    def masks(self, step: Step) -> list[Any]:
        """int8 masks, all ones in a group that has none."""
        masks = step.action_mask
        return [mask for group in self.groups for mask in conversion.agent_masks(group, masks[group.name][0])]

    def labels(self) -> dict[str, bool]:
        """With an objective, call this after every reset and step: it keeps track of the `_ever` atoms."""
        assert self._history is not None
        return self._history.read(self.batch.arrays)

    def infos(self, step: Step) -> list[dict[str, Any]]:
        """The world's own, with masks and the objective's verdicts."""
        infos = self.batch.world.infos(self.batch.arrays, 0)
        for group in self._masked:
            masks = conversion.agent_masks(group, step.action_mask[group.name][0])
            for info, mask in zip(infos[group.members], masks, strict=True):
                info["action_mask"] = mask
        if step.satisfied is not None:
            labels = self.labels()
            for info, satisfied in zip(infos, step.satisfied.all[0].tolist(), strict=True):
                info["labels"], info["satisfied"] = labels.copy(), satisfied
        return infos

    def render(self, mode: str | None = None) -> Array | str | None:
        return show(self._viewer, self.batch, mode=mode)

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()


def _by_agent(obs: Any, count: int) -> list[Any]:
    """Copy (1, agents, ...) arrays, or a dict of them, into one value for each agent."""
    if not isinstance(obs, dict):
        return [obs[0, agent, ...].copy() for agent in range(count)]
    # One copy of each part, cut into views, is much quicker than a copy for each agent.
    parts = [(key, part[0].copy()) for key, part in obs.items()]
    return [{key: whole[agent, ...] for key, whole in parts} for agent in range(count)]


def _parsed(group: Group, actions: Sequence[Any]) -> list[Any]:
    """The group's actions as Python integers. The batch checks their range."""
    parsed: list[Any] = []
    try:
        for action in actions:
            if group.multi_head:
                heads = [_whole(head) for head in action]
                parsed.append(np.reshape(heads, len(group.heads)))
            else:
                parsed.append(action if type(action) is int and action < 2**62 else _whole(action))
    except (TypeError, ValueError):
        wanted = f"an integer from 0 to {group.heads[0] - 1}"
        if group.multi_head:
            wanted = f"{len(group.heads)} integers, below {list(group.heads)}"
        raise InputError(
            f"the action of {group.agents[len(parsed)]} must be {wanted}, not {reprlib.repr(action)}"
        ) from None
    return parsed


def _whole(action: Any) -> int:
    number = index(action)
    if type(action) is bool or abs(number) >= 2**62:
        raise ValueError
    return number
