"""What the statistics in `parity/dilemmas` cannot tell: observations, atoms, metrics, errors and chances."""

import re

import numpy as np
import pytest

import gridfolk

NONE, FORWARD, BACKWARD, STEP_LEFT, STEP_RIGHT, TURN_LEFT, TURN_RIGHT, ZAP, CLEAN = range(9)
OFF_MAP, FLOOR, WALL, WATER, DIRT, SITE, APPLE = range(7)
COMMONS = "commons_harvest__open"


def started(world_id, *players, apples=None, dirt=None, worlds=1, **options):
    """Each player is (row, col, facing)."""
    settings = {"num_players": len(players), "auto_reset": False, "with_metrics": True, **options}
    batch = gridfolk.make_batch(world_id, worlds, **settings)
    placed = [{"position": player[:2], "facing": player[2]} for player in players]
    batch.reset(options={"layout": {"players": placed, "apples": apples, "dirt": dirt}})
    return batch


def play(batch, *actions):
    """The first world's observations."""
    obs = batch.step({"agents": np.tile(actions, (batch.num_envs, 1))}).obs["agents"]
    return {key: part[0] for key, part in obs.items()} if isinstance(obs, dict) else obs[0]


def true_atoms(batch):
    return set(np.array(batch.spec.label_names)[batch.latest.labels[0]])


@pytest.mark.parametrize("world_id", ["clean_up", COMMONS])
def test_a_window_is_the_whole_map_cut_and_turned(world_id):
    local, whole = (gridfolk.make_batch(world_id, 1, global_observations=flag) for flag in (False, True))
    local.reset(), whole.reset()
    for _ in range(60):
        actions = local.sample_actions()
        windows, maps = local.step(actions).obs["agents"], whole.step(actions).obs["agents"]
        for player, ((row, col), facing) in enumerate(
            zip(local.arrays.position[0], local.arrays.facing[0], strict=True)
        ):
            for key in ("ground", "beams", "identity"):
                around = np.pad(maps[key][0, player], 10)[row + 1 : row + 20, col + 1 : col + 20]
                assert np.array_equal(windows[key][0, player], np.rot90(around, facing)[:11, 4:15])


def test_a_zap_shows_up_to_its_target_who_then_sees_nothing():
    batch = started("clean_up", (10, 5, "E"), (10, 7, "N"), (11, 9, "S"))
    obs = play(batch, ZAP, NONE, NONE)
    assert obs["beams"][0, 6:10, 4:7].tolist() == [[0, 0, 0], [1, 0, 1], [1, 1, 1], [1, 0, 1]]
    assert np.argwhere(obs["players"][0]).tolist() == [[5, 6], [9, 5]]
    assert obs["players"][0, [5, 9], [6, 5]].tolist() == [2, 5] and obs["identity"][0, 5, 6] == 3
    assert not any(obs[key][1].any() for key in ("ground", "beams", "players", "identity"))
    assert obs["self"][0].tolist() == pytest.approx([0.5, 5 / 29, 0, 1, 0, 0, 0, 0, 0, 0, 1 / 5000])
    assert obs["self"][1].tolist() == pytest.approx([0] * 9 + [1, 1 / 5000])
    assert true_atoms(batch) == {"apples_gone", "player_0_zapped", "player_1_was_zapped", "player_1_removed"}


def test_cleaning_is_seen_at_once_and_counted_a_step_late():
    batch = started("clean_up", (6, 2, "N"), (10, 2, "N"), dirt=[[4, 2], [3, 2]])
    obs = play(batch, CLEAN, NONE)
    assert obs["ground"][0, 6:9, 5].tolist() == [DIRT, WATER, WATER]
    assert obs["beams"][0, 6:9, 5].tolist() == [0, 0, 2]
    assert {"player_0_cleaned", "river_clean"} <= true_atoms(batch)
    assert obs["self"][:, 7:9].tolist() == [[1, 0], [0, 0]]
    assert play(batch, NONE, NONE)["self"][:, 7:9].tolist() == [[0.5, 0], [0, 0.5]]


def test_a_site_with_no_apple_near_looks_like_floor_from_the_next_step():
    batch = started(COMMONS, (4, 1, "N"), apples=[[3, 1], [1, 1], [10, 3]], global_observations=True)
    play(batch, FORWARD)
    assert true_atoms(batch) == {"player_0_ate"}
    batch = started(COMMONS, (11, 3, "N"), apples=[[10, 3]], global_observations=True)
    assert play(batch, FORWARD)["ground"][0, 7:11, 3].tolist() == [FLOOR, SITE, SITE, SITE]
    assert true_atoms(batch) == {"player_0_ate", "player_0_ate_last_apple", "apples_gone"}
    assert play(batch, NONE)["ground"][0, 7:11, 3].tolist() == [FLOOR] * 4


def test_growth_reads_the_dirt_before_pollution():
    river = np.argwhere(np.isin(gridfolk.make_batch("clean_up").world.characters, ["o", "x"]))
    batch = started("clean_up", (10, 5, "N"), dirt=river[:58], worlds=600)
    batch.arrays.step_count[:] = 60
    play(batch, NONE)
    assert batch.arrays.apples[batch.arrays.dirt == 59].sum() > 10


@pytest.mark.parametrize(("world_id", "chance"), [("clean_up", 0.2), (COMMONS, 0.15)])
def test_the_random_ending_has_the_worlds_chance(world_id, chance):
    batch = started(world_id, (12, 5, "N"), worlds=4000)
    batch.arrays.step_count[:] = 1098
    play(batch, NONE)
    assert batch.latest.terminated.mean() == pytest.approx(chance, abs=0.02)


def test_the_metrics_are_perolats():
    players = (11, 3, "N"), (11, 20, "N"), (13, 20, "N")
    batch = started(COMMONS, *players, apples=[[10, 3], [9, 3], [10, 20]], max_steps=4)
    for actions in ([FORWARD, NONE, NONE], [FORWARD, NONE, NONE], [NONE, FORWARD, ZAP], [NONE] * 3):
        play(batch, *actions)
    metrics = {name: values.item() for name, values in batch.latest.metrics.items()}
    assert metrics == pytest.approx(
        {
            "collective_return": 3,
            "efficiency": 3 / 4,
            "equality": 1 - 8 / 18,
            "sustainability": (1.5 + 3) / 2,
            "peace": 3 - 2 / 4,
            "zaps": 1,
            "cleanings": 0,
            "apples_left": 0,
        }
    )


def test_the_flat_and_pixel_forms_hold_the_layers():
    players = (6, 2, "N"), (6, 3, "W"), (6, 1, "E")
    layers, flat, pixels = (
        play(started("clean_up", *players, observation=form), CLEAN, NONE, ZAP)
        for form in ("structured", "flat", "rgb")
    )
    ground, others, beams = (layers[key][1] for key in ("ground", "players", "beams"))
    planes = [*(ground == tile for tile in range(1, 7)), others % 5 > 0, others == 5, beams & 1, beams >> 1]
    assert np.array_equal(flat[1], np.concatenate([np.ravel(planes), layers["self"][1]]))
    assert pixels.shape == (3, 88, 88, 3) and not pixels[0].any()
    assert pixels[1, 9 * 8 + 4, 5 * 8 + 4].tolist() == list(gridfolk.engine.AGENT_COLORS[1])


@pytest.mark.parametrize("whole_map", [False, True])
def test_the_compact_form_points_at_the_nearest_things(whole_map):
    apples = [[16, 3], [18, 9], [18, 10], [19, 9], [19, 10]]
    players = (16, 2, "E"), (14, 3, "N")
    batch = started("clean_up", *players, apples=apples, observation="compact", global_observations=whole_map)
    vector = batch.latest.obs["agents"][0, 0]
    apple, dirt, other, rich = vector[:16].reshape(4, 4)
    assert [*apple[:2], *other[:2], *rich[:2]] == pytest.approx([1 / 2, 0, 1 / 2, -2 / 3, 7 / 8, 2 / 3])
    assert dirt.any() == whole_map and vector[16] == pytest.approx(5 / 13)
    assert vector[19:31].tolist() == pytest.approx([0, 1, 0, 0, 0, 1 / 12, 0, 0, 1 / 12, 0, 0, 1 / 12])


@pytest.mark.parametrize(
    ("world_id", "layout", "message"),
    [
        ("clean_up", {"apple": []}, "did you mean 'apples'"),
        ("clean_up", {"players": []}, "layout.players: has 0 cells"),
        ("clean_up", {"players": [{"position": [7, 3]}] * 2}, "cell (7, 3) is used twice"),
        ("clean_up", {"players": [{"position": [7, 3]}, {"position": [0, 0]}]}, "holds a wall"),
        (COMMONS, {"players": [{"position": [7, 7]}, {"position": [1, 1]}]}, "holds an apple"),
        ("clean_up", {"apples": [[7, 3]]}, "layout.apples.0: cell (7, 3) is not an apple site"),
        ("clean_up", {"dirt": [[6, 16]]}, "layout.dirt.0: cell (6, 16) is not in the river"),
        (COMMONS, {"dirt": [[1, 1]]}, "is not in the river"),
    ],
)
def test_bad_layouts_are_refused(world_id, layout, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gridfolk.make(world_id, num_players=2).reset(options={"layout": layout})


@pytest.mark.parametrize("players", [0, 16])
def test_the_number_of_players_is_limited(players):
    with pytest.raises(ValueError, match="num_players: must be"):
        gridfolk.make("clean_up", num_players=players)
