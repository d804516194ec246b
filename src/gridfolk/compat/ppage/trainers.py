"""PPAGE's algorithms, with its keys and defaults, run by gridfolk's learners on the user's own env."""

import csv
import io
import os
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk._base.files import atomic_write
from gridfolk._base.peers import PeerSettings
from gridfolk._base.settings import whole_in_range
from gridfolk._base.storage import load_tree, save_tree
from gridfolk.assembly import Batch
from gridfolk.compat.ppage import learner_keys
from gridfolk.compat.ppage.algorithm import BaseAlgorithm
from gridfolk.compat.ppage.env_world import STEP_LIMIT, EnvWorld, State, state_of
from gridfolk.compat.ppage.tables import JointQTable, QTable
from gridfolk.learners import Collector, assign_learners

Row = dict[str, float]
_OWN_KEYS = ("save_path", "curves_path", "env_fn")
_LOSSES = ("loss", "value_loss", "td_error")


class _Baseline(PeerSettings, BaseAlgorithm):
    """`select_actions` plays the policy as it stands, without a Q-learner's exploration."""

    name: ClassVar[str]
    tabular: ClassVar[bool] = False
    ABSENT = {
        "networks actors critics q_networks target_networks": "use `select_actions` and `save`",
        "optimizers actor_optimizers critic_optimizers replay_buffers return_normalizers": (
            "they belong to the learner; to change them, write a `Learner`"
        ),
        "rng": "give `seed` in the config",
        "_iql_tables _cql_tables": "use `IQL` or `CQL` to read tables",
    }
    agent_ids: list[str]

    def __init__(self, env: Any, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(env, config)
        params = {key: value for key, value in self.config.items() if key not in _OWN_KEYS}
        section = learner_keys.translate(self.name, params, len(getattr(env, "agents", ())) or 1)
        for key, reason in learner_keys.unused_keys(self.name, params).items():
            warnings.warn(f"{key} {reason}", stacklevel=2)
        run = learner_keys.run_keys(self.name, params)
        self.episodes, seed = run["episodes"], run.get("seed", secrets.randbits(63))
        self._log_interval = whole_in_range("log_interval", params.get("log_interval", 10), 1)

        envs = self._training_envs(section)
        self._world = EnvWorld(envs, hashed=self.tabular)
        learner_keys.check_action_dim(params, self._world.actions)
        self._batch = Batch(self._world, len(envs), seed)
        steps = self.episodes * (getattr(env, "max_steps", None) or STEP_LIMIT)
        self._learners = [
            assignment.build(self._batch, steps, seed)
            for assignment in assign_learners(section, self._world, "")
        ]
        self._actors = [learner.actor(1, learner.task.seed_for("playing")) for learner in self._learners]
        self.history: list[Row] = []
        """One row for each training episode so far: what `curves_path` gets."""
        agents = [agent.agent_name for agent in env.agents]
        self._show_settings(
            learner_keys.as_attributes(self.name, self.config, self._learners[0].settings)
            | {"agent_ids": agents, "n_agents": len(agents), "action_dim": self._world.actions, "seed": seed}
            | {"verbose": self.config.get("verbose", not self.tabular), "log_interval": self._log_interval}
            | {key: self.config.get(key) for key in ("save_path", "curves_path")}
            | ({} if self.tabular else {"state_dim": self._world.allocate(1)["obs"].shape[2]})
            | ({} if self.tabular else {"observation_encoder": getattr(env, "observation_encoder", None)})
        )

    def train(self) -> None:
        """Learn for `episodes` more episodes, then write `save_path` and `curves_path` if they are set."""
        if getattr(self.env, "max_steps", None) is None:
            warnings.warn(
                f"env.max_steps is None, so training episodes end after {STEP_LIMIT} steps", stacklevel=2
            )
        for _, row in zip(range(self.episodes), self._play_episodes(), strict=False):
            self.history.append({"episode": len(self.history) + 1, **row})
            if self.config.get("verbose", not self.tabular) and len(self.history) % self._log_interval == 0:
                print(self.name, *(f"{key}={value:.6g}" for key, value in self.history[-1].items()))
        if self.config.get("save_path"):
            self.save(self.config["save_path"])
        if self.config.get("curves_path"):
            self._write_curves(Path(self.config["curves_path"]))

    def select_actions(self, observations: Mapping[str, Any]) -> dict[str, int]:
        if not isinstance(observations, Mapping):
            raise InputTypeError(
                f"must be a dict by agent, not {type(observations).__name__}", ["observations"]
            )
        if unknown := observations.keys() - self._world.spec.agents:
            raise InputError(f"there is no agent {unknown.pop()!r}; the agents are {self._world.spec.agents}")
        percept = self._world.percept(observations, self.env)
        starts = np.array([getattr(self.env, "_episode_steps", None) == 0])
        chosen: dict[str, int] = {}
        for actor in self._actors:
            for group, actions in actor(percept, starts).items():
                chosen.update(zip(self._batch.groups[group].agents, actions[0].tolist(), strict=True))
        return {name: chosen[name] for name in observations}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as safetensors, whatever the name's suffix. Nothing is pickled."""
        weights = [learner.weights() for learner in self._learners]
        hashes = np.array(list(self._world.hashes.values()))
        states = {
            "states": [list(self._world.hashes), list(self._world.joint_states or ())],
            "hashes": hashes,
        }
        save_tree(Path(path), {**self._identity(), "weights": weights, **states})

    @classmethod
    def load(cls, env: Any, config: Mapping[str, Any] | None, path: str | os.PathLike[str]) -> Self:
        """A new algorithm with the policy that `save` wrote."""
        saved, algorithm = load_tree(Path(path)), cls(env, config)
        for key, expected in algorithm._identity().items():
            if saved.get(key) != expected:
                raise InputError(f"{path}: was saved with {key} {saved.get(key)}, not {expected}")
        for learner, weights in zip(algorithm._learners, saved["weights"], strict=True):
            learner.load_weights(weights)
        if "states" in saved:
            states, joint_states = state_of(saved["states"])
            if algorithm._world.joint_states is not None:
                algorithm._world.joint_states.update(dict.fromkeys(joint_states))
            algorithm._world.hashes.update(zip(states, saved["hashes"], strict=True))
        return algorithm

    def _identity(self) -> dict[str, Any]:
        return {"algorithm": self.name, "agents": list(self._world.spec.agents)}

    def _training_envs(self, section: Mapping[str, Any]) -> list[Any]:
        return [self.env]

    def _play_episodes(self) -> Iterator[Row]:
        collector, names = Collector(self._batch, self._learners), self._world.spec.agents
        collector.steps_done = self._learners[0].steps_done
        returns = np.zeros((self._batch.num_envs, len(names)))
        while True:
            step = collector.step().step
            returns += step.reward.all
            for world in np.flatnonzero(step.done):
                yield self._row(dict(zip(names, returns[world].tolist(), strict=True)))
                returns[world] = 0

    def _row(self, returns: Row) -> Row:
        """A side's agents train in one update, so they show the same loss. It is NaN before the first."""
        exploration, losses = Row(), Row()
        for learner in self._learners:
            logged = learner.log.drain()
            exploration |= {"epsilon": logged["epsilon"]} if "epsilon" in logged else {}
            loss = next((logged[name] for name in _LOSSES if name in logged), np.nan)
            losses |= {f"{name}_loss": loss for group in learner.task.groups for name in group.agents}
        return {**exploration, **{f"{name}_reward": total for name, total in returns.items()}, **losses}

    def _write_curves(self, path: Path) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, self.history[0])
        writer.writeheader()
        writer.writerows(self.history)
        atomic_write(path, text.getvalue())


class _Exploring(_Baseline):
    _learners: list[Any]

    @property
    def epsilon(self) -> float:
        """The chance of a random action in training. If you set it, it decays from there."""
        return float(self._learners[0].epsilon)

    @epsilon.setter
    def epsilon(self, epsilon: float) -> None:
        for learner in getattr(self, "_learners", ()):
            checked = type(learner.settings).parse({"epsilon": epsilon}).epsilon
            learner.settings = learner.settings.model_copy(update={"epsilon": checked})
            learner.load_state_dict({**learner.state_dict(), "episodes": 0})

    def _encode_state(self, observation: Any) -> State:
        self._world.hash_of(observation)
        return state_of(observation)


class IQL(_Exploring):
    """Q-learning with a table for each agent."""

    name, tabular = "iql", True

    @property
    def q_tables(self) -> dict[str, QTable]:
        """For each agent, the values that it plays by, keyed by `_encode_state(observation)`."""
        learners = {name: by for by in self._learners for group in by.task.groups for name in group.agents}
        return {name: QTable(self._world, learners[name], name) for name in self.agent_ids}


class CQL(_Exploring):
    """Centralised Q-learning: one table of all observations and the joint action, on the summed reward."""

    name, tabular = "cql", True

    def __init__(self, env: Any, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(env, config)
        self._world.joint_states = {}
        self.n_joint_actions = self._world.actions ** len(self.agent_ids)

    @property
    def q_table(self) -> QTable:
        """The values that the agents play by, keyed by `_joint_state(observations)`."""
        return JointQTable(self._world, self._learners[0], self.agent_ids)

    def _joint_state(self, observations: Mapping[str, Any]) -> State:
        return tuple(self._encode_state(observations[name]) for name in self.agent_ids)

    def _joint_action_index(self, actions: Mapping[str, int]) -> int:
        shape = [self._world.actions] * len(self.agent_ids)
        return int(np.ravel_multi_index([actions[name] for name in self.agent_ids], shape))


class MixedTrainer(_Exploring):
    """`predator_algo` and `prey_algo`, each `iql` or `cql`, for the two sides."""

    name, tabular = "mixed", True


class DQN(_Exploring):
    """A Q-network for each agent."""

    name = "dqn"


class ActorCritic(_Baseline):
    """One-step actor-critic on a shared trunk."""

    name = "actor_critic"


class A2C(_Baseline):
    """n-step advantage actor-critic, with separate networks."""

    name = "a2c"


class A3C(_Baseline):
    """n-step actor-critic on `num_workers` envs from `env_fn`, stepped in turn, or else on `env` alone."""

    name = "a3c"

    def __init__(
        self, env: Any, config: Mapping[str, Any] | None = None, env_fn: Callable[[], Any] | None = None
    ) -> None:
        self.env_fn = env_fn or (config.get("env_fn") if isinstance(config, Mapping) else None)
        super().__init__(env, config)

    def _training_envs(self, section: Mapping[str, Any]) -> list[Any]:
        make = self.env_fn
        if not (make is None or callable(make)):
            raise InputTypeError(f"must be a function that makes an env, not {make!r}", ["env_fn"])
        return [self.env] if make is None else [make() for _ in range(int(section["num_workers"] or 1))]
