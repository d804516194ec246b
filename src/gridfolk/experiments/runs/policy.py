"""A run's policy and world, one episode at a time, by agents' names."""

import dataclasses
import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk._base.settings import whole_in_range
from gridfolk.adapters import GridfolkParallelEnv, ObservationsWithInfo, make
from gridfolk.assembly import Percept
from gridfolk.engine import Array, Group, leaves
from gridfolk.experiments.config.raw import with_arrays
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.evaluation.policy_map import PolicyMap
from gridfolk.experiments.runs.run import Run, load_carried_state

_WITH_OBJECTIVE = ("observation", "monitor", "time_left")


class Policy:
    """`policy(observations)` gives an action for each agent that has an observation.

    Call `reset` before each episode if the policy is recurrent. Its draws follow from the seed.
    """

    def __init__(self, experiment: Experiment, policies: PolicyMap, seed: int = 0) -> None:
        self._policies, self._spec = policies, experiment.spec
        batch = experiment.make_batch(1, 0, shaped=False, with_state=policies.needs_state)
        first = batch.reset()
        self._objective = batch.objective
        blank_obs = {name: _blank(obs) for name, obs in first.obs.items()}
        self._percept: Percept = dataclasses.replace(first, obs=blank_obs)
        self._places = {
            agent: (group, index)
            for group in experiment.spec.groups
            for index, agent in enumerate(group.agents)
        }
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Forget the episode so far. With a seed, also restart the random draws."""
        if seed is not None:
            self._actor = self._policies.actor(1, whole_in_range("seed", seed, 0))
        self._starts = np.ones(1, bool)

    def __call__(self, observations: Any, infos: Any = None, state: Any = None) -> Any:
        """`observations` and `infos` are a `ParallelEnv`'s. A tuple over all agents gives a tuple of actions.

        `infos` brings the action masks, and only a centralised policy needs `env.state()`. The dict of
        observations that `load_env`'s env returns brings both.
        """
        if isinstance(observations, ObservationsWithInfo):
            infos = observations.infos if infos is None else infos
            state = observations.state if state is None else state
        by_name = self._by_name(observations)
        if not (infos is None or isinstance(infos, Mapping)):
            raise InputError(f"infos must be a dict by agent's name, not {reprlib.repr(infos)}")
        for agent, (group, index) in self._places.items():
            self._percept.active[group.name][0, index] = agent in by_name
        for agent, observation in by_name.items():
            if agent not in self._places:
                raise UnknownNameError(f"unknown agent {agent!r}; {suggest(agent, self._places)}")
            self._observe(agent, observation, (infos or {}).get(agent, {}).get("action_mask"))
        self._observe_state(state)
        chosen = self._actor(self._percept, self._starts)
        self._starts = np.zeros(1, bool)
        actions = {agent: self._action(chosen, *self._places[agent]) for agent in by_name}
        return actions if isinstance(observations, Mapping) else tuple(actions.values())

    def _by_name(self, observations: Any) -> Mapping[str, Any]:
        if isinstance(observations, Mapping):
            return observations
        agents = self._spec.agents
        if not isinstance(observations, Sequence | np.ndarray) or len(observations) != len(agents):
            raise InputError(f"observations must be a dict by agent's name, not {reprlib.repr(observations)}")
        return dict(zip(agents, observations, strict=True))

    def _observe(self, agent: str, observation: Any, mask: Any) -> None:
        (group, index), percept = self._places[agent], self._percept
        if self._objective is not None:
            observation, monitor, time_left = _parts(agent, observation, _WITH_OBJECTIVE)
            _fill(percept.time_left, time_left, f"the time_left of {agent}")
            self._observe_monitor(agent, monitor)
        obs = percept.obs[group.name]
        provided = _parts(agent, observation, list(obs)) if isinstance(obs, dict) else [observation]
        for target, value in zip(leaves(obs), provided, strict=True):
            _fill(target[0, index, ...], value, f"the observation of {agent}")
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get("action_mask")
        legal = percept.action_mask[group.name][0, index]
        if mask is None:
            legal[:] = True
        else:
            _fill(legal, np.concatenate(mask) if isinstance(mask, tuple) else mask, f"the mask of {agent}")

    def _observe_monitor(self, agent: str, provided: Any) -> None:
        (group, index), percept, objective = self._places[agent], self._percept, self._objective
        assert objective is not None and percept.monitor is not None and percept.milestones is not None
        features = np.zeros(objective.num_features)
        _fill(features, provided, f"the monitor of {agent}")
        state, milestones = objective.decode(features)
        percept.monitor[group.name][0, index], percept.milestones[group.name][0, index] = state, milestones

    def _observe_state(self, state: Any) -> None:
        target = self._percept.state
        # A central critic or mixer reads the state in training only.
        if target is None or all(learner.execution != "centralised" for learner in self._policies.learners):
            return
        if state is None and self._spec.state_space is not None:
            raise InputError("this policy is centralised; call policy(observations, infos, env.state())")
        if state is None:
            state = np.concatenate(
                [part.ravel() for obs in self._percept.obs.values() for part in leaves(obs)]
            )
        # With an objective, `env.state()` goes on with the monitors, which the observations have given.
        _fill(target[0], np.ravel(state)[: target.shape[1]], "the state")

    @staticmethod
    def _action(chosen: Mapping[str, Array], group: Group, index: int) -> Any:
        action = chosen[group.name][0, index]
        return np.array(action, np.int64) if group.multi_head else int(action)


def _blank(obs: Any) -> Any:
    if isinstance(obs, dict):
        return {key: _blank(part) for key, part in obs.items()}
    return np.zeros(obs.shape, obs.dtype)


def _parts(agent: str, observation: Any, keys: Sequence[str]) -> list[Any]:
    if not isinstance(observation, Mapping) or not set(keys) <= observation.keys():
        raise InputError(f"the observation of {agent} must be a dict of {', '.join(keys)}, as load_env's is")
    return [observation[key] for key in keys]


def _fill(target: Array, value: Any, what: str) -> None:
    try:
        numbers = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {reprlib.repr(value)}") from None
    if numbers.shape != target.shape:
        raise InputError(f"{what} must have the shape {target.shape}, not {numbers.shape}")
    target[...] = numbers


def load_policy(
    run: str | os.PathLike[str], trust_plugins: bool = False, *, seed: int = 0, best: bool = False
) -> Policy:
    """A run's last policy, or with `best` that of its best checkpoint. It acts as it does in evaluation."""
    opened = Run.open(run, trust_plugins)
    return Policy(opened.experiment, opened.policies(best), seed)


def load_env(run: str | os.PathLike[str], trust_plugins: bool = False, **options: Any) -> GridfolkParallelEnv:
    """`make`'s env with a run's options, rewards and objective. `options`, such as `render_mode`, win.

    It goes on from what training's worlds had carried across episodes, such as an annealed tax.
    """
    opened = Run.open(run, trust_plugins)
    experiment, config = opened.experiment, opened.experiment.config
    run_options = {**with_arrays(config.options), "rewards": config.rewards, "objective": config.objective}
    env = make(config.world, **run_options | options)
    load_carried_state(env.batch, opened.carried_state())
    env._passes_state = any(
        assignment.learner_class.execution == "centralised" for assignment in experiment.assignments
    )
    return env
