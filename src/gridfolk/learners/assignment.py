"""The registry of learners, and the `learner:` section that assigns them to groups."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import section
from gridfolk.assembly import Batch
from gridfolk.engine import World, WorldSpec
from gridfolk.learners.contract import Learner, Task
from gridfolk.learners.settings import LearnerSettings
from gridfolk.plugins import Registry, class_error

DEFAULT_LEARNER = "ippo"
_BUILT_IN = {
    "ippo": "ppo.learner:IppoLearner",
    "mappo": "ppo.variants:MappoLearner",
    "actor_critic": "ppo.variants:ActorCriticLearner",
    "a2c": "ppo.variants:A2cLearner",
    "a3c": "ppo.variants:A3cLearner",
    "iql": "q.tabular.iql:IqlLearner",
    "dqn": "q.neural.dqn:DqnLearner",
    "vdn": "q.neural.vdn:VdnLearner",
    "qmix": "q.neural.qmix:QmixLearner",
    "pr2": "q.pr2:Pr2Learner",
    "nash_q": "q.nash_q:NashQLearner",
    "cql": "q.tabular.cql:CqlLearner",
    "mixed": "q.tabular.cql:MixedLearner",
    "random": "random:RandomLearner",
}
LEARNERS: Registry[Learner] = Registry(
    "learner", Learner, {name: f"{__package__}.{target}" for name, target in _BUILT_IN.items()}
)


def register_learner(name: str, learner: type[Learner] | str) -> None:
    """Make a `Learner` subclass, or the `module:Class` of one, available as `learner: {name: ...}`."""
    LEARNERS.add(name, learner)


def list_learners() -> list[str]:
    return LEARNERS.names()


class Assignment(NamedTuple):
    """One learner to be made, and the groups that it will play."""

    name: str
    groups: tuple[str, ...]
    settings: LearnerSettings
    defaults: LearnerSettings | None = None
    """What the settings would be in this world if the user gave none."""
    notes: tuple[str, ...] = ()

    @property
    def learner_class(self) -> type[Learner]:
        return LEARNERS.get(self.name)

    def build(self, batch: Batch, steps: int, seed: int) -> Learner:
        task = Task(batch, tuple(batch.groups[name] for name in self.groups), steps, seed)
        learner = self.learner_class.create(task, self.settings)
        if not (isinstance(learner, Learner) and hasattr(learner, "steps_done")):
            raise class_error(
                self.learner_class, "must make a Learner that calls super().__init__(task, settings)"
            )
        learner.notes += [*self.notes, *self._notes_on_unused(learner)]
        return learner

    def _notes_on_unused(self, learner: Learner) -> list[str]:
        defaults = dict(self.defaults or self.settings.model_construct())
        changed = [key for key, value in self.settings if value != defaults.get(key)]
        reasons: dict[str, str] = {}
        for keys, unused, reason in learner.unused_settings():
            reasons = {key: reason for key in keys.split() if unused} | reasons
        return [f"{key} has no effect: {reasons[key]}" for key in changed if key in reasons]


def assign_learners(written: Any, world: World, world_id: str) -> list[Assignment]:
    """Read a `learner:` section: a name, settings for all groups, settings by group, or both.

    A group's own settings win over those for all, and both win over the world's defaults.
    """
    common, by_group = _split(written, world.spec)
    names = {group: _learner_name(group, group_section, common) for group, group_section in by_group.items()}
    accepted = {key for name in names.values() for key in _keys_of(name)}
    for key in common:
        if key not in accepted and key != "name":
            choices = (*sorted(accepted), "name", *by_group)
            raise InputError(
                f"unknown key for {' or '.join(sorted({*names.values()}))}; {suggest(key, choices)}", [key]
            )
    assignments: list[Assignment] = []
    for group, name in names.items():
        defaults, group_defaults = _split(world.learner_defaults(world_id, name), world.spec)
        layers = [defaults, group_defaults[group]]
        settings = _settings(name, group, by_group[group], [*layers, common])
        try:
            usual = _settings(name, group, {}, layers)
        except InputError:  # a user's learner may have a setting without a default
            usual = None
        _add(assignments, Assignment(name, (group,), settings, usual))
    for key in common:
        readers = [group for group, name in names.items() if key == "name" or key in _keys_of(name)]
        if all(_overrides(names[group], by_group[group], key, common[key]) for group in readers):
            note = f"the shared {key} has no effect: every group that takes it has its own"
            assignments = [
                made._replace(notes=(*made.notes, note)) if {*made.groups} & {*readers} else made
                for made in assignments
            ]
    return assignments


def _overrides(name: str, values: Mapping[str, Any], key: str, shared: Any) -> bool:
    settings = LEARNERS.get(name).Settings
    return bool(settings.unaliased(values).get(settings.aliases.get(key, key), shared) != shared)


def resolved_section(assignments: Sequence[Assignment]) -> dict[str, Any]:
    """A `learner:` section with every setting written out, which gives the same assignments again."""
    by_group = {
        group: {"name": assignment.name, **assignment.settings.model_dump(mode="json")}
        for assignment in assignments
        for group in assignment.groups
    }
    first, *others = by_group.values()
    return first if all(other == first for other in others) else by_group


def _split(written: Any, spec: WorldSpec) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    common = _as_section(written)
    by_group = {}
    for group in spec.groups:
        with section(group.name):
            by_group[group.name] = _as_section(common.pop(group.name.lower(), None))
    return common, by_group


def _as_section(written: Any) -> dict[str, Any]:
    if isinstance(written, str):
        return {"name": written}
    if not (written is None or isinstance(written, Mapping)):
        raise InputError(f"must be a learner's name or a mapping of settings, not {written!r}")
    return LearnerSettings.unaliased(written or {})


def _learner_name(group: str, group_section: Mapping[str, Any], common: Mapping[str, Any]) -> str:
    name = group_section.get("name") or common.get("name") or DEFAULT_LEARNER
    with section(*([group] if group_section.get("name") else []), "name"):
        LEARNERS.get(name)
    return LEARNERS.spelling(name)


def _keys_of(name: str) -> set[str]:
    settings = LEARNERS.get(name).Settings
    if not (isinstance(settings, type) and issubclass(settings, LearnerSettings)):
        raise class_error(LEARNERS.get(name), "has Settings that do not subclass LearnerSettings")
    return {*settings.model_fields, *settings.aliases}


def _settings(
    name: str, group: str, group_section: dict[str, Any], layers: list[dict[str, Any]]
) -> LearnerSettings:
    settings, keys = LEARNERS.get(name).Settings, _keys_of(name)
    merged: dict[str, Any] = {}
    for layer in layers:
        merged |= settings.unaliased({key: value for key, value in layer.items() if key in keys})
    with section(group):
        group_section = settings.unaliased(
            {key: value for key, value in group_section.items() if key != "name"}
        )
    try:
        return settings.parse(merged | group_section)
    except InputError as error:
        raise error.under(*([group] if error.key and error.key[0] in group_section else [])) from None


def _add(assignments: list[Assignment], new: Assignment) -> None:
    for index, earlier in enumerate(assignments):
        if new.learner_class.joint and earlier.name == new.name:
            if earlier.settings != new.settings:
                raise InputError(f"one {new.name} plays all its groups, so their settings must be equal")
            assignments[index] = earlier._replace(groups=earlier.groups + new.groups)
            return
    assignments.append(new)
