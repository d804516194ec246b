"""Independent PPO (Schulman et al. 2017; de Witt et al. 2020).

It departs from the papers in its defaults (a shared trunk, few epochs, large minibatches, a high rate),
which suit a CPU and worlds that cost almost nothing to step.

Metrics: `policy_loss` and `value_loss` are the two terms of the loss; `entropy` is the policy's, in nats;
`kl` estimates how far an update moved the policy; `clip_fraction` is the share of clipped ratios.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gridfolk._base.errors import StateError
from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.assembly._step import Percept
from gridfolk.engine._arrays import Array
from gridfolk.learners._contract import NO_SAMPLES, Actions, Actor, Learner, Task, Unused, never_updated
from gridfolk.learners._inputs import Fields, Inputs
from gridfolk.learners._networks import load_optimiser_state, load_weights_into, optimiser_state, weights_of
from gridfolk.learners._ppo._actor import PpoActor
from gridfolk.learners._ppo._counterfactual import Counterfactuals
from gridfolk.learners._ppo._distribution import log_prob_and_entropy
from gridfolk.learners._ppo._model import ActorCritic, Outputs
from gridfolk.learners._ppo._rollout import Rollout, advantages, minibatches
from gridfolk.learners._ppo._settings import PpoSettings
from gridfolk.learners._sampling import Sampler
from gridfolk.learners._stages import NO_OBJECTIVE, has_stages
from gridfolk.learners._transition import Transition

_SMALLEST_ADVANTAGE_SPREAD = 0.01
_ONLY_FOR_ADVANTAGES = ("reward", "value", "last_value", "bootstrap", "ended")


class IppoLearner(Learner):
    Settings: ClassVar[type[PpoSettings]] = PpoSettings
    settings: PpoSettings

    def __init__(self, task: Task, settings: PpoSettings) -> None:
        super().__init__(task, settings)
        self.execution = "greedy" if settings.greedy_eval else "sampled"
        self.group = group = task.group
        worlds, agents, objective = task.batch.num_envs, len(group.agents), task.batch.objective
        self.inputs = Inputs(task.batch, group, indexed=settings.share)
        self.width = self.inputs.layout.size + self.central_size()
        self.model = ActorCritic(
            self.inputs.layout,
            self.central_size(),
            sum(group.heads),
            agents,
            settings,
            task.seed_for("weights"),
        )
        self._optimiser: torch.optim.Optimizer | None = None
        self._sampler = Sampler(group, worlds, task.seed_for("actions"))
        self._random = np.random.default_rng(task.seed_for("minibatches"))
        self._rollout = Rollout(settings.n_steps)
        self._memory = self.model.blank_memory(worlds, agents)
        self._discount = np.ones((worlds, agents), np.float32)
        self._counterfactuals = (
            Counterfactuals(self, self._random) if settings.cer and has_stages(self) else None
        )
        # Before an objective is first met, returns are only the critic's noise, which must not be scaled up.
        sparse = objective is not None and objective.paid[group.members].all() and not settings.novelty
        self._rescales = not sparse if settings.normalize_returns is None else settings.normalize_returns

    def central_size(self) -> int:
        """How many numbers the critic sees beyond the actor's."""
        return 0

    def fields(self, percept: Percept) -> Fields:
        return self.inputs.fields(percept)

    def encode(self, fields: Fields, out: Array) -> Array:
        return self.inputs.encode(fields, out)

    def act(self, percept: Percept, starts: Array) -> Actions:
        rollout, each = self._rollout, self._discount.shape
        vectors = rollout.slot("inputs", (*each, self.width), np.dtype(np.float32))
        self.encode(self.fields(percept), vectors)
        if self._memory is not None:
            self._memory[self.model.actor.tensor(starts)] = 0
            rollout.put(memory=self._memory.cpu().numpy(), starts=np.broadcast_to(starts[:, None], each))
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

    @torch.no_grad()
    def predict(self, vectors: Array, memory: Tensor | None) -> Outputs:
        """One step of the model, for vectors (worlds, n, width)."""
        never = None if memory is None else memory.new_zeros((1, len(memory)), dtype=torch.bool)
        logits, value, memory = self.model(self.model.actor.tensor(vectors)[None], memory, never)
        return Outputs(logits[0], value[0], memory)

    def as_return(self, value: Tensor) -> Array:
        mean, spread = self.model.scale()
        return value.cpu().numpy() * spread + mean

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
        optimiser = self._scheduled_optimiser()
        width = 1 if settings.share else len(self.group.agents)
        for _ in range(settings.epochs):
            for batch in minibatches(
                samples, useful, settings.chunk, width, settings.minibatch_size, self._random
            ):
                optimiser.zero_grad()
                self._loss({name: self.model.actor.tensor(part) for name, part in batch.items()}).backward()
                norm = torch.nn.utils.clip_grad_norm_(
                    self.model.parameters(), settings.grad_clip, foreach=True
                )
                if not norm.isfinite():
                    raise StateError(
                        "training diverged: lower learner.lr, or look for huge rewards or inputs"
                    )
                optimiser.step()

    def _add_targets(self, samples: dict[str, Array]) -> None:
        settings, counted = self.settings, samples["counted"]
        steps = {name: samples.pop(name) for name in _ONLY_FOR_ADVANTAGES}
        advantage = advantages(**steps, gamma=settings.gamma, lam=settings.gae_lambda)
        returns = advantage + steps["value"]
        if self._rescales:
            self.model.rescale(returns[counted])
        centre, spread = self.model.scale()
        samples["target"] = (returns - centre) / spread
        if self._counterfactuals:
            samples["cer_target"] = (samples["cer_target"] - centre) / spread
        if settings.normalize_advantages:
            advantage -= advantage[counted].mean()
            spread = max(float(advantage[counted].std()), _SMALLEST_ADVANTAGE_SPREAD)
        samples["advantage"] = advantage / spread * samples.pop("discount", 1)

    def _loss(self, batch: dict[str, Tensor]) -> Tensor:
        settings = self.settings
        memory, starts = (batch["memory"][0], batch["starts"][..., 0]) if "memory" in batch else (None, None)
        logits, value, _ = self.model(batch["inputs"], memory, starts)
        log_prob, entropy = log_prob_and_entropy(
            logits, batch.get("mask"), batch["actions"], self.group.heads
        )
        log_ratio = log_prob - batch["log_prob"]
        ratio, advantage = log_ratio.exp(), batch["advantage"]
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantage)
        terms = torch.stack([-gain, (value - batch["target"]).square(), entropy]).flatten(1)
        weight = (batch["counted"] / batch["counted"].sum().clamp(min=1)).flatten()
        policy_loss, value_loss, mean_entropy = means = (terms * weight).sum(1)
        loss = policy_loss + settings.value_coef * value_loss - self._entropy_coef() * mean_entropy
        if settings.actor_weight_decay:
            loss = loss + settings.actor_weight_decay / 2 * self.model.policy_norm()
        if self._counterfactuals:
            loss = loss + settings.value_coef * self._counterfactuals.critic_loss(batch, memory, starts)
        with torch.no_grad():
            drift = torch.stack([ratio - 1 - log_ratio, (ratio - 1).abs() > settings.clip]).flatten(1)
            logged = [*means.tolist(), *(drift * weight).sum(1).tolist()]
        for name, mean in zip(
            ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction"), logged, strict=True
        ):
            self.log.add(name, mean)
        return loss

    def _entropy_coef(self) -> float:
        first, last = self.settings.entropy_coef, self.settings.final_entropy_coef
        return first if last is None else first + (last - first) * self.progress

    def _scheduled_optimiser(self) -> torch.optim.Optimizer:
        settings, networks = self.settings, filter(None, (self.model.actor, self.model.critic))
        if self._optimiser is None:
            # Made late, because a first optimiser takes seconds to import and loading a policy needs none.
            groups = [{"params": network.parameters()} for network in networks]
            self._optimiser = torch.optim.Adam(groups, eps=1e-5, fused=True)
        rates = (settings.lr, settings.critic_lr or settings.lr)
        for group, rate in zip(self._optimiser.param_groups, rates, strict=False):
            group["lr"] = rate * settings.rate_share(self.progress)
        return self._optimiser

    def alter_starts(self, starts: Array) -> Array | None:
        return self._counterfactuals.alter_starts(starts) if self._counterfactuals else None

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        settings, agents = self.settings, len(self.group.agents)
        samples = self.task.batch.num_envs * settings.n_steps * agents
        yield "share", agents == 1, "the group has one agent"
        yield "conv", not self.inputs.layout.maps, "the observation holds no map"
        yield "cer cer_starts", not has_stages(self), NO_OBJECTIVE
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
        if self._optimiser is not None:
            return []
        rollout = self.task.batch.num_envs * self.settings.n_steps
        if self.steps_done >= rollout:
            return never_updated(NO_SAMPLES)
        return never_updated(
            f"one rollout takes num_envs * n_steps = {rollout:,} steps, and the run had {self.steps_done:,}"
        )

    def actor(self, num_envs: int, seed: int) -> Actor:
        return PpoActor(self.model.actor, self.inputs, self.group, num_envs, seed, self.settings.greedy_eval)

    def weights(self) -> dict[str, Array]:
        return weights_of(self.model)

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        load_weights_into(self.model, weights)

    def state_dict(self) -> Tree:
        return {
            "weights": self.weights(),
            "optimiser": None if self._optimiser is None else optimiser_state(self._optimiser),
            "rollout": self._rollout.state_dict(),
            "memory": None if self._memory is None else self._memory.cpu().numpy().copy(),
            "discount": self._discount.copy(),
            "actions": self._sampler.rng.copy(),
            "random": to_tree(self._random.bit_generator.state),
        }

    def load_state_dict(self, state: Tree) -> None:
        self.load_weights(state["weights"])
        self._optimiser = None
        if state["optimiser"] is not None:
            load_optimiser_state(self._scheduled_optimiser(), state["optimiser"])
        self._rollout.load_state_dict(state["rollout"])
        self._memory = None if state["memory"] is None else self.model.actor.tensor(state["memory"].copy())
        self._discount = state["discount"].copy()
        self._sampler.rng[:] = state["actions"]
        self._random.bit_generator.state = from_tree(state["random"])
