"""The settings that learners share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Real, Settings, Whole
from gridfolk.engine import cpu_has

DEFAULT_NOVELTY = 0.3
RECURRENT_CHUNK = 16
_FINAL_RATE = 0.05
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _as_novelty(value: Any) -> Any:
    switch = _SWITCH.get(str(value).lower())
    return value if switch is None else DEFAULT_NOVELTY * switch


Share = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0)]
Weight = Annotated[Real, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1, le=2**31)]


class LearnerSettings(Settings):
    """What every learner takes. Subclass it to add settings of your own."""

    aliases: ClassVar[Mapping[str, str]] = {}
    """Other spellings of keys."""

    gamma: Share = Field(0.99, description="The discount.")
    team_reward: bool | None = Field(
        None, description="Learn from the group's mean reward. On in cooperative worlds without an objective."
    )
    novelty: Annotated[Weight, BeforeValidator(_as_novelty)] = Field(
        0.0,
        description=f"The bonus for an agent's first sight of each own atom; true means {DEFAULT_NOVELTY}.",
    )
    init_from: str | None = Field(None, description="A run folder whose policy is the starting point.")

    @classmethod
    def parse(cls, values: object) -> Self:
        return super().parse(cls.unaliased(values) if isinstance(values, Mapping) else values)

    @classmethod
    def unaliased(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The same values under their settings' own names."""
        named: dict[str, Any] = {}
        for key, value in values.items():
            name = cls.aliases.get(str(key).lower(), str(key).lower())
            if name in named:
                raise InputError(f"is given twice, once as {key}", [name])
            named[name] = value
        return named


class NeuralSettings(LearnerSettings):
    aliases: ClassVar[Mapping[str, str]] = {"learning_rate": "lr"}

    lr: Positive = Field(3e-4, description="Adam's learning rate.")
    lr_decay: Share = Field(
        0.5, description="The last share of the run, in which the learning rate falls to a twentieth."
    )
    hidden_layers: tuple[Annotated[Whole, Field(ge=1, le=8192)], ...] = Field(
        (128, 128), min_length=1, max_length=16, description="The width of each layer."
    )
    share: bool = Field(
        True, description="One network for the group, told each agent's index; else one each."
    )
    agent_index: bool = Field(
        True, description="Tell a shared network that index. Without it, one policy fits any seat."
    )
    recurrent: bool = Field(False, description="Put a GRU after the first layer.")
    conv: bool | None = Field(None, description="Encode maps with convolutions. By default, only pixels.")
    grad_clip: Positive = Field(0.5, description="The largest gradient norm.")
    one_hot_ids: bool = Field(True, description="Give each id in a plane of ids its own input.")
    network: str | None = Field(
        None, description="`module:Class` of a PyTorch module, in place of the layers."
    )
    backend: Literal["auto", "native", "torch"] = Field(
        "auto", description="What runs the network. `auto` takes `native` wherever it can."
    )
    device: str = Field("cpu", description="`cpu`, `cuda` or `cuda:N`.")
    precision: Literal["float32", "bfloat16", "auto"] = Field(
        "float32",
        description="Of matrix multiplications. `auto` takes bfloat16 on PyTorch, if the CPU has it.",
    )

    @property
    def uses_replay(self) -> bool:
        return False

    def with_precision(self, on_torch: bool = True) -> Self:
        """With `auto` worked out, so that a run's config.yaml records what was used."""
        if self.precision != "auto":
            return self
        halved = on_torch and cpu_has("avx512bf16")
        return self.model_copy(update={"precision": "bfloat16" if halved else "float32"})

    def rate_share(self, progress: float) -> float:
        """How much of a learning rate is left when this share of the run is done."""
        return max(min(1.0, (1 - progress) / self.lr_decay), _FINAL_RATE) if self.lr_decay else 1.0

    @model_validator(mode="after")
    def _one_kind_of_network(self) -> Self:
        if self.network is not None and self.recurrent:
            raise InputError("cannot be given with network, whose module keeps no memory", ["recurrent"])
        return self

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        kind, colon, index = device.lower().partition(":")
        if not ((kind, colon) == ("cpu", "") or (kind == "cuda" and (not colon or index.isdecimal()))):
            raise InputError(f"must be cpu, cuda or cuda:N, not {device!r}")
        return device.lower()


class RolloutSettings(NeuralSettings):
    """For a learner that plays some steps of every world, learns from them, and throws them away."""

    n_steps: Count = Field(32, description="Steps of every world between updates.")
    epochs: Count = Field(2, description="Passes over each rollout.")
    minibatch_size: Count = Field(2048, description="Agent steps in one gradient step.")
    skip_forced_steps: bool = Field(
        True, description="Where only one action is legal, skip the network and credit the choice before."
    )

    @property
    def chunk(self) -> int:
        """The length of the sequences that an update shuffles."""
        return min(RECURRENT_CHUNK, self.n_steps) if self.recurrent else 1

    @model_validator(mode="after")
    def _whole_sequences(self) -> Self:
        if self.n_steps % self.chunk:
            raise InputError(f"must be a multiple of {RECURRENT_CHUNK} with a GRU", ["n_steps"])
        return self
