import runpy
import sys
from pathlib import Path

import pytest
from experiments import tiny

from gridfolk import InputError
from gridfolk.experiments import run_chemistry_experiments
from gridfolk.experiments.reports.figures import Painter, Picture
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.worlds.chemistry import ChemFoodThenXYConstraint

NOTEBOOKS = Path(__file__).parents[2] / "notebooks/gridworlds/chemistry"
CHEMISTRY = Path("exports/gridworlds/chemistry")
BRIEF = {"steps": 80, "max_episode_steps": 10, "workers": 1, "quiet": True}


@pytest.fixture(autouse=True)
def scratch_folder_and_no_pictures(monkeypatch, tmp_path):
    tiny.skip_pictures(monkeypatch)
    monkeypatch.chdir(tmp_path)


def entries(outcomes):
    """The learner, CER, novelty and reward mode of each entry."""
    found = {}
    for outcome in outcomes:
        assert outcome.error is None
        config = RunFolder(outcome.folder).read_config()
        learner, mode = config["learner"], config["objective"]["reward_mode"]
        found[outcome.folder.parent.name] = (learner["name"], learner["cer"], learner["novelty"] > 0, mode)
    return found


def test_the_default_is_ippo_and_iql_with_and_without_cer_in_the_export_layout():
    outcomes = run_chemistry_experiments(seeds=[3], **BRIEF)
    assert entries(outcomes) == {
        "ippo": ("ippo", False, False, "objective"),
        "iql": ("dqn", False, False, "objective"),
        "ippo_cer": ("ippo", True, False, "objective"),
        "iql_cer": ("dqn", True, False, "objective"),
    }
    assert RunFolder(CHEMISTRY / "Food/4/ippo_cer/seed_3").read_result() == outcomes[2].result
    assert run_chemistry_experiments(seeds=[3], **BRIEF) == outcomes


def test_the_other_entries_get_the_same_budget_and_evaluation():
    variants = ["handcrafted", "novelty", "PR2", "Nash-Q"]
    outcomes = run_chemistry_experiments(
        ChemFoodThenXYConstraint, num_players=2, algorithms="ippo", variants=variants, seeds=1, **BRIEF
    )
    assert entries(outcomes) == {
        "ippo_handcrafted": ("ippo", False, False, "handcrafted"),
        "ippo_novelty": ("ippo", False, True, "objective"),
        "pr2": ("pr2", False, False, "objective"),
        "nash_q": ("nash_q", False, False, "objective"),
    }
    assert outcomes[-1].folder == CHEMISTRY / "FoodThenXY/2/nash_q/seed_0"
    assert {(each.result["steps"], each.result["evaluation"]["episodes"]) for each in outcomes} == {(80, 10)}


def test_an_entry_that_cannot_work_is_skipped_with_its_reason():
    skipped, done = run_chemistry_experiments(
        algorithms=["mixed", "random"], variants="base", seeds=1, **BRIEF
    )
    assert "two groups" in skipped.error == RunFolder(skipped.folder).read_failure()
    assert (skipped.result, done.error) == (None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objective": "Fod"}, "did you mean 'Food'"),
        ({"algorithms": ["ipo"]}, "did you mean 'ippo'"),
        ({"variants": ["handcraft"]}, "did you mean 'handcrafted'"),
        ({"variants": []}, "one name or more"),
        ({"substrate": "chemistry__two_cycles"}, "chemistry__two_metabolic_cycles"),
        ({"seeds": [1, 1]}, "none twice"),
        ({"overrides": {"seed": 3}}, "is set by `seeds`"),
        ({"overrides": {"learner.name": "dqn"}}, "is set again"),
        ({"algorithms": ["iql", "dqn"]}, "are the same experiment"),
        ({"seeds": range(10**12)}, "limit is 10,000"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(arguments, message):
    with pytest.raises(InputError, match=message):
        run_chemistry_experiments(**arguments)
    assert not Path("exports").exists()


@pytest.mark.parametrize("objective", ["Food", "FoodThenXY"])
def test_a_notebook_runs_as_a_script(monkeypatch, objective):
    pytest.importorskip("marimo")
    for method in ("curves", "intervals"):
        monkeypatch.setattr(Painter, method, lambda *arguments: Picture(b"", b""))
    notebook = str(NOTEBOOKS / f"{objective}_4_mo.py")
    arguments = ["--steps", "80", "--seeds", "1", "--algorithms", "ippo", "--variants", "base,cer"]
    monkeypatch.setattr(sys, "argv", [notebook, *arguments])
    monkeypatch.syspath_prepend(NOTEBOOKS)
    runpy.run_path(notebook, run_name="__main__")
    assert "ippo_cer" in (CHEMISTRY / objective / "4/report/report.html").read_text("utf-8")
