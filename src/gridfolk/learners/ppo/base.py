"""What PPO plays with: its inputs, its model, and the scale of its critic. `learner` adds the updates."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import Actions, Actor, Explanation, Learner, Task, check_compatible
from gridfolk.learners.inputs import CriticEncoder, Encoder, Fields
from gridfolk.learners.models.backends import backend_notes, group_encoder, make_model, settle_network
from gridfolk.learners.models.contract import Adam, NetworkSpec
from gridfolk.learners.ppo.settings import PpoSettings
from gridfolk.learners.rollout import Rollout
from gridfolk.learners.sampling import Sampler, probabilities

_POLICY_GAIN = 0.01
_SMALLEST_STD = 0.01


class Outputs(NamedTuple):
    logits: Array
    value: Array
    """As a return."""
    memory: Array | None


class PpoBase(Learner):
    """The `actor` network gives the logits. The value is its last output, or that of a separate `critic`."""

    Settings: ClassVar[type[PpoSettings]] = PpoSettings
    settings: PpoSettings

    def __init__(self, task: Task, settings: PpoSettings) -> None:
        super().__init__(task, settings := self.settled(task, settings))
        self.execution = "greedy" if settings.greedy_eval else "sampled"
        self.group, self.is_native = task.group, settings.backend == "native"
        self.inputs = group_encoder(task, settings, CriticEncoder if self.needs_state(settings) else Encoder)
        self.actor_inputs = group_encoder(task, settings)
        choices, decay = sum(self.group.heads), settings.actor_weight_decay
        gains = (_POLICY_GAIN,) * choices + (1.0,) * settings.shared_trunk
        seed, copies = task.seed_for("weights"), 1 if settings.share else len(self.group.agents)
        actor = NetworkSpec(self.actor_inputs, gains, settings.hidden_layers, seed, settings.lr, copies)
        specs = {"actor": actor._replace(output_decay=(decay,) * choices if decay else ())}
        if not settings.shared_trunk:
            rate = settings.critic_lr or settings.lr
            specs["critic"] = actor._replace(inputs=self.inputs, gains=(1.0,), seed=seed + 1, lr=rate)
        self.model, self.networks = make_model(self, specs, Adam(epsilon=1e-5)), tuple(specs)
        self._moments = np.zeros(3)
        """The decayed sums of 1, of mean returns and of mean squared returns."""
        self.notes += backend_notes(self)

    @classmethod
    def settled(cls, task: Task, settings: PpoSettings) -> PpoSettings:
        return settle_network(task, settings)

    def predict(
        self,
        fields: Fields,
        memory: Array | None,
        wanted: Array | None = None,
        into: Rollout | None = None,
        version: str = "",
    ) -> Outputs:
        """As `Model.predict`."""
        outputs, memory = self.model.predict(
            self.inputs.sources(fields), self.networks, memory, wanted, into, version
        )
        mean, std = self.scale()
        return Outputs(outputs["actor"], outputs[self.networks[-1]][..., -1] * std + mean, memory)

    def scale(self) -> tuple[float, float]:
        """The mean and spread that turn the critic's output into a return."""
        weight, total, squares = self._moments.tolist()
        if not weight:
            return 0.0, 1.0
        mean = total / weight
        return mean, max(max(squares / weight - mean**2, 0.0) ** 0.5, _SMALLEST_STD)

    def rescale(self, returns: Array) -> None:
        """Follow the returns' moments. PopArt (van Hasselt et al. 2016) undoes that in the last layer."""
        # An untrained critic's predictions are not worth keeping.
        preserve = self.settings.popart and bool(self._moments[0])
        old_mean, old_std = self.scale()
        moments = [1.0, np.mean(returns, dtype=np.float64), np.mean(np.square(returns, dtype=np.float64))]
        self.model.blend(self._moments, np.array(moments), 1 - self.settings.return_norm_decay)
        mean, std = self.scale()
        for weight, bias in self.model.output_layers(self.networks[-1]) if preserve else ():
            weight[-1] *= old_std / std
            bias[-1] = (old_std * bias[-1] + old_mean - mean) / std

    def actor(self, num_envs: int, seed: int) -> Actor:
        return PpoActor(self, num_envs, seed)

    def explain(self, percept: Percept, starts: Array, actor: Actor | None = None) -> Explanation:
        memory = (actor if isinstance(actor, PpoActor) else PpoActor(self, len(starts), 0)).memory_at(starts)
        # An actor keeps no memory for a separate critic, and needs no global state.
        blind = self.needs_state(self.settings) and percept.state is None
        if len(self.networks) > 1 and (blind or memory is not None):
            logits, told = self.logits(percept, memory)[0], {}
        else:
            logits, value, _ = self.predict(self.inputs.fields(percept), memory)
            told = {"value": value}
        mask = percept.action_mask[self.group.name]
        return {
            self.group.name: {
                "probabilities": probabilities(logits[..., : mask.shape[-1]], mask, self.group.heads)
            }
            | told
        }

    def logits(
        self, percept: Percept, memory: Array | None, wanted: Array | None = None
    ) -> tuple[Array, Array | None]:
        sources = self.actor_inputs.sources(self.actor_inputs.fields(percept))
        outputs, memory = self.model.predict(sources, ("actor",), memory, wanted)
        return outputs["actor"], memory

    def weights(self) -> dict[str, Array]:
        return {"moments": self._moments.copy()} | self.model.weights()

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        check_compatible(
            {"moments": self._moments}, {name: weights[name] for name in weights.keys() & {"moments"}}
        )
        self.model.load_weights({name: array for name, array in weights.items() if name != "moments"})
        self._moments[:] = weights["moments"]


class PpoActor:
    def __init__(self, learner: PpoBase, num_envs: int, seed: int) -> None:
        self._learner, group = learner, learner.group
        self._sampler = Sampler(group, num_envs, seed, portable=learner.is_native)
        self._memory = learner.model.blank_memory(("actor",), num_envs, len(group.agents))

    def __call__(self, percept: Percept, starts: Array) -> Actions:
        learner, sampler = self._learner, self._sampler
        mask = percept.action_mask[learner.group.name]
        wanted = sampler.has_choice(mask) if learner.group.masked and self._memory is None else None
        logits, self._memory = learner.logits(percept, self.memory_at(starts), wanted)
        greedy = learner.settings.greedy_eval
        return sampler.as_actions(sampler.best(logits, mask) if greedy else sampler.sample(logits, mask)[0])

    def memory_at(self, starts: Array) -> Array | None:
        return None if self._memory is None else self._memory * ~starts[:, None, None]

    def state_dict(self) -> Tree:
        return to_tree([self._sampler.rng, self._memory])

    def load_state_dict(self, state: Tree) -> None:
        self._sampler.rng, self._memory = from_tree(state)
