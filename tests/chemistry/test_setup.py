"""The factory, layouts, and substrates of one's own."""

import numpy as np
import pytest
from chemistry.dishes import THREE, THREE_DISTRACTORS, TWO, TWO_DISTRACTORS, Dish, random_steps
from hypothesis import given, settings, strategies as st

import gridfolk
from gridfolk.checks import check_world
from gridfolk.worlds.chemistry import SUBSTRATES, Substrate, make_chemistry_env

SALT = {
    "size": [2, 3],
    "compounds": {"acid": {"vesicle": 1}, "base": {}, "salt": None},
    "reactions": {
        "Mix": {
            "reactants": ["acid", "base"],
            "products": ["Salt", "empty"],
            "reward": 2.5,
            "atoms": ["salted"],
            "agent_atoms": ["mixed"],
        }
    },
    "molecules": {"base": [[0, 1]]},
}


@pytest.mark.parametrize(
    ("world", "extra", "reactions", "molecules"),
    [
        (TWO, "", 16, 19),
        (TWO_DISTRACTORS, "distractor", 17, 23),
        (THREE, "az bz cz food3", 20, 22),
        (THREE_DISTRACTORS, "az bz cz food3 distractor", 21, 32),
    ],
)
def test_the_four_substrates(world, extra, reactions, molecules):
    env = make_chemistry_env(world)
    env.reset()
    base = "empty activated ax bx cx ay by cy x y ix iy energy food1 food2"
    assert list(env.unwrapped.compounds) == f"{base} {extra}".split()
    assert len(env.unwrapped.reactions) == reactions
    assert np.count_nonzero(env.batch.arrays.ground) == molecules
    assert (len(env.agents), env.max_episode_steps, env._step_count) == (8, 1000, 0)


def test_the_seed_starts_a_stream_that_a_bare_reset_continues():
    def start(env, **seed):
        return env.reset(**seed)[0]["player_0"]["self"].tolist()

    env, twin = make_chemistry_env(TWO, seed=5), make_chemistry_env(TWO, seed=5)
    first, second = start(env), start(env)
    assert first != second
    assert [start(twin), start(twin), start(twin, seed=5)] == [first, second, first]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"substrate_name": "two_cycles"}, ".*".join(SUBSTRATES)),
        ({"substrate_name": "Foraging-8x8-2p-3f-v3"}, "unknown substrate"),
        ({"num_players": 0}, "num_players"),
        ({"num_players": 61}, "num_players.*60"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"observation": "pixel"}, "observation"),
        ({"observation": "rgb", "flatten_observations": True}, "flatten_observations"),
        ({"render_mode": "movie"}, "render_mode"),
        ({"substrate": SALT}, "8 players do not fit on a 2 x 3 map"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        make_chemistry_env(**{"substrate_name": TWO, **arguments})


@pytest.mark.parametrize("action", [-1, 8, 1.5])
def test_a_bad_action_is_refused_before_anything_moves(action):
    dish = Dish("> . .\n> . .")
    with pytest.raises(ValueError, match="player_1"):
        dish.step(1, action)
    assert (dish.positions, dish.env._step_count) == ([(0, 0), (1, 0)], 0)


def test_a_layout_fixes_one_episode_and_only_the_parts_that_it_gives():
    env = make_chemistry_env(TWO, 1, seed=0)
    arrays = env.batch.arrays
    env.reset(options={"layout": {"molecules": {}}, "other": 1})
    assert not arrays.ground.any()
    env.reset(options={"layout": {"Players": [{"position": np.array([13, 24]), "facing": "w", "held": "X"}]}})
    assert (arrays.players[0].tolist(), arrays.held.item()) == ([[13, 24, 3, 0]], env.compounds.index("x"))
    assert np.count_nonzero(arrays.ground) == 19
    env.reset()
    assert not arrays.held.any()


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ([], "layout: must be a mapping"),
        ({"molecule": {}}, "layout.molecule: unknown key; did you mean 'molecules'"),
        ({"molecules": {"food3": [[0, 0]]}}, "no compound 'food3'"),
        ({"molecules": {"food3": []}}, "no compound 'food3'"),
        ({"molecules": {"activated": [[0, 0]]}}, "mid-reaction"),
        ({"molecules": {"x": [[14, 0]]}}, "off the 14 x 25 map"),
        ({"molecules": {"x": [[0, -1]]}}, "off the 14 x 25 map"),
        ({"molecules": {"x": [[0, 0.5]]}}, "whole number"),
        ({"molecules": {"x": [0, 0]}}, "molecules.x.0"),
        ({"molecules": {"x": [[0, 0]], "y": [[0, 0]]}}, "two molecules"),
        ({"players": []}, "all 2 players, not 0"),
        ({"players": [{"position": [0, 0]}] * 2}, "players.1.position: two players"),
        ({"players": [{"position": [0, 0]}, {}]}, "players.1.position: is required"),
        ({"players": [{"position": [0, 0]}, {"position": [0, 25]}]}, "off the"),
        ({"players": [{"position": [0, 0]}, {"position": [0, 1], "facing": "up"}]}, "facing"),
        ({"players": [{"position": [0, 0]}, {"position": [0, 1], "held": "activated"}]}, "mid-reaction"),
        ({"players": [{"position": [0, 0]}, {"position": [0, 1], "helds": "x"}]}, "did you mean 'held'"),
    ],
)
def test_a_bad_layout_is_refused_and_the_episode_goes_on(layout, cause):
    env = make_chemistry_env(TWO, 2, seed=0)
    env.reset(), env.step({})
    before = env.state()
    with pytest.raises(gridfolk.InputError, match=cause):
        env.reset(options={"layout": layout})
    assert (env.state() == before).all()


def test_a_reaction_graph_of_ones_own_has_its_own_rewards_and_atoms():
    objective = {"formula": "F (player_i_mixed & salted & player_i_holds_salt)", "reward_mode": "world"}
    dish = Dish("^acid base .\n. . .", substrate=SALT, objective=objective)
    assert dish.play(0, 0, 0) == [0, 0, 2.5]
    assert dish.events[0]["product_compound"] == "salt"
    assert (dish.held, dish.infos["player_0"]["satisfied"]) == (["salt"], True)
    with pytest.raises(gridfolk.InputError, match="food_metabolized"):
        gridfolk.make(TWO, num_players=1, substrate=SALT, objective={"name": "Food"})


@pytest.mark.parametrize("observation", ["structured", "flat", "compact", "rgb"])
def test_a_reaction_graph_of_ones_own_keeps_the_world_contract(observation):
    options = {"substrate": SALT, "num_players": 2, "max_episode_steps": 20, "observation": observation}
    assert check_world(TWO, options) == []


def with_reaction(**fields):
    return {"reactions": {"Mix": {**SALT["reactions"]["Mix"], **fields}}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_reaction(products=["salt"]), "Mix.products: must list one compound for each"),
        (with_reaction(reactants=["acid", "bass"]), "Mix.reactants: .*did you mean 'base'"),
        (with_reaction(products=["salt", "activated"]), "mid-reaction"),
        (with_reaction(reactants=[], products=[]), "from 1 to 10"),
        (with_reaction(reward=float("nan")), "finite"),
        (with_reaction(atoms=["salted_ever"]), "not a valid name"),
        (with_reaction(atoms=["timeout"]), "timeout"),
        (with_reaction(agent_atoms=["holds_salt"]), "holds_salt"),
        (with_reaction(agent_atoms=["player_i_mixed"]), "not start with player_"),
        ({"compounds": {**SALT["compounds"], "Salt": {}}}, "given twice"),
        ({"compounds": {**SALT["compounds"], "sea salt": {}}}, "not a valid name"),
        ({"compounds": {**SALT["compounds"], "activated": {}}}, "mid-reaction"),
        ({"compounds": {**SALT["compounds"], "salt": {"ground": 1.5}}}, "compounds.salt.ground"),
        ({"compounds": {f"c{index}": {} for index in range(61)}}, "from 1 to 60"),
        ({"molecules": {"salt": [[2, 0]]}}, "molecules.salt: .*off the 2 x 3 map"),
        ({"size": [10**9, 3]}, "128"),
    ],
)
def test_a_bad_substrate_is_refused_with_its_key(change, cause):
    with pytest.raises(gridfolk.InputError, match=f"^substrate.*{cause}"):
        gridfolk.make(TWO, num_players=1, substrate={**SALT, **change})


@st.composite
def substrates(draw):
    names = ["empty", *(f"c{index}" for index in range(draw(st.sampled_from([1, 3, 59]))))]
    size = draw(st.tuples(*[st.sampled_from([1, 2, 5, 13])] * 2))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    used = names[:1] + names[-2:]

    def some(count):
        return rng.choice(used, count).tolist()

    chances = [0, 1e-300, 0.3, 1]
    compounds = {name: {"ground": rng.choice(chances), "vesicle": rng.choice(chances)} for name in names}
    counts = rng.choice([1, 2, 3, 10], draw(st.integers(1, 6)))
    reactions = {
        f"R{k}": {"reactants": some(n), "products": some(n), "reward": 1} for k, n in enumerate(counts)
    }
    dish = np.reshape(some(size[0] * size[1]), size)
    molecules = {name: np.argwhere(dish == name).tolist() for name in used}
    return Substrate.parse(
        {"size": size, "compounds": compounds, "reactions": reactions, "molecules": molecules}
    )


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(substrates(), st.integers(1, 60), st.sampled_from(["structured", "compact"]), st.booleans())
def test_in_any_substrate_the_events_account_for_every_change(substrate, players, observation, whole_map):
    players = min(players, substrate.size[0] * substrate.size[1])
    options = {"observation": observation, "global_observations": whole_map, "max_episode_steps": 15}
    env = gridfolk.make(TWO, substrate=substrate, num_players=players, seed=0, **options)
    env.reset()
    arrays, ids = env.batch.arrays, substrate.compound_id

    def census():
        return np.bincount(np.append(arrays.ground, arrays.held), minlength=len(substrate.names))

    expected, due = census(), []
    for seen, rewards, _, _, infos in random_steps(env):
        events = infos["player_0"]["events"]
        fired = [substrate.reactions[event["reaction_name"]] for event in events if "agent" not in event]
        taken = [ids(name) for reaction in fired for name in reaction.reactants]
        np.add.at(expected, due + [1] * len(taken), 1)
        np.subtract.at(expected, taken + [1] * len(due), 1)
        due = [ids(name) for reaction in fired for name in reaction.products]
        assert (census() == expected).all()
        assert sum(rewards.values()) == len(events) - len(fired)
        assert env.observation_space("player_0").contains(seen["player_0"])
