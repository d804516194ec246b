from pathlib import Path

import gridfolk

EXAMPLE = Path(__file__).parents[2] / "examples/foraging_objective.yaml"


def test_ippo_meets_the_objective_that_random_play_misses(tmp_path):
    def satisfaction(name, overrides):
        result = gridfolk.train(EXAMPLE, tmp_path / name, overrides=overrides, quiet=True)
        return [result["evaluation"]["satisfaction"][agent] for agent in ("player_0", "player_1")]

    assert (
        max(satisfaction("random", {"learner.name": "random", "steps": 1000, "evaluation.episodes": 200}))
        < 0.3
    )
    assert min(satisfaction("trained", {})) >= 0.9
