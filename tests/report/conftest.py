import shutil

import pytest
from experiments import tiny

from gridfolk.experiments import sweep
from gridfolk.experiments.reports.figures import Painter, Picture

SWEEP = {
    "world": "Foraging-5x5-2p-1f-v3",
    "options": {"max_steps": 20},
    "objective": "F player_i_loaded",
    "steps": 2000,
    "num_envs": 8,
    "evaluation": {"episodes": 50, "checkpoints": 2, "checkpoint_episodes": 5},
    "sweep": {"learner.name": ["iql", "random"], "seed": [0, 1]},
}


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gridfolk.experiments.runs.pictures.save_curve", lambda *arguments: None)
        sweep(SWEEP, out, quiet=True)
    return out


@pytest.fixture
def swept(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "swept")


@pytest.fixture
def no_pictures(monkeypatch):
    tiny.skip_pictures(monkeypatch)
    for method in ("curves", "intervals"):
        monkeypatch.setattr(Painter, method, lambda *arguments: Picture(b"", b""))
