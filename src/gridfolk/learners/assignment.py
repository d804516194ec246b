"""The registry of learners, and the `learner:` section that assigns them to groups and agents."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import section
from gridfolk.assembly import Batch
from gridfolk.engine import World, WorldSpec, derive_seed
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
    "pqn": "q.pqn.learners:PqnLearner",
    "vdn": "q.pqn.learners:VdnLearner",
    "qmix": "q.pqn.learners:QmixLearner",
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
    agent: str | None = None
    """Its name, if it is one agent's own."""
    seats: tuple[int, ...] | None = None
    """The agents that it plays, if not all of its groups'."""
    written: frozenset[str] = frozenset()
    """The settings that the user gave."""

    @property
    def keys(self) -> tuple[str, ...]:
        """What it stands under in a `learner:` section."""
        return self.groups if self.agent is None else (self.agent,)

    @property
    def learner_class(self) -> type[Learner]:
        return LEARNERS.get(self.name)

    def task(self, batch: Batch, steps: int, seed: int, threads: int = 1) -> Task:
        seed = seed if self.agent is None else derive_seed(seed, "agent", self.agent)
        groups = tuple(batch.groups[name] for name in self.groups)
        return Task(batch, groups, steps, seed, self.seats, threads)

    def build(self, batch: Batch, steps: int, seed: int, threads: int = 1) -> Learner:
        learner = self.learner_class.create(self.task(batch, steps, seed, threads), self.settings)
        if not (isinstance(learner, Learner) and hasattr(learner, "steps_done")):
            raise class_error(
                self.learner_class, "must make a Learner that calls super().__init__(task, settings)"
            )
        learner.notes += [*self.notes, *self._notes_on_unused(learner)]
        if self.seats and learner.execution == "centralised":
            learner.notes.append("it plans for all agents of its groups, and some have other players")
        return learner

    def _notes_on_unused(self, learner: Learner) -> list[str]:
        defaults = dict(self.defaults or self.settings.model_construct())
        changed = [key for key, value in self.settings if value != defaults.get(key)]
        reasons: dict[str, str] = {}
        for keys, unused, reason in learner.unused_settings():
            reasons = {key: reason for key in keys.split() if unused} | reasons
        return [f"{key} has no effect: {reasons[key]}" for key in changed if key in reasons]


class _Place(NamedTuple):
    """A group's or an agent's section."""

    key: str
    group: str
    agents: tuple[int, ...]
    values: dict[str, Any]
    inherited: dict[str, Any]
    """For an agent, its group's section."""


def assign_learners(
    written: Any, world: World, world_id: str, fixed: Collection[int] = (), watched: Collection[int] = ()
) -> list[Assignment]:
    """Read a `learner:` section: a name, or settings for all, by group and by agent.

    An agent's settings win over its group's, those over the ones for all, and all over the world's defaults.
    No learner plays the `fixed` agents, and one that is left with none is made only for the `watched`.
    """
    common, sections = _split(written, world.spec)
    places = [
        place
        for place in _places(sections, world.spec)
        if any(agent not in fixed or agent in watched for agent in place.agents)
    ]
    if not places:
        return []
    names = {place.key: _learner_name(place, common) for place in places}
    _require_known(common, names.values(), {**sections, **dict.fromkeys(world.spec.agents)})
    for group in {place.group for place in places} - names.keys():
        with section(group):
            _require_known(
                sections[group], [names[place.key] for place in places if place.group == group], ()
            )
    assignments: list[Assignment] = []
    for place in places:
        name, agent = names[place.key], None if place.key == place.group else place.key
        defaults, group_defaults = _split(world.learner_defaults(world_id, name), world.spec)
        layers = [defaults, group_defaults[place.group]]
        settings = _settings(name, place.key, place.values, [*layers, common, place.inherited])
        try:
            usual = _settings(name, place.key, {}, layers)
        except InputError:  # a user's learner may have a setting without a default
            usual = None
        seats = tuple(agent for agent in place.agents if agent not in fixed)
        keys = frozenset(settings.aliases.get(key, key) for key in common | place.inherited | place.values)
        _add(assignments, Assignment(name, (place.group,), settings, usual, (), agent, seats, keys))
    for key in common:
        readers = [place for place in places if key == "name" or key in _keys_of(names[place.key])]
        if all(
            _overrides(names[place.key], place.inherited | place.values, key, common[key])
            for place in readers
        ):
            note = f"the shared {key} has no effect: every group that takes it has its own"
            assignments = [
                made._replace(notes=(*made.notes, note))
                if any(place.key in made.keys for place in readers)
                else made
                for made in assignments
            ]
    return [
        made._replace(seats=None)
        if len(made.seats or ()) == sum(len(world.spec.group(name).agents) for name in made.groups)
        else made
        for made in assignments
    ]


def _places(sections: dict[str, dict[str, Any]], spec: WorldSpec) -> Iterator[_Place]:
    for group in spec.groups:
        apart = [agent for agent in group.indices if spec.agents[agent] in sections.keys() - {group.name}]
        rest = tuple(agent for agent in group.indices if agent not in apart)
        yield _Place(group.name, group.name, rest, sections[group.name], {})
        for agent in apart:
            name = spec.agents[agent]
            yield _Place(name, group.name, (agent,), sections[name], sections[group.name])


def _require_known(values: Mapping[str, Any], learners: Collection[str], seats: Collection[str]) -> None:
    accepted = {key for name in learners for key in _keys_of(name)}
    for key in values:
        if key not in accepted and key != "name":
            hint = suggest(key, (*sorted(accepted), "name", *seats))
            raise InputError(f"unknown key for {' or '.join(sorted({*learners}))}; {hint}", [key])


def _overrides(name: str, values: Mapping[str, Any], key: str, shared: Any) -> bool:
    settings = LEARNERS.get(name).Settings
    return bool(settings.unaliased(values).get(settings.aliases.get(key, key), shared) != shared)


def resolved_section(assignments: Sequence[Assignment]) -> dict[str, Any] | None:
    """A `learner:` section with every setting written out, which gives the same assignments again."""
    sections = {
        key: {"name": assignment.name, **assignment.settings.model_dump(mode="json")}
        for assignment in assignments
        for key in assignment.keys
    }
    first = next(iter(sections.values()), None)
    alike = all(other == first for other in sections.values())
    return first if alike and not any(assignment.agent for assignment in assignments) else sections


def _split(written: Any, spec: WorldSpec) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The settings for all, and the sections of every group and of those agents that have one."""
    common, sections = _as_section(written), {}
    for group in spec.groups:
        with section(group.name):
            sections[group.name] = _as_section(common.pop(group.name.lower(), None))
    for agent in spec.agents:
        if (values := common.pop(agent.lower(), None)) is not None:
            with section(agent):
                sections[agent] = _as_section(values)
    return common, sections


def _as_section(written: Any) -> dict[str, Any]:
    if isinstance(written, str):
        return {"name": written}
    if not (written is None or isinstance(written, Mapping)):
        raise InputError(f"must be a learner's name or a mapping of settings, not {written!r}")
    return LearnerSettings.unaliased(written or {})


def _learner_name(place: _Place, common: Mapping[str, Any]) -> str:
    sources = (((place.key,), place.values), ((place.group,), place.inherited), ((), common))
    key, name = next(
        ((key, part["name"]) for key, part in sources if part.get("name")), ((), DEFAULT_LEARNER)
    )
    with section(*key, "name"):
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
        if new.learner_class.joint and earlier.name == new.name and not (earlier.agent or new.agent):
            if earlier.settings != new.settings:
                raise InputError(f"one {new.name} plays all its groups, so their settings must be equal")
            seats = (*(earlier.seats or ()), *(new.seats or ()))
            assignments[index] = earlier._replace(groups=earlier.groups + new.groups, seats=seats)
            return
    assignments.append(new)
