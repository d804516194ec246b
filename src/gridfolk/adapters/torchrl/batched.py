"""A batch as a TorchRL environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from tensordict import TensorDict
from torchrl.data import Composite
from torchrl.envs import EnvBase

from gridfolk._base.errors import InputError
from gridfolk.adapters import conversion
from gridfolk.adapters.single_env import open_viewer, show
from gridfolk.adapters.torchrl import specs
from gridfolk.assembly import Step
from gridfolk.engine import Array, Group


class GridfolkEnv(EnvBase):
    """`num_envs` worlds with `batch_size` (num_envs,), stepped by one `Batch`.

    Each group's entry has shape (num_envs, agents) and holds a float32 `observation`, `action`, `reward`
    and, if the world has masks, a bool `action_mask`. The root holds `done`, `terminated`, `truncated`
    and, with `return_state`, the global `state`. A finished world waits until it is reset.
    """

    def __init__(
        self,
        world_id: str,
        num_envs: int = 1,
        categorical_actions: bool = True,
        seed: int | None = None,
        *,
        device: Any = None,
        return_state: bool = False,
        render_mode: str | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        viewer = open_viewer(world_id, render_mode)
        batch = conversion.open_batch(
            world_id, options, num_envs=num_envs, seed=seed, threads=threads, auto_reset=False
        )
        super().__init__(device=device, batch_size=(batch.num_envs,))
        self.batch, self._viewer = batch, viewer
        self.categorical_actions, self.return_state = categorical_actions, return_state
        self.group_map = {name: list(group.agents) for name, group in batch.groups.items()}
        self.n_agents = len(batch.spec.agents)
        self.is_closed = False
        self._make_specs()

    def _make_specs(self) -> None:
        worlds = (self.batch.num_envs,)
        obs_specs, actions, rewards = (Composite(shape=worlds) for _ in range(3))
        for name, group in self.batch.groups.items():
            lead = self._lead(group)
            obs_spec = specs.observation_spec(conversion.observation_space(self.batch, group), lead)
            masks = {"action_mask": specs.flag_spec((*lead, sum(group.heads)))} if group.masked else {}
            obs_specs[name] = Composite(observation=obs_spec, **masks, shape=lead)
            action = specs.action_spec(group.action_space, lead, self.categorical_actions)
            actions[name] = Composite(action=action, shape=lead)
            rewards[name] = Composite(reward=specs.reward_spec(lead), shape=lead)
        if self.return_state:
            obs_specs["state"] = specs.observation_spec(conversion.state_space(self.batch), worlds)
        self.observation_spec, self.full_action_spec, self.full_reward_spec = obs_specs, actions, rewards
        self.full_done_spec = specs.done_spec(worlds)

    def _reset(
        self,
        tensordict: TensorDict | None = None,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
        **unused: Any,
    ) -> TensorDict:
        where = _marked(tensordict, "_reset")
        return self._outputs(self.batch.reset(seed, options, where), with_reward=False)

    def _step(self, tensordict: TensorDict) -> TensorDict:
        moving = _marked(tensordict, "_step")
        if moving is not None and not (moving | self.batch.latest.done).all():
            raise InputError("can hold back only worlds that have finished", ["_step"])
        actions = {
            name: specs.action_indices(tensordict, name, group.action_space, self.categorical_actions)
            for name, group in self.batch.groups.items()
        }
        return self._outputs(self.batch.step(actions), with_reward=True)

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            self.batch.seed(seed)

    def render(self, mode: str | None = None, index: int = 0) -> Array | str | None:
        """Show one of the worlds."""
        return show(self._viewer, self.batch, index, mode)

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.is_closed = True
        self.batch.close()
        if self._viewer is not None:
            self._viewer.close()

    def _outputs(self, step: Step, with_reward: bool) -> TensorDict:
        entries: dict[str, Any] = specs.done_entries(step.terminated, step.truncated)
        for name, group in self.batch.groups.items():
            of_group = {"observation": conversion.observations(self.batch, group, step, dtype=np.float32)}
            if group.masked:
                of_group["action_mask"] = step.action_mask[name].copy()
            if with_reward:
                of_group["reward"] = step.reward[name][..., None].astype(np.float32)
            entries[name] = specs.as_tensordict(of_group, self._lead(group), self.device)
        if self.return_state:
            entries["state"] = conversion.states(self.batch)
        return specs.as_tensordict(entries, (self.batch.num_envs,), self.device)

    def _lead(self, group: Group) -> tuple[int, int]:
        return self.batch.num_envs, len(group.agents)


def _marked(tensordict: TensorDict | None, key: str) -> Array | None:
    marks = None if tensordict is None else tensordict.get(key, None)
    return None if marks is None else marks.reshape(-1).cpu().numpy()
