"""The examples behind the manual's results, with tiny budgets."""

import runpy
from pathlib import Path

import pytest

import gridfolk
from gridfolk._base.yaml import load_yaml

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.slow


def test_warehouse_robots_learn_to_deliver_with_the_defaults(run):
    experiment = {"world": "rware-tiny-4ag-v2", "steps": 3e6, "pictures": False}
    result = gridfolk.train({**experiment, "evaluation": {"episodes": 20, "checkpoints": 0}}, run, quiet=True)
    assert result["evaluation"]["metrics"]["deliveries"] > 20


def test_the_norm_is_paid_beside_the_apples():
    experiment = load_yaml(EXAMPLES / "dilemmas/compare.yaml").data
    gridfolk.load_plugin(EXAMPLES / "dilemmas/apples.py")
    norm = experiment["variants"]["commons-norm"]
    options = {"objective": norm["objective"], "rewards": {"shaping": norm["rewards.shaping"]}}
    with gridfolk.make_batch(experiment["world"], 16, **experiment["options"], **options) as batch:
        batch.reset()
        eaten = paid = 0
        for _ in range(250):
            step = batch.step(batch.sample_actions())
            eaten, paid = eaten + step.world_reward["agents"], paid + step.reward["agents"]
        broken = ~step.satisfied["agents"]
    assert broken.any()
    assert paid == pytest.approx(0.02 * eaten - broken, abs=1e-5)


def test_pools_are_scored_against_strangers(run, capsys):
    main = runpy.run_path(str(EXAMPLES / "policies/compare_pool.py"))["main"]
    main(run, {"steps": "2000", "sweep.seed": [0, 1]})
    lines = [line for line in capsys.readouterr().out.splitlines() if "capture rate" in line]
    assert len(lines) == 9
