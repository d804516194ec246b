"""What each agent learns from a step: its reward, whether its return goes on, and whether it counts."""

from collections.abc import Sequence

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly import Batch, Percept, Step
from gridfolk.engine import Array, Group, kernel
from gridfolk.learners.contract import Learner
from gridfolk.learners.novelty import Novelty
from gridfolk.learners.transition import Transition


class TransitionBuilder:
    """Turns steps into transitions. `learning`, bool (B, N), always shows the seats of learners."""

    def __init__(self, batch: Batch, learners: Sequence[Learner], learning: Array) -> None:
        self._batch, self._learning = batch, learning
        shape = learning.shape
        self._states = np.zeros(shape, np.int16)
        self._present = self._counted = np.ones(shape, bool)
        self._teams: list[Group] = []
        self._novelties: list[tuple[Learner, Novelty]] = []
        sharing = np.zeros(shape[1], bool)
        for learner in learners:
            for group in filter(learner.shares_reward, learner.task.groups):
                self._teams += [] if group in self._teams else [group]
                sharing[[agent for agent in learner.task.trained if agent in group.indices]] = True
            if learner.settings.novelty:
                self._novelties += [(learner, Novelty(batch, group)) for group in learner.task.groups]
            if batch.objective is not None:
                batch.objective.configure_learning(
                    learner.task.trained, learner.settings.gamma, learner.sees_time
                )
        self._loners = [
            agent
            for agent in (agent for learner in learners for agent in learner.task.trained)
            if batch.spec.group_of(agent) in self._teams and not sharing[agent]
        ]
        """Members of a team whose own learners do not share its reward."""
        # What a world carries across episodes, such as a tax schedule, moves on only with whole ones.
        plays_on = batch.spec.remembers_episodes or any(learner.learns_after_verdict for learner in learners)
        self._may_cut_short = batch.objective is not None and not (plays_on or batch.world.carried)

    def note_states(self, percept: Percept) -> None:
        """Keep what the coming step will overwrite."""
        self._present = self._counted = percept.active.all & self._learning
        if percept.monitor is not None:
            self._counted = self._present & ~self._done_with_objective(percept)
            self._states = percept.monitor.all.copy()

    def transition(self, step: Step, altered: Array) -> Transition:
        done, objective = step.done, self._batch.objective
        reward = step.reward.all.astype(np.float32)
        for learner, novelty in self._novelties:
            scale = learner.settings.novelty * learner.fade
            novelty.add_bonus(step, self._states, seated(self._counted, learner), scale, reward)
        if objective is None:
            other_reward = reward.copy() if self._teams else reward
            final = done if self._batch.spec.horizon_is_final else step.terminated
            bootstrap = np.empty_like(reward)
            _goes_on(done, final, step.active.all, step.final.active.all, bootstrap)
        else:
            other_reward = reward - (self._batch.arrays.monitor_reward * objective.paid).astype(np.float32)
            bootstrap = self._batch.arrays.objective_bootstrap.copy()
        unshared = [(part, part[:, self._loners]) for part in (reward, bootstrap)] if self._loners else []
        for team in self._teams:
            members, totals = (
                (team.members.start, team.members.stop),
                np.add.reduce(reward[:, team.members], 1),
            )
            _share(members, totals, done, step.active.all, step.final.active.all, reward, bootstrap)
        for part, values in unshared:
            part[:, self._loners] = values
        ended = done | self._nobody_counts(step) if self._may_cut_short else done
        for _, novelty in self._novelties:
            novelty.forget(ended)
        actions = self._batch.arrays.head_action
        return Transition(
            step, actions, reward, other_reward, bootstrap, self._present, self._counted, ended, altered
        )

    def state_dict(self) -> Tree:
        return [[novelty.visits.copy(), novelty.met.copy()] for _, novelty in self._novelties]

    def load_state_dict(self, state: Tree) -> None:
        for (_, novelty), (visits, met) in zip(self._novelties, state, strict=True):
            novelty.visits[...], novelty.met[...] = visits, met

    def _done_with_objective(self, percept: Percept) -> Array:
        """bool (B, N): the agent's verdict is in, and its team's, and nothing else pays it."""
        assert self._batch.objective is not None and percept.monitor is not None
        over = self._batch.objective.settled(percept.monitor.all)
        for team in self._teams:
            over[:, team.members] = over[:, team.members].all(axis=1, keepdims=True)
        return over

    def _nobody_counts(self, step: Step) -> Array:
        assert self._batch.objective is not None
        watched = self._learning | self._batch.objective.judged
        return np.all(self._done_with_objective(step) | ~watched, axis=1)


def seated(flags: Array, learner: Learner) -> Array:
    """bool (B, N), less the agents of a learner's groups that are not its own."""
    if learner.task.seats is None:
        return flags
    kept = np.zeros_like(flags)
    kept[:, learner.task.seats] = flags[:, learner.task.seats]
    return kept


@kernel(vectorize=False)
def _goes_on(done: Array, final: Array, active: Array, last_active: Array, bootstrap: Array) -> None:
    for world in range(len(done)):
        for agent in range(bootstrap.shape[1]):
            stays = last_active[world, agent] if done[world] else active[world, agent]
            bootstrap[world, agent] = stays and not final[world]


@kernel(vectorize=False)
def _share(
    members: tuple[int, int],
    totals: Array,
    done: Array,
    active: Array,
    last_active: Array,
    reward: Array,
    bootstrap: Array,
) -> None:
    """Give each member the team's mean reward, and let it look ahead for as long as any member does."""
    for world in range(len(done)):
        longest = np.float32(0)
        for agent in range(*members):
            longest = max(longest, bootstrap[world, agent])
        for agent in range(*members):
            reward[world, agent] = totals[world] / np.float32(members[1] - members[0])
            bootstrap[world, agent] = longest * (
                last_active[world, agent] if done[world] else active[world, agent]
            )
