from collections import Counter

import numpy as np
import pytest
from chemistry.dishes import THREE, TWO, Dish, certain, random_steps, soup
from pettingzoo.utils.wrappers import BaseParallelWrapper

import gridfolk
from gridfolk.worlds.chemistry import SUBSTRATES, ChemistryLabelMixin, make_chemistry_env

AGENTS = ("player_0", "player_1")


def ate(reaction, player_index=1):
    event = ("vesicle_reaction", [b"dict", b"player_index", player_index, b"reaction_name", reaction])
    return {agent: {"events": [event]} for agent in AGENTS}


def true_atoms(labels):
    return {atom for atom, holds in labels.items() if holds and not atom.endswith("_ever")}


@pytest.fixture
def env():
    made = make_chemistry_env(THREE, num_players=2, max_episode_steps=3)
    made.reset(seed=0)
    return made


@pytest.mark.parametrize("world", SUBSTRATES)
def test_the_batchs_label_bits_equal_the_mixins_on_the_same_episodes(world):
    options = {"num_players": 10, "max_episode_steps": 30, "observation": "compact"}
    env, batch = gridfolk.make(world, **options), gridfolk.make_batch(world, 2, **options)
    seen = set()
    for seed in range(12):
        start = {"seed": seed, "options": {"layout": soup(world, 10, seed)}}
        env.reset(**start), batch.reset(**start)
        ever = Counter()
        for _, rewards, terms, truncs, infos in random_steps(env, seed):
            step = batch.step({"agents": np.tile(env.batch.arrays.action, (2, 1))})
            bits = dict(zip(batch.spec.label_names, step.labels[0].tolist(), strict=True))
            ever.update(f"{atom}_ever" for atom, holds in bits.items() if holds)
            labels = env.label(infos, rewards=rewards, terms=terms, truncs=truncs)
            assert labels == {atom: bits.get(atom, atom in ever) for atom in labels}
            seen |= {atom.split("_", 2)[-1] if "player" in atom else atom for atom in true_atoms(labels)}
    assert seen >= {"timeout", "metabolize_food1", "metabolize_food2", "metabolize_xy", "reaction_r1x"}


def test_the_random_end_sets_the_same_atoms_in_the_batch_and_the_mixin():
    env = gridfolk.make(TWO, num_players=1, max_episode_steps=10**6, substrate=certain("."), seed=0)
    env.reset()
    *_, (_, rewards, terms, truncs, infos) = random_steps(env)
    bits = dict(zip(env.batch.spec.label_names, env.batch.latest.labels[0], strict=True))
    labels = env.label(infos, rewards=rewards, terms=terms, truncs=truncs)
    assert true_atoms(labels) == true_atoms(bits) - {"player_0_holds_empty"}
    assert true_atoms(labels) == {"terminal", "stochastic_termination"}


def test_there_are_ten_atoms_and_ten_for_each_player_all_false_at_reset(env):
    assert len(env.last_labels) == 30
    assert not any(env.last_labels.values())


@pytest.mark.parametrize(
    ("reward", "meal"),
    [(0.1, None), (0.99, None), (1, "food"), (9.9, "food"), (np.array(10.0), "xy"), (np.float32(20), "xy")],
)
def test_rewards_alone_decide_between_food_and_xy(env, reward, meal):
    labels = env.label({}, rewards={"player_1": reward})
    assert true_atoms(labels) == ({f"{meal}_metabolized", f"player_1_{meal}_metabolized"} if meal else set())
    assert all(type(holds) is bool for holds in labels.values())
    assert env.last_labels == labels


def test_food3_is_food_unless_the_thresholds_are_literal(env):
    step = {"infos": ate(b"MetabolizeFood3"), "rewards": dict.fromkeys(AGENTS, 10.0)}
    own = {atom for atom in true_atoms(env.label(**step)) if atom.startswith("player")}
    assert own == {"player_0_food_metabolized", "player_1_xy_metabolized"}
    env.literal_reward_thresholds = True
    assert not env.label(**step)["food_metabolized"]


def test_food3_is_food_in_the_batch():
    dish = Dish("^food3", vesicle=["food3"], objective="F player_i_food_metabolized")
    assert dish.play(0, 0, 0) == [0, 0, 1]
    assert not dish.infos["player_0"]["labels"]["xy_metabolized"]


def test_a_vesicle_event_sets_only_its_own_players_atom_and_a_ground_event_none(env):
    assert true_atoms(env.label(ate("R3y", player_index=2.0))) == {"player_1_reaction_r3y"}
    rotting = {"player_0": {"events": [{"event": "reaction", "reaction_name": "MetabolizeFood1"}]}}
    assert true_atoms(env.label(rotting)) == set()


def test_sticky_atoms_hold_from_their_step_until_reset(env):
    assert env.label({}, rewards={"player_0": 1})["player_0_food_metabolized_ever"]
    later = env.label({})
    assert {atom for atom, holds in later.items() if holds} == {
        "food_metabolized_ever",
        "player_0_food_metabolized_ever",
    }
    env.reset()
    assert not any(env.label({}).values())


def test_a_timeout_comes_from_the_flags_or_from_the_step_count(env):
    assert true_atoms(env.label({}, terms={"player_1": True})) == {"terminal", "stochastic_termination"}
    assert true_atoms(env.label({}, terms={"player_1": True}, truncs={"player_0": True})) == {
        "terminal",
        "timeout",
    }
    list(random_steps(env))
    assert true_atoms(env.label({})) == {"terminal", "timeout"}


def test_the_mixin_works_on_a_wrapper_and_on_its_own(env):
    class Labelled(ChemistryLabelMixin, BaseParallelWrapper):
        pass

    wrapper = Labelled(env)
    env.label({}, rewards={"player_0": 1})
    assert not any(wrapper.label({}).values())
    wrapper.reset(seed=1)
    list(random_steps(wrapper))
    assert wrapper.label({})["timeout"]
    assert ChemistryLabelMixin().label(ate("R1x"))["player_0_reaction_r1x"]


def test_bad_arguments_are_refused_and_leave_the_labels_alone(env):
    before = env.label({}, rewards={"player_0": 1})
    for bad in ({"rewards": [1, 0]}, {"rewards": {"player_0": "much"}}, {"infos": ate("R1x", 0)}):
        with pytest.raises(gridfolk.InputError):
            env.label(**{"infos": {}, **bad})
    assert env.last_labels == before


def test_an_agent_has_atoms_for_what_it_holds_and_for_each_reaction():
    dish = Dish("^x ix", vesicle=["x"], objective="F player_i_reaction_inhibitx")
    seen = [(dish.step(), true_atoms(dish.infos["player_0"]["labels"]))[1] for _ in range(3)]
    empty = "player_0_holds_empty"
    assert seen == [{"player_0_holds_activated"}, {empty}, {empty, "player_0_reaction_inhibitx"}]
