import numpy as np
import pytest
from chemistry.dishes import FORWARD, IO, NONE, THREE_DISTRACTORS, TWO, Dish, soup

import gridfolk
from gridfolk.worlds import chemistry

BOUNDS = {"Food": 1.6, "XYOnly": 1.6, "FoodThenSharedXY": 2.6, "FoodThenXY": 2.6}
CYCLE = [f"reaction_r{stage}{cycle}" for cycle in "xy" for stage in "123"]
EAT_NEXT_FOOD = [NONE, NONE, FORWARD, IO, NONE, NONE, NONE, NONE]


def handcrafted(name):
    return {"name": name, "reward_mode": "handcrafted"}


def crowded_episodes(objective):
    """Returns rewards (steps, worlds, players), each agent atom in that shape, and the final verdicts."""
    options = {"num_players": 8, "max_episode_steps": 200, "observation": "compact"}
    batch = gridfolk.make_batch(THREE_DISTRACTORS, 64, objective=objective, **options)
    batch.reset(options={"layout": soup(THREE_DISTRACTORS, 8, seed=0)})
    rewards, labels = [], []
    for _ in range(200):
        step = batch.step(batch.sample_actions())
        rewards.append(step.reward.all.copy()), labels.append(step.agent_labels.copy())
    atoms = dict(zip(batch.spec.agent_atoms, np.moveaxis(np.array(labels), -1, 0), strict=True))
    return np.array(rewards), atoms, step.final.satisfied.all.copy()


def first_time(holds):
    return holds & (holds.cumsum(axis=0) == 1)


@pytest.mark.parametrize(("name", "bound"), BOUNDS.items())
def test_shaping_pays_only_first_own_milestones_and_never_above_its_bound(name, bound):
    rewards, atoms, satisfied = crowded_episodes(handcrafted(name))
    food, xy = atoms["food_metabolized"], atoms["xy_metabolized"]
    fed = food.cumsum(axis=0) > 0
    targets = {
        "Food": [food],
        "XYOnly": [xy],
        "FoodThenSharedXY": [food, fed & xy.any(axis=2, keepdims=True)],
        "FoodThenXY": [food, fed & xy],
    }[name]
    progress = sum(0.1 * first_time(atoms[atom]) for atom in CYCLE)
    np.testing.assert_allclose(rewards, progress + sum(map(first_time, targets)))
    assert bound - 0.6 < rewards.sum(axis=0).max().round(9) <= bound
    assert (satisfied == targets[-1].any(axis=0)).all()


@pytest.mark.parametrize("mode", ["objective", "shaped", "world"])
def test_the_reward_mode_cannot_change_a_verdict(mode):
    verdicts = crowded_episodes({"name": "FoodThenSharedXY", "reward_mode": mode})[2]
    assert 0 < verdicts.mean() < 1
    assert (verdicts == crowded_episodes(handcrafted("FoodThenSharedXY"))[2]).all()


@pytest.mark.parametrize("name", BOUNDS)
def test_shaping_pays_nothing_for_the_ground_another_vesicle_the_z_cycle_or_a_distractor(name):
    picture = """
        ax+^ bx . . food1 . ^ay by
        .    .  . . .     . .   .
        ^az  bz . . ^distractor . . .
    """
    dish = Dish(
        picture, ground=["ax", "food1"], vesicle=["ay", "az", "distractor"], objective=handcrafted(name)
    )
    assert np.sum([dish.step() for _ in range(12)], axis=0).tolist() == [0, 0.1, 0, 0]


def test_an_xy_before_the_first_food_pays_nothing_and_leaves_the_milestone():
    picture = """
        >x food1 x .
        y  .     . y
    """
    dish = Dish(picture, vesicle=["x", "food1"], objective=handcrafted("FoodThenXY"))
    assert sum(dish.play(*EAT_NEXT_FOOD)) == 1
    assert not dish.infos["player_0"]["satisfied"]
    assert sum(dish.play(FORWARD, IO, FORWARD, NONE, NONE, NONE)) == 1
    assert dish.infos["player_0"]["satisfied"]


@pytest.mark.parametrize(("name", "satisfied"), [("FoodThenSharedXY", True), ("FoodThenXY", False)])
def test_another_players_xy_counts_only_where_it_is_shared(name, satisfied):
    dish = Dish("^food1 >x . y", vesicle=["x", "food1"], objective={"name": name})
    dish.step(NONE, FORWARD), dish.play(NONE, NONE, NONE)
    assert [info["satisfied"] for info in dish.infos.values()] == [satisfied, False]


@pytest.mark.parametrize(
    ("goal", "states"),
    [
        (chemistry.ChemFoodRewardConstraint, 2),
        (chemistry.ChemXYOnlyConstraint, 2),
        (chemistry.ChemFoodThenSharedXYConstraint, 3),
        (chemistry.ChemFoodThenXYConstraint, 3),
    ],
)
def test_the_classes_are_objectives_whose_monitors_show_each_stage(goal, states):
    for objective in (goal, goal(), {"name": goal.name}):
        env = chemistry.make_chemistry_env(TWO, objective=objective)
        assert env.observation_space("player_0")["monitor"].shape == (states,)
