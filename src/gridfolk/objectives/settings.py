"""The `objective` section of an experiment, which is also the `objective=` option of every world."""

import dataclasses
import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gridfolk._base.errors import GridfolkError, InputError, InputTypeError, PluginError, suggest
from gridfolk._base.settings import Real, Settings, section
from gridfolk.objectives.atoms import EVER_SUFFIX
from gridfolk.objectives.automata import REFERENCE, Automaton, with_automata
from gridfolk.objectives.limits import MAX_MILESTONES
from gridfolk.objectives.monitor import Monitor
from gridfolk.objectives.objective import OBJECTIVES, SHORT_NAMES, Milestone, Objective, perhaps_a_name
from gridfolk.objectives.parser import is_atom, parse


class MilestoneSettings(Settings):
    atom: str = Field(description="pays the first time in an episode that this atom is true")
    amount: Real = Field(gt=0, description="what it pays")
    needs: str | None = Field(None, description="the atom of an earlier milestone, which must be paid first")
    target: bool = Field(False, description="a stage of the goal itself, not only progress")

    @model_validator(mode="before")
    @classmethod
    def _from_other_forms(cls, value: Any) -> Any:
        if isinstance(value, Milestone):
            return dataclasses.asdict(value)
        if isinstance(value, list | tuple) and len(value) <= len(cls.model_fields):
            return dict(zip(cls.model_fields, value, strict=False))
        return value


class ObjectiveSettings(Settings):
    """`parse` also takes a formula, a `Monitor`, an objective's name, or an `Objective` class or instance."""

    formula: str | dict[str, str] | None = Field(
        None, description="one formula for all agents but planners, or one for each group or agent"
    )
    name: str | None = Field(None, description="a named objective or `module:Class`, in place of `formula`")
    reward_mode: Literal["objective", "shaped", "handcrafted", "world"] = Field(
        "objective", description="what agents are paid: `objective`, `shaped`, `handcrafted` or `world`"
    )
    milestones: list[MilestoneSettings] | None = Field(
        None, description="what `handcrafted` pays; by default those of the named objective"
    )
    designer: str | None = Field(None, description="one more formula, which is measured and pays nobody")
    automata: dict[str, Automaton] | None = Field(
        None, description="automata of your own by name, for which `@name` stands in place of a formula"
    )
    shaping_scale: Real = Field(0.5, ge=0, description="the highest potential under `shaped`")
    gamma: Real = Field(
        0.99, ge=0, le=1, description="your trainer's discount, for `shaped`; built-in learners use their own"
    )

    def resolved(self) -> dict[str, Any]:
        """Plain values that `parse` reads back as equal settings."""
        return self.model_dump(mode="json", exclude_none=True)

    def spelled_out(self) -> "ObjectiveSettings":
        """The same settings, with a named objective's formula and milestones in place of its name."""
        if self.name is None:
            return self
        written = {key: value for key, value in self.resolved().items() if key != "name"}
        with section("name"):
            goal = _fields_of(_instance(OBJECTIVES.get(self.name)))
        with section(*() if self.milestones else ["name"]):
            return ObjectiveSettings.parse(goal | written)

    def automaton_of(self, formula: str) -> Automaton | None:
        """The one that `@name` refers to. None for a formula."""
        if not formula.startswith(REFERENCE):
            return None
        automata, name = self.automata or {}, formula.removeprefix(REFERENCE)
        if name not in automata:
            raise InputError(f"there is no automaton {name!r} under automata; {suggest(name, automata)}")
        return automata[name]

    def atoms_of(self, formula: str) -> dict[str, str]:
        """Its atoms, each with the words that tell a message where it stands."""
        if (automaton := self.automaton_of(formula)) is not None:
            return dict.fromkeys(automaton.atoms, "")
        return {atom: f" at column {column}" for atom, column in parse(formula).columns.items()}

    def marked_milestones(self) -> list[MilestoneSettings]:
        """Where none is marked as a target, those whose atoms stand in a formula are."""
        milestones = self.milestones or []
        if self.formula is None or any(milestone.target for milestone in milestones):
            return milestones
        formulas = [self.formula] if isinstance(self.formula, str) else self.formula.values()
        goals = {atom.lower().removesuffix(EVER_SUFFIX) for text in formulas for atom in self.atoms_of(text)}
        return [
            milestone.model_copy(update={"target": milestone.atom.lower() in goals})
            for milestone in milestones
        ]

    @model_validator(mode="before")
    @classmethod
    def _from_other_forms(cls, value: Any) -> Any:
        if isinstance(value, ObjectiveSettings):
            return value
        if not isinstance(value, Mapping):
            if not (isinstance(value, str | Monitor) or _is_objective(value)):
                raise InputTypeError(
                    f"must be a formula, an Objective or a mapping of settings, not {reprlib.repr(value)}"
                )
            value = {"formula": value}
        for key, goal in value.items():
            if str(key).lower() in ("formula", "name") and (_is_objective(goal) or _is_name(goal)):
                rest = {other: item for other, item in value.items() if other != key and item is not None}
                if not {"formula", "name"} & {str(other).lower() for other in rest}:
                    return with_automata(_referring_to(goal) | rest)
        return with_automata(value)

    @field_validator("formula", mode="before")
    @classmethod
    def _one_or_one_each(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return _checked_formula(value)
        formulas = {}
        for owner, formula in value.items():
            if formula is not None:
                with section(str(owner)):
                    formulas[str(owner)] = _checked_formula(formula)
        if not formulas:
            raise InputError("gives nobody a formula")
        return formulas

    @field_validator("designer", mode="before")
    @classmethod
    def _one_formula(cls, value: Any) -> Any:
        return _checked_formula(value)

    @field_validator("name")
    @classmethod
    def _as_registered(cls, name: str | None) -> str | None:
        return name and OBJECTIVES.spelling(name if name in OBJECTIVES else SHORT_NAMES.get(name, name))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.formula is None and self.name is None:
            raise InputError("needs a formula, or the name of an objective")
        if self.formula is not None and self.name is not None:
            raise InputError("give a name or a formula, not both", ["name"])
        with section("milestones"):
            # A named objective's are checked once it is spelled out, since its formula can tell the targets.
            if self.milestones and self.name is None:
                _check_milestones(self.marked_milestones())
            elif self.reward_mode == "handcrafted" and self.name is None:
                raise InputError("reward_mode handcrafted pays milestones, and there are none")
        return self


def _checked_formula(formula: Any) -> str | None:
    if isinstance(formula, str) and formula.startswith(REFERENCE):
        return formula
    if isinstance(formula, bool):
        # YAML reads the formulas `true` and `false` as booleans.
        return str(formula).lower()
    if formula is None:
        return None
    with perhaps_a_name(formula):
        parse(formula)
    return str(formula)


def _check_milestones(milestones: Sequence[MilestoneSettings]) -> None:
    if len(milestones) > MAX_MILESTONES:
        raise InputError(f"there are {len(milestones)}, and the limit is {MAX_MILESTONES}")
    earlier: list[str] = []
    for index, milestone in enumerate(milestones):
        if milestone.atom in earlier:
            raise InputError(f"{milestone.atom!r} already has a milestone", [index, "atom"])
        if milestone.needs is not None and milestone.needs not in earlier:
            cause = f"{milestone.needs!r} is not an earlier milestone; {suggest(milestone.needs, earlier)}"
            raise InputError(cause, [index, "needs"])
        earlier.append(milestone.atom)
    targets = [milestone.amount for milestone in milestones if milestone.target]
    if not targets:
        raise InputError("nothing pays for the goal itself; give at least one milestone `target: true`")
    progress = sum(milestone.amount for milestone in milestones if not milestone.target)
    if progress > min(targets) or math.isclose(progress, min(targets)):
        raise InputError(
            f"progress pays {progress:g} in all; it must be less than the smallest target, {min(targets):g}"
        )


def _is_objective(value: object) -> bool:
    return isinstance(value, Objective) or (isinstance(value, type) and issubclass(value, Objective))


def _is_name(value: object) -> bool:
    if not isinstance(value, str):
        return False
    module, _, name = value.partition(":")
    imported = name.isidentifier() and all(part.isidentifier() for part in module.split("."))
    return imported or value in SHORT_NAMES or (value in OBJECTIVES and not is_atom(value))


def _referring_to(goal: str | Objective | type[Objective]) -> dict[str, Any]:
    """Its name, where that is enough to find it again, and otherwise all that it says."""
    if isinstance(goal, str):
        return {"name": goal}
    goal = _instance(goal) if isinstance(goal, type) else goal
    if goal.name in OBJECTIVES and not vars(goal) and OBJECTIVES.get(goal.name) is type(goal):
        return {"name": goal.name}
    return _fields_of(goal)


def _instance(cls: type[Objective]) -> Objective:
    try:
        return cls()
    except GridfolkError:
        raise
    except Exception as error:
        raise PluginError.caused_by(f"building {cls.__name__}", error) from error


def _fields_of(goal: Objective) -> dict[str, Any]:
    if not goal.formula:
        raise InputError(f"{type(goal).__name__} has no formula")
    return {"formula": goal.formula, "milestones": goal.milestones or None}
