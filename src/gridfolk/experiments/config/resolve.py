"""An experiment that has been checked, with every default worked out."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gridfolk._base.errors import InputError, UnknownKeyError, UnknownNameError
from gridfolk._base.settings import Settings, section
from gridfolk._base.trees import Tree
from gridfolk._base.yaml import plain_scalar
from gridfolk.assembly import STEPS_WORTH_COMPILING, Batch, canonical_id, describe_settings, world_class
from gridfolk.engine import WorldSpec, check_batch_memory
from gridfolk.experiments.config.failures import blaming_plugins
from gridfolk.experiments.config.inputs import INPUTS, POLICY_NAME, RunInputs, require_trust
from gridfolk.experiments.config.learner_defaults import settle_learner
from gridfolk.experiments.config.overrides import find_key
from gridfolk.experiments.config.raw import RawConfig, with_arrays
from gridfolk.experiments.config.schema import (
    ADDED_KEYS,
    CONFIG_FORMAT,
    DEFAULT_SNAPSHOTS,
    ENDLESS_EPISODE_STEPS,
    ExperimentConfig,
)
from gridfolk.experiments.config.seats import COPIES, CURRENT, PAST, RANDOM, Pool, read_pools, stored_pools
from gridfolk.learners import Assignment, Learner, NeuralSettings, assign_learners, resolved_section
from gridfolk.rewards import REWARDS, RewardSettings, unread_arguments, without_typos

_EPISODES_PER_WORLD = 8
_FEWEST_DEFAULT_ENVS = 8
_FEWEST_THREADED_WORLDS = 2048
"""Fewer are stepped before a thread has woken, so a native network keeps the threads to itself."""
_Section = TypeVar("_Section", bound=Settings)


@dataclass(frozen=True)
class Experiment:
    config: ExperimentConfig
    """With full paths in `options` and `init_from`; `stored_config` has those of the run folder."""
    assignments: tuple[Assignment, ...]
    spec: WorldSpec
    files: dict[str, Path]
    """The plug-ins and inputs to copy, by their names in the run folder."""
    raw: RawConfig
    world_settings: dict[str, str]
    """Every option of the world as text, defaults included."""
    notes: tuple[str, ...] = ()
    """What looked like a mistake in the experiment."""
    carried: Tree = None
    """What training's worlds had carried across episodes. Every batch of this plan starts from it."""
    pools: tuple[Pool, ...] = ()

    @property
    def needs_state(self) -> bool:
        return any(
            assignment.learner_class.needs_state(assignment.settings) for assignment in self.assignments
        )

    @property
    def learning_groups(self) -> list[str]:
        """The groups whose learners play and learn."""
        learning = (made for made in self.assignments if made.name != "random" and made.seats != ())
        return [group for made in learning for group in made.groups]

    @property
    def schedule(self) -> int:
        """In the unit of the budget."""
        return self.config.schedule or self.config.budget

    @property
    def schedule_steps(self) -> int:
        """The length of learners' schedules. A budget of episodes counts each at its longest."""
        return _schedule_steps(self.config, self.spec)

    @property
    def evaluation_limit(self) -> int:
        """The steps after which an evaluation episode is cut off."""
        return self.config.evaluation.max_steps or self.spec.horizon or ENDLESS_EPISODE_STEPS

    def make_batch(self, num_envs: int, seed: int, *, shaped: bool = True, **flags: bool) -> Batch:
        """This experiment's worlds. Without `shaped` they leave out the shaping terms."""
        native = any(getattr(each.settings, "backend", None) == "native" for each in self.assignments)
        networks_alone = native and num_envs < _FEWEST_THREADED_WORLDS
        config = self.config.model_copy(update={"threads": 1}) if networks_alone else self.config
        with warnings.catch_warnings():
            if not shaped:
                # Resolving the experiment has shown them, and each evaluation would show them again.
                warnings.simplefilter("ignore", UserWarning)
            batch = _make_batch(config, num_envs, seed, shaped, **flags)
        batch.load_carried_state(self.carried)
        return batch

    def make_learners(self, batch: Batch, on_cpu: bool = False) -> list[Learner]:
        """New learners, one for each assignment."""
        chosen = [on_device(assignment, "cpu") if on_cpu else assignment for assignment in self.assignments]
        with self.raw.locating(), section("learner"):
            config = self.config
            return [each.build(batch, self.schedule_steps, config.seed, config.threads) for each in chosen]

    def stored_config(self) -> dict[str, Any]:
        """What `config.yaml` holds."""
        names = {
            str(path): name
            for name, path in self.files.items()
            if name.startswith(f"{INPUTS}/") and not name.startswith(f"{COPIES}/")
        }
        folders = {str(Path(path).parent): name.rpartition("/")[0] for path, name in names.items()}
        values = self.config.plain()
        values["options"] = _renamed(values["options"], names)
        if "learner" in values:
            values["learner"] = _renamed(values["learner"], folders)
        return values

    @contextmanager
    def running(self) -> Iterator[None]:
        """For all that runs the experiment's code: its threads, and one message if a plug-in fails."""
        with self.threads(), blaming_plugins(self.files.values()):
            yield

    @contextmanager
    def threads(self) -> Iterator[None]:
        """Give PyTorch the experiment's thread count, if a learner has loaded it."""
        torch = sys.modules.get("torch")
        if torch is None:
            yield
            return
        usual = torch.get_num_threads()
        torch.set_num_threads(self.config.threads)
        try:
            yield
        finally:
            torch.set_num_threads(usual)


def resolve_experiment(
    raw: RawConfig,
    trust_plugins: bool = False,
    earlier: Mapping[str, Any] | None = None,
    folder: Path | None = None,
) -> Experiment:
    """Run the experiment's plug-ins and check all of it.

    `earlier` is the config of a run to go on with, and `folder` is where that run is.
    """
    require_trust(raw, trust_plugins)
    inputs = RunInputs(raw.folder)
    stored = earlier or (raw.data if raw.get("format") else None)
    with raw.locating(), blaming_plugins(inputs.files.values()):
        plugins = inputs.load_code(raw)
        config = _as_stored(_parsed(raw), stored, ADDED_KEYS)
        with section("world"):
            world_class(config.world)
        with section("options"):
            options = inputs.with_found_files(config.options)
        rewards, typos = _as_registered(config.rewards, inputs)
        for typo in typos:
            warnings.warn(str(raw.located(typo)), stacklevel=1)
        resolved = {
            "format": CONFIG_FORMAT,
            "world": canonical_id(config.world),
            "plugins": plugins,
            "options": options,
            "rewards": rewards,
            config.unit: config.budget,
            "schedule": config.schedule or (earlier or {}).get("schedule") or config.budget,
        }
        config = config.model_copy(update=resolved)
        with _make_batch(config, 1, config.seed) as trial:
            with section("policies"):
                copies = raw.folder if raw.get("format") else folder
                pools = read_pools(config.policies or {}, trial.spec, inputs, trust_plugins, copies)
            assignments = _assign(config, trial, inputs, pools)
            unused = list(_unused_beside(pools, config, assignments, trial.spec))
            for note in unused:
                warnings.warn(str(raw.located(note)), stacklevel=1)
            config = _with_pools(config, pools)
            assignments = tuple(settle_learner(assignment, stored, trial) for assignment in assignments)
            config = _filled(config, assignments, trial.spec)
            with section("num_envs"):
                check_batch_memory((trial.arrays[name] for name in trial.arrays), config.num_envs or 1)
    config = config.model_copy(update={"options": _as_understood(options, trial.world.options)})
    described = describe_settings(trial.world, Settings(), None)
    notes = tuple(map(str, (*typos, *unused)))
    return Experiment(config, assignments, trial.spec, inputs.files, raw, described, notes, pools=pools)


def _parsed(raw: RawConfig) -> ExperimentConfig:
    try:
        return ExperimentConfig.parse(raw.data)
    except UnknownKeyError as error:
        if len(error.key) == 1:
            key = error.key[0]
            error.cause += f". A learner's setting is learner.{key}, and a world's is options.{key}"
        raise


def _with_pools(config: ExperimentConfig, pools: tuple[Pool, ...]) -> ExperimentConfig:
    snapshots = DEFAULT_SNAPSHOTS if any(pool.has(PAST) for pool in pools) else None
    return config.model_copy(
        update={
            "policies": stored_pools(pools),
            "keep_policies": snapshots and (config.keep_policies or snapshots),
        }
    )


def _unused_beside(
    pools: tuple[Pool, ...], config: ExperimentConfig, assignments: tuple[Assignment, ...], spec: WorldSpec
) -> Iterator[InputError]:
    if config.keep_policies and not any(pool.has(PAST) for pool in pools):
        yield InputError("has no effect, as no pool holds past", ["keep_policies"])
    if config.learner not in (None, RANDOM) and not assignments:
        yield InputError("has no effect, as policies fills every seat", ["learner"])
    elif isinstance(config.learner, dict):
        used = {name for assignment in assignments for name in (*assignment.groups, *assignment.keys)}
        for name in dict.fromkeys((*(group.name for group in spec.groups), *spec.agents)):
            if name not in used and config.learner.get(find_key(config.learner, name)):
                yield InputError("has no effect, as policies fills that seat", ["learner", name])


def _as_stored(settings: _Section, stored: Mapping[str, Any] | None, added: Mapping[str, Any]) -> _Section:
    """A key that nobody has set keeps an older run's behaviour, also once an extension has stored it."""
    if stored is None:
        return settings
    kept = {key: value for key, value in added.items() if stored.get(key, value) == value}
    return settings.model_copy(update={key: kept[key] for key in kept.keys() - settings.model_fields_set})


def _as_registered(rewards: RewardSettings, inputs: RunInputs) -> tuple[RewardSettings, list[InputError]]:
    """The terms under their registered names, and the keys that look misspelt or unread."""
    terms, typos, code = [], [], [path for path in inputs.files.values() if path.suffix == ".py"]
    for index, entry in enumerate(rewards.shaping):
        with section("rewards", "shaping", index):
            term, found = without_typos(entry)
        found = found or unread_arguments(term, code)
        typos += [typo.under("rewards", "shaping", index) for typo in found]
        terms.append(term.model_copy(update={"name": REWARDS.spelling(term.name)}))
    return rewards.model_copy(update={"shaping": terms}), typos


def _as_understood(written: dict[str, Any], parsed: Any) -> dict[str, Any]:
    """Options in one spelling, so that `Size: "3"` and `size: 3` are seen to be the same run."""
    fields = {name.lower(): (name, value) for name, value in parsed} if isinstance(parsed, Settings) else {}
    options = {}
    for key, value in written.items():
        name, understood = fields.get(key.lower(), (key, value))
        spelled = plain_scalar(value.strip().lower()) if isinstance(value, str) else value
        same = isinstance(understood, int | float | str) and understood == spelled
        options[name] = understood if same else value
    return options


def _make_batch(
    config: ExperimentConfig, num_envs: int, seed: int, shaped: bool = True, **flags: bool
) -> Batch:
    rewards = config.rewards if shaped else config.rewards.model_copy(update={"shaping": []})
    arguments = {"rewards": rewards, "objective": config.objective, **flags, **with_arrays(config.options)}
    arguments["compile_plugins"] = config.compile_plugins
    try:
        return Batch(config.world, num_envs, seed, config.threads, **arguments)
    except InputError as error:
        if error.key and error.key[0] in ("rewards", "objective"):
            raise
        in_options = error.key or (config.options and not isinstance(error, UnknownNameError))
        raise error.under("options" if in_options else "world") from None


def _assign(
    config: ExperimentConfig, batch: Batch, inputs: RunInputs, pools: tuple[Pool, ...]
) -> tuple[Assignment, ...]:
    fixed = {agent for pool in pools if not pool.has(CURRENT) for agent in pool.agents}
    watched = {agent for pool in pools if pool.has(PAST) for agent in pool.agents}
    with section("learner"):
        assignments = assign_learners(config.learner, batch.world, config.world, fixed, watched)
        if not fixed:
            _require_name_used(config.learner, assignments)
        assignments = [_with_found_start(assignment, inputs) for assignment in assignments]
    if config.device is not None:
        device = NeuralSettings.parse({"device": config.device}).device
        assignments = [
            assignment if "device" in assignment.settings.model_fields_set else on_device(assignment, device)
            for assignment in assignments
        ]
    return tuple(assignments)


def _require_name_used(learner: Any, assignments: list[Assignment]) -> None:
    name = learner.get(find_key(learner, "name")) if isinstance(learner, dict) else None
    if name and all(assignment.name.lower() != str(name).lower() for assignment in assignments):
        raise InputError("applies to no group, as each names a learner of its own", ["name"])
    if name and any(assignment.name.lower() != str(name).lower() for assignment in assignments):
        groups = [group for assignment in assignments for group in assignment.keys]
        sections = [learner.get(find_key(learner, group)) for group in groups]
        if all(isinstance(part, str) or find_key(part or {}, "name") for part in sections):
            warnings.warn("learner.name has no effect, as each group names its learner", stacklevel=1)


def on_device(assignment: Assignment, device: str) -> Assignment:
    if "device" not in type(assignment.settings).model_fields:
        return assignment
    return assignment._replace(settings=assignment.settings.model_copy(update={"device": device}))


def _with_found_start(assignment: Assignment, inputs: RunInputs) -> Assignment:
    if assignment.settings.init_from is None:
        return assignment
    with section("init_from"):
        folder = inputs.find(assignment.settings.init_from)
    name = f"{INPUTS}/{folder.name}/{POLICY_NAME}"
    if inputs.files.get(name, folder / POLICY_NAME) != folder / POLICY_NAME:
        name = f"{INPUTS}/{folder.name}_{len(inputs.files)}/{POLICY_NAME}"
    inputs.add(name, folder / POLICY_NAME)
    return assignment._replace(settings=assignment.settings.model_copy(update={"init_from": str(folder)}))


def _filled(
    config: ExperimentConfig, assignments: tuple[Assignment, ...], spec: WorldSpec
) -> ExperimentConfig:
    """Defaults follow the schedule, not the budget, so that extending a run changes none of them."""
    steps, horizon = _schedule_steps(config, spec), spec.horizon or ENDLESS_EPISODE_STEPS
    preferred = min(
        (assignment.learner_class.preferred_envs(assignment.settings) for assignment in assignments),
        default=Learner.preferred_envs(None),
    )
    affordable = 2 ** max(0, (steps // (horizon * _EPISODES_PER_WORLD)).bit_length() - 1)
    fewest = _FEWEST_DEFAULT_ENVS if config.episodes is None else 1
    update = {
        "learner": resolved_section(assignments),
        "device": None,
        "compile_plugins": steps >= STEPS_WORTH_COMPILING
        if config.compile_plugins == "auto"
        else config.compile_plugins,
        "num_envs": config.num_envs or min(preferred, max(fewest, affordable)),
        "evaluation": config.evaluation.filled(steps, horizon),
    }
    return config.model_copy(update=update)


def _schedule_steps(config: ExperimentConfig, spec: WorldSpec) -> int:
    assert config.schedule is not None
    return config.schedule * (1 if config.episodes is None else spec.horizon or ENDLESS_EPISODE_STEPS)


def _renamed(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value
