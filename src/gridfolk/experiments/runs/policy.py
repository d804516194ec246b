"""A run's policy and world, one episode at a time, by agents' names."""

import dataclasses
import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError, UnknownNameError, suggest
from gridfolk._base.settings import whole_in_range
from gridfolk.adapters import GridfolkParallelEnv, ObservationsWithInfo, make
from gridfolk.assembly import Step
from gridfolk.engine import Array, Group, leaves
from gridfolk.experiments.config.raw import with_arrays
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.seats import CURRENT
from gridfolk.experiments.evaluation.trained import space_differences
from gridfolk.experiments.runs.run import Run, load_carried_state
from gridfolk.policies import PolicyMap, Script, Seating

_WITH_OBJECTIVE = ("observation", "monitor", "time_left")


class Policy:
    """`policy(observations)` gives an action for each agent that has an observation.

    Call `reset` before each episode if the policy is recurrent. Its draws follow from the seed.
    """

    def __init__(self, experiment: Experiment, policies: PolicyMap, seed: int = 0) -> None:
        self._policies, self._spec = policies, experiment.spec
        self._scripted = {
            self._spec.agents[agent]
            for seat in policies.seats
            if any(isinstance(policy, Script) for member in seat.members for policy in member.versions)
            for agent in seat.agents
        }
        batch = experiment.make_batch(1, 0, shaped=False, with_state=policies.needs_state)
        first = batch.reset()
        self._objective = batch.objective
        blank_obs = {name: _blank(obs) for name, obs in first.obs.items()}
        self._percept: Step = dataclasses.replace(first, obs=blank_obs)
        self._places = {
            agent: (group, index)
            for group in experiment.spec.groups
            for index, agent in enumerate(group.agents)
        }
        self._batch_arrays: object = None
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Forget the episode so far. With a seed, also restart the random draws."""
        if seed is not None:
            self._seed = whole_in_range("seed", seed, 0)
            self._actor = self._policies.actor(1, self._seed)
            self._batch_actor: Seating | None = None
        self._starts = np.ones(1, bool)

    def __call__(self, observations: Any, infos: Any = None, state: Any = None) -> Any:
        """`observations` and `infos` are a `ParallelEnv`'s. A tuple over all agents gives a tuple of actions.

        `infos` brings the action masks, and only a centralised policy needs `env.state()`. The dict of
        observations that `load_env`'s env returns brings both.
        """
        by_name, step = self._read(observations, infos, state)
        chosen = self._actor(step, self._starts)
        self._starts = np.zeros(1, bool)
        actions = {agent: self._action(chosen, *self._places[agent]) for agent in by_name}
        return actions if isinstance(observations, Mapping) else tuple(actions.values())

    def explain(self, observations: Any, infos: Any = None, state: Any = None) -> dict[str, dict[str, Any]]:
        """By agent, the `probabilities` or `q` of its actions, and its `value` if the learner has one.

        It takes what a call takes, and changes nothing. A scripted policy has nothing to explain.
        """
        by_name, step = self._read(observations, infos, state)
        return {
            agent: {key: float(values[0]) if key == "value" else values[0] for key, values in parts.items()}
            for agent, parts in self._actor.explain(step, self._starts).items()
            if agent in by_name
        }

    def act_batch(self, step: Step) -> dict[str, Array]:
        """Actions by group for what a `Batch` has just returned. It sees where episodes start."""
        if not isinstance(step, Step):
            raise InputTypeError(f"act_batch takes the Step of a Batch, not {reprlib.repr(step)}")
        starts = step._arrays.step_count == 0
        if self._batch_actor is None or step._arrays is not self._batch_arrays:
            self._require_fit(step)
            self._batch_actor, self._batch_arrays = (
                self._policies.actor(len(starts), self._seed),
                step._arrays,
            )
        return self._batch_actor(step, starts)

    def _require_fit(self, step: Step) -> None:
        groups = {group.name: group for group in step._arrays.spec.groups}
        for group in self._spec.groups:
            if group.name not in groups:
                raise InputError(f"the policy plays {group.name}, and this batch has {', '.join(groups)}")
            for difference in space_differences(group, groups[group.name], whole=True):
                raise InputError(f"the policy cannot play {group.name} here: {difference}")
        if self._objective is not None and step.monitor is None:
            raise InputError(
                "the policy observes its objective's monitor; make the batch with that objective"
            )
        if self._centralised and step.state is None:
            raise InputError("this policy is centralised; make the batch with with_state=True")

    @property
    def _centralised(self) -> bool:
        return any(policy.centralised for policy in self._policies.policies())

    def _read(self, observations: Any, infos: Any, state: Any) -> tuple[Mapping[str, Any], Step]:
        """The observations by name, and as a step."""
        step = self._percept
        if isinstance(observations, ObservationsWithInfo):
            infos = observations.infos if infos is None else infos
            state = observations.state if state is None else state
            if observations.step is not None:
                step = dataclasses.replace(
                    step, _arrays=observations.step._arrays, _world=observations.step._world
                )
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
        if step is self._percept and (scripted := sorted(self._scripted.intersection(by_name))):
            raise InputError(
                f"{scripted[0]} has a scripted policy, which reads the world itself. Pass the very dict that "
                "load_env's env returned, or leave that agent out"
            )
        return by_name, step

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
        if target is None or not self._centralised:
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
    """A run's last policy, or with `best` that of its best checkpoint. It acts as it does in evaluation.

    The learner keeps a seat whose pool holds `current`.
    """
    opened = Run.open(run, trust_plugins)
    pools = [pool for pool in opened.experiment.pools if not pool.has(CURRENT)]
    return Policy(opened.experiment, opened.policies(best, pools), seed)


def load_env(run: str | os.PathLike[str], trust_plugins: bool = False, **options: Any) -> GridfolkParallelEnv:
    """`make`'s env with a run's options, rewards and objective. `options`, such as `render_mode`, win.

    It goes on from what training's worlds had carried across episodes, such as an annealed tax.
    """
    opened = Run.open(run, trust_plugins)
    experiment, config = opened.experiment, opened.experiment.config
    run_options = {**with_arrays(config.options), "rewards": config.rewards, "objective": config.objective}
    env = make(config.world, **run_options | options)
    load_carried_state(env.batch, opened.carried_state())
    env._passes_step = bool(experiment.pools)
    env._passes_state = env._passes_step or any(
        assignment.learner_class.execution == "centralised" for assignment in experiment.assignments
    )
    return env
