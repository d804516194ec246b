"""One Level-Based Foraging env, gridfolk's or lbforaging's, as a TorchRL environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from tensordict import TensorDict
from torchrl.data import Composite
from torchrl.envs import EnvBase

from gridfolk._base.catalogue import FORAGING_PRESETS
from gridfolk._base.errors import InputTypeError, StateError
from gridfolk._base.settings import whole_in_range
from gridfolk.adapters.gymnasium import make_gymnasium
from gridfolk.adapters.torchrl import specs

_GROUP = "agents"
_FORAGING_ATTRIBUTES = ("n_agents", "field", "_max_episode_steps")


class LBForagingWrapper(EnvBase):
    """Per-agent entries lie under `"agents"`, and the team's end flags at the root.

    Reaching the step limit with food left is a truncation; taking the last food is a termination.
    `seed` goes to the first reset, and later resets continue that stream.
    `frame_skip` repeats each action, and sums the rewards.
    """

    available_envs = list(FORAGING_PRESETS)
    libname = "gridfolk"
    _has_frame_skip = True  # or TorchRL would skip frames once more

    def __init__(
        self,
        env: Any = None,
        *,
        categorical_actions: bool = True,
        seed: int | None = None,
        device: Any = None,
        batch_size: Sequence[int] | None = None,
        frame_skip: int = 1,
        allow_done_after_reset: bool = False,
        spec_locked: bool = True,
    ) -> None:
        if batch_size is not None and (isinstance(batch_size, int) or len(batch_size)):
            raise StateError(f"{type(self).__name__} takes no batch_size; for many worlds, use GridfolkEnv")
        if not _is_foraging(env):
            raise InputTypeError(f"must be a Level-Based Foraging Gymnasium env, not {env!r}", ["env"])
        super().__init__(
            device=device, allow_done_after_reset=allow_done_after_reset, spec_locked=spec_locked
        )
        self.frame_skip = self.wrapper_frame_skip = whole_in_range("frame_skip", frame_skip, 1)
        self._env = env
        self._next_seed: int | None = None
        self._set_seed(seed)
        self.categorical_actions = categorical_actions
        self.n_agents = int(self._env.unwrapped.n_agents)
        self.group_map = {_GROUP: [str(index) for index in range(self.n_agents)]}
        self.is_closed = False

        lead = (self.n_agents,)
        obs_spec = specs.observation_spec(self._env.observation_space[0], lead)
        action = specs.action_spec(self._env.action_space[0], lead, categorical_actions)
        self.observation_spec = Composite({_GROUP: Composite(observation=obs_spec, shape=lead)})
        self.full_action_spec = Composite({_GROUP: Composite(action=action, shape=lead)})
        self.full_reward_spec = Composite({_GROUP: Composite(reward=specs.reward_spec(lead), shape=lead)})
        self.full_done_spec = specs.done_spec(())

    def _reset(self, tensordict: TensorDict | None = None, **kwargs: Any) -> TensorDict:
        obs, _ = self._env.reset(seed=kwargs.get("seed", self._next_seed), options=kwargs.get("options"))
        self._next_seed = None
        return self._outputs({"observation": _stacked(obs)}, False, False)

    def _step(self, tensordict: TensorDict) -> TensorDict:
        action = specs.action_indices(tensordict, _GROUP, self._env.action_space[0], self.categorical_actions)
        total = np.zeros((self.n_agents, 1), np.float32)
        for _ in range(self.frame_skip):
            obs, rewards, terminated, truncated, _ = self._env.step(action.tolist())
            total[:, 0] += rewards
            if terminated or truncated:
                break
        if terminated or truncated:
            game = self._env.unwrapped
            if not game.field.any():
                terminated, truncated = True, False
            elif terminated and game.current_step >= game._max_episode_steps:
                terminated, truncated = False, True
        of_agents = {"observation": _stacked(obs), "reward": total}
        return self._outputs(of_agents, bool(terminated), bool(truncated))

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = None if seed is None else whole_in_range("seed", seed, 0)

    def render(self) -> Any:
        return self._env.render()

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.is_closed = True
        self._env.close()

    @property
    def unwrapped(self) -> gymnasium.Env:
        """The foraging env itself."""
        inner: gymnasium.Env = self._env.unwrapped
        return inner

    def _outputs(self, of_agents: dict[str, Any], terminated: bool, truncated: bool) -> TensorDict:
        agents = specs.as_tensordict(of_agents, (self.n_agents,), self.device)
        entries = {_GROUP: agents, **specs.done_entries(terminated, truncated)}
        return specs.as_tensordict(entries, (), self.device)


class LBForagingEnv(LBForagingWrapper):
    """gridfolk's foraging env for an id, already wrapped. It takes the wrapper's keywords and the world's."""

    def __init__(self, env_name: str, **options: Any) -> None:
        keywords = {
            name: options.pop(name)
            for name in LBForagingWrapper.__init__.__kwdefaults__ or ()
            if name in options
        }
        super().__init__(make_gymnasium(env_name, **options), **keywords)
        self.env_name = env_name


def _is_foraging(env: object) -> bool:
    return (
        isinstance(env, gymnasium.Env)
        and isinstance(env.observation_space, spaces.Tuple)
        and isinstance(env.action_space, spaces.Tuple)
        and all(hasattr(env.unwrapped, name) for name in _FORAGING_ATTRIBUTES)
    )


def _stacked(obs: Sequence[Any]) -> Any:
    """The agents' observations along a new first axis. With an objective they are dicts."""
    if isinstance(obs[0], dict):
        return {key: _stacked([agent_obs[key] for agent_obs in obs]) for key in obs[0]}
    return np.array(obs, np.float32)
