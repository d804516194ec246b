import importlib.util
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from sweeps import rig

from gridfolk import InputError, StorageError
from gridfolk.experiments import sweep
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.sweeps import ray

WITHOUT_NETWORK = ["sh", Path(__file__).parents[2] / "examples/trainers/without_network.sh"]


def test_a_cluster_that_loses_a_node_gives_the_results_of_a_local_sweep(tmp_path):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    trial = subprocess.run([*WITHOUT_NETWORK, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(
            f"Ray reaches beyond the machine, and there is no network namespace for it: {trial.stderr}"
        )
    file, out = (
        rig.write_sweep(tmp_path, "checkpoint_seconds: 0.3\npictures: false\nsweep: {seed: [0, 1, 2]}"),
        tmp_path / "ray",
    )
    command = [*WITHOUT_NETWORK, sys.executable, Path(__file__).with_name("two_nodes.py"), file, out]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr

    # Two runs resumed after Ctrl-C, one of them again after its node was lost, and the third began.
    attempts = rig.diary(tmp_path)
    assert sorted(entry["step"] > 0 for entry in attempts) == [False, True, True, True]
    assert not any(Path(entry["file"]).is_relative_to(tmp_path) for entry in attempts)
    assert len(list(out.rglob("best_policy.safetensors"))) == len(rig.checkpoints(out)) == 3
    sweep(file, "local", quiet=True)
    assert rig.numbers(out) == rig.numbers(tmp_path / "local")


@pytest.mark.parametrize("address", ["local", "auto", "", "head", "head:port", "http://127.0.0.1:8265"])
def test_an_address_that_names_no_running_cluster_is_refused_before_ray_loads(tmp_path, monkeypatch, address):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(InputError, match="must be HOST:PORT"):
        sweep(rig.write_sweep(tmp_path, ""), "out", ray=address)
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"-m pip install .gridfolk\[ray\]"):
        sweep(rig.write_sweep(tmp_path, ""), "out", ray="127.0.0.1:9")


def test_ray_client_and_a_numbered_gpu_are_explained(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: False))
    monkeypatch.setitem(sys.modules, "grpc", None)
    file = rig.write_sweep(tmp_path, "")
    with pytest.raises(ImportError, match=r"ray\[client\]"):
        sweep(file, "out", ray="ray://127.0.0.1:9")
    with pytest.raises(InputError, match="write cuda and not cuda:1"):
        sweep(file, "out", overrides={"learner": "ippo", "device": "cuda:1"}, ray="127.0.0.1:9")
    assert not (tmp_path / "out").exists()


def test_files_from_the_cluster_stay_inside_their_run(tmp_path):
    for name in ("../escaped", str(tmp_path / "escaped")):
        with pytest.raises(StorageError, match="outside the run"):
            ray._unpack({name: b""}, RunFolder(tmp_path / "run"))
    assert not (tmp_path / "escaped").exists()
