"""The grid toolkit, through small worlds that are built on it."""

import re

import numpy as np
import pytest

import gridfolk
from gridfolk import engine
from gridfolk.engine import AGENTS, NOWHERE, GridWorld, Tile, Window, fire_beam, move_in_turn, rule
from gridfolk.rendering import to_text

ACTIONS = ("stay", "north", "east", "south", "west", "forward", "turn_right", "zap")
STAY, NORTH, EAST, SOUTH, WEST, FORWARD, TURN_RIGHT, ZAP = range(8)


@rule
def zap(world):
    for agent in world.agents:
        if world.action[agent] == world.actions.zap:
            hit = fire_beam(world, agent, world.constants.reach, AGENTS)
            if hit != NOWHERE:
                engine.remove_agent(world, world.occupant[hit])
                world.agent_atoms.scored[agent] = world.atoms.zapped = True
                world.counters.hits += 1
                world.clock = world.step_count


class Arena(GridWorld):
    map = """
        ....
        .#..
        ....
    """
    actions, atoms, agent_atoms, counters = ACTIONS, ("zapped",), ("missed", "scored"), ("hits",)
    state, constants = {"clock": -1}, {"reach": 2}
    advance = [move_in_turn, zap]


def arena(**attributes):
    return type("Arena", (Arena,), attributes)()


def started(*cells, worlds=1, **attributes):
    """Everybody faces north."""
    batch = gridfolk.make_batch(arena(num_agents=len(cells), **attributes), worlds, with_metrics=True)
    batch.reset(options={"layout": {"players": cells}})
    batch.arrays.facing[:] = engine.NORTH
    return batch


def play(batch, *actions):
    batch.step({"agents": np.tile(actions, (batch.num_envs, 1))})
    return [tuple(cell) for cell in batch.arrays.position[0].tolist()]


def test_walls_edges_and_frost_stop_a_move():
    batch = started((0, 1), (0, 3), (2, 0), (2, 3))
    batch.arrays.frozen[0, 2] = 1
    assert play(batch, SOUTH, EAST, NORTH, WEST) == [(0, 1), (0, 3), (2, 0), (2, 2)]
    assert batch.arrays.moved[0].tolist() == [False, False, False, True]


def test_forward_follows_the_facing():
    batch = started((2, 0))
    assert [play(batch, action)[0] for action in (TURN_RIGHT, FORWARD, NORTH)] == [(2, 0), (2, 1), (2, 1)]


def test_in_turn_each_rival_gets_the_cell_half_the_time():
    batch = started((0, 0), (0, 2), worlds=400)
    play(batch, EAST, WEST)
    assert (batch.arrays.moved.sum(axis=1) == 1).all() and 160 < batch.arrays.moved[:, 0].sum() < 240


@pytest.mark.parametrize(
    ("cells", "actions", "after"),
    [
        ([(0, 0), (0, 1)], [EAST, EAST], [(0, 1), (0, 2)]),
        ([(0, 0), (0, 1)], [EAST, WEST], [(0, 0), (0, 1)]),
        ([(0, 0), (0, 1)], [EAST, STAY], [(0, 0), (0, 1)]),
        ([(0, 3), (0, 1)], [WEST, EAST], [(0, 2), (0, 1)]),
        ([(0, 3), (0, 1), (0, 0)], [WEST, EAST, EAST], [(0, 3), (0, 2), (0, 1)]),
        (
            [(0, 1), (0, 2), (0, 3), (1, 3), (1, 2)],
            [EAST, EAST, SOUTH, WEST, NORTH],
            [(0, 1), (0, 3), (1, 3), (1, 2), (0, 2)],
        ),
    ],
    ids=["a queue", "no swap", "blocked", "a tie", "the longer queue", "a ring"],
)
def test_moving_together(cells, actions, after):
    batch = started(*cells, advance=[engine.move_together, zap])
    assert play(batch, *actions) == after


@pytest.mark.parametrize("move", [move_in_turn, engine.move_together])
def test_a_crowd_keeps_one_agent_to_a_cell_and_the_map_in_step(move):
    batch = gridfolk.make_batch(arena(num_agents=9, advance=[move, zap]), 50)
    batch.reset()
    for _ in range(30):
        batch.step(batch.sample_actions())
        position, expected = batch.arrays.position, np.full((50, 3, 4), engine.NOBODY)
        world, agent = np.nonzero(position[..., 0] >= 0)
        expected[world, position[world, agent, 0], position[world, agent, 1]] = agent
        assert np.array_equal(batch.arrays.occupant, expected) and (expected >= 0).sum() == len(agent)
        assert (expected[:, 1, 1] == engine.NOBODY).all()


def test_a_beam_stops_at_a_wall_or_its_target_and_names_reach_the_outputs():
    batch = started((2, 0), (0, 0), (2, 1), (0, 1))
    assert play(batch, ZAP, STAY, ZAP, STAY) == [(2, 0), NOWHERE, (2, 1), (0, 1)]
    assert np.argwhere(batch.arrays.beams[0]).tolist() == [[1, 0]]
    true = np.array(batch.spec.label_names)[batch.latest.labels[0]]
    assert true.tolist() == ["zapped", "player_0_scored"] and batch.arrays.clock[0] == 1
    assert not batch.latest.obs["agents"][0, 1].any()
    for _ in range(99):
        play(batch, STAY, STAY, STAY, STAY)
    assert batch.latest.metrics["hits"].tolist() == [1] and batch.arrays.clock[0] == -1
    assert not batch.arrays.beams.any()


def test_the_window_turns_with_the_agent():
    batch = started((1, 0), (2, 1), window=Window(ahead=1, behind=0, aside=1))
    play(batch, TURN_RIGHT, STAY)
    floor, wall, *facings = np.moveaxis(batch.latest.obs["agents"][0, 0], -1, 0)
    assert wall.tolist() == [[0, 1, 0], [0, 0, 0]] and (floor + wall == 1).all()
    # Oneself faces up, and the other, who faces north, to the left.
    assert np.argwhere(facings).tolist() == [[0, 1, 1], [3, 0, 2]]
    assert to_text(batch.scene()).split()[4:6] == ["P0", "#"]


def test_agents_start_on_the_spawn_cells():
    batch = gridfolk.make_batch(arena(map="+..+", legend={".+": Tile("floor")}, spawn="+"), 40)
    batch.reset()
    assert set(map(tuple, batch.arrays.position[..., 1].tolist())) == {(0, 3), (3, 0)}


def misspelt(world):
    world.agent_atoms.scord[0] = True


def unknown_array(world):
    world.rewards[0] += 1


def handed_on(world):
    print(1, world)


def plain_helper(world):
    misspelt(world)


def reads_text(world):
    return world.options.observation


def sets_a_constant(world):
    world.constants.solid[0] = False


def compares_with_text(world):
    return world.action[0] == "east"


def loses_a_fraction(world):
    world.clock += 0.5


def unpacks_into_an_option(world):
    world.clock, world.options.max_steps = 1, 3


def sets_an_option(world):
    world.options.max_steps = 3


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (misspelt, "there is no world.agent_atoms.scord; did you mean 'scored'"),
        (unknown_array, "there is no world.rewards; did you mean 'reward'"),
        (handed_on, "`world` can only be followed by a dot"),
        (plain_helper, "misspelt gets the world, so it must be defined with @rule"),
        (reads_text, "a rule reads numbers and arrays, and observation is 'standard'"),
        (sets_a_constant, "a rule cannot change constants.solid"),
        (compares_with_text, "a world holds numbers, not text"),
        (loses_a_fraction, "world.clock holds whole numbers"),
        (unpacks_into_an_option, "a rule cannot change options.max_steps"),
        (sets_an_option, "a rule cannot change options.max_steps"),
    ],
)
def test_a_mistake_in_a_rule_is_named_with_its_line(function, message):
    place = f"{__file__}, line {function.__code__.co_firstlineno + 1}: "
    with pytest.raises(gridfolk.InputError, match=re.escape(place + message)):
        arena(advance=[rule(function)])


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"map": ""}, "Arena.map: is empty"),
        ({"map": "..\n."}, "is ragged: row 1 has 1 cells"),
        ({"map": "..\n.?"}, "row 1 has the unknown character '?'"),
        ({"map": ".#"}, "2 agents do not fit on the map's 1 spawn cells"),
        ({"spawn": ".?"}, "spawn: '?' is not in the legend"),
        ({"max_steps": 5}, "max_steps: is no attribute of a GridWorld"),
        ({"legend": {".": Tile("floor"), "#.": Tile("wall")}}, "the character '.' is used twice"),
        ({"counters": "hits"}, "counters: must be a list of distinct names"),
        ({"state": {"ground": 0}}, "state.ground: GridWorld uses this name"),
        ({"state": {"clock": "noon"}}, "state.clock: must be a number"),
        ({"advance": zap}, "advance: must be a list of rules"),
        ({"advance": [fire_beam]}, "only a rule can call it"),
    ],
)
def test_a_mistake_in_the_class_is_named(attributes, message):
    with pytest.raises(gridfolk.InputError, match=re.escape(message)):
        arena(**attributes)


def test_an_action_that_nothing_reads_draws_a_warning():
    with pytest.warns(UserWarning, match="'foward' may do nothing.*did you mean 'forward'"):
        arena(actions=("stay", "foward", "zap"))


def test_forgetting_to_move_or_to_observe_draws_a_warning():
    with pytest.warns(UserWarning, match="advance has no move_in_turn"):
        arena(advance=[zap])
    with pytest.warns(UserWarning, match="no rule writes the observations"):
        arena(observe=[])


def test_a_map_may_have_windows_line_ends_and_spaces():
    assert engine.read_map("\r\n . #\r\n # .\r\n", ".#").tolist() == [[".", "#"], ["#", "."]]


def test_a_layout_cannot_put_an_agent_in_a_wall():
    with pytest.raises(gridfolk.InputError, match=r"layout.players.0: cell \(1, 1\) is solid"):
        started((1, 1))
