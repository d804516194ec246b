from pathlib import Path

import pytest

import gridfolk

EXAMPLES = Path(__file__).parents[2] / "examples" / "predator_prey"


def test_the_team_proximity_experiment_logs_its_term(tmp_path):
    brief = {"steps": 2000, "learner": "random", "evaluation.episodes": 5, "evaluation.checkpoints": 0}
    gridfolk.train(EXAMPLES / "team_proximity.yaml", tmp_path, overrides=brief, quiet=True)
    assert "reward/team_proximity/predator" in (tmp_path / "metrics.csv").read_text()


@pytest.mark.parametrize(
    ("learner", "low", "high"), [({}, 0.9, 1), ({"learner": "random", "steps": 1000}, 0, 0.3)]
)
def test_ippo_meets_the_objective_and_random_play_does_not(tmp_path, learner, low, high):
    overrides = {"evaluation.episodes": 2000, **learner}
    result = gridfolk.train(EXAMPLES / "objective.yaml", tmp_path, overrides=overrides, quiet=True)
    rates = result["evaluation"]["satisfaction"]
    assert all(low <= rates[agent] <= high for agent in ("predator_1", "predator_2"))
