import json
import pickle

import numba
import numpy as np
import pytest
from objectives.puppets import WAGE, Puppets, perform, play, random_actions, stage

import gridfolk
from gridfolk import InputError
from gridfolk.objectives import Milestone, Objective, compile, register_objective
from gridfolk.objectives.settings import ObjectiveSettings
from gridfolk.objectives.stepping import step_monitors

FORAGING = "Foraging-5x5-2p-1f-v3"
GOAL = "F player_i_a"
TARGET = {"atom": "player_i_a", "amount": 1, "target": True}


class DoA(Objective):
    name = "DoA"
    formula = GOAL
    milestones = (Milestone("player_i_b", 0.5), Milestone(**TARGET))


class Do(Objective):
    def __init__(self, atom):
        self.formula = f"F player_i_{atom}"


def test_player_i_is_this_agent_and_one_formula_skips_the_planner():
    batch = stage(GOAL)
    assert play(batch, "a .", ". a", "a a").reward == [[1, 0], [0, 1], [WAGE, WAGE]]
    assert batch.objective.judged.tolist() == [True, True, False]
    assert batch.objective.monitors[0] is batch.objective.monitors[1]


def test_a_numbered_atom_is_the_same_agent_for_everyone():
    assert play(stage("F player_2_a"), "a .", ". .", ". a").reward[:2] == [[0, 1], [0, 1]]


def test_an_atom_is_found_in_any_letter_case():
    assert play(stage("F (player_I_A_ever & player_1_B & bELL)"), "a c", ". b").reward[:2] == [[0, 1], [0, 0]]


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_a_new_formula_compiles_no_kernel():
    for objective in (GOAL, "G (bell -> X player_i_b)", handcrafted(TARGET) | {"designer": "F timeout"}):
        stage(objective)
    assert len(step_monitors.bare().signatures) == 1


def test_an_agents_own_formula_overrides_its_groups():
    batch = stage({"formula": {"BOB": "F player_i_b", "puppets": GOAL, "boss": "F bell", "ann": None}})
    assert play(batch, "a b c", "a b .").reward == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("atom", "script", "met"),
    [("timeout", ". .", True), ("timeout", ". !", False), ("terminal", ". .", True), ("terminal", "!", True)],
)
def test_the_last_label_is_read_before_the_reset(atom, script, met):
    batch = stage(f"F ({atom} & !player_i_a)", horizon=2)
    assert play(batch, script).satisfied[0][-1] == met
    assert not batch.latest.satisfied.all.any() and not batch.latest.monitor.all.any()


def test_a_trace_ends_with_the_step_that_removes_the_agent():
    scripts = ("- a a", "a- . .")
    assert [own[-1] for own in play(stage("G !player_i_a", 3), *scripts).satisfied[:2]] == [True, False]
    assert not play(stage("G !player_i_a & F timeout", 3), *scripts).satisfied[0][-1]


def test_a_step_of_several_substeps_is_one_label():
    batch = stage("player_i_a & X player_i_b", horizon=6, facts={"substeps": 3})
    assert play(batch, "a b").reward[0] == [0, 1]


@pytest.mark.parametrize(
    ("designer", "scripts", "met"),
    [
        ("G !bell", [". a"], True),
        ("G !bell", [". .", "c ."], False),
        (GOAL, ["a .", ". ."], False),
        (GOAL, ["a .", ". a"], True),
    ],
)
def test_the_designers_formula_is_measured_and_pays_nobody(designer, scripts, met):
    batch = stage({"formula": "F player_i_b", "designer": designer}, horizon=2)
    assert play(batch, *scripts).reward[:2] == [[0, 0], [0, 0]]
    assert batch.latest.final.designer_satisfied.tolist() == [met]
    assert batch.latest.designer_satisfied.tolist() == [compile(designer).accepts([])]


@pytest.mark.parametrize(
    ("formula", "warning"),
    [
        ("player_i_a | !player_i_a_ever", "always true"),
        ("F last", "always true"),
        ("player_i_a & !player_i_a_ever", "never true"),
        ("F bell", "free riding"),
    ],
)
def test_a_doubtful_formula_draws_one_warning(formula, warning):
    with pytest.warns(UserWarning, match=warning) as caught:
        stage(formula)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_planner_or_a_designer_needs_no_atom_of_its_own():
    assert stage({"formula": {"boss": "F bell"}, "designer": "F bell"}).objective.paid.sum() == 1


@pytest.mark.parametrize(
    "objective",
    [
        GOAL,
        compile(GOAL),
        DoA,
        DoA(),
        Do("a"),
        "DoA",
        "doa".upper(),
        {"name": "doa"},
        {"Name": DoA},
        {"formula": Do("a"), "reward_mode": "Objective", "milestones": None, "name": None},
        {"formula": {"puppets": GOAL}},
        ObjectiveSettings.parse(GOAL),
    ],
)
def test_every_form_pays_alike_and_survives_json(objective):
    register_objective("DoA", DoA)
    resolved = json.loads(json.dumps(ObjectiveSettings.parse(objective).resolved()))
    assert ObjectiveSettings.parse(resolved) == ObjectiveSettings.parse(objective)
    assert play(stage(objective), "b a").reward == play(stage(resolved), "b a").reward
    assert play(stage(objective), "b a").reward[0] == [0, 1]


def test_a_named_objective_brings_its_milestones_unless_others_are_given():
    register_objective("DoA", DoA)
    objective = {"name": "DoA", "reward_mode": "handcrafted"}
    assert play(stage(objective), "b a").reward[0] == [0.5, 1]
    assert play(stage(objective | {"milestones": [["player_i_b", "2", None, "yes"]]}), "b a").reward[0] == [
        2,
        0,
    ]


def handcrafted(*milestones):
    return {"formula": GOAL, "reward_mode": "handcrafted", "milestones": list(milestones)}


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ("F (", r"objective.formula: syntax error at column 4"),
        ("", r"column 1"),
        ("G bel", r"unknown atom 'bel' at column 3; did you mean 'bell'"),
        ("F player_1_aa_ever", r"did you mean 'player_i_a_ever'"),
        ("F bell_ever_ever", r"unknown atom"),
        ("F player_i_bell", r"unknown atom"),
        ("F player_3_a", r"count from 0 to 2"),
        ("Food", r"objective.name: Food does not fit this world: formula: unknown atom"),
        ("FoodThanXY", r"did you mean 'FoodThenXY'"),
        (7, r"must be a formula"),
        (Do, r"building Do"),
        (Objective, r"has no formula"),
        ({"reward_mode": "world"}, r"needs a formula"),
        ({"formula": 7}, r"objective.formula: a formula must be text"),
        ({"formula": {}}, r"gives nobody a formula"),
        ({"formula": {"anne": GOAL}}, r"objective.formula.anne: .* did you mean 'ann'"),
        ({"formula": {"ann": GOAL, "ANN": GOAL}}, r"already has a formula"),
        ({"formula": {"ann": "F F"}}, r"objective.formula.ann: syntax error"),
        ({"formula": GOAL, "name": "Food"}, r"not both"),
        ({"name": "Foood"}, r"objective.name: .* did you mean 'Food'"),
        ({"formula": GOAL, "reward_mode": "shapd"}, r"did you mean 'shaped'"),
        ({"formula": GOAL, "desinger": GOAL}, r"did you mean 'designer'"),
        ({"formula": GOAL, "designer": "F bel"}, r"objective.designer: unknown atom"),
        (handcrafted(), r"objective.milestones: .* there are none"),
        (handcrafted(["player_i_b", 1]), r"target: true"),
        (handcrafted(["player_i_b", 1], ["player_i_a", 1]), r"less than the smallest target"),
        ({"name": "Food", "milestones": [["terminal", 1]]}, r"objective.milestones: .*target: true"),
        (handcrafted(TARGET, TARGET), r"milestones.1.atom: .* already has"),
        (handcrafted(TARGET | {"amount": -1}), r"milestones.0.amount"),
        (handcrafted(TARGET | {"atom": "bel"}), r"milestones.0.atom: unknown atom"),
        (handcrafted(TARGET | {"atom": "bell_ever"}), r"write 'bell'"),
        (handcrafted(TARGET | {"needs": "bell"}, ["bell", 0.1]), r"not an earlier milestone"),
        (handcrafted(["bell", 0.7], ["timeout", 0.2], ["terminal", 0.1], TARGET), r"less than the smallest"),
        (handcrafted(*[TARGET] * 33), r"limit is 32"),
    ],
)
def test_a_bad_objective_is_refused_with_its_key_and_cause(objective, message):
    with pytest.raises(gridfolk.GridfolkError, match=message):
        gridfolk.make_batch(Puppets(), objective=objective)


def test_a_snapshot_holds_monitors_milestones_and_ended_traces():
    objective = handcrafted(["player_i_b", 0.5], TARGET) | {"designer": "F (bell & X bell)"}
    first, second = stage(objective, 9, 30), stage(objective, 9, 30)
    actions = random_actions(5, 12, 30)
    for each in actions[:4]:
        perform(first, each)
    second.restore(first.snapshot())
    for each in actions[4:]:
        one, other = perform(first, each), perform(second, each)
        assert np.array_equal(one.reward.all, other.reward.all)
        assert np.array_equal(one.designer_satisfied, other.designer_satisfied)


def test_a_snapshot_of_another_formula_is_refused():
    with pytest.raises(InputError, match="another batch"):
        stage(GOAL).restore(stage("F player_i_a & F player_i_b").snapshot())


def test_rewards_ignore_batch_size_and_threads():
    objective = {"formula": "F (player_i_failed_load_ever & player_i_loaded)", "reward_mode": "shaped"}
    paid = []
    for num_envs, threads in ((16, 1), (41, 3)):
        with gridfolk.make_batch(FORAGING, num_envs, threads=threads, objective=objective) as batch:
            batch.reset()
            paid.append([batch.step(batch.sample_actions()).reward.all[:16].copy() for _ in range(200)])
    assert np.array_equal(*paid) and np.max(paid) > 0.5


def test_a_single_env_shows_the_monitor_the_time_and_the_verdict():
    env = gridfolk.make(FORAGING, objective="F player_i_loaded", max_steps=4)
    layout = {"players": [[0, 1, 1], [4, 4, 1]], "food": [[1, 1, 1]]}
    seen, infos = env.reset(options={"layout": layout})
    assert (seen["player_0"]["monitor"].tolist(), seen["player_0"]["time_left"].tolist()) == ([1, 0], [1])
    seen, rewards, _, _, infos = pickle.loads(pickle.dumps(env)).step({"player_0": 5, "player_1": 0})
    assert (seen["player_0"]["monitor"].tolist(), seen["player_0"]["time_left"].tolist()) == ([0, 1], [0.75])
    assert rewards == {"player_0": 1, "player_1": 0}
    assert [info["satisfied"] for info in infos.values()] == [True, False]
    true = {atom for atom, holds in infos["player_1"]["labels"].items() if holds and "_ever" not in atom}
    assert true == {"terminal", "cleared", "player_0_loaded"}


def test_without_a_marked_target_the_formulas_own_atoms_are_the_targets():
    listed = handcrafted(["player_i_b", 0.25], {"atom": "player_i_a", "amount": 1})
    assert play(stage(listed), "b a", ". .").reward[0] == [0.25, 1]
    sticky = ObjectiveSettings.parse(listed | {"formula": {"ann": "F player_i_a_ever"}})
    assert [each.target for each in sticky.marked_milestones()] == [False, True]
