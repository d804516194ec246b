"""`pqn`, and its forms for a team: `vdn` (Sunehag et al. 2018) and `qmix` (Rashid et al. 2018).

An agent's Q is dueling (Wang et al. 2016): a state value, plus an advantage less the mean of its head's. With
several heads, their Q add up. A team's Q is the sum of its members', or for `qmix` rises with each:

    Q_team = |w2(s)| . elu(|W1(s)| q + b1(s)) + v(s)

s is the global state with every monitor, and only training reads it. A team learns from its members' mean
reward, and an absent member adds 0. Departure: one hidden layer gives all of the mixer's weights.

Advantage learning (Bellemare et al. 2016) adds `action_gap * (Q(a) - V)` to a target. That keeps the best
action and its value, and lifts its lead above the network's errors.
"""

from typing import Any, ClassVar

import numpy as np

from gridfolk.engine import Array, Calls, as_rows, kernel
from gridfolk.learners.contract import Learner, Task, Unused
from gridfolk.learners.inputs import Fields
from gridfolk.learners.models.contract import NetworkSpec, Tile
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.pqn import loss
from gridfolk.learners.q.pqn.base import Appraisal, RolloutLearner
from gridfolk.learners.q.settings import PqnSettings, QmixSettings, VdnSettings
from gridfolk.learners.q.sizes import settle_replay
from gridfolk.learners.rollout import Rollout

_MIXER_GAIN = 0.3


class PqnLearner(RolloutLearner):
    Settings: ClassVar[type[Any]] = PqnSettings

    def __init__(self, task: Task, settings: Any) -> None:
        super().__init__(task, settings)
        # The outputs are the advantages, and then the state's value.
        baseline = [*(-1 / size for size in self.heads for _ in range(size)), 1] if settings.dueling else []
        self._baseline_cells = np.arange(len(baseline))
        terms = np.array([[1] * len(self.heads) + baseline])
        self.make_network(sum(self.heads) + settings.dueling, terms, "Use ippo", **self.other_networks())
        self._gap = 0.0 if self._counterfactuals else settings.action_gap

    def other_networks(self) -> dict[str, NetworkSpec]:
        return {}

    def appraise(self, outputs: Array, mask: Array, actor_state: ActorState | None, real: Array) -> Appraisal:
        result = Appraisal(np.empty(mask.shape, np.float32), np.empty(mask.shape[:2], np.float32))
        _action_values(np.ascontiguousarray(outputs), mask, self.bounds, *result)
        return result

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        scores = super().scores(frame, actor_state, starts)
        if self._gap and actor_state.training:
            self.rollout.put(q=scores)
        return scores

    def targets(self, steps: Fields) -> Array:
        returns = super().targets(steps)
        if self._gap:
            taken = np.take_along_axis(steps["q"], steps["action"], axis=-1).sum(axis=-1)
            returns += self._gap * (self.combined(taken, steps) - steps["value"])
        return returns

    def combined(self, values: Array, steps: Fields) -> Array:
        """What is learned of the agents' values (..., n): those, or a team's (..., 1)."""
        return values

    def learned_values(self, values: Array, frame: Fields, into: Rollout | None) -> Array:
        return self.combined(values, frame)

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        yield "action_gap", bool(self._counterfactuals), "cer is on"

    def cells(self, steps: Fields) -> Array:
        actions = steps["action"]
        baseline = np.broadcast_to(self._baseline_cells, (*actions.shape[:3], len(self._baseline_cells)))
        return np.concatenate([actions, baseline], axis=-1, dtype=np.uint32, casting="unsafe")


class VdnLearner(PqnLearner):
    Settings: ClassVar[type[Any]] = VdnSettings
    as_team = True

    def __init__(self, task: Task, settings: VdnSettings) -> None:
        super().__init__(task, settings)
        self.notes.append(f"optimises the mean result of team {task.group.name}, not each agent's own")

    @classmethod
    def settled(cls, task: Task, settings: VdnSettings) -> VdnSettings:
        return settle_replay(task, settings)

    @classmethod
    def create(cls, task: Task, settings: VdnSettings) -> Learner:
        if not (settings := cls.settled(task, settings)).replay:
            return cls(task, settings)
        from gridfolk.learners.q.neural.qmix import ReplayQmix, ReplayVdn

        return (ReplayQmix if cls.needs_state(settings) else ReplayVdn)(task, settings)

    def learned_outcomes(self, outcomes: Outcomes) -> Outcomes:
        return outcomes.of_team(1 / self.deciders)

    def combined(self, values: Array, steps: Fields) -> Array:
        team: Array = (values * steps["active"]).sum(axis=-1, keepdims=True)
        return team

    def error_calls(self, tile: Tile, steps: Fields, version: str, taken: Array, slopes: Array) -> Calls:
        team, team_slopes = np.zeros((2, 1, taken.shape[1]), np.float32)
        yield loss.add_members, taken, steps["active"], team
        yield from super().error_calls(tile, steps, version, team, team_slopes)
        yield loss.add_members_gradient, team_slopes, steps["active"], slopes


class QmixLearner(VdnLearner):
    Settings = QmixSettings
    settings: QmixSettings

    @classmethod
    def needs_state(cls, settings: Any) -> bool:
        return True

    def other_networks(self) -> dict[str, NetworkSpec]:
        assert self.state is not None
        settings, seed = self.settings, self.task.seed_for("mixer")
        gains = (_MIXER_GAIN,) * ((2 + self.deciders) * settings.mixer_width + 1)
        return {
            "mixer": NetworkSpec(
                self.state, gains, (settings.hyper_width,), seed, settings.lr, layer_norm=True, plain=True
            )
        }

    def learned_values(self, values: Array, frame: Fields, into: Rollout | None) -> Array:
        assert self.state is not None
        mixer = self.model.predict(self.state.sources(frame), ("mixer",), into=into)[0]["mixer"]
        if into is not None and self._gap:
            into.put(mixer=mixer)
        return self.combined(values, frame | {"mixer": mixer})

    def combined(self, values: Array, steps: Fields) -> Array:
        parts = values, steps["active"], steps["mixer"]
        own, active, mixer = (np.ascontiguousarray(part.reshape(-1, part.shape[-1])) for part in parts)
        hidden = np.empty((len(own), self.settings.mixer_width), np.float32)
        team = np.empty((1, len(own)), np.float32)
        loss.mix(as_rows(np.arange(len(own))), np.ascontiguousarray(own.T), active, mixer, hidden, team)
        return team.reshape(*values.shape[:-1], 1)

    def error_calls(self, tile: Tile, steps: Fields, version: str, taken: Array, slopes: Array) -> Calls:
        team, team_slopes = np.zeros((2, 1, taken.shape[1]), np.float32)
        mixing = (
            taken,
            steps["active"],
            tile.outputs["mixer"][0],
            np.zeros((taken.shape[1], self.settings.mixer_width), np.float32),
        )
        yield loss.mix, *mixing, team
        yield from RolloutLearner.error_calls(self, tile, steps, version, team, team_slopes)
        yield loss.mix_gradient, *mixing, team_slopes, slopes, tile.gradients["mixer"][0]


@kernel(vectorize=False)
def _action_values(outputs: Array, mask: Array, bounds: Array, q: Array, best: Array) -> None:
    heads, dueling = len(bounds) - 1, outputs.shape[2] > mask.shape[2]
    for world in range(len(mask)):
        for agent in range(mask.shape[1]):
            row, total = outputs[world, agent], np.float32(0)
            for head in range(heads):
                start, stop = np.uint32(bounds[head]), np.uint32(bounds[head + 1])
                mean, top = np.float32(0), np.float32(-np.inf)
                for action in range(start, stop):
                    mean += row[action]
                offset = (
                    row[-1] / np.float32(heads) - mean / np.float32(stop - start)
                    if dueling
                    else np.float32(0)
                )
                for action in range(start, stop):
                    q[world, agent, action] = value = row[action] + offset
                    top = max(top, value if mask[world, agent, action] else np.float32(-np.inf))
                total += top if top > -np.inf else np.float32(0)
            best[world, agent] = total
