"""What a report takes for a method, and what for a task."""

import pytest
from experiments import tiny
from report.test_report import column

from gridfolk import InputError
from gridfolk.cli import main
from gridfolk.experiments import report, sweep
from gridfolk.experiments.reports.figures import _wrapped

SMALL = {**tiny.FORAGING, "learner": "iql", "steps": 160}
WORLD = SMALL["world"]
pytestmark = pytest.mark.usefixtures("no_pictures")


def test_swept_options_and_variants_are_methods_unless_named_as_tasks(tmp_path):
    variants = {"plain": {}, "harsh": {"options.penalty": 0.5}}
    sweep({**SMALL, "sweep": {"options.Sight": [1, 2]}, "variants": variants}, tmp_path, quiet=True)
    report(tmp_path)
    assert column(tmp_path, "summary", "task", "method")[:4] == [
        (WORLD, f"{variant}, sight={sight}") for variant in variants for sight in (1, 2)
    ]
    report(tmp_path, tasks="options.sight")
    assert column(tmp_path, "summary", "task", "method")[:4] == [
        (f"{WORLD}, sight={sight}", variant) for sight in (1, 2) for variant in variants
    ]
    report(tmp_path, tasks=["variant"])
    assert set(column(tmp_path, "runs", "task")) == {f"{WORLD}, {variant}" for variant in variants}
    with pytest.raises(InputError, match="task: no run has the key 'options.sihgt'; did you mean"):
        report(tmp_path, tasks="options.sihgt")


def test_options_outside_a_sweep_are_tasks_unless_named_as_methods(tmp_path):
    for sight in (1, 2):
        tiny.train(SMALL, tmp_path / str(sight), {"options.sight": sight})
    report(tmp_path)
    assert len(set(column(tmp_path, "runs", "task"))) == 2
    report(tmp_path, methods="options.sight")
    assert column(tmp_path, "summary", "task", "method") == [(WORLD, f"iql, sight={n}") for n in (1, 2)]


def test_seeds_are_never_methods(tmp_path):
    for seed in (0, 1):
        first = tmp_path / f"first_{seed}"
        tiny.train(SMALL, first, seed=seed)
        for name, keys in {
            "started": {"learner.init_from": first},
            "partnered": {"policies.player_1": first},
        }.items():
            tiny.train(SMALL, tmp_path / f"{name}_{seed}", keys, seed=seed)
    sweep(
        {**SMALL, "steps": 80, "variants": {"a": {"seed": 0}, "b": {"seed": 1}}},
        tmp_path / "named",
        quiet=True,
    )
    report(tmp_path)
    assert column(tmp_path, "summary", "task", "runs") == [(WORLD, "2")] * 4


def test_a_staged_run_with_a_pool_is_one_run_and_any_column_has_a_curve(tmp_path):
    stages = {"alone": {}, "pooled": {"policies.player_1": ["greedy", "random"]}}
    sweep({**SMALL, "stages": stages, "sweep": {"seed": [0, 1]}}, tmp_path, quiet=True)
    against = "against/player_1/greedy/group_return/agents"
    page = report(tmp_path, curves=["epsilon", "cleared", against])
    assert column(tmp_path, "runs", "steps") == ["320"] * 2
    assert set(column(tmp_path, "curves", "metric", "curve")) >= {
        ("learner/agents/epsilon", "training"),
        ("metrics/cleared", "evaluation"),
        (against, "evaluation"),
    }
    assert "With each member of a pool" in page.read_text("utf-8")


def test_labels_stay_whole():
    label = " ".join(["tax_model=us-federal"] * 12)
    assert "".join(_wrapped(label).split()) == label.replace(" ", "")


def test_a_run_with_a_goal_and_a_budget_of_its_own_is_not_shown_as_its_learner_alone(tmp_path, capsys):
    plain = {**tiny.CHASE, "pictures": False}
    tiny.train(plain, tmp_path / "plain")
    tiny.train(plain, tmp_path / "goal", {"objective.formula.predator": "F player_i_caught_prey"}, steps=1600)
    assert main(["report", str(tmp_path), "--metric", "capture_rate"]) == 0
    assert set(column(tmp_path, "runs", "method")) == {"ippo", "ippo, F player_i_caught_prey"}
    assert "were trained with different budgets" in capsys.readouterr().err
