"""What the recordings in `parity/warehouse` leave out: ids, errors, atoms, ends and the compact form."""

import enum
import re

import gymnasium
import numpy as np
import pytest

import gridfolk

NONE, FORWARD, LEFT, RIGHT, TOGGLE = range(5)
UP, DOWN, WEST, EAST = range(4)
TINY = "rware-tiny-1ag-v2"


def corridor(**options):
    """One robot under the requested shelf, facing the goal beside it."""
    env = gridfolk.make(TINY, layout="xgx", **options)
    return env, env.reset(options={"layout": {"players": [[0, 0, EAST, 0]], "requests": [[0, 0]]}})[0]


@pytest.mark.parametrize(
    ("world_id", "size", "shelves", "requests"),
    [
        ("rware-tiny-2ag-v2", (11, 10), 32, 2),
        ("rware-small-3ag-easy-v2", (20, 10), 80, 6),
        ("rware-2s-medium-1ag-hard-v2", (20, 16), 144, 0),
        ("RWARE-large-5ag-hard-v2", (29, 16), 224, 2),
        ("rware-2x3-1h-2ag-7req-twostage-v2", (6, 10), 10, 7),
    ],
)
def test_an_id_gives_the_floor_and_the_requests(world_id, size, shelves, requests):
    env = gridfolk.make_gymnasium(world_id)
    env.reset(seed=0)
    standing = env.batch.arrays.shelves
    assert (env.grid_size, np.sum(standing > 0), np.sum(standing == 2)) == (size, shelves, requests)


@pytest.mark.parametrize(
    ("world_id", "options", "message"),
    [
        ("rware-tiny-2ag-v1", {}, "Ids have the form"),
        ("rware-1x3-2ag-2req-indiv-v2", {}, "Ids have the form"),
        ("rware-tiny-2ag-2req-indiv-v2", {}, "Ids have the form"),
        ("rware-tiny-16ag-easy-v2", {}, "request_queue_size: must be less than the number of shelves, 32"),
        ("rware-tiny-0ag-v2", {}, "n_agents: must be"),
        (TINY, {"n_agents": 111}, "n_agents: 111 robots do not fit on 110 cells"),
        (TINY, {"shelf_columns": 4}, "shelf_columns: must be odd"),
        (TINY, {"shelf_rows": 1000}, "shelf_rows: make the floor 9,002 cells long"),
        (TINY, {"layout": "xxg\nx"}, "layout: is ragged"),
        (TINY, {"layout": "xxg#"}, "layout: row 0 has the unknown character '#'"),
        (TINY, {"layout": "xx."}, "layout: has no goal"),
        (TINY, {"msg_bits": 1}, "msg_bits: must be 0"),
        (TINY, {"reward_type": 1}, "reward_type: 1 is not valid"),
        (TINY, {"n_agents": 100, "sensor_range": 1000}, "Use a smaller sensor_range"),
    ],
)
def test_bad_ids_and_options_are_refused(world_id, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gridfolk.make(world_id, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"players": []}, "layout.players: has 0 cells"),
        ({"players": [[0, 3, UP, 0]]}, "is off the 1 x 3 map"),
        ({"players": [[0, 0, 4, 0]]}, "layout.players.0.2: must be less than or equal to 3"),
        ({"players": [[0, 1, UP, 1]]}, "layout.players.0: is loaded, but (0, 1) holds no shelf"),
        ({"shelves": [[0, 0], [0, 0]]}, "is used twice"),
        ({"shelves": [[0, 0], [0, 1]]}, "layout.shelves.1: the shelf at (0, 1) is on corridor"),
        ({"requests": [[0, 1]]}, "layout.requests.0: cell (0, 1) holds no shelf"),
        ({"requests": []}, "layout.requests: has 0 cells"),
        ({"request": []}, "did you mean 'requests'"),
    ],
)
def test_bad_layouts_are_refused(change, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        corridor()[0].reset(options={"layout": {"players": [[0, 0, UP, 0]], "requests": [[0, 0]], **change}})


def test_a_round_trip_sets_each_atom_and_pays_in_two_stages():
    env, _ = corridor(reward_type=enum.Enum("RewardType", ["TWO_STAGE"]).TWO_STAGE, max_steps=7)
    trip = [
        (TOGGLE, 0, "loaded carrying carrying_requested"),
        (FORWARD, 0.5, "delivered carrying at_goal"),
        (FORWARD, 0, "blocked carrying at_goal"),
        (LEFT, 0, "carrying at_goal"),
        (LEFT, 0, "carrying at_goal"),
        (FORWARD, 0, "carrying"),
        (TOGGLE, 0.5, "unloaded returned"),
    ]
    for action, reward, atoms in trip:
        assert env.step({"player_0": action})[1] == {"player_0": reward}
        assert (
            np.array(env.batch.spec.agent_atoms)[env.batch.arrays.agent_labels[0, 0]].tolist()
            == atoms.split()
        )
    assert env.batch.world.metrics(env.batch.arrays, [0])["deliveries"].tolist() == [1]


def test_inactivity_terminates_and_wins_over_the_step_limit():
    assert corridor(max_steps=1)[0].step({"player_0": NONE})[2:4] == ({"player_0": False}, {"player_0": True})
    env, _ = corridor(max_steps=1, max_inactivity_steps=1)
    assert env.step({"player_0": NONE})[2:4] == ({"player_0": True}, {"player_0": False})


@pytest.mark.parametrize("truncates", [False, True])
def test_the_adapter_registers_rwares_ids_with_its_end_flags(truncates):
    from gridfolk.adapters.rware import IDS

    env = gymnasium.make("rware-large-19ag-hard-v2", max_steps=1, truncate_at_limit=truncates)
    env.reset(seed=0)
    assert len(IDS) == 228 and env.step([NONE] * 19)[2:4] == (not truncates, truncates)


def test_the_compact_observation_turns_with_the_robot():
    vector = corridor(observation="compact")[1]["player_0"]
    assert vector[2:13].tolist() == pytest.approx([0, 1, 0, 0, 0, 0, 0, 0.5, 0, 1 / 3, 0])
    window = vector[13:].reshape(3, 3, 7)
    assert window[..., 6].tolist() == [[1, 0, 1], [1, 0, 1], [1, 1, 1]]
    assert window[1, 1].tolist() == [1, 1, 0, 1, 1, 1, 0]


def test_sizes_beside_a_map_draw_a_warning():
    with pytest.warns(UserWarning, match="column_height has no effect beside layout"):
        gridfolk.make(TINY, layout="xgx", column_height=3)
