"""Independent PPO (Schulman et al. 2017; de Witt et al. 2020).

It departs from the papers in its defaults (a shared trunk, few epochs, large minibatches, a high rate),
which suit a CPU and worlds that cost almost nothing to step.

Metrics: `policy_loss` and `value_loss` are the two terms of the loss; `entropy` is the policy's, in nats;
`kl` estimates how far an update moved the policy; `clip_fraction` is the share of clipped ratios.
"""

import numpy as np
import torch
from torch import Tensor

from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import NO_SAMPLES, Actions, Task, Unused, never_updated
from gridfolk.learners.counterfactual import NO_OBJECTIVE, has_monitor_states
from gridfolk.learners.models.optimiser import Optimiser
from gridfolk.learners.ppo.base import PpoBase
from gridfolk.learners.ppo.counterfactual import CounterfactualStarts
from gridfolk.learners.ppo.loss import ppo_loss
from gridfolk.learners.ppo.rollout import Rollout, advantages, minibatches
from gridfolk.learners.ppo.settings import PpoSettings
from gridfolk.learners.sampling import Sampler
from gridfolk.learners.transition import Transition

_SMALLEST_ADVANTAGE_STD = 0.01
_ONLY_FOR_ADVANTAGES = ("reward", "value", "last_value", "bootstrap", "ended")


class IppoLearner(PpoBase):
    def __init__(self, task: Task, settings: PpoSettings) -> None:
        super().__init__(task, settings)
        group, objective = self.group, task.batch.objective
        worlds, agents = task.batch.num_envs, len(group.agents)
        networks = [network for network in (self.model.actor, self.model.critic) if network is not None]
        rates = (settings.lr, settings.critic_lr or settings.lr)
        self._optimiser = Optimiser(torch.optim.Adam, networks, rates, settings, eps=1e-5)
        self._sampler = Sampler(group, worlds, task.seed_for("actions"))
        self._random = np.random.default_rng(task.seed_for("minibatches"))
        self._rollout = Rollout(settings.n_steps)
        self._memory = self.model.blank_memory(worlds, agents)
        self._discount = np.ones((worlds, agents), np.float32)
        self._counterfactuals = (
            CounterfactualStarts(self, self._random) if settings.cer and has_monitor_states(self) else None
        )
        # Before an objective is first met, returns are only the critic's noise, which must not be scaled up.
        sparse = objective is not None and objective.paid[group.members].all() and not settings.novelty
        self._rescales = not sparse if settings.normalize_returns is None else settings.normalize_returns

    def act(self, percept: Percept, starts: Array) -> Actions:
        rollout, shape = self._rollout, self._discount.shape
        vectors = rollout.slot("inputs", (*shape, self.width), np.dtype(np.float32))
        self.encode(self.fields(percept), vectors)
        if self._memory is not None:
            self._memory[self.model.actor.tensor(starts)] = 0
            rollout.put(memory=self._memory.cpu().numpy(), starts=np.broadcast_to(starts[:, None], shape))
        logits, value, memory = self.predict(vectors, self._memory)
        mask = percept.action_mask[self.group.name]
        chosen, log_prob = self._sampler.sample(logits.cpu().numpy(), mask)
        rollout.put(actions=chosen, log_prob=log_prob, value=self.as_return(value))
        if self.group.masked:
            rollout.put(mask=mask)
        if self.settings.discount_actor:
            self._discount = np.where(starts[:, None], 1, self._discount * self.settings.gamma)
            rollout.put(discount=self._discount)
        if self._counterfactuals:
            self._counterfactuals.imagine_choice(rollout, percept, self._memory)
        self._memory = memory
        return self._sampler.as_actions(chosen)

    def learn(self, transition: Transition) -> None:
        rollout, members = self._rollout, self.group.members
        bootstrap = transition.bootstrap[:, members]
        last = rollout.filled + 1 == rollout.steps
        rollout.put(
            reward=transition.reward[:, members],
            bootstrap=bootstrap,
            counted=transition.counted[:, members],
            ended=transition.ended[:, None],
            last_value=self._last_values(transition, (transition.ended | last) & bootstrap.any(axis=1)),
        )
        if self._counterfactuals:
            self._counterfactuals.imagine_outcome(rollout, transition, self._memory)
        rollout.filled += 1
        if last:
            self._update(dict(rollout.arrays))
            rollout.filled = 0

    def _last_values(self, transition: Transition, wanted: Array) -> Array:
        """The value of what the step led to, in the `wanted` worlds: the next `act` will not see it."""
        values = np.zeros_like(self._discount)
        if len(worlds := np.flatnonzero(wanted)):
            vectors = np.empty((len(worlds), values.shape[1], self.width), np.float32)
            self.encode(transition.after(self.fields, worlds), vectors)
            memory = None if self._memory is None else self._memory[worlds]
            values[worlds] = self.as_return(self.predict(vectors, memory).value)
        return values

    def _update(self, samples: dict[str, Array]) -> None:
        settings, counted = self.settings, samples["counted"]
        useful = counted | (samples["cer_weight"] > 0) if self._counterfactuals else counted
        if not counted.any():
            return
        self._add_targets(samples)
        width = 1 if settings.share else len(self.group.agents)
        for _ in range(settings.epochs):
            for batch in minibatches(
                samples, useful, settings.chunk, width, settings.minibatch_size, self._random
            ):
                loss = self._loss({name: self.model.actor.tensor(part) for name, part in batch.items()})
                self._optimiser.step(loss, self.progress)

    def _add_targets(self, samples: dict[str, Array]) -> None:
        settings, counted = self.settings, samples["counted"]
        steps = {name: samples.pop(name) for name in _ONLY_FOR_ADVANTAGES}
        advantage = advantages(**steps, gamma=settings.gamma, lam=settings.gae_lambda)
        returns = advantage + steps["value"]
        if self._rescales:
            self.model.rescale(returns[counted])
        centre, std = self.model.scale()
        samples["target"] = (returns - centre) / std
        if self._counterfactuals:
            samples["cer_target"] = (samples["cer_target"] - centre) / std
        if settings.normalize_advantages:
            advantage -= advantage[counted].mean()
            std = max(float(advantage[counted].std()), _SMALLEST_ADVANTAGE_STD)
        samples["advantage"] = advantage / std * samples.pop("discount", 1)

    def _loss(self, batch: dict[str, Tensor]) -> Tensor:
        settings = self.settings
        memory, starts = (batch["memory"][0], batch["starts"][..., 0]) if "memory" in batch else (None, None)
        logits, value, _ = self.model(batch["inputs"], memory, starts)
        loss, metrics = ppo_loss(logits, value, batch, self.group.heads, settings, self._entropy_coef())
        for name, mean in metrics.items():
            self.log.add(name, mean)
        if settings.actor_weight_decay:
            loss = loss + settings.actor_weight_decay / 2 * self.model.policy_norm()
        if self._counterfactuals:
            loss = loss + settings.value_coef * self._counterfactuals.critic_loss(batch, memory, starts)
        return loss

    def _entropy_coef(self) -> float:
        first, last = self.settings.entropy_coef, self.settings.final_entropy_coef
        return first if last is None else first + (last - first) * self.progress

    def alter_starts(self, starts: Array) -> Array | None:
        return self._counterfactuals.alter_starts(starts) if self._counterfactuals else None

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        settings, agents = self.settings, len(self.group.agents)
        samples = self.task.batch.num_envs * settings.n_steps * agents
        yield "share agent_index", agents == 1, "the group has one agent"
        yield "agent_index", not settings.share, "share is off"
        yield "conv", not self.inputs.layout.maps, "the observation holds no map"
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
        if self._optimiser.has_stepped:
            return []
        rollout = self.task.batch.num_envs * self.settings.n_steps
        if self.steps_done >= rollout:
            return never_updated(NO_SAMPLES)
        return never_updated(
            f"one rollout takes num_envs * n_steps = {rollout:,} steps, and the run had {self.steps_done:,}"
        )

    def state_dict(self) -> Tree:
        return {
            "weights": self.weights(),
            "optimiser": self._optimiser.state_dict(),
            "rollout": self._rollout.state_dict(),
            "memory": None if self._memory is None else self._memory.cpu().numpy().copy(),
            "discount": self._discount.copy(),
            "actions": self._sampler.rng.copy(),
            "random": to_tree(self._random.bit_generator.state),
        }

    def load_state_dict(self, state: Tree) -> None:
        self.load_weights(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._rollout.load_state_dict(state["rollout"])
        self._memory = None if state["memory"] is None else self.model.actor.tensor(state["memory"].copy())
        self._discount = state["discount"].copy()
        self._sampler.rng[:] = state["actions"]
        self._random.bit_generator.state = from_tree(state["random"])
