import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
WITHOUT_NETWORK = ["sh", EXAMPLES / "trainers/without_network.sh"]


def test_optuna_prunes_a_trial(tmp_path):
    study = runpy.run_path(str(EXAMPLES / "tracking/optuna_search.py"))["main"]("search", 7, 20_000)
    finished = {f"trial_{trial.number}" for trial in study.trials if trial.state.name == "COMPLETE"}
    assert {path.parent.name for path in tmp_path.glob("search/*/result.json")} == finished
    assert 2 <= len(finished) < 7


def test_wandb_logs_offline(tmp_path):
    if subprocess.run([*WITHOUT_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("this machine has no network namespaces")
    command = [sys.executable, EXAMPLES / "tracking/wandb_offline.py", "run", "2000"]
    ran = subprocess.run([*WITHOUT_NETWORK, *command], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    (log,) = tmp_path.glob("run_wandb/wandb/offline-run-*/*.wandb")
    assert b"group_return/agents" in log.read_bytes()
