"""The search for a better reply: one agent trains while all others keep their policies."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.assembly import Percept
from gridfolk.engine import Array, Group, derive_seed
from gridfolk.experiments.config.resolve import Experiment, on_device
from gridfolk.experiments.evaluation.finite import FiniteCheck
from gridfolk.experiments.evaluation.policy_map import PolicyMap
from gridfolk.learners import (
    DEFAULT_LEARNER,
    LEARNERS,
    Actions,
    Actor,
    Assignment,
    Collector,
    Frozen,
    Learner,
    RandomLearner,
    assign_learners,
)

_SELFISH = {"team_reward": False, "tau": "inf", "cer": False, "init_from": None}
"""Frozen partners lean towards nobody, and must not meet monitors in counterfactual states."""
_ALONE = {"vdn": "dqn", "qmix": "dqn"}
"""The learner that a team's members are, without their mixer."""
_MIXER = "mixer."


@dataclass(frozen=True)
class Deviation:
    """A policy map in which one agent plays another learner's policy."""

    policies: PolicyMap
    agent: str
    group: Group
    learner: Learner
    origin: str

    @property
    def needs_state(self) -> bool:
        return self.policies.needs_state

    def actor(self, num_envs: int, seed: int) -> Actor:
        name, seat = self.group.name, self.group.agents.index(self.agent)
        # Through a policy map, so that it draws the random numbers that the agent's present policy would.
        others, deviator = (
            self.policies.actor(num_envs, seed),
            PolicyMap({name: self.learner}).actor(num_envs, seed),
        )

        def act(percept: Percept, starts: Array) -> Actions:
            actions = dict(others(percept, starts))
            actions[name] = np.array(actions[name])
            actions[name][:, seat] = deviator(percept, starts)[name][:, seat]
            return actions

        return act


def train_deviations(
    experiment: Experiment, policies: PolicyMap, agent: str, seed: int
) -> Iterator[Deviation]:
    """One from the agent's present policy, if a lone learner can start from it, and one from scratch."""
    group = next(group for group in experiment.spec.groups if agent in group.agents)
    experiment, present = _paying_base(experiment), policies.by_group[group.name]
    assignment, inherits = _lone_learner(experiment, present, group)
    present_weights = {
        name: array for name, array in present.weights().items() if not name.startswith(_MIXER)
    }
    starts = {"the present policy": present_weights, "scratch": {}} if inherits else {"scratch": {}}
    for start, weights in starts.items():
        learner = _train(
            experiment, assignment, weights, policies, agent, derive_seed(seed, "reply", agent, start)
        )
        origin = f"{assignment.name} from {start}"
        yield Deviation(policies, agent, group, learner, origin)
        # Against fixed policies, the likeliest action is often a better reply than a sampled one.
        if getattr(learner.settings, "greedy_eval", None) is False:
            greedy = learner.create(learner.task, learner.settings.model_copy(update={"greedy_eval": True}))
            greedy.load_weights(learner.weights())
            yield Deviation(policies, agent, group, greedy, f"{origin}, greedy")


def _paying_base(experiment: Experiment) -> Experiment:
    """The agent must train on what the check measures."""
    rewards = experiment.config.rewards
    rewards = rewards.model_copy(update={"base": rewards.base.model_copy(update={"enabled": True})})
    return replace(experiment, config=experiment.config.model_copy(update={"rewards": rewards}))


def _lone_learner(experiment: Experiment, present: Learner, group: Group) -> tuple[Assignment, bool]:
    """What can train one agent for its own payoff, and whether it can take over the present weights."""
    trained = next(assignment for assignment in experiment.assignments if group.name in assignment.groups)
    inherits = present.execution != "centralised" and not isinstance(present, RandomLearner)
    if not inherits:
        defaults = assign_learners(DEFAULT_LEARNER, present.task.batch.world, experiment.config.world)
        trained = next(assignment for assignment in defaults if group.name in assignment.groups)
    name = _ALONE.get(trained.name, trained.name)
    settings, values = LEARNERS.get(name).Settings, trained.settings.model_dump(mode="json") | _SELFISH
    kept = settings.parse({key: value for key, value in values.items() if key in settings.model_fields})
    return Assignment(name, trained.groups, kept), inherits


def _train(
    experiment: Experiment,
    assignment: Assignment,
    weights: dict[str, Array],
    policies: PolicyMap,
    agent: str,
    seed: int,
) -> Learner:
    with_state = policies.needs_state or assignment.learner_class.needs_state(assignment.settings)
    batch = experiment.make_batch(experiment.config.num_envs or 1, seed, shaped=False, with_state=with_state)
    with experiment.running(), batch:
        try:
            learner = assignment.build(batch, experiment.schedule_steps, seed)
        except InputError:
            # The run's GPU may not be here. Any other mistake is raised again.
            learner = on_device(assignment, "cpu").build(batch, experiment.schedule_steps, seed)
            warnings.warn("the run's device is not available, so the search uses the CPU", stacklevel=1)
        if weights:
            learner.load_weights(weights)
        others = [index for index, other in enumerate(experiment.spec.agents) if other != agent]
        collector, episodes = (
            Collector(batch, [learner], [Frozen(policies.actor(batch.num_envs, seed), others)]),
            0,
        )
        check = FiniteCheck(batch, experiment)
        while collector.steps_done < experiment.schedule_steps and episodes < (
            experiment.config.episodes or np.inf
        ):
            episodes += int(check.step(collector).ended.sum())
    return learner
