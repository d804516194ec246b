"""Each kind of observation against a plain NumPy reading of its description."""

import numpy as np
import pytest
from chemistry.dishes import THREE_DISTRACTORS, TWO, Dish, layout, random_steps, soup

import gridfolk
from gridfolk.worlds.chemistry import SUBSTRATES, ChemistryRGBObservationWrapper, make_chemistry_env

VIEWS = pytest.mark.parametrize("whole_map", [False, True], ids=["local", "global"])


def side_by_side(whole_map, *forms, world=THREE_DISTRACTORS, players=12, steps=25):
    """Yields (an env, a player's index, its observation in each form) through one crowded episode."""
    options = {"num_players": players, "max_episode_steps": steps, "global_observations": whole_map}
    envs = [gridfolk.make(world, observation=form, **options) for form in forms]
    for env in envs:
        env.reset(seed=3, options={"layout": soup(world, players, seed=1)})
    for results in zip(*map(random_steps, envs), strict=True):
        for index, agent in enumerate(envs[0].possible_agents):
            seen = [result[0][agent] for result in results]
            assert all(env.observation_space(agent).contains(o) for env, o in zip(envs, seen, strict=True))
            yield envs[0], index, *seen


def planes(seen, compounds):
    players = seen["players"]
    return np.array(
        [
            *(seen["ground"] == k for k in range(1, compounds + 1)),
            *(seen["held"] == k for k in range(1, compounds)),
            (players >= 1) & (players <= 4),
            players == 5,
        ]
    ).ravel()


@VIEWS
def test_structured_layers_are_the_map_turned_and_cut(whole_map):
    for env, index, seen in side_by_side(whole_map, "structured"):
        arrays, compounds = env.batch.arrays, len(env.compounds)
        row, col, facing, cooldown = arrays.players[0, index]
        up = 0 if whole_map else facing
        layers = {"ground": arrays.ground[0], "held": np.zeros((14, 25)), "players": np.zeros((14, 25))}
        for other, (y, x, its_facing, _) in enumerate(arrays.players[0]):
            layers["held"][y, x] = arrays.held[0, other]
            layers["players"][y, x] = 5 if other == index else 1 + (its_facing - up) % 4
        for key, layer in layers.items():
            padded = np.pad(layer, 9, constant_values=compounds if key == "ground" else 0)
            window = np.rot90(padded[row : row + 19, col : col + 19], facing)[:11, 4:15]
            assert (seen[key] == (layer if whole_map else window)).all()
        held = np.eye(compounds)[arrays.held[0, index]]
        own = [row / 13, col / 24, *np.eye(4)[facing], *held, cooldown / 2, env._step_count / 25]
        assert (seen["self"] == np.float32(own)).all()


@VIEWS
def test_flat_is_the_planes_and_then_self(whole_map):
    for env, _, seen, flat in side_by_side(whole_map, "structured", "flat"):
        assert (flat == np.concatenate([planes(seen, len(env.compounds)), seen["self"]])).all()


@pytest.mark.parametrize(("whole_map", "size"), [(False, 3774), (True, 10873)])
def test_flat_sizes(whole_map, size):
    env = make_chemistry_env(TWO, global_observations=whole_map, flatten_observations=True)
    assert env.observation_space("player_0").shape == (size,)


@pytest.mark.parametrize("form", ["structured", "flat", "rgb"])
def test_the_state_is_the_global_planes_with_no_oneself_and_then_every_self(form):
    start = {"layout": soup(TWO, 3, seed=0)}
    env = gridfolk.make(TWO, num_players=3, observation=form)
    env.reset(options=start)
    seen, _ = gridfolk.make(TWO, num_players=3, global_observations=True).reset(options=start)
    nobody = {**seen["player_0"], "players": np.minimum(seen["player_0"]["players"], 1)}
    assert (
        env.state() == np.concatenate([planes(nobody, 15), *(own["self"] for own in seen.values())])
    ).all()
    assert env.state_space.contains(env.state())


def compact_from(seen, substrate, whole_map):
    """Built from one player's structured observation alone, which shows that nothing else leaks in."""
    names, own = substrate.names, seen["self"]
    count, facing = len(names), int(own[2:6].argmax())
    ground, held, players = (np.rot90(seen[k], facing * whole_map) for k in ("ground", "held", "players"))
    ((y, x),) = np.argwhere(players == 5).tolist()
    others = (players > 0) & (players < 5)

    def sightings(cells, is_held):
        return [(abs(y - r) + abs(c - x), is_held, r - y, c - x) for r, c in np.argwhere(cells).tolist()]

    def nearest(found):
        if not found:
            return [0] * 5
        d, is_held, back, right = min(found)
        return [-back / (abs(back) + 1), right / (abs(right) + 1), 2 / (1 + d), 1 - d / 38, is_held]

    found = {
        names[k]: sightings(ground == k, 0) + sightings(others & (held == k), 1) for k in range(1, count)
    }
    partners = {False: [], True: []}
    for reaction in substrate.reactions.values():
        pair = [name for name in reaction.reactants if name != "empty"]
        if len(pair) == 2 and names[held[y, x]] in pair:
            pair.remove(names[held[y, x]])
            partners[reaction.reward > 0] += found[pair[0]]
    closed = np.pad(others | (ground == count), 1, constant_values=True)[y : y + 3, x : x + 3]
    down, across = 13 - 26 * own[0], 24 - 48 * own[1]
    ahead, right = [(-down, across), (across, down), (down, -across), (-across, -down)][facing]
    return [
        *(value for some in (*found.values(), *partners.values()) for value in nearest(some)),
        *nearest(sightings(others, 1))[:4],
        *np.eye(count)[held[y, x]],
        *np.eye(count)[ground[y, x]],
        *(closed[0, 1], closed[1, 2], closed[2, 1], closed[1, 0]),
        *(down / 13, across / 24, ahead / 24, right / 24, *own[2:6], own[-2]),
    ]


@VIEWS
def test_compact_follows_from_the_structured_observation(whole_map):
    for env, _, seen, compact in side_by_side(whole_map, "structured", "compact"):
        np.testing.assert_allclose(compact, compact_from(seen, env.world.substrate, whole_map), atol=1e-5)


def test_compact_sees_nine_cells_ahead_and_no_further():
    env = gridfolk.make(TWO, num_players=1, observation="compact")

    def seen(cells):
        start = {"molecules": {"x": cells}, "players": [{"position": [5, 5], "facing": "E"}]}
        return env.reset(options={"layout": start})[0]["player_0"]

    assert seen([]).shape == (127,)
    assert (seen([[5, 15], [5, 3], [11, 5]]) == seen([])).all()
    assert seen([[3, 14]])[35:40] == pytest.approx([9 / 10, -2 / 3, 2 / 12, 1 - 11 / 38, 0])


@VIEWS
def test_the_wrapper_draws_what_the_batch_draws_and_changes_nothing_else(whole_map):
    options = {"num_players": 6, "max_episode_steps": 15, "global_observations": whole_map}
    wrapped = make_chemistry_env(TWO, render_mode="rgb_array", **options)
    drawn = gridfolk.make(TWO, observation="rgb", **options)
    assert isinstance(wrapped, ChemistryRGBObservationWrapper)
    assert wrapped.observation_space("player_0").shape == ((112, 200, 3) if whole_map else (88, 88, 3))
    start = {"seed": 0, "options": {"layout": soup(TWO, 6, seed=2)}}
    np.testing.assert_equal(wrapped.reset(**start), drawn.reset(**start))
    for one, other in zip(random_steps(wrapped), random_steps(drawn), strict=True):
        assert all(np.array_equal(one[0][agent], other[0][agent]) for agent in one[0])
        assert one[1:] == other[1:]


@VIEWS
def test_pixels_show_what_is_held_what_is_underfoot_the_facing_and_oneself(whole_map):
    env = gridfolk.make(TWO, num_players=2, observation="rgb", global_observations=whole_map)
    pictures = ["> <", "v <", "> ^", ">x <", "x+> <", "y+>x <", "x+>x <", "> <x", "> x+<", "> <y"]
    seen = [env.reset(options={"layout": layout(picture)})[0] for picture in pictures]
    assert len({one["player_0"].tobytes() for one in seen}) == len(pictures)
    assert seen[0]["player_0"].tobytes() != seen[0]["player_1"].tobytes()


def test_pixels_use_the_substrates_colours():
    pixels = Dish("energy x\n^food2 .", observation="rgb").obs["player_0"]
    centres = pixels[4::8, 4::8].tolist()
    assert centres[8][4:7] == [[0, 0, 0], [255, 0, 0], [0, 51, 204]]
    assert centres[9][5:7] == [[255, 215, 0], [238, 245, 245]]


@pytest.mark.parametrize("world", SUBSTRATES)
@pytest.mark.parametrize("flatten", [False, True])
def test_render_shows_the_whole_map_with_or_without_pixel_observations(world, flatten):
    env = make_chemistry_env(world, 1, render_mode="rgb_array", flatten_observations=flatten)
    with pytest.raises(gridfolk.StateError):
        env.render()
    seen, _ = env.reset(options={"layout": {"players": [{"position": [0, 0]}]}})
    assert seen["player_0"].ndim == (1 if flatten else 3)
    picture = env.render()
    assert (picture.shape, picture.dtype) == ((112, 200, 3), np.uint8)
    assert picture[6 * 8, 8 * 8].tolist() == [255, 0, 0]
    assert [184, 61, 187] in picture[:8, :8].reshape(-1, 3).tolist()


def test_text_shows_molecules_and_their_carriers():
    dish = Dish("energy ^food1\nax >", render_mode="ansi")
    assert dish.env.render().split()[:4] == [":en", "P0:f1", ":ax", "P1"]
