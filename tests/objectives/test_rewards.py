import numpy as np
import pytest
from hypothesis import given, settings
from objectives.ltlf import formulas, holds, text, traces
from objectives.puppets import WAGE, perform, play, random_actions, stage

import gridfolk
from gridfolk import InputError
from gridfolk.objectives import Milestone, compile
from gridfolk.objectives.monitor import LOST, UNDECIDED, WON
from gridfolk.objectives.rewards import CO_SAFE, GENERAL, SAFETY, potentials, verdict_rewards

A, B, C = (f"player_i_{atom}" for atom in "abc")
TWO_STAGES = f"F ({A}_ever & {B})"
MILESTONES = [Milestone(C, 0.25), Milestone(A, 1, target=True), Milestone(B, 2, needs=A, target=True)]
HANDCRAFTED = {"formula": TWO_STAGES, "reward_mode": "handcrafted", "milestones": MILESTONES}
EACH_CLASS = [TWO_STAGES, f"{A} W {B}", f"F {A} & F {B} & G !{C}", f"G ({A} -> F {B})"]


@pytest.mark.parametrize(
    ("formula", "payout"),
    [
        ("F a", CO_SAFE),
        ("!b U a", CO_SAFE),
        ("!G !a", CO_SAFE),
        ("!a", CO_SAFE),
        ("G !a", SAFETY),
        ("a W b", SAFETY),
        ("a & G b", SAFETY),
        ("F a & G !b", GENERAL),
        ("G (a -> F b)", GENERAL),
    ],
)
def test_a_class_follows_from_the_states_and_not_the_spelling(formula, payout):
    assert verdict_rewards(compile(formula)) == payout


@pytest.mark.parametrize(
    ("formula", "script", "rewards"),
    [
        (f"F {A}", ". a a . a", [0, 1, 0, 0, 0]),
        (f"G !{A}", ". a a . a", [0, -1, 0, 0, 0]),
        (f"{A} W {B}", "a b . . .", [0, 0, 0, 0, 0]),
        (f"G ({A} -> F {B})", "a b a b .", [0, 0, 0, 0, 1]),
        (f"G ({A} -> F {B})", "a b . . a", [0, 0, 0, 0, 0]),
        (f"G ({A} -> F {B})", "a b !", [0, 0, 1]),
        (f"G ({A} -> F {B})", "a b- a . .", [0, 1, 0, 0, 0]),
        (f"G ({A} -> F {B}) | F {C}", "a c . . .", [0, 1, 0, 0, 0]),
        (TWO_STAGES, "b a . b b", [0, 0, 0, 1, 0]),
        (f"F {A}", "a ! . a", [1, 0, 0, 1]),
    ],
)
def test_a_verdict_is_paid_once_an_episode(formula, script, rewards):
    assert play(stage(formula), script).reward[0] == rewards


@pytest.mark.filterwarnings("ignore:the formula")
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(formulas(["a", "b", "a_ever"]), traces("ab", min_size=1))
def test_the_return_tells_the_verdict_of_the_definition(tree, trace):
    batch = stage(text(tree, "player_i_"), horizon=len(trace))
    played = play(batch, " ".join("".join(label) or "." for label in trace))
    assert played.satisfied[0][-1] == holds(tree, trace)
    assert sum(played.reward[0]) == holds(tree, trace) - (
        verdict_rewards(batch.objective.monitors[0]) == SAFETY
    )


def test_a_formula_that_is_always_true_pays_on_the_first_step():
    with pytest.warns(UserWarning, match="always true"):
        assert play(stage(f"{A} | !{A}"), ". . .").reward[0] == [1, 0, 0]


def test_the_objective_replaces_base_and_shaping_terms_still_add():
    batch = stage(f"F {A}", rewards={"shaping": [{"name": "objectives.puppets:Tip", "weight": 0.5}]})
    step = perform(batch, [1, 0, 1])
    assert step.reward.all.tolist() == [[1.5, 0.5, WAGE + 0.5]]
    assert step.terms["objective"].all.tolist() == [[1, 0, 0]]
    assert step.world_reward.all.tolist() == [[WAGE] * 3]


def test_world_mode_only_measures():
    played = play(stage({"formula": f"F {A}", "reward_mode": "world"}), ". a")
    assert (played.reward[0], played.satisfied[0]) == ([WAGE, WAGE], [False, True])


@pytest.mark.parametrize("formula", EACH_CLASS)
def test_reward_mode_cannot_change_a_verdict(formula):
    verdicts = []
    for mode in ("objective", "shaped", "handcrafted", "world"):
        batch = stage(HANDCRAFTED | {"formula": formula, "reward_mode": mode}, num_envs=20)
        steps = (perform(batch, actions) for actions in random_actions(0, 30, 20))
        verdicts.append(np.concatenate([step.final.satisfied["puppets"][step.done] for step in steps]))
    assert 0 < verdicts[0].mean() < 1
    assert all(np.array_equal(verdicts[0], others) for others in verdicts[1:])


def test_a_potential_counts_atoms_and_not_edges():
    assert potentials(compile("F (a & F b)"), 0.5).tolist() == [0, 0.25, 0]
    assert potentials(compile("F a & G !b"), 0.5).tolist() == [0, 0.5, 0]
    assert potentials(compile("G a"), 0.5).tolist() == [0, 0]


@pytest.mark.parametrize("formula", [*EACH_CLASS, f"G ({C} -> X F ({A} & F {B}))"])
def test_discounted_shaping_sums_to_minus_the_first_potential(formula):
    gamma, worlds = 0.9, 50
    plain, shaped = (
        stage({"formula": formula, "reward_mode": mode}, 8, worlds, auto_reset=False)
        for mode in ("objective", "shaped")
    )
    shaped.objective.configure_learning(slice(0, 2), gamma, sees_time=True)
    extra = [
        perform(shaped, actions).reward["puppets"] - perform(plain, actions).reward["puppets"]
        for actions in random_actions(1, 8, worlds)
    ]
    potential = potentials(shaped.objective.monitors[0], 0.5)
    assert np.any(extra) == potential.any()
    assert np.allclose(np.tensordot(gamma ** np.arange(8), extra, 1), -potential[0])


def test_an_outside_trainer_gives_its_discount_in_the_settings():
    objective = {"formula": TWO_STAGES, "reward_mode": "shaped", "gamma": 0.5, "shaping_scale": 2}
    assert play(stage(objective), "a . b").reward[0] == [0.5, -0.5, 0]


@pytest.mark.parametrize(
    ("script", "rewards"),
    [
        ("c c a a b", [0.25, 0, 1, 0, 2]),
        ("b b a . b", [0, 0, 1, 0, 2]),
        ("abc abc", [3.25, 0]),
        ("c- a b", [0.25, 0, 0]),
        ("c ! c", [0.25, 0, 0.25]),
    ],
)
def test_a_milestone_pays_once_an_episode_and_after_what_it_needs(script, rewards):
    assert play(stage(HANDCRAFTED), script).reward[0] == rewards


def test_a_milestone_pays_only_for_the_agents_own_event():
    assert play(stage(HANDCRAFTED), ". a .", "abc . b").reward[:2] == [[0, 1, 0], [3.25, 0, 0]]


def test_milestones_never_pay_more_than_their_sum():
    batch = stage(HANDCRAFTED, 40, 50, auto_reset=False)
    total = sum(perform(batch, actions).reward["puppets"] for actions in random_actions(2, 40, 50))
    assert total.max() == 3.25


def test_the_last_of_32_milestones_is_paid_once():
    atoms = [f"player_{agent}_loaded" for agent in range(32)]
    milestones = [Milestone(atom, 0.01) for atom in atoms[1:]] + [Milestone("timeout", 1, target=True)]
    objective = {"formula": "F player_i_loaded", "reward_mode": "handcrafted", "milestones": milestones}
    batch = gridfolk.make_batch("Foraging-9x9-32p-1f-v3", objective=objective, max_steps=1)
    batch.reset()
    step = batch.step({"agents": np.zeros((1, 32), int)})
    assert (step.reward["agents"][0, 0], step.final.milestones["agents"][0, 0]) == (1, 2**31)


@pytest.mark.parametrize(
    ("formula", "script", "sees_time", "factors"),
    [
        (f"F {A}", ". . !", True, [1, 1, 0]),
        (f"F {A}", ". - .", True, [1, 0, 0]),
        (f"F {A}", ". a .", True, [1, 0, 0]),
        (f"G !{A}", ". a .", False, [1, 0, 0]),
        (f"F {A}", ". . .", True, [1, 1, 0]),
        (f"F {A}", ". . .", False, [1, 1, 1]),
        (f"G !{A}", ". . .", False, [1, 1, 1]),
    ],
)
def test_when_a_learner_bootstraps(formula, script, sees_time, factors):
    batch = stage(formula, horizon=3)
    batch.objective.configure_learning([0, 1], 0.99, sees_time)
    assert play(batch, script).bootstrap[0] == factors


def test_a_general_formula_never_both_pays_at_the_end_and_bootstraps():
    batch = stage(f"F {A} & G !{B}", horizon=2)
    with pytest.warns(UserWarning, match="does not observe the time left"):
        batch.objective.configure_learning(0, 0.99, sees_time=False)
    played = play(batch, "a .")
    assert (played.reward[0], played.bootstrap[0]) == ([0, 1], [1, 0])


@pytest.mark.parametrize(("final", "factor"), [(False, 1), (True, 0)])
def test_the_worlds_own_reward_bootstraps_at_a_limit_that_is_not_part_of_the_game(final, factor):
    batch = stage({"formula": f"F {A}", "reward_mode": "world"}, 2, facts={"horizon_is_final": final})
    assert play(batch, "a .").bootstrap == [[1, factor]] * 3


def test_a_decided_agent_with_another_reward_still_has_a_future():
    batch = stage(f"F {A}", rewards={"shaping": [{"name": "objectives.puppets:Tip", "applies_to": "ann"}]})
    assert play(batch, "a .", "a .").bootstrap[:2] == [[1, 1], [0, 0]]


@pytest.mark.parametrize("mode", ["objective", "shaped", "handcrafted", "world"])
@pytest.mark.parametrize("formula", EACH_CLASS)
def test_an_imagined_step_equals_a_real_step_from_that_state(formula, mode):
    worlds, rng = 200, np.random.default_rng(3)
    real, other = (stage(HANDCRAFTED | {"formula": formula, "reward_mode": mode}, 2, worlds) for _ in "12")
    objective, arrays = other.objective, other.arrays
    undecided = np.flatnonzero(objective.kinds[0] == UNDECIDED)
    states = rng.choice(undecided, (worlds, 3)) * objective.judged
    objective.start_in(arrays, np.arange(worlds), states)
    for actions in random_actions(4, 2, worlds):
        states, step, after = arrays.monitor.copy(), perform(real, actions), perform(other, actions)
        ends = (step.terminated[:, None], step.truncated[:, None])
        led_to, rewards, factors = real.objective.imagine(np.arange(3), states, real.arrays.letter, *ends)
        assert np.array_equal(led_to, np.where(step.done[:, None], after.final.monitor.all, arrays.monitor))
        assert np.array_equal(factors, arrays.objective_bootstrap)
        live = objective.kinds[np.arange(3), states] == UNDECIDED
        assert np.array_equal(rewards[live], arrays.monitor_reward[live])
        if objective.shown_milestones in ((), (0,)):
            whole = step.reward.all - real.arrays.monitor_reward + rewards
            assert np.allclose(whole[live], after.reward.all[live])


def test_learners_are_shown_the_milestones_that_the_monitor_does_not_remember():
    assert stage(HANDCRAFTED).objective.shown_milestones == (0,)
    assert stage(HANDCRAFTED | {"formula": f"F ({A} & {B})"}).objective.shown_milestones == (0, 1, 2)
    assert stage(HANDCRAFTED | {"reward_mode": "shaped"}).objective.shown_milestones == ()


def test_imagining_a_state_that_an_agent_lacks_pays_nothing():
    objective = stage({"formula": {"ann": TWO_STAGES, "bob": f"G {A}"}}).objective
    assert objective.kinds.tolist() == [
        [UNDECIDED, UNDECIDED, WON],
        [UNDECIDED, LOST, LOST],
        [UNDECIDED, LOST, LOST],
    ]
    assert [part.tolist() for part in objective.imagine(1, [0, 2], 0, False, False)] == [
        [1, 2],
        [-1, 0],
        [0, 0],
    ]
    with pytest.raises(InputError, match="agents from 0 to 2"):
        objective.imagine(3, 0, 0, False, False)


@pytest.mark.parametrize("state", [-1, 2, 3])
def test_an_episode_starts_only_in_an_undecided_state(state):
    batch = stage(TWO_STAGES)
    with pytest.raises(InputError, match="undecided"):
        batch.objective.start_in(batch.arrays, [0], [[1, state, 0]])
    assert not batch.arrays.monitor.any()
