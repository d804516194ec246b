"""The search for a better reply: one agent trains while all others keep their policies."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.assembly._step import Percept
from gridfolk.engine._arrays import Array
from gridfolk.engine._random import derive_seed
from gridfolk.engine._spec import Group
from gridfolk.experiments._finite import FiniteCheck
from gridfolk.experiments._lineup import Lineup
from gridfolk.experiments._plan import Plan, on_device
from gridfolk.learners._arena import Arena, Frozen
from gridfolk.learners._contract import Actions, Actor, Learner
from gridfolk.learners._random import RandomLearner
from gridfolk.learners._registry import DEFAULT_LEARNER, LEARNERS, Assignment, assign_learners

_SELFISH = {"team_reward": False, "tau": "inf", "cer": False, "init_from": None}
"""Frozen partners lean towards nobody, and must not meet monitors in counterfactual states."""
_ALONE = {"vdn": "dqn", "qmix": "dqn"}
"""The learner that a team's members are, without their mixer."""
_MIXER = "mixer."


@dataclass(frozen=True)
class Deviation:
    """A lineup in which one agent plays another learner's policy."""

    lineup: Lineup
    agent: str
    group: Group
    learner: Learner
    origin: str

    @property
    def needs_state(self) -> bool:
        return self.lineup.needs_state

    def actor(self, num_envs: int, seed: int) -> Actor:
        name, seat = self.group.name, self.group.agents.index(self.agent)
        # Through a lineup, so that it draws the random numbers that the agent's present policy would.
        others, own = self.lineup.actor(num_envs, seed), Lineup({name: self.learner}).actor(num_envs, seed)

        def act(percept: Percept, starts: Array) -> Actions:
            actions = dict(others(percept, starts))
            actions[name] = np.array(actions[name])
            actions[name][:, seat] = own(percept, starts)[name][:, seat]
            return actions

        return act


def train_deviations(plan: Plan, lineup: Lineup, agent: str, seed: int) -> Iterator[Deviation]:
    """One from the agent's present policy, if a lone learner can start from it, and one from scratch."""
    group = next(group for group in plan.spec.groups if agent in group.agents)
    plan, present = _paying_base(plan), lineup.by_group[group.name]
    assignment, inherits = _lone_learner(plan, present, group)
    own = {name: array for name, array in present.weights().items() if not name.startswith(_MIXER)}
    starts = {"the present policy": own, "scratch": {}} if inherits else {"scratch": {}}
    for start, weights in starts.items():
        learner = _train(plan, assignment, weights, lineup, agent, derive_seed(seed, "reply", agent, start))
        origin = f"{assignment.name} from {start}"
        yield Deviation(lineup, agent, group, learner, origin)
        # Against fixed policies, the likeliest action is often a better reply than a sampled one.
        if getattr(learner.settings, "greedy_eval", None) is False:
            greedy = learner.create(learner.task, learner.settings.model_copy(update={"greedy_eval": True}))
            greedy.load_weights(learner.weights())
            yield Deviation(lineup, agent, group, greedy, f"{origin}, greedy")


def _paying_base(plan: Plan) -> Plan:
    """The agent must train on what the check measures."""
    rewards = plan.config.rewards
    rewards = rewards.model_copy(update={"base": rewards.base.model_copy(update={"enabled": True})})
    return replace(plan, config=plan.config.model_copy(update={"rewards": rewards}))


def _lone_learner(plan: Plan, present: Learner, group: Group) -> tuple[Assignment, bool]:
    """What can train one agent for its own payoff, and whether it can take over the present weights."""
    trained = next(each for each in plan.assignments if group.name in each.groups)
    inherits = present.execution != "centralised" and not isinstance(present, RandomLearner)
    if not inherits:
        defaults = assign_learners(DEFAULT_LEARNER, present.task.batch.world, plan.config.world)
        trained = next(each for each in defaults if group.name in each.groups)
    name = _ALONE.get(trained.name, trained.name)
    settings, values = LEARNERS.get(name).Settings, trained.settings.model_dump(mode="json") | _SELFISH
    kept = settings.parse({key: value for key, value in values.items() if key in settings.model_fields})
    return Assignment(name, trained.groups, kept), inherits


def _train(
    plan: Plan, assignment: Assignment, weights: dict[str, Array], lineup: Lineup, agent: str, seed: int
) -> Learner:
    with_state = lineup.needs_state or assignment.learner_class.needs_state(assignment.settings)
    batch = plan.make_batch(plan.config.num_envs or 1, seed, shaped=False, with_state=with_state)
    with plan.running(), batch:
        try:
            learner = assignment.build(batch, plan.schedule_steps, seed)
        except InputError:
            # The run's GPU may not be here. Any other mistake is raised again.
            learner = on_device(assignment, "cpu").build(batch, plan.schedule_steps, seed)
            warnings.warn("the run's device is not available, so the search uses the CPU", stacklevel=1)
        if weights:
            learner.load_weights(weights)
        others = [index for index, other in enumerate(plan.spec.agents) if other != agent]
        arena, episodes = Arena(batch, [learner], [Frozen(lineup.actor(batch.num_envs, seed), others)]), 0
        check = FiniteCheck(batch, plan)
        while arena.steps_done < plan.schedule_steps and episodes < (plan.config.episodes or np.inf):
            episodes += int(check.step(arena).ended.sum())
    return learner
