import numpy as np
import pytest
from predator_prey.maps import act, cells, rewards, start

from gridfolk.worlds.predator_prey import (
    ActionSpace,
    Agent,
    BaseReward,
    CrossActionSpace,
    GridWorldEnv,
    PredatorDistanceReward,
    SpeedDiscreteActionSpace,
    SpeedWrapper,
    SurvivalReward,
)


class Leaps(ActionSpace):
    n_actions = 2

    def to_direction(self, action):
        return [(2, 0), (10**30, -(10**30))][action]


@pytest.mark.parametrize(("arrow", "cell"), [(">", (2, 1)), ("v", (1, 2)), ("<", (0, 1)), ("^", (1, 0))])
def test_y_grows_downwards(arrow, cell):
    env = start(". . .\n. A .")
    act(env, arrow)
    assert cells(env) == [cell]


def test_edges_and_obstacles_stop_a_move_for_free():
    env = start("A . .\nB # .")
    assert rewards(act(env, "^>")) == [-5, -5]
    assert cells(env) == [(0, 0), (0, 1)]


def test_a_diagonal_move_slides_along_an_edge():
    env = start(". A .")
    env.action_space_plugin = CrossActionSpace()
    env.step({"A": 3})
    assert cells(env) == [(2, 0)]


def test_only_the_target_of_a_long_move_is_tested():
    env = start("A # . .\nx . . .")
    env.action_space_plugin = Leaps()
    env.step({"A": 0, "x": 1})
    assert cells(env) == [(2, 0), (3, 0)]


def test_an_agent_without_an_action_stays_whatever_the_action_space():
    env = start("A . .")
    env.action_space_plugin = Leaps()
    env.step({})
    assert cells(env) == [(0, 0)]


def test_an_open_obstacle_costs_every_step_on_it():
    env = start("A # .\nx # .", block_agents_by_obstacles=False)
    assert [rewards(act(env, arrows)) for arrows in (">>", "..", "<<")] == [
        [-205, -200],
        [-205, -200],
        [-5, 0],
    ]


@pytest.mark.parametrize(("order", "after"), [("AB", [(0, 0), (2, 0)]), ("BA", [(2, 0), (1, 0)])])
def test_without_sharing_a_follower_needs_its_leader_to_move_first(order, after):
    env = start("A B .", order, allow_cell_sharing=False)
    act(env, ">>")
    assert cells(env) == after


def test_a_bystander_blocks_prey_but_neither_captures_nor_is_captured():
    env = start("A o x", allow_cell_sharing=False)
    result = act(env, "><.")
    assert cells(env) == [(1, 0), (2, 0), (1, 0)]
    assert (rewards(result), result["terminated"]) == ([-5, 0, 0], False)


def test_swapping_cells_is_no_capture():
    assert not act(start("A x"), "><")["terminated"]


def test_a_prey_that_walks_onto_a_predator_is_captured():
    result = act(start("A x"), ".<")
    assert (rewards(result), result["terminated"]) == ([95, -100], True)


def test_everyone_on_the_cell_takes_part_and_is_paid_once():
    env = start(". x .\nA . B\nC y .")
    assert rewards(act(env, "><.v^")) == [95, 95, -5, -100, -100]
    assert (env._capturing_predators, env._captured_this_step) == ({"A", "B"}, ["x", "y"])
    assert (env._captures_this_step, env._captures_total) == (2, 2)


def test_a_captured_prey_stays_blocks_nobody_and_is_not_captured_again():
    env = start("A y x .", capture_threshold=2, allow_cell_sharing=False)
    act(env, ">..")
    assert rewards(act(env, "..>")) == [-5, 0, 0]
    assert (env._captured_agents, env._captured_this_step) == (["y"], [])
    assert act(env, ".<.")["terminated"]
    assert (cells(env), env._captured_agents) == ([(1, 0)] * 3, ["y", "x"])


def test_a_capture_on_the_last_step_sets_both_flags():
    result = act(start("A x", max_steps=1), ">.")
    assert (result["terminated"], result["truncated"]) == (True, True)


def test_rewards_count_a_prey_on_the_step_of_its_capture_and_never_after():
    env = start("A x . . y", capture_threshold=2, block_agents_by_obstacles=False)
    env._obstacle_location.append(np.array([1, 0]))
    terms = BaseReward(), PredatorDistanceReward(0.5), SurvivalReward(2)
    act(env, ">..")
    assert [list(term.compute(env).values()) for term in terms] == [[-105, -300, 0], [0, 0, 0], [0, 2, 2]]
    act(env, "...")
    assert [list(term.compute(env).values()) for term in terms] == [[-205, 0, 0], [-1.5, 0, 0], [0, 0, 2]]


def test_distance_costs_nothing_without_prey():
    assert PredatorDistanceReward().compute(start("A o")) == {"A": 0, "o": 0}


def test_the_base_amounts_can_be_set():
    env = start("A x")
    env.reward_fn = BaseReward(2, capture_reward=10, step_cost=1).compute
    assert rewards(act(env, ">.")) == [18, -20]
    assert env.base_reward() == {"A": 95, "x": -100}


@pytest.mark.parametrize(("size", "percentage", "count"), [(10, 57, 56), (5, 30, 7), (3, 100, 7), (4, 0, 0)])
def test_a_reset_puts_everything_on_a_cell_of_its_own(size, percentage, count):
    env = GridWorldEnv([Agent("predator", 1, "A"), Agent("prey", 1, "x")], None, size, percentage, seed=1)
    env.reset()
    assert len(env._obstacle_location) == count
    assert len({*cells(env), *map(tuple, env._obstacle_location)}) == count + 2


def speedy(drawing, *motion, **options):
    env = start(drawing, **options)
    for agent, (speed, stamina) in zip(env.agents, motion, strict=True):
        agent.agent_speed, agent.stamina = speed, stamina
    return SpeedWrapper(env)


def test_every_inner_step_is_paid_and_counted():
    env = speedy("A . . . .\nx . . . .", (1, 9), (3, 9), max_steps=4)
    assert rewards(act(env, ">>")) == [-15, 0]
    assert cells(env) == [(1, 0), (3, 1)]
    result = act(env, "..")
    assert (rewards(result), result["truncated"], env._episode_steps) == ([-5, 0], True, 4)


def test_a_capture_on_the_way_ends_the_step():
    env = speedy("A x . .", (3, 9), (1, 9))
    assert rewards(act(env, ">.")) == [95, -100]
    assert cells(env) == [(1, 0), (1, 0)]


def test_stamina_is_spent_when_blocked_saved_when_idle_and_refilled_by_a_reset():
    env = speedy("A . . . .", (2, 3))
    assert [act(env, arrow)["info"]["A"]["stamina"] for arrow in "<.>>"] == [1, 1, 0, 0]
    assert (cells(env), env.agents[0].stamina) == ([(1, 0)], 3)
    assert env.reset()[1]["A"]["stamina"] == 3


def test_stamina_does_not_count_if_nobody_is_fast():
    env = speedy("A . .", (1, 0))
    act(env, ">")
    assert cells(env) == [(1, 0)]


@pytest.mark.parametrize(
    ("action", "speed", "stamina", "count"),
    [(1, 3, 9, 3), (1, 3, 2, 2), (1, 0, 9, 1), (1, 2, -4, 0), (4, 3, 9, 0)],
)
def test_to_moves_lists_the_budget(action, speed, stamina, count):
    moves = SpeedDiscreteActionSpace().to_moves(action, speed, stamina)
    assert [move.tolist() for move in moves] == [[0, 1]] * count
