from pathlib import Path

import numpy as np

import gridfolk

EXAMPLE = Path(__file__).parents[2] / "examples/chemistry_food.yaml"


def test_ippo_learns_to_eat_and_random_play_does_not(tmp_path):
    def satisfaction(name, overrides):
        overrides = {"evaluation.checkpoints": 0, **overrides}
        result = gridfolk.train(EXAMPLE, tmp_path / name, overrides=overrides, quiet=True)
        return np.mean([result["evaluation"]["satisfaction"][f"player_{index}"] for index in range(4)])

    assert satisfaction("random", {"learner": "random", "steps": 1000}) < 0.3
    assert satisfaction("trained", {}) > 0.7
