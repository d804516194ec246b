"""Independent PPO (Schulman et al. 2017; de Witt et al. 2020).

It departs from the papers in its defaults (a shared trunk, few epochs, large minibatches, a high rate),
which suit a CPU and worlds that cost almost nothing to step.

Metrics: `policy_loss` and `value_loss` are the two terms of the loss; `entropy` is the policy's, in nats;
`kl` estimates how far an update moved the policy; `clip_fraction` is the share of clipped ratios;
`explained_variance` is the share of the returns' variance that the critic foresaw.
"""

import importlib

import numpy as np

from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import Actions, Task, Unused
from gridfolk.learners.counterfactual import NO_OBJECTIVE, has_monitor_states
from gridfolk.learners.models.backends import unused_network_settings
from gridfolk.learners.models.contract import Loss
from gridfolk.learners.ppo.base import PpoBase
from gridfolk.learners.ppo.counterfactual import CounterfactualStarts
from gridfolk.learners.ppo.settings import PpoSettings
from gridfolk.learners.rollout import Rollout, advantages, minibatches, notes_without_update
from gridfolk.learners.sampling import Sampler
from gridfolk.learners.transition import Transition

_SMALLEST_ADVANTAGE_STD = 0.01
_METRICS = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction")


class IppoLearner(PpoBase):
    def __init__(self, task: Task, settings: PpoSettings) -> None:
        super().__init__(task, settings)
        settings, group, objective = self.settings, self.group, task.batch.objective
        worlds, agents = task.batch.num_envs, len(group.agents)
        self._sampler = Sampler(group, worlds, task.seed_for("actions"), portable=self.is_native)
        self._random = np.random.default_rng(task.seed_for("minibatches"))
        self.rollout = Rollout(settings.n_steps)
        self._memory = self.model.blank_memory(self.networks, worlds, agents)
        self._discount = np.ones((worlds, agents), np.float32)
        self._entropy_coef = np.zeros(1)
        self.width = 1 if settings.share else agents
        """The agents in one sample."""
        losses = importlib.import_module(f"{__package__}.{'loss' if self.is_native else 'torch_loss'}")
        self.losses: tuple[Loss, ...] = (losses.ppo_loss(self, self._entropy_coef),)
        self._counterfactuals = None
        if settings.cer and has_monitor_states(self):
            self._counterfactuals = CounterfactualStarts(self, self._random, losses.importance)
            self.losses += (losses.imagined_loss(self),)
        self._skips = (
            settings.skip_forced_steps and group.masked and not (settings.recurrent or self._counterfactuals)
        )
        # Before an objective is first met, returns are only the critic's noise, which must not be scaled up.
        sparse = objective is not None and objective.paid[group.members].all() and not settings.novelty
        self._rescales = not sparse if settings.normalize_returns is None else settings.normalize_returns

    def act(self, percept: Percept, starts: Array) -> Actions:
        rollout, fields = self.rollout, self.inputs.fields(percept)
        mask, valued = percept.action_mask[self.group.name], None
        if self._skips:
            # A rollout's last step looks ahead to the next one's first, so the critic learns those too.
            choosing = self._sampler.has_choice(mask)
            valued = choosing | (rollout.filled == 0)
            rollout.put(choosing=choosing, valued=valued)
        if self._memory is not None:
            self._memory[starts] = 0
            rollout.put(memory=self._memory, starts=np.broadcast_to(starts[:, None], self._discount.shape))
        logits, value, memory = self.predict(fields, self._memory, valued, rollout)
        chosen, log_prob = self._sampler.sample(logits, mask)
        rollout.put(actions=chosen, log_prob=log_prob, value=value, mask=mask)
        if self.settings.discount_actor:
            self._discount = np.where(starts[:, None], 1, self._discount * self.settings.gamma)
            rollout.put(discount=self._discount)
        if self._counterfactuals:
            self._counterfactuals.imagine_choice(rollout, fields, self._memory)
        self._memory = memory
        return self._sampler.as_actions(chosen)

    def learn(self, transition: Transition) -> None:
        rollout, members = self.rollout, self.group.members
        bootstrap = transition.bootstrap[:, members]
        last = rollout.filled + 1 == rollout.steps
        rollout.put(
            reward=transition.reward[:, members],
            bootstrap=bootstrap,
            counted=transition.counted[:, members],
            ended=transition.ended[:, None],
            last_value=self._last_values(transition, rollout.looking_ahead(transition.ended, bootstrap)),
        )
        if self._counterfactuals:
            self._counterfactuals.imagine_outcome(rollout, transition, self._memory)
        rollout.filled += 1
        if last:
            rollout.filled = 0
            self._update(rollout.arrays)

    def _last_values(self, transition: Transition, worlds: Array) -> Array:
        """The value of what the step led to, in these worlds: the next `act` will not see it."""
        values = np.zeros(self._discount.shape, np.float32)
        if len(worlds):
            memory = None if self._memory is None else self._memory[worlds]
            values[worlds] = self.predict(transition.after(self.inputs.fields, worlds), memory).value
        return values

    def _update(self, steps: dict[str, Array]) -> None:
        settings, counted = self.settings, steps["counted"]
        if self._skips:
            counted &= steps["valued"]
        if not counted.any():
            return
        useful = counted | (steps["cer_weight"] > 0) if self._counterfactuals else counted
        self._add_targets(steps)
        first, last = settings.entropy_coef, settings.final_entropy_coef
        self._entropy_coef[0] = first if last is None else first + (last - first) * self.progress
        width, equal = self.width, not self.is_native
        sums = [
            self.model.update(self.rollout, rows, width, self.losses, self.progress)[0]
            for _ in range(settings.epochs)
            for rows in minibatches(
                useful, settings.chunk, width, settings.minibatch_size, self._random, equal
            )
        ]
        for name, total in zip(_METRICS, np.sum(sums, axis=0)[1:], strict=False):
            self.log.add(name, total, len(sums))
        self.log.add("learning_rate", settings.lr * settings.rate_share(self.progress))

    def _add_targets(self, steps: dict[str, Array]) -> None:
        settings, counted = self.settings, steps["counted"]
        advantage = advantages(steps, settings.gamma, settings.gae_lambda)
        returns = advantage + steps["value"]
        counted_returns = _where(returns, counted)
        if spread := counted_returns.var(dtype=np.float64):
            self.log.add("explained_variance", 1 - _where(advantage, counted).var(dtype=np.float64) / spread)
        if self._rescales:
            self.rescale(counted_returns)
        centre, std = self.scale()
        self.rollout.put_all(target=(returns - centre) / std, weight=counted.astype(np.float32))
        if self._counterfactuals:
            self.rollout.put_all(cer_target=(steps["cer_target"] - centre) / std)
        chosen = counted & steps["choosing"] if self._skips else counted
        if settings.normalize_advantages and chosen.any():
            advantage -= _where(advantage, chosen).mean()
            std = max(float(_where(advantage, chosen).std()), _SMALLEST_ADVANTAGE_STD)
        self.rollout.put_all(advantage=advantage / std * steps.get("discount", 1) * steps.get("choosing", 1))

    def alter_starts(self, starts: Array) -> Array | None:
        return self._counterfactuals.alter_starts(starts) if self._counterfactuals else None

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        settings, agents = self.settings, len(self.group.agents)
        samples = self.task.batch.num_envs * settings.n_steps * agents
        yield from unused_network_settings(self.actor_inputs, agents, settings)
        yield "skip_forced_steps", not self.group.masked, "the world masks no action"
        yield (
            "skip_forced_steps",
            settings.recurrent or bool(self._counterfactuals),
            "a GRU and cer need every step",
        )
        yield "cer cer_starts", not has_monitor_states(self), NO_OBJECTIVE
        yield "cer_starts", not settings.cer, "cer is off"
        yield "popart return_norm_decay", not self._rescales, "normalize_returns is off"
        yield "gae_lambda", settings.n_steps == 1, "n_steps is 1"
        yield "gae_lambda", settings.gamma == 0, "gamma is 0"
        yield "discount_actor", settings.gamma == 1, "gamma is 1"
        yield (
            "clip",
            settings.epochs == 1 and settings.minibatch_size >= samples,
            "a rollout gets one gradient step",
        )

    def closing_notes(self) -> list[str]:
        return [] if self.model.has_stepped else notes_without_update(self)

    def state_dict(self) -> Tree:
        return {
            "weights": self.weights(),
            "optimiser": self.model.optimiser_state(),
            "rollout": self.rollout.state_dict(),
            "memory": None if self._memory is None else self._memory.copy(),
            "discount": self._discount.copy(),
            "actions": self._sampler.rng.copy(),
            "random": to_tree(self._random.bit_generator.state),
        }

    def load_state_dict(self, state: Tree) -> None:
        self.load_weights(state["weights"])
        self.model.load_optimiser_state(state["optimiser"])
        self.rollout.load_state_dict(state["rollout"])
        self._memory = None if state["memory"] is None else state["memory"].copy()
        self._discount = state["discount"].copy()
        self._sampler.rng[:] = state["actions"]
        self._random.bit_generator.state = from_tree(state["random"])


def _where(values: Array, flags: Array) -> Array:
    """`values[flags]`, which is slow, and mostly all of them."""
    return values.ravel() if flags.all() else values[flags]
