from pathlib import Path

import pytest

import gridfolk

EXAMPLES = Path(__file__).parents[2] / "examples" / "economy"


@pytest.fixture(scope="module")
def one_step():
    return gridfolk.load_plugin(EXAMPLES / "one_step.py")


def test_some_flat_tax_beats_no_tax_in_the_one_step_example(one_step):
    assert one_step.welfare([0.55] * 7) > 1.5 * one_step.welfare([0] * 7)


def test_the_comparison_of_taxes_runs_in_two_phases(tmp_path, capsys):
    script = gridfolk.load_plugin(EXAMPLES / "compare_taxes.py")
    tiny = {"num_envs": 4, "options.episode_length": 100, "evaluation.episodes": 2, "pictures": False}
    steps = {"stages.untaxed.steps": 400, "stages.taxed.steps": 800, "seed": 0}
    runs = script.compare(tmp_path, tiny | steps, search_steps=400)
    scores = [run.result["evaluation"] for run in runs]
    top_rates = [each["metrics"]["PeriodicTax/avg_bracket_rate/510"] for each in scores]
    assert top_rates[:2] == pytest.approx([0, 0.37])
    assert ["p" in each["return"] for each in scores] == [False, False, False, True]
    assert "learned_planner" in capsys.readouterr().out and (tmp_path / "taxes.png").stat().st_size


def test_learned_hours_come_within_a_tenth_of_the_optimum(one_step, tmp_path):
    hours, best = one_step.learned_hours(tmp_path / "run", 0)
    assert hours == pytest.approx(best, rel=0.1)


@pytest.mark.slow
def test_a_learned_planner_gets_most_of_the_gain_of_the_best_flat_tax(one_step, tmp_path):
    assert min(one_step.planner_gains(tmp_path / "run", 0)) >= 0.8


@pytest.mark.slow
def test_agents_learn_to_gather_and_then_build(tmp_path):
    result = gridfolk.train(EXAMPLES / "gather_then_build.yaml", tmp_path / "run", quiet=True)
    assert min(result["evaluation"]["satisfaction"][agent] for agent in "0123") >= 0.9
