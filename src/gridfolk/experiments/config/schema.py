"""The keys of an experiment file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_THREADS
from gridfolk._base.settings import Real, Settings, Whole, is_blank
from gridfolk.objectives import ObjectiveSettings
from gridfolk.rewards import RewardSettings

CONFIG_FORMAT = 1
DEFAULT_STEPS = 2_000_000
DEFAULT_SNAPSHOTS = 20
MAX_EVALUATION_EPISODES = 1_000_000
MAX_TRAINING_ENVS = 2**18
"""A learner takes several times the memory of its worlds, so the limit on a batch alone is too loose."""
ENDLESS_EPISODE_STEPS = 10_000
"""What stands in for the step limit of a world that has none."""
ADDED_KEYS: dict[str, Any] = {
    "pictures": True,
    "compile_plugins": False,
    "policies": None,
    "keep_policies": None,
    "stages": None,
}
"""Keys that the first release lacked, with the value that keeps its behaviour. A `config.yaml` without
one means that value, whatever today's default is. List every new key here, or in `ADDED_LEARNER_KEYS`."""
ADDED_LEARNER_KEYS: dict[str, Any] = {
    "agent_index": True,
    "backend": "torch",
    "network": None,
    "one_hot_ids": False,
    "skip_forced_steps": False,
    "replay": True,
    "n_steps": 32,
    "epochs": 1,
    "minibatch_size": 1024,
    "q_lambda": 0.8,
    "reward_multiplier": 1.0,
    "eval_epsilon": 0.0,
    "action_gap": 0.0,
}
RETUNED_LEARNER_KEYS = (
    "hidden_layers",
    "lr",
    "n_steps",
    "minibatch_size",
    "gamma",
    "novelty",
    "replay_ratio",
    "epsilon_share",
    "min_epsilon",
    "entropy_coef",
    "final_entropy_coef",
    "epochs",
)
"""Those whose defaults have changed since the first release. Its runs keep the values that they stored."""

_BATCH_ARGUMENTS = ("rewards", "objective", "seed", "num_envs", "threads")
_FULL_EVALUATION_STEPS = 250_000


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Budget = Annotated[Whole, Field(ge=1, le=2**53)]
Episodes = Annotated[Whole, Field(ge=1, le=MAX_EVALUATION_EPISODES)]


class EvaluationSettings(Settings):
    episodes: Episodes | None = Field(
        None, description="Episodes for the last and for the best policy. 1,000, or fewer in a short run."
    )
    checkpoints: Annotated[Whole, Field(ge=0, le=1000)] | None = Field(
        None, description="Evenly spaced evaluations during training. 20, or fewer in a short run."
    )
    checkpoint_episodes: Episodes | None = Field(
        None, description="Episodes in each of those. A tenth of `episodes`, from 10 to 100."
    )
    max_steps: Budget | None = Field(
        None, description="Where an episode is cut off. The world's limit, or 10,000 if it has none."
    )

    def filled(self, steps: int, horizon: int) -> "EvaluationSettings":
        """Every default worked out, so that evaluating costs less than training for `steps` does."""
        allowance = min(steps, max(steps // 4, _FULL_EVALUATION_STEPS))
        episodes = self.episodes or min(1000, max(10, allowance // horizon))
        defaults = {
            "episodes": episodes,
            "checkpoints": min(20, max(2, steps // (100 * horizon))),
            "checkpoint_episodes": min(100, episodes, max(10, episodes // 10)),
        }
        return self.model_copy(update=defaults | self.model_dump(exclude_none=True))


class ExperimentConfig(Settings):
    """Parse it only once its plug-ins are loaded, as they may register the names that it uses."""

    format: Whole | None = Field(None, description="The version of a run folder's `config.yaml`.")
    world: str = Field(description="A world's id, or `module:Class`.")
    options: dict[str, Any] = Field(default_factory=dict, description="The world's options.")
    plugins: Annotated[list[str], BeforeValidator(as_list)] = Field(
        default_factory=list, description="Files beside this one, or modules, to run first."
    )
    rewards: RewardSettings = Field(
        default_factory=lambda: RewardSettings.parse({}), description="`base` and `shaping` terms."
    )
    objective: ObjectiveSettings | None = Field(None, description="A formula, or an objective's settings.")
    learner: Any = Field(
        None, description="A name, or settings for all, by group or by agent. `ippo` if none."
    )
    policies: dict[str, Any] | None = Field(
        None, description="Fixed players by agent or group: a name, a run folder, or a list to draw from."
    )
    keep_policies: Annotated[Whole, Field(ge=1, le=200)] | None = Field(
        None, description=f"Evenly spaced snapshots of the learners, for `past`. {DEFAULT_SNAPSHOTS} if none."
    )
    stages: dict[str, Any] | None = Field(
        None, description="A curriculum: named sets of dotted keys, which are trained one after another."
    )
    steps: Budget | None = Field(
        None,
        description=f"Environment steps, summed over the batch. {DEFAULT_STEPS:,} if there is no budget.",
    )
    episodes: Budget | None = Field(None, description="A budget of training episodes, in place of `steps`.")
    schedule: Budget | None = Field(
        None, description="The budget that schedules stretch over: the first that the run was given."
    )
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = Field(0, description="Fixes every random stream.")
    num_envs: Annotated[Whole, Field(ge=1, le=MAX_TRAINING_ENVS)] | None = Field(
        None, description="Worlds stepped together. By default, few enough that each plays many episodes."
    )
    threads: Annotated[Whole, Field(ge=1, le=MAX_THREADS)] = Field(
        1, description="For worlds and networks. Only PyTorch's results depend on the count."
    )
    compile_plugins: Literal["auto", True, False] = Field(
        "auto", description="Compile plain-Python plug-ins: `auto` (where it pays), `true` or `false`."
    )
    device: str | None = Field(None, description="The default for learners that have a `device`.")
    evaluation: EvaluationSettings = Field(
        default_factory=lambda: EvaluationSettings.parse({}), description="How the policy is measured."
    )
    checkpoint_seconds: Annotated[Real, Field(ge=0)] = Field(60.0, description="The time between saves.")
    tensorboard: bool = Field(False, description="Also write the metrics for TensorBoard.")
    pictures: bool = Field(True, description="Draw the learning curve and an episode when the run is done.")
    sweep: dict[str, Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]] = Field(
        default_factory=dict, description="Dotted keys and their values, for `gridfolk sweep`."
    )
    variants: dict[str, Annotated[dict[str, Any], BeforeValidator(lambda keys: keys or {})]] = Field(
        default_factory=dict, description="Named sets of dotted keys and values, for `gridfolk sweep`."
    )

    @property
    def unit(self) -> str:
        """What the budget counts."""
        return "steps" if self.episodes is None else "episodes"

    @property
    def budget(self) -> int:
        return self.episodes or self.steps or DEFAULT_STEPS

    def plain(self) -> dict[str, Any]:
        """What `config.yaml` holds: plain values that `parse` reads back as one run of this experiment."""
        values = self.model_dump(mode="json", exclude={"sweep", "variants"})
        values["objective"] = self.objective and self.objective.resolved()
        return {key: value for key, value in values.items() if value is not None}

    @model_validator(mode="before")
    @classmethod
    def _blank_is_default(cls, values: Any) -> Any:
        optional = cls.model_fields.keys() - {"world"}
        return {
            key: value for key, value in values.items() if not (key.lower() in optional and is_blank(value))
        }

    @field_validator("options")
    @classmethod
    def _only_the_worlds(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key in options:
            if key.lower() in _BATCH_ARGUMENTS:
                raise InputError("belongs at the top level of the experiment", [key])
            if key in ("auto_reset", "with_state", "with_metrics", "world_id", "self"):
                raise InputError("is not an option of the world", [key])
        return options

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.format not in (None, CONFIG_FORMAT):
            raise InputError(f"is {self.format}, and this gridfolk reads format {CONFIG_FORMAT}", ["format"])
        if self.steps is not None and self.episodes is not None:
            raise InputError("give steps or episodes, not both", ["episodes"])
        return self
