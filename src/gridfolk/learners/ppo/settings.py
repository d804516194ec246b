"""The settings of PPO and of its presets."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import Field, model_validator

from gridfolk._base.errors import InputError
from gridfolk.learners.settings import Count, NeuralSettings, Positive, RolloutSettings, Share, Weight


class PpoSettings(RolloutSettings):
    aliases: ClassVar[Mapping[str, str]] = {
        **NeuralSettings.aliases,
        "actor_learning_rate": "lr",
        "critic_learning_rate": "critic_lr",
        "value_loss_coef": "value_coef",
    }

    lr: Positive = Field(3e-3, description="Adam's learning rate.")
    critic_lr: Positive | None = Field(None, description="A separate critic's learning rate, if it differs.")
    gae_lambda: Share = Field(0.9, description="How far advantages look ahead.")
    clip: Positive = Field(0.2, description="How far the probability ratio may leave 1.")
    entropy_coef: Weight = Field(0.01, description="The weight of the entropy bonus.")
    final_entropy_coef: Weight | None = Field(None, description="The weight that it moves to, linearly.")
    value_coef: Weight = Field(0.25, description="The weight of the critic's loss.")
    shared_trunk: bool = Field(True, description="Actor and critic share all layers but the last.")
    normalize_advantages: bool = Field(True, description="Standardise advantages over each rollout.")
    normalize_returns: bool | None = Field(
        None, description="Standardise the critic's targets. On unless an objective alone pays."
    )
    return_norm_decay: Share = Field(0.95, description="How much of the returns' moments an update keeps.")
    popart: bool = Field(False, description="Keep the critic's predictions as they are when those move.")
    actor_weight_decay: Weight = Field(0.0, description="An L2 penalty on the policy's last layer.")
    discount_actor: bool = Field(False, description="Weight the actor's loss at step t by gamma^t.")
    greedy_eval: bool = Field(False, description="Evaluate the likeliest action, not a sampled one.")
    cer: bool = Field(False, description="Counterfactual starts and critic replay. Needs an objective.")
    cer_starts: Share = Field(0.25, description="The share of episodes with a counterfactual start.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.critic_lr is not None and self.shared_trunk:
            raise InputError("needs a separate critic; set shared_trunk: false", ["critic_lr"])
        if self.return_norm_decay == 1:
            raise InputError("must be below 1", ["return_norm_decay"])
        for name, off in (("popart", "false"), ("actor_weight_decay", "0")):
            if self.network is not None and getattr(self, name):
                raise InputError(f"needs the built-in last layer; with network, set {name}: {off}", [name])
        return self


class MappoSettings(PpoSettings):
    shared_trunk: bool = Field(False, description="Always false, since actors must not see the state.")

    @model_validator(mode="after")
    def _separate(self) -> Self:
        if self.shared_trunk:
            raise InputError("must be false: mappo's actors must not see the state", ["shared_trunk"])
        return self


class A2cSettings(PpoSettings):
    """One gradient step on each short rollout. The ratio is then 1, leaving the plain policy gradient."""

    lr: Positive = 1e-3
    n_steps: Count = 5
    epochs: Count = 1
    minibatch_size: Count = 2**31
    gae_lambda: Share = 1.0
    value_coef: Weight = 0.5
    grad_clip: Positive = 5.0
    shared_trunk: bool = False
    normalize_advantages: bool = False
    return_norm_decay: Share = 0.999
    popart: bool = True
    num_workers: Count | None = Field(None, description="The number of worlds, for runs that name none.")


class A3cSettings(A2cSettings):
    shared_trunk: bool = True


class ActorCriticSettings(A3cSettings):
    n_steps: Count = 1
    discount_actor: bool = True
