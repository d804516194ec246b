"""From settings to each agent's monitor, with every atom checked against the world."""

import warnings
from dataclasses import dataclass, replace

from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk.engine import WorldSpec
from gridfolk.objectives.atoms import OWN_PREFIX, Vocabulary, is_own, is_per_agent
from gridfolk.objectives.automata import REFERENCE
from gridfolk.objectives.compiler import compile, folded_monitor
from gridfolk.objectives.monitor import LOST, WON, Monitor
from gridfolk.objectives.objective import Milestone, perhaps_a_name
from gridfolk.objectives.rewards import potentials
from gridfolk.objectives.settings import ObjectiveSettings


@dataclass(frozen=True)
class Goals:
    monitors: tuple[Monitor | None, ...]
    """Each agent's, over plain atoms. Agents with the same formula share one."""
    designer: Monitor | None
    designer_readers: tuple[int, ...]
    """The agents that `player_i_` stands for in the designer's formula, which must hold for each."""
    milestones: tuple[Milestone, ...]
    """Those that are paid, over plain atoms."""


def read_goals(settings: ObjectiveSettings, spec: WorldSpec, vocabulary: Vocabulary) -> Goals:
    _warn_of_unused(settings)
    try:
        return _read_goals(settings.spelled_out(), spec, vocabulary)
    except InputError as error:
        # The user wrote a name, and never saw the keys that it stands for.
        if settings.name is not None and error.key and error.key[0] not in settings.resolved():
            error.cause, error.key = f"{settings.name} does not fit this world: {error}", ("name",)
        raise


def _read_goals(settings: ObjectiveSettings, spec: WorldSpec, vocabulary: Vocabulary) -> Goals:
    players = [agent for group in spec.groups if not group.planner for agent in spec.select(group.name)]
    players = players or list(range(len(spec.agents)))
    monitors: dict[int, Monitor] = {}
    for key, formula, agents in _assignments(settings, spec, players):
        with section(*key), perhaps_a_name(formula):
            monitor = _monitor(formula, settings, vocabulary)
        if monitor.atoms and len(players) > 1 and set(agents) & set(players):
            _warn_of_free_riding(monitor)
        monitors |= dict.fromkeys(agents, monitor)
    if settings.reward_mode == "shaped" and not any(potentials(each, 1).any() for each in monitors.values()):
        warnings.warn("reward_mode shaped has no effect, as no formula has intermediate stages", stacklevel=1)
    with section("designer"):
        designer = None if settings.designer is None else _monitor(settings.designer, settings, vocabulary)
    readers = [] if designer is None else players[:1]
    if designer is not None and any(map(is_own, designer.atoms)):
        readers = players
    with section("milestones"):
        milestones = _milestones(settings, vocabulary)
    return Goals(
        tuple(map(monitors.get, range(len(spec.agents)))),
        designer,
        tuple(readers),
        milestones if settings.reward_mode == "handcrafted" else (),
    )


def _assignments(
    settings: ObjectiveSettings, spec: WorldSpec, players: list[int]
) -> list[tuple[tuple[str, ...], str, list[int]]]:
    """Each formula with its key and its agents. A group comes before its members, who override it."""
    if isinstance(settings.formula, str):
        return [(("formula",), settings.formula, players)]
    found: list[tuple[tuple[str, ...], str, list[int]]] = []
    for owner, formula in (settings.formula or {}).items():
        with section("formula", owner):
            agents = spec.select(owner)
            if any(agents == others for _, _, others in found):
                raise InputError("already has a formula, under another name")
        found.append((("formula", owner), formula, agents))
    return sorted(found, key=lambda entry: -len(entry[2]))


def _warn_of_unused(settings: ObjectiveSettings) -> None:
    mode, formula = settings.reward_mode, settings.formula
    for name, needed in (("shaping_scale", "shaped"), ("gamma", "shaped"), ("milestones", "handcrafted")):
        if mode != needed and getattr(settings, name) not in ([], type(settings).model_fields[name].default):
            warnings.warn(f"the objective's {name} has no effect with reward_mode {mode}", stacklevel=1)
    formulas = {settings.designer, *(formula.values() if isinstance(formula, dict) else [formula])}
    for name in settings.automata or ():
        if REFERENCE + name not in formulas:
            warnings.warn(f"the automaton {name!r} has no effect, since no formula is @{name}", stacklevel=1)


def _monitor(formula: str, settings: ObjectiveSettings, vocabulary: Vocabulary) -> Monitor:
    atoms, automaton = settings.atoms_of(formula), settings.automaton_of(formula)
    sticky = frozenset(atom for atom, where in atoms.items() if vocabulary.plain(atom, where) != atom)
    monitor = folded_monitor(compile(formula) if automaton is None else automaton.monitor(formula), sticky)
    first_kinds = monitor.kind[monitor.table[0]]
    if (first_kinds == LOST).all():
        warnings.warn(f"the formula {formula!r} is never true", stacklevel=1)
        return replace(compile("false"), formula=formula)
    if (first_kinds == WON).all():
        warnings.warn(f"the formula {formula!r} is always true", stacklevel=1)
        # This one starts undecided, so that the first step is paid for winning.
        return replace(compile("F true"), formula=formula)
    return monitor


def _warn_of_free_riding(monitor: Monitor) -> None:
    if not any(map(is_per_agent, monitor.atoms)):
        warnings.warn(
            f"the formula {monitor.formula!r} has no {OWN_PREFIX} atom, so it credits every agent for one "
            "agent's work and hides free riding",
            stacklevel=1,
        )


def _milestones(settings: ObjectiveSettings, vocabulary: Vocabulary) -> tuple[Milestone, ...]:
    for index, milestone in enumerate(settings.milestones or ()):
        with section(index, "atom"):
            if (plain := vocabulary.plain(milestone.atom)) != milestone.atom:
                raise InputError(f"a milestone is paid once and needs no sticky atom; write {plain!r}")
    return tuple(Milestone(**milestone.model_dump()) for milestone in settings.marked_milestones())
