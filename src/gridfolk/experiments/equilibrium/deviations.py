"""The search for a better reply: one agent trains while all others keep their policies."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, derive_seed
from gridfolk.experiments.config.resolve import Experiment, on_device
from gridfolk.experiments.evaluation.finite import FiniteCheck
from gridfolk.experiments.evaluation.trained import TrainedPolicy
from gridfolk.learners import (
    DEFAULT_LEARNER,
    LEARNERS,
    Assignment,
    Collector,
    Learner,
    RandomLearner,
    assign_learners,
)
from gridfolk.policies import PolicyMap, Seat

_SELFISH = {"team_reward": False, "tau": "inf", "cer": False, "init_from": None}
"""Frozen partners lean towards nobody, and must not meet monitors in counterfactual states."""
_GREEDY = {"greedy_eval": True, "eval_epsilon": 0.0}
_MIXED_TEAMS = ("vdn", "qmix")
_MIXER = "mixer."


class Deviation(NamedTuple):
    policies: PolicyMap
    """With one agent's seat given to another learner."""
    origin: str


def train_deviations(
    experiment: Experiment, policies: PolicyMap, agent: str, seed: int
) -> Iterator[Deviation]:
    """One from the agent's present policy, if a lone learner can start from it, and one from scratch."""
    spec, experiment = experiment.spec, _paying_base(experiment)
    seat = spec.agents.index(agent)
    present = _present_learner(policies, seat)
    assignment, inherits = _lone_learner(experiment, present, seat)
    starts: dict[str, dict[str, Array]] = {"scratch": {}}
    if present and inherits:
        weights = {name: array for name, array in present.weights().items() if not name.startswith(_MIXER)}
        starts = {"the present policy": weights, **starts}

    def deviation(learner: Learner, origin: str) -> Deviation:
        # A seat draws the same random numbers whatever its policy, which pairs the episodes more closely.
        return Deviation(
            policies.with_seats([Seat.of(agent, [seat], TrainedPolicy([learner], spec))]), origin
        )

    for start, weights in starts.items():
        others = policies.without([seat])
        learner = _train(experiment, assignment, weights, others, derive_seed(seed, "reply", agent, start))
        origin = f"{assignment.name} from {start}"
        yield deviation(learner, origin)
        # Against fixed policies, the likeliest action is often a better reply than a sampled one.
        if update := {
            key: value for key, value in _GREEDY.items() if getattr(learner.settings, key, value) != value
        }:
            greedy = learner.create(learner.task, learner.settings.model_copy(update=update))
            greedy.load_weights(learner.weights())
            yield deviation(greedy, f"{origin}, greedy")


def _present_learner(policies: PolicyMap, agent: int) -> Learner | None:
    """None in the seat of a script or a pool."""
    seat = next(seat for seat in policies.seats if agent in seat.agents)
    policy = seat.members[0].versions[0]
    role = policy.role_of(agent) if isinstance(policy, TrainedPolicy) and not seat.is_pool else None
    return role[0] if role else None


def _paying_base(experiment: Experiment) -> Experiment:
    """The agent must train on what the check measures."""
    rewards = experiment.config.rewards
    rewards = rewards.model_copy(update={"base": rewards.base.model_copy(update={"enabled": True})})
    return replace(experiment, config=experiment.config.model_copy(update={"rewards": rewards}))


def _lone_learner(experiment: Experiment, present: Learner | None, agent: int) -> tuple[Assignment, bool]:
    """What can train one agent for its own payoff, and whether it can take over the present weights."""
    group = experiment.spec.group_of(agent).name
    trained = next(
        (
            made
            for made in experiment.assignments
            if group in made.groups and agent in (made.seats or [agent])
        ),
        None,
    )
    alone = (
        present is not None and present.execution != "centralised" and not isinstance(present, RandomLearner)
    )
    inherits = alone and trained is not None
    if trained is None or not inherits:
        world = experiment.make_batch(1, 0, shaped=False).world
        defaults = assign_learners(DEFAULT_LEARNER, world, experiment.config.world)
        trained = next(assignment for assignment in defaults if group in assignment.groups)
    name, values = trained.name, trained.settings.model_dump(mode="json") | _SELFISH
    if name in _MIXED_TEAMS:
        # Without their mixer, a team's members are plain Q-networks.
        name = "dqn" if values["replay"] else "pqn"
    settings = LEARNERS.get(name).Settings
    kept = settings.parse({key: value for key, value in values.items() if key in settings.model_fields})
    return Assignment(name, trained.groups, kept, seats=(agent,)), inherits


def _train(
    experiment: Experiment,
    assignment: Assignment,
    weights: dict[str, Array],
    others: PolicyMap,
    seed: int,
) -> Learner:
    with_state = others.needs_state or assignment.learner_class.needs_state(assignment.settings)
    batch = experiment.make_batch(experiment.config.num_envs or 1, seed, shaped=False, with_state=with_state)
    with experiment.running(), batch:
        task = batch, experiment.schedule_steps, seed, experiment.config.threads
        try:
            learner = assignment.build(*task)
        except InputError:
            # The run's GPU may not be here. Any other mistake is raised again.
            learner = on_device(assignment, "cpu").build(*task)
            warnings.warn("the run's device is not available, so the search uses the CPU", stacklevel=1)
        if weights:
            learner.load_weights(weights)
        collector, episodes = Collector(batch, [learner], others.actor(batch.num_envs, seed)), 0
        check = FiniteCheck(batch, experiment)
        while collector.steps_done < experiment.schedule_steps and episodes < (
            experiment.config.episodes or np.inf
        ):
            episodes += int(check.step(collector).ended.sum())
    return learner
