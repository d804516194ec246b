"""Named objectives, their milestones, and the table of them by name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gridfolk._base.errors import InputError, suggest
from gridfolk.plugins import Registry


@dataclass(frozen=True)
class Milestone:
    """A reward in `handcrafted` mode, made at most once per agent and episode, when `atom` is true.

    `needs` is the atom of an earlier milestone in the list, which must be paid first or in the same step.
    A `target` is a stage of the goal itself. The others mark progress, and together must pay less than
    any one target.
    """

    atom: str
    amount: float
    needs: str | None = None
    target: bool = False


class Objective:
    """A goal with a name. Subclass it, and pass the class or an instance as `objective=`."""

    name: str = ""
    formula: str | Mapping[str, str] = ""
    """One formula for all agents, or one for each group or agent that has a goal."""
    milestones: Sequence[Milestone] = ()
    """What `reward_mode: handcrafted` pays."""


_CHEMISTRY = "gridfolk.worlds.chemistry"
SHORT_NAMES = {
    "ChemFoodRewardConstraint": "Food",
    "ChemXYOnlyConstraint": "XYOnly",
    "ChemFoodThenSharedXYConstraint": "FoodThenSharedXY",
    "ChemFoodThenXYConstraint": "FoodThenXY",
}
"""A built-in objective's class name stands for its short one."""
OBJECTIVES: Registry[Objective] = Registry(
    "objective", Objective, {name: f"{_CHEMISTRY}:{cls}" for cls, name in SHORT_NAMES.items()}
)


def register_objective(name: str, cls: type[Objective]) -> None:
    """Make a class available as `objective: {name: ...}`. Registering a name again replaces it."""
    OBJECTIVES.add(name, cls)


@contextmanager
def perhaps_a_name(formula: object) -> Iterator[None]:
    """Add to an error in a formula that looks like a misspelt name: `Fod` reads as `F od`."""
    try:
        yield
    except InputError as error:
        if isinstance(formula, str) and formula.isalnum() and formula[0].isupper() and len(formula) > 2:
            error.cause += f". No objective has that name either; {suggest(formula, OBJECTIVES.names())}"
        raise
