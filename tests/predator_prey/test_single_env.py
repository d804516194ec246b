import copy
import importlib
import pickle

import numpy as np
import pytest
from predator_prey.maps import act, cells, rewards, start

import gridfolk
from gridfolk.worlds import predator_prey
from gridfolk.worlds.predator_prey import (
    Agent,
    DiscreteActionSpace,
    GridWorldEnv,
    LocalRadiusObservation,
    PredatorDistanceReward,
    SpeedWrapper,
    SurvivalReward,
)


def pair():
    return [Agent("predator", "predator_1", "A"), Agent("prey", "prey_1", "x")]


@pytest.mark.parametrize(
    "path",
    [
        "core.agent:Agent",
        "core.gridworld:GridWorldEnv",
        "rewards:SurvivalReward",
        "rewards.base:RewardFunction",
        "observations:RelativeObservation",
        "observations.base:ObservationBuilder",
        "actions:CrossActionSpace",
        "actions.base:ActionSpace",
        "wrappers:SpeedWrapper",
        "registry:get_action_space",
        "registry.reward_registry:register_reward",
        "registry.observation_registry:register_observation",
        "registry.action_registry:register_action_space",
    ],
)
def test_ppages_module_paths_have_counterparts(path):
    module, name = path.split(":")
    found = getattr(importlib.import_module(f"{predator_prey.__name__}.{module}"), name)
    assert found is getattr(predator_prey, name)


def test_a_seed_fixes_the_whole_series_of_layouts():
    def series(env, seed):
        return [
            (env.reset(seed=s), cells(env), np.array(env._obstacle_location).tolist())[1:]
            for s in (seed, None)
        ]

    first = series(GridWorldEnv(pair(), size=8, seed=3), None)
    assert first == series(GridWorldEnv(pair(), size=8), 3)
    assert first[0] != first[1]


def test_writes_between_steps_are_seen():
    env = start("A . . .\n. . . x")
    env.agents[0]._agent_location[1] = 1
    env.agents[1]._agent_location = [2, 1]
    assert PredatorDistanceReward().compute(env)["A"] == -2
    env._obstacle_location.append(np.array([3, 3], np.int32))
    act(env, "..")
    env._obstacle_location[0][:] = 1
    act(env, ">.")
    assert cells(env)[0] == (0, 1)
    env.block_agents_by_obstacles, env.capture_threshold, env.max_steps = False, 2, 4
    assert rewards(act(env, "><")) == [-105, -300]
    result = act(env, "..")
    assert (result["terminated"], result["truncated"]) == (False, True)


def test_an_obstacle_put_in_the_corner_blocks():
    env = start("# A")
    act(env, "<")
    assert cells(env) == [(1, 0)]


def test_the_size_the_agents_and_their_types_can_change():
    env = start("A x")
    env.size = 4
    env.agents.append(Agent("prey", None, "y"))
    env.agents[1].agent_type = "owl"
    env.agents[2]._agent_location = np.array([3, 3])
    assert rewards(act(env, ">>.")) == [-5, 0, 0]
    assert PredatorDistanceReward().compute(env)["A"] == -5


def test_capture_records_can_be_written():
    env = start("A x y")
    env._captured_agents.append("x")
    assert SurvivalReward().compute(env) == {"A": 0, "x": 0, "y": 1}
    act(env, ".><")
    assert (cells(env)[1], env._captured_agents) == ((1, 0), ["x"])


def test_later_steps_leave_earlier_values_alone():
    env = GridWorldEnv(pair(), seed=0)
    held = [
        env.reset(),
        env.step({}),
        env.agents[0]._agent_location,
        env._obstacle_location,
        env._captured_agents,
    ]
    before = repr(held)
    for action in (0, 1, 2, 3):
        env.step({"A": action, "x": action})
    env.reset()
    assert repr(held) == before


@pytest.mark.parametrize("wrap", [lambda env: env, SpeedWrapper])
@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"A": 0, "X": 0}, "unknown agent 'X'; did you mean 'x'"),
        ({"A": 0, "x": 5}, "action of x must be an integer from 0 to 4, not 5"),
        ({"A": 0, "x": -1}, "not -1"),
        ({"A": 0, "x": 1.5}, "not 1.5"),
        ({"A": 0, "x": True}, "not True"),
        ([0, 0], "must be a dict"),
    ],
)
def test_a_bad_action_changes_nothing(wrap, actions, message):
    env = wrap(start("A . x"))
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert (cells(env), env._episode_steps) == ([(0, 0), (2, 0)], 0)
    assert env.step({})["info"]["A"]["stamina"] == 10


@pytest.mark.parametrize("cell", [[3, 0], [0, -1], [0.5, 0], [np.nan, 0], [0, 0, 0], None, [2**40, 0], "ab"])
def test_a_cell_off_the_grid_never_reaches_a_kernel(cell):
    env = start("A # x")
    env._obstacle_location[0] = cell
    with pytest.raises(gridfolk.InputError, match="obstacle_0 must be at"):
        env.step({})
    env.agents[1]._agent_location = cell
    with pytest.raises(gridfolk.InputError, match="x must be at .* from 0 to 2"):
        env.step({})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": pair(), "size": 1}, "2 do not fit on a 1x1 grid"),
        ({"agents": pair() * 2}, "'A' is used twice"),
        ({"agents": []}, "from 1 to"),
        ({"agents": ["A"]}, "Agent objects"),
        ({"agents": pair(), "size": 10**6}, "size: must be from 1 to 1024"),
        ({"agents": pair(), "perc_num_obstacle": -1}, "at least 0"),
        ({"agents": pair(), "render_mode": "rgb"}, "rgb_array"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        GridWorldEnv(**arguments)


def test_a_reward_fn_may_leave_agents_out_but_not_give_nan():
    env = start("A . x")
    env.reward_fn = lambda env: {"x": np.int64(2)}
    assert act(env, "..")["reward"] == {"A": 0.0, "x": 2.0}
    env.reward_fn = lambda env: {"x": float("nan")}
    with pytest.raises(gridfolk.PluginError, match=r"test_single_env.py, line \d+: .* gave x nan"):
        act(env, "..")


def test_a_direction_must_be_two_whole_numbers():
    class Halves(DiscreteActionSpace):
        def to_direction(self, action):
            return super().to_direction(action) / 2

    env = start("A .")
    env.action_space_plugin = Halves()
    with pytest.raises(gridfolk.PluginError, match="Halves.to_direction gave .* for action 0"):
        act(env, ">")


def test_the_wrapper_forwards_reads_and_writes():
    env = start("A . x")
    wrapped = SpeedWrapper(env)
    wrapped.max_steps, wrapped.reward_fn = 2, SurvivalReward().compute
    result = act(wrapped, "..")
    assert (rewards(result), result["truncated"], wrapped._episode_steps) == ([0, 2], True, 2)
    assert wrapped.env is env
    assert not hasattr(env, "env")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_plays_on_by_itself(clone):
    env = SpeedWrapper(start("A . . .\n. . . x"))
    act(env, ">^")
    twin = clone(env)
    played = repr([act(twin, "v<"), twin.reset()])
    assert cells(env) == [(1, 0), (3, 0)]
    assert repr([act(env, "v<"), env.reset()]) == played


def test_a_picture_is_window_size_square_with_red_predators_and_green_prey():
    picture = start("A . .\n. # .\n. . x", render_mode="rgb_array", window_size=100).render()
    assert (picture.shape, picture.dtype) == ((100, 100, 3), np.uint8)
    assert [picture[at, at + 9].argmax() for at in (16, 83)] == [0, 1]
    assert picture[50, 50].max() < 80 < 240 < picture[16, 50].min()


def test_a_misspelt_parameter_of_a_built_in_warns_and_a_bad_value_is_refused():
    with pytest.warns(UserWarning, match="did you mean 'radius'"):
        assert LocalRadiusObservation(raduis=1).params == {"raduis": 1}
    with pytest.raises(ValueError, match="did you mean 'manhattan'"):
        predator_prey.get_observation_builder("relative", distance_type="manhatan")


@pytest.mark.parametrize("kind", ["reward", "observation", "action_space"])
def test_registries_refuse_strangers(kind):
    getter = {"reward": "reward_function", "observation": "observation_builder"}.get(kind, kind)
    with pytest.raises(KeyError, match="Choices: "):
        getattr(predator_prey, f"get_{getter}")("nothing")
    for misfit in (list, "list"):
        with pytest.raises(TypeError, match="must subclass"):
            getattr(predator_prey, f"register_{kind}")("misfit", misfit)


def test_an_unknown_name_lists_all_the_known_ones():
    for number in range(20):
        predator_prey.register_reward(f"mine_{number}", SurvivalReward)
    with pytest.raises(KeyError, match="base, predator_distance, survival, .*mine_19"):
        predator_prey.get_reward_function("nothing")
