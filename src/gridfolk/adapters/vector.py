"""A batch as a Gymnasium vector env."""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gridfolk._base.errors import InputError, StateError, suggest
from gridfolk._base.settings import as_whole
from gridfolk.adapters import conversion
from gridfolk.adapters.single_env import RENDER_METADATA, one_each, open_viewer, shape_of, show
from gridfolk.assembly import Step
from gridfolk.engine import Array

Info = dict[str, Any]


class _Masks(dict[str, Array]):
    """Masks by agent's name, as Gymnasium's wrappers need them. It also acts as a tuple of them."""

    in_order: tuple[Any, ...] = ()

    def __missing__(self, index: Any) -> Any:
        if isinstance(index, str):
            raise KeyError(index)
        return self.in_order[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.in_order)

    def __len__(self) -> int:
        return len(self.in_order)


class GridfolkVectorEnv(VectorEnv):
    """`num_envs` worlds, stepped by one `Batch`, in any of Gymnasium's three auto-reset modes.

    Observations and actions are tuples with one (num_envs, ...) entry for each agent. Rewards are
    (num_envs, agents). The step limit is always a truncation.
    """

    def __init__(
        self,
        world_id: str,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        seed: int | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self.autoreset_mode = _as_mode(autoreset_mode)
        self.metadata = {**RENDER_METADATA, "autoreset_mode": self.autoreset_mode}
        self._viewer = open_viewer(world_id, render_mode)
        self.render_mode = None if self._viewer is None else self._viewer.render_mode
        self.batch = conversion.open_batch(
            world_id, options, num_envs=num_envs, seed=seed, threads=threads, auto_reset=False
        )
        self.num_envs = self.batch.num_envs
        self._all = np.ones(self.num_envs, bool)
        self.possible_agents = list(self.batch.spec.agents)
        self.n_agents = len(self.possible_agents)
        self.single_observation_space, self.single_action_space = conversion.tuple_spaces(self.batch)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._agents_actions: Any = batch_space(self.single_action_space, self.num_envs)
        self.action_space = self._agents_actions

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Start all worlds, or those in `options["reset_mask"]`. One seed serves the whole batch."""
        where = None
        if isinstance(options, Mapping):
            options = dict(options)
            where = options.pop("reset_mask", None)
        step = self.batch.reset(seed, options, where)
        super().reset(seed=None if seed is None else as_whole(seed))
        return self._observations(step), self._infos(step, self._all if where is None else np.asarray(where))

    def step(self, actions: Sequence[Any]) -> tuple[Any, Array, Array, Array, Info]:
        waiting = self.batch.latest.done
        if self.autoreset_mode is AutoresetMode.DISABLED and waiting.any():
            raise StateError(
                f"world {waiting.argmax()} has finished; call reset(options={{'reset_mask': done}}) first"
            )
        step = self.batch.step(self._by_group(actions))
        if waiting.any():
            self.batch.reset(where=waiting)
        outcome = (step.reward.all.copy(), step.terminated.copy(), step.truncated.copy())
        finals: Info = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (done := step.done).any():
            finals = self._finals(step, done)
            self.batch.reset(where=done)
        return self._observations(step), *outcome, self._infos(step, self._all) | finals

    def render(self) -> Any:
        """A frame of each world. The window of `human` shows the first."""
        if self.render_mode in (None, "human"):
            return show(self._viewer, self.batch)
        return tuple(show(self._viewer, self.batch, index) for index in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        # Gymnasium also closes an env whose constructor has failed.
        for part in filter(None, (vars(self).get("batch"), vars(self).get("_viewer"))):
            part.close()

    def _by_group(self, actions: Sequence[Any]) -> dict[str, Array]:
        by_agent = one_each(actions, self.n_agents)
        for agent, agent_actions, space in zip(
            self.possible_agents, by_agent, self._agents_actions, strict=True
        ):
            if (shape := shape_of(agent_actions)) != space.shape:
                raise InputError(f"the actions of {agent} must have shape {space.shape}, not {shape}")
        return {name: np.stack(by_agent[group.members], axis=1) for name, group in self.batch.groups.items()}

    def _observations(self, step: Step, worlds: Any = conversion.EVERY_WORLD) -> tuple[Any, ...]:
        obs = []
        for group in self.batch.spec.groups:
            together = conversion.observations(self.batch, group, step, worlds)
            for agent in range(len(group.agents)):
                obs.append(conversion.map_leaves(itemgetter((slice(None), agent)), together))
        return tuple(obs)

    def _infos(self, step: Step, valid: Array) -> Info:
        infos: Info = {}
        groups = self.batch.spec.groups
        if any(group.masked for group in groups):
            masks = [
                m for group in groups for m in conversion.agent_masks(group, step.action_mask[group.name])
            ]
            by_name = dict(zip(self.possible_agents, map(conversion.joined_heads, masks), strict=True))
            infos["action_mask"] = _Masks(_flagged(by_name, valid))
            infos["action_mask"].in_order = tuple(masks)
        if step.satisfied is not None:
            infos["labels"] = _flagged(
                dict(zip(self.batch.spec.label_names, step.labels.T, strict=True)), valid
            )
            infos["satisfied"] = step.satisfied.all.copy()
        return _flagged(infos, valid)

    def _finals(self, step: Step, done: Array) -> Info:
        obs = self._observations(step, done)
        final_obs = np.full(self.num_envs, None, object)
        for line, world in enumerate(np.flatnonzero(done)):
            final_obs[world] = tuple(
                conversion.map_leaves(itemgetter((line, ...)), agent_obs) for agent_obs in obs
            )
        return _flagged({"final_obs": final_obs, "final_info": self._infos(step, done)}, done)


def _flagged(infos: Info, valid: Array) -> Info:
    """Gymnasium pairs each key with `_key`, which says in which worlds it holds."""
    return infos | {f"_{key}": valid.copy() for key in infos}


def _as_mode(mode: object) -> AutoresetMode:
    for known in AutoresetMode:
        if mode is known or str(mode).lower() in (known.value.lower(), known.name.lower()):
            return known
    choices = [known.value for known in AutoresetMode]
    raise InputError(f"{mode!r} is not valid; {suggest(mode, choices)}", ["autoreset_mode"])
