import numpy as np
import pytest
from chemistry.dishes import (
    BACKWARD,
    FORWARD,
    IO,
    LEFT,
    NONE,
    RIGHT,
    THREE_DISTRACTORS,
    TURN_LEFT,
    TURN_RIGHT,
    TWO,
    Dish,
    certain,
    many,
    step_all,
)

import gridfolk
from gridfolk.worlds.chemistry import SUBSTRATES

IDS = {name: index for index, name in enumerate(SUBSTRATES[THREE_DISTRACTORS].names)}


def test_a_reaction_shows_activated_then_its_product_then_pays():
    dish = Dish("^food1", vesicle=["food1"])
    seen = [(dish.step(), dish.held, [event["event"] for event in dish.events]) for _ in range(4)]
    assert seen == [
        ([0], ["activated"], ["reaction"]),
        ([0], ["empty"], []),
        ([1], ["empty"], ["vesicle_reaction"]),
        ([0], ["empty"], []),
    ]


def test_a_carrier_moves_as_its_reaction_fires_and_is_frozen_in_the_next_step():
    dish = Dish(">food1 . . .", vesicle=["food1"])
    assert [(dish.step(FORWARD), dish.positions)[1] for _ in range(3)] == [[(0, 1)], [(0, 1)], [(0, 2)]]


def test_a_frozen_player_neither_turns_nor_spends_its_cooldown():
    for action in (TURN_LEFT, IO):
        dish = Dish("^food1", vesicle=["food1"])
        dish.play(NONE, action)
        assert dish.arrays.players[0, 0].tolist() == [0, 0, 0, 0]


def test_a_payment_due_after_the_last_step_is_lost():
    batch = many("^food1", 1, certain("^food1", vesicle=["food1"]), max_episode_steps=2)
    assert [step_all(batch).reward.all.item() for _ in range(4)] == [0, 0, 0, 0]


def test_each_slot_receives_the_product_in_its_reactants_place():
    dish = Dish("ax ^cx .", vesicle=["cx"])
    dish.play(NONE, NONE)
    assert dish.held == ["ax"]
    assert dish.ground in (["bx x iy"], ["bx iy x"])


def test_two_carriers_side_by_side_each_get_the_full_reward():
    dish = Dish("^x ^y", vesicle=["x"])
    assert [dish.step() for _ in range(3)] == [[0, 0], [0, 0], [10, 10]]
    assert dish.held == ["energy", "energy"]


def test_a_reaction_on_the_ground_pays_nobody():
    dish = Dish("x+^ y", ground=["x"])
    assert dish.play(NONE, NONE, NONE) == [0, 0, 0]
    assert dish.ground == ["energy energy"]


@pytest.mark.parametrize("picture", ["^x .\n. y", "^x . y", ". . ^x\ny . .", "y\n.\n^x"])
def test_reach_is_one_cell_with_no_diagonals_and_no_wrapping(picture):
    dish = Dish(picture, ground=["y"], vesicle=["x"])
    dish.step()
    assert dish.events == []


def test_food_on_the_ground_burns_before_the_same_food_in_the_vesicle():
    dish = Dish("^food1 food1", vesicle=["food1"])
    dish.step()
    assert (dish.held, dish.ground) == (["food1"], [". activated"])
    assert dish.play(NONE, NONE, NONE) == [0, 0, 1]


def test_an_initiator_that_is_already_claimed_still_takes_its_turn():
    # Whichever goes first burns the ground's food. If that was the vesicle, the ground is claimed.
    picture = "food1+^food1"
    batch = many(picture, 200, certain(picture, ground=["food1"], vesicle=["food1"]))
    step_all(batch)
    assert (batch.arrays.held == IDS["activated"]).all()


def test_an_empty_vesicle_is_filled_only_when_the_ground_has_no_room():
    roomy, full = Dish("bx ax+^ .", ground=["ax"]), Dish("bx ax+^ energy", ground=["ax"])
    for dish in (roomy, full):
        dish.play(NONE, NONE)
    assert (roomy.held, roomy.ground) == (["empty"], ["cx bx food1"])
    assert (full.held, full.ground) == (["food1"], ["cx bx energy"])


def test_a_repeated_reactant_needs_two_slots_even_in_a_corner():
    alone, pair = Dish("ix . ^", ground=["ix"]), Dish("ix ix ^", ground=["ix"])
    alone.step(), pair.step()
    assert alone.events == []
    assert pair.events == [{"event": "reaction", "reaction_name": "DissipateIX"}]


def test_a_slot_joins_one_reaction_at_a_time_and_rivals_have_equal_chances():
    picture = "^x y ^x"
    batch = many(picture, substrate=certain(picture, vesicle=["x"]))
    paid = sum(step_all(batch).reward.all.copy() for _ in range(3))
    assert (paid.sum(axis=1) == 10).all()
    assert paid[:, 0].mean() == pytest.approx(5, abs=0.5)


def test_possible_reactions_have_equal_chances():
    picture = "y ^x ix"
    batch = many(picture, substrate=certain(picture, vesicle=["x"]))
    step_all(batch), step_all(batch)
    assert (batch.arrays.held == IDS["energy"]).mean() == pytest.approx(0.5, abs=0.05)


def test_equal_slots_have_equal_chances():
    picture = ". y .\ny ^x y\n. y ."
    batch = many(picture, substrate=certain(picture, vesicle=["x"]))
    step_all(batch)
    shares = (batch.arrays.ground == IDS["activated"]).mean(axis=0)
    assert shares.ravel()[1::2] == pytest.approx([0.25] * 4, abs=0.04)


def firing_steps(dish, *actions):
    fired = [(dish.step(action), "reaction" in [e["event"] for e in dish.events])[1] for action in actions]
    return (np.flatnonzero(fired) + 1).tolist()


def test_a_product_waits_a_step_before_it_starts_a_reaction():
    assert firing_steps(Dish("distractor ^", ground=["distractor"]), *[NONE] * 8) == [1, 4, 7]


def test_a_product_can_join_a_reaction_at_once():
    picture = "^distractor x ^distractor"
    data = certain(picture, vesicle=["distractor"]).model_dump()
    data["reactions"] = {"Stir": {"reactants": ["distractor", "x"], "products": ["distractor", "x"]}}
    dish = Dish(picture, substrate=data)
    # While one vesicle rests, the other takes the x as soon as it is back.
    assert firing_steps(dish, *[NONE] * 6) == [1, 3, 5]


@pytest.mark.parametrize("chance", [0.02, 0.5, 1.0])
def test_every_empty_cell_starts_reactions_with_its_chance(chance):
    data = certain("^").model_dump()
    data["compounds"]["empty"]["ground"] = chance
    batch = many("^", 4000, data)
    step_all(batch)
    assert (batch.arrays.ground == IDS["activated"]).mean() == pytest.approx(chance, rel=0.06, abs=0.008)
    wide = many("^ . . x", 4000, {**data, "size": (1, 4)})
    step_all(wide)
    assert (wide.arrays.ground[..., 3] == IDS["x"]).all()
    assert (wide.arrays.ground == IDS["activated"]).sum(axis=2).mean() == pytest.approx(3 * chance, rel=0.25)


def test_a_held_distractor_pays_a_tenth_every_six_steps_and_never_twice_running():
    substrate = SUBSTRATES[THREE_DISTRACTORS]
    batch = many("^distractor", 100, substrate)
    rewards = np.array([step_all(batch).reward.all[:, 0].copy() for _ in range(300)])
    assert set(rewards.ravel().tolist()) == {0, 0.1}
    assert not (rewards[1:] * rewards[:-1]).any()
    assert rewards.mean() == pytest.approx(0.1 / 6, rel=0.04)


@pytest.mark.parametrize(
    ("picture", "held", "ground"),
    [("x+^", "x", "."), ("^x", "empty", "x"), ("y+^x", "y", "x")],
    ids=["pick up", "drop", "swap"],
)
def test_io_exchanges_with_the_cell_underfoot(picture, held, ground):
    dish = Dish(picture)
    dish.play(NONE, IO)
    assert (dish.held, dish.ground) == ([held], [ground])


def test_io_fails_in_the_first_step_and_then_works_every_third():
    dish = Dish("x+^")
    holding = [(dish.step(IO), dish.held == ["x"])[1] for _ in range(10)]
    assert holding == [False] * 3 + [True] * 3 + [False] * 3 + [True]


@pytest.mark.parametrize(("wait", "held"), [(3, "x"), (4, "empty")])
def test_io_needs_ground_that_has_lain_for_three_steps(wait, held):
    dish = Dish("food1+^x", ground=["food1"])  # the food is gone at the end of step 2
    dish.play(*[NONE] * wait, IO)
    assert dish.held == [held]


def test_an_exchange_of_equals_makes_both_slots_young():
    dish = Dish("x+^x")
    dish.play(NONE, IO)
    assert dish.arrays.written[0].tolist() == [2, 2]


def test_io_fails_when_the_vesicle_is_claimed_in_the_same_step():
    dish = Dish("energy+>x . y", vesicle=["x"])
    dish.play(FORWARD, IO)
    assert (dish.held, dish.ground) == (["activated"], ["energy . activated"])
    assert dish.arrays.players[0, 0, 3] == 2


def test_food_picked_up_in_one_step_pays_four_steps_later():
    assert Dish("food1+^", vesicle=["food1"]).play(NONE, IO, *[NONE] * 5) == [0, 0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (NONE, [1, 1, 1]),
        (FORWARD, [1, 2, 1]),
        (BACKWARD, [1, 0, 1]),
        (LEFT, [0, 1, 1]),
        (RIGHT, [2, 1, 1]),
        (TURN_LEFT, [1, 1, 0]),
        (TURN_RIGHT, [1, 1, 2]),
    ],
)
def test_moves_are_relative_to_the_facing_and_molecules_never_block(action, expected):
    dish = Dish("x x x\nx > x\nx x x")
    dish.step(action)
    assert dish.arrays.players[0, 0, :3].tolist() == expected


def test_the_edge_blocks_and_players_never_swap():
    dish = Dish("> <\n< v")
    dish.step(*[FORWARD] * 4)
    assert dish.positions == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_the_first_of_two_rivals_gets_the_cell():
    batch = many("> . <")
    step_all(batch, FORWARD, FORWARD)
    cols = batch.arrays.players[:, :, 1]
    assert ((cols == 1).sum(axis=1) == 1).all()
    assert cols[:, 0].mean() == pytest.approx(0.5, abs=0.05)


def test_following_works_only_if_the_leader_went_first():
    batch = many("> > .")
    step_all(batch, FORWARD, FORWARD)
    assert batch.arrays.players[:, :, 1].mean(axis=0) == pytest.approx([0.5, 2], abs=0.05)


def test_the_random_end_comes_at_1099_and_every_100_steps_but_never_at_the_limit():
    batch = many("^", 1000, certain("^"), max_episode_steps=1299, auto_reset=False, observation="compact")
    for _ in range(1299):
        step = step_all(batch)
    length = batch.arrays.step_count
    assert set(length.tolist()) == {1099, 1199, 1299}
    assert (length == 1099).mean() == pytest.approx(0.2, abs=0.05)
    assert (step.terminated == (length < 1299)).all()
    assert (step.truncated == (length == 1299)).all()


def test_players_spawn_on_distinct_uniform_cells_with_uniform_facings():
    batch = gridfolk.make_batch(TWO, 300, num_players=60, observation="compact")
    batch.reset()
    row, col, facing, cooldown = np.moveaxis(batch.arrays.players, -1, 0)
    cells = row * 25 + col
    assert all(len(set(world)) == 60 for world in cells.tolist())
    assert np.bincount(cells.ravel(), minlength=350).min() > 20
    assert np.bincount(facing.ravel()) / facing.size == pytest.approx([0.25] * 4, abs=0.02)
    assert not cooldown.any() and not batch.arrays.held.any()


def test_metrics_count_an_episodes_events():
    picture = "^food1 . energy"
    substrate = certain(picture, ground=["energy"], vesicle=["food1"])
    batch = many(picture, 1, substrate, max_episode_steps=3, with_metrics=True)
    metrics = [step_all(batch) for _ in range(3)][-1].metrics
    assert {name: value.item() for name, value in metrics.items()} == {"reactions": 2, "vesicle_reactions": 1}
