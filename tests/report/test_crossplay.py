import csv
import json
from pathlib import Path

import numpy as np
import pytest
from experiments import tiny

import gridfolk
from gridfolk.cli import main
from gridfolk.experiments.reports.crossplay import Matrix


def test_each_cell_is_an_evaluation_on_the_same_episodes(trained, tmp_path, capsys):
    runs = [trained / "learner.name=iql", trained / "learner.name=random/seed_0"]
    flags = ["--seat", "player_1", "--episodes", "40", "--metric", "group_return", "--out", str(tmp_path)]
    assert main(["crossplay", *map(str, runs), *flags]) == 0
    with (tmp_path / "crossplay.csv").open(newline="") as file:
        cells = list(csv.DictReader(file))
    assert len(cells) == 9 and list(cells[0]) == ["row", "column", "score", "standard_error"]
    for cell in cells[1::3]:
        policies = {"player_1": trained / cell["row"]}
        score = gridfolk.evaluate(trained / cell["column"], policies, 40, 0)["group_return"]["agents"]
        assert float(cell["score"]) == pytest.approx(score)
        # An episode's return is 0 or 1.
        assert float(cell["standard_error"]) == pytest.approx((score * (1 - score) / 39) ** 0.5)
    scores = np.array([float(cell["score"]) for cell in cells]).reshape(3, 3)
    gap = json.loads((tmp_path / "crossplay.json").read_text())["gap"]["score"]
    assert gap == pytest.approx(scores.trace() / 3 - (scores.sum() - scores.trace()) / 6)
    assert "gap: " in capsys.readouterr().out
    assert (tmp_path / "crossplay.png").read_bytes().startswith(b"\x89PNG")


def test_the_error_of_self_play_is_that_of_a_mean_over_runs():
    diagonal = np.array([0.2, 0.5, 0.9, 1.0])
    summary = Matrix(list("abcd"), "seat", "return", np.diag(diagonal)[..., None]).summary()
    assert summary["gap"]["standard_error"] == pytest.approx(diagonal.std(ddof=1) / 2)
    assert summary["cross_play"] == {"score": 0, "standard_error": 0}


@pytest.mark.parametrize(
    ("runs", "seat", "message"),
    [
        (["learner.name=iql"], "agents", "is every agent"),
        (["learner.name=iql"], "player_2", "no group or agent"),
        (["learner.name=iql/seed_0"], "player_0", "from 2 to 100 runs"),
        (["learner.name=iql", "learner.name=iql/seed_0"], "player_0", "is given twice"),
        (["learner.name=iql", "nowhere"], "player_0", "does not exist"),
    ],
)
def test_bad_input_is_refused(trained, tmp_path, monkeypatch, capsys, runs, seat, message):
    monkeypatch.chdir(tmp_path)
    assert main(["crossplay", *(str(trained / run) for run in runs), "--seat", seat]) == 2
    assert message in capsys.readouterr().err and not Path("crossplay").exists()


def test_a_run_from_another_world_is_refused(trained, tmp_path, monkeypatch, capsys):
    tiny.skip_pictures(monkeypatch)
    tiny.train({**tiny.FORAGING, "world": "Foraging-5x5-2p-2f-v3", "learner": "iql"}, tmp_path, steps=8)
    assert main(["crossplay", str(trained), str(tmp_path), "--seat", "player_0"]) == 2
    assert "it was trained with the observations" in capsys.readouterr().err
