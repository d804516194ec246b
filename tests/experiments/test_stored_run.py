"""`format_1/` is a run folder from gridfolk 0.1, less its pictures. Every later version must open it."""

import json
import shutil
from pathlib import Path

import pytest

import gridfolk
from gridfolk.experiments.evaluation.evaluate import evaluate_finally
from gridfolk.experiments.evaluation.weights import policy_hash, policy_tree
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import read_metrics
from gridfolk.experiments.runs.run import Run, read_evaluations

STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def result(run):
    shutil.copytree(STORED, run)
    return json.loads((run / "result.json").read_text())


def test_its_policy_loads_unchanged_and_plays(run, result):
    opened = Run.open(run)
    policies = opened.policies()
    assert policy_hash(policy_tree(opened.trained().learners)) == result["policy_sha256"]
    assert evaluate_finally(opened.experiment, policies).summary().keys() == result["evaluation"].keys()
    env = gridfolk.load_env(run)
    assert list(gridfolk.load_policy(run)(*env.reset(seed=0))) == env.agents


def test_its_episodes_can_be_read(run, result):
    assert read_evaluations(Run.open(run).folder).final.summary() == result["evaluation"]


def test_its_checkpoint_and_metrics_can_be_read(run, result):
    folder = RunFolder(run)
    assert folder.load_checkpoint()["arena"]["steps_done"] == result["steps_played"]
    assert read_metrics(folder.metrics)[-1]["step"] == result["steps_played"]


def test_it_resumes_from_its_checkpoint(run, result):
    rows = read_metrics(RunFolder(run).metrics)
    extended = gridfolk.train(run, out=run, overrides={"steps": 2 * result["steps"]}, quiet=True)
    assert extended["steps_played"] == 2 * result["steps"]
    assert [row["step"] for row in read_metrics(RunFolder(run).metrics)[: len(rows)]] == [
        r["step"] for r in rows
    ]
    assert extended["policy_sha256"] != result["policy_sha256"]
