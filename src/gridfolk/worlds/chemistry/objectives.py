"""The four named objectives, with the milestones that `reward_mode: handcrafted` pays."""

from gridfolk.objectives import Milestone, Objective

CYCLE_REACTIONS = ("R1x", "R2x", "R3x", "R1y", "R2y", "R3y")
_PROGRESS = tuple(Milestone(f"player_i_reaction_{name.lower()}", 0.1) for name in CYCLE_REACTIONS)
_OWN_FOOD = Milestone("player_i_food_metabolized", 1.0, target=True)


class ChemFoodRewardConstraint(Objective):
    """Metabolize a food. Shaping pays at most 1.6."""

    name = "Food"
    formula = "F player_i_food_metabolized"
    milestones = (*_PROGRESS, _OWN_FOOD)


class ChemXYOnlyConstraint(Objective):
    """Take part in metabolizing an x with a y. Shaping pays at most 1.6."""

    name = "XYOnly"
    formula = "F player_i_xy_metabolized"
    milestones = (*_PROGRESS, Milestone("player_i_xy_metabolized", 1.0, target=True))


class ChemFoodThenSharedXYConstraint(Objective):
    """Metabolize a food, and then or later have anyone metabolize XY. Shaping pays at most 2.6."""

    name = "FoodThenSharedXY"
    formula = "F (player_i_food_metabolized_ever & xy_metabolized)"
    milestones = (*_PROGRESS, _OWN_FOOD, Milestone("xy_metabolized", 1.0, _OWN_FOOD.atom, target=True))


class ChemFoodThenXYConstraint(Objective):
    """Metabolize a food, and later XY. Shaping pays at most 2.6."""

    name = "FoodThenXY"
    formula = "F (player_i_food_metabolized_ever & player_i_xy_metabolized)"
    milestones = (
        *_PROGRESS,
        _OWN_FOOD,
        Milestone("player_i_xy_metabolized", 1.0, _OWN_FOOD.atom, target=True),
    )
