"""The settings of the Q-learners."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Real, Whole, as_real
from gridfolk.learners.settings import (
    Count,
    LearnerSettings,
    NeuralSettings,
    Positive,
    RolloutSettings,
    Share,
    Weight,
)

Rate = Annotated[Real, Field(gt=0, le=1)]


def _as_temperature(value: Any) -> Any:
    if value == math.inf or str(value).lower() in ("inf", ".inf", "infinity"):
        return "inf"
    if value is not None and (value := as_real(value)) <= 0:
        raise InputError(f"must be above 0, or inf, not {value:g}")
    return value


class QSettings(LearnerSettings):
    epsilon: Share = Field(1.0, description="An agent's chance of a random legal action, at the start.")
    min_epsilon: Share = Field(0.05, description="What that chance falls to.")
    epsilon_share: Rate = Field(0.5, description="The share of the run over which it falls, linearly.")
    epsilon_decay: Rate | None = Field(None, description="Multiply it by this after each episode instead.")
    eval_epsilon: Share = Field(
        0.0, description="That chance outside training, where it frees agents that walk in circles."
    )
    averaging: Share = Field(
        0.0, description="Outside training, play a copy that moves this share of the way at each update."
    )
    cer: bool = Field(False, description="Also learn each step from the monitor's other undecided states.")


def keys_of_form(form: type[QSettings]) -> str:
    """The settings that only a table, or only a network, reads."""
    return " ".join(form.model_fields.keys() - QSettings.model_fields.keys())


class TabularSettings(QSettings):
    alpha: Rate = Field(0.1, description="The learning rate.")
    alpha_power: Rate | None = Field(None, description="Use `visits^-alpha_power` as the learning rate.")
    capacity: Annotated[Whole, Field(ge=1, le=2**30)] | None = Field(
        None, description="The most keys that the table may hold. By default, what the memory limit allows."
    )


class MixedSettings(TabularSettings):
    predator_algo: Literal["iql", "cql"] = Field("cql", description="The learner of the first group.")
    prey_algo: Literal["iql", "cql"] = Field("iql", description="The learner of the other.")


class NeuralQSettings(QSettings, NeuralSettings):
    lr: Positive = Field(1e-3, description="Adam's learning rate.")
    grad_clip: Positive = Field(10.0, description="The largest gradient norm.")
    weight_decay: Weight = Field(0.0, description="AdamW's decay, against overfitting a short run.")


class TraceSettings(NeuralQSettings, RolloutSettings):
    """For learning without a replay."""

    epochs: Count = Field(1, description="Passes over each rollout.")
    minibatch_size: Count = Field(1024, description="Agent steps in one gradient step.")
    q_lambda: Share = Field(0.8, description="How far targets look ahead along what was played.")
    reward_multiplier: Positive = Field(
        1.0, description="Learn values this many times as large, if small ones drown in the updates' noise."
    )


class GapSettings(TraceSettings):
    action_gap: Annotated[Real, Field(ge=0, lt=1)] = Field(
        0.0, description="Advantage learning: worse actions look 1 / (1 - this) times as much worse."
    )


class PqnSettings(GapSettings):
    lr: Positive = Field(2e-3, description="Adam's learning rate.")
    epsilon_share: Rate = Field(0.2, description="The share of the run over which it falls, linearly.")
    dueling: bool = Field(True, description="Learn a state value and advantages, and add them.")


class ReplaySettings(NeuralQSettings):
    batch_size: Annotated[Whole, Field(ge=1, le=2**16)] = Field(256, description="Joint steps in an update.")
    replay_ratio: Annotated[Real, Field(gt=0, le=2**16)] = Field(
        8.0, description="Steps trained on for each step played."
    )
    buffer_size: Count | None = Field(
        None, description="Joint steps kept. By default 100,000, or as many as fit in 1 GiB."
    )
    min_replay_size: Count | None = Field(
        None, description="Steps played before the first update. By default 5,000, or a tenth of the run."
    )
    target_update_interval: Count | None = Field(
        None, description="Updates between copies to the target network. By default 200; fewer in short runs."
    )
    double_dqn: bool = Field(True, description="Choose the next action online; value it with the target.")
    sequence_length: Annotated[Whole, Field(ge=1, le=1024)] = Field(
        16, description="With a GRU: the steps of a replayed sequence."
    )
    burn_in: Annotated[Whole, Field(ge=0, le=1024)] = Field(
        8, description="With a GRU: the steps before those, which only warm up its memory."
    )

    @property
    def uses_replay(self) -> bool:
        return True


REPLAY_KEYS = " ".join(ReplaySettings.model_fields.keys() - NeuralQSettings.model_fields.keys())
TRACE_KEYS = " ".join(GapSettings.model_fields.keys() - NeuralQSettings.model_fields.keys())


class EitherSettings(TraceSettings, ReplaySettings):
    """For a learner that may keep a replay. Without one, `lr` and `epsilon_share` default to `pqn`'s."""

    replay: bool | None = Field(
        None, description="Keep a replay buffer and a target network. By default, if you set either's keys."
    )

    @property
    def uses_replay(self) -> bool:
        return bool(self.replay)


class DqnSettings(ReplaySettings):
    dueling: bool = Field(True, description="Learn a state value and advantages, and add them.")


class VdnSettings(EitherSettings, GapSettings, DqnSettings):
    pass


class QmixSettings(VdnSettings):
    mixer_width: Annotated[Whole, Field(ge=1, le=1024)] = Field(32, description="The mixer's hidden units.")
    hyper_width: Annotated[Whole, Field(ge=1, le=1024)] = Field(
        64, description="The hidden units of the networks that give the mixer's weights."
    )


class TwoFormSettings(TabularSettings, EitherSettings):
    """For a learner of joint-action values, which may keep them in a table or in a network."""

    tabular: bool | None = Field(
        None, description="A table, not a network. By default, where there are at most 100,000 states."
    )
    pairwise: bool | None = Field(
        None, description="Sum terms of two agents each. By default, above 512 joint actions."
    )


class Pr2Settings(TwoFormSettings):
    tau: Annotated[float | Literal["inf"] | None, BeforeValidator(_as_temperature)] = Field(
        None,
        description="The smaller, the more partners of the same group are expected to help; `inf` only "
        "counts what they did. By default 0.05 of the range of the returns so far.",
    )
