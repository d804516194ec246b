import json
import os
import signal

import pytest
from sweeps import rig

import gridfolk
from gridfolk.cli import main
from gridfolk.experiments import sweep
from gridfolk.experiments.runs.folder import RunFolder

FAULT = "rewards.shaping.meddler.fault"


def test_each_run_equals_the_same_run_trained_alone(tmp_path):
    file = rig.write_sweep(tmp_path, "sweep: {seed: [0, 1], learner.alpha: [0.2, 0.5]}")
    outcomes = sweep(file, "out", workers=2, quiet=True)
    assert len({entry["pid"] for entry in rig.diary(tmp_path)} - {os.getpid()}) == 2
    assert len({outcome.result["policy_sha256"] for outcome in outcomes}) == 4
    last = outcomes[-1]
    assert (last.settings, last.error) == ({"learner.alpha": 0.5, "seed": 1}, None)
    gridfolk.train(file, "alone/run", overrides=last.settings, quiet=True)
    assert rig.numbers(tmp_path / "alone")["run"] == rig.numbers(tmp_path / "out")["learner.alpha=0.5/seed_1"]


def test_a_second_sweep_trains_only_what_is_new_and_refuses_other_settings(tmp_path, capsys):
    file = rig.write_sweep(tmp_path, "sweep: {seed: [0, 1]}")
    first = sweep(file, "out", quiet=True)
    assert sweep(file, "out", overrides={"sweep.seed": [0, 1, 2]}, quiet=True)[:2] == first
    assert len(rig.diary(tmp_path)) == 3
    assert main(["sweep", str(file), "learner.alpha=0.9", "--out", "out"]) == 2
    assert "learner.alpha: was 0.1, is now 0.9" in capsys.readouterr().err
    longer = sweep(file, "out", overrides={"steps": 2800}, quiet=True)
    assert [outcome.result["steps"] for outcome in longer] == [2800, 2800]
    assert [entry["step"] for entry in rig.diary(tmp_path)[3:]] == [600, 600]


def test_failed_runs_are_listed_with_their_causes_and_tried_again(tmp_path, capsys):
    file = rig.write_sweep(tmp_path, f"sweep: {{{FAULT}: [die, raise, unbuildable, none]}}")
    assert main(["sweep", str(file), "--out", "out", "--workers", "1", "--quiet"]) == 1
    printed = capsys.readouterr()
    assert "1 of 4 runs are finished" in printed.out
    causes = {"die": "exit status 7", "raise": "out of cheese", "unbuildable": "no such part"}
    for (fault, cause), line in zip(causes.items(), printed.err.splitlines()[-3:], strict=True):
        assert f"fault={fault}" in line and cause in line
    (tmp_path / "mended").touch()
    assert [outcome.error is None for outcome in sweep(file, "out", quiet=True)] == [False, True, False, True]


def test_a_mended_plugin_retrains_the_failed_runs_and_keeps_the_finished(tmp_path):
    file = rig.write_sweep(tmp_path, f"checkpoint_seconds: 0\nsweep: {{{FAULT}: [crash, none]}}")
    short, plugin = {"steps": 40}, tmp_path / "meddler.py"
    crashed, finished = sweep(file, "out", overrides=short, quiet=True)
    assert "gridfolk check" in crashed.error
    plugin.write_text(plugin.read_text().replace('"crash"', '"never"'))
    for _ in range(2):
        with pytest.warns(UserWarning, match="finished before the code was mended.*fault=none"):
            changed, kept = sweep(file, "out", overrides=short, quiet=True)
        assert kept == finished and any("meddler.py was changed" in note for note in changed.result["notes"])
    plugin.write_text(plugin.read_text() + "# Edited with nothing to mend.\n")
    with pytest.raises(gridfolk.InputError, match="meddler.py has changed"):
        sweep(file, "out", overrides=short, quiet=True)


def test_seeds_added_to_an_old_sweep_keep_its_defaults(tmp_path):
    experiment = {"world": "Foraging-5x5-2p-1f-v3", "learner": "iql", "steps": 200}
    old = {"learner.alpha": 0.3, "num_envs": 2, "evaluation.episodes": 3}
    (first,) = sweep(experiment, "out", overrides=old, quiet=True)
    # As the first release would have left it, had those been its defaults.
    (first.folder / "fingerprint.json").unlink()
    result = {key: value for key, value in first.result.items() if key != "fingerprint"}
    (first.folder / "result.json").write_text(json.dumps(result))
    with pytest.warns(UserWarning, match="keep its .*learner.agents.alpha=0.3"):
        runs = sweep(experiment, "out", overrides={"sweep.seed": [0, 1], "steps": 300}, quiet=True)
    before, added = (RunFolder(run.folder).read_config() for run in runs)
    assert added == before | {"seed": 1}
    assert (added["learner"]["alpha"], added["num_envs"], added["schedule"]) == (0.3, 2, 200)


def test_a_long_wait_shows_how_far_the_runs_are(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("gridfolk.experiments.sweeps.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("gridfolk.experiments.sweeps.local._PATIENCE_SECONDS", 0.01)
    sweep(rig.write_sweep(tmp_path, ""), "out")
    lines = capsys.readouterr().err.splitlines()
    assert "Training 1 of 1 runs on 1 process" in lines
    assert any(line.startswith("Steps so far: seed_0 at ") for line in lines)
    assert any(line.startswith("[1/1] seed_0: agents return ") for line in lines)


def test_runs_with_several_threads_start_in_fresh_processes_and_still_repeat(tmp_path):
    file = rig.write_sweep(tmp_path, "threads: 2")
    (outcome,) = sweep(file, "out", quiet=True)
    assert outcome.result["policy_sha256"] == gridfolk.train(file, "alone", quiet=True)["policy_sha256"]


def test_an_interrupted_sweep_saves_and_a_killed_one_leaves_no_workers(tmp_path):
    file, out = rig.write_sweep(tmp_path, "sweep: {seed: [0, 1, 2]}"), tmp_path / "out"
    sweep(file, "whole", quiet=True)
    (tmp_path / "brake").touch()
    # Ctrl-C reaches the whole process group; a scheduler's signal may reach only the parent.
    for number, send in ((signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill), (signal.SIGKILL, os.kill)):
        (tmp_path / "diary").unlink()
        process = rig.start(file, "--out", out, "--workers", 2)
        rig.wait_until(lambda: len(rig.diary(tmp_path)) == 2, process)
        with pytest.raises(gridfolk.StateError, match="in use by another process"):
            sweep(file, out)
        send(process.pid, number)
        # The output ends only when the workers have ended too.
        printed, _ = process.communicate(timeout=60)
        assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
        assert "Traceback" not in printed
        assert len(rig.checkpoints(out)) == 2
    (tmp_path / "brake").unlink()
    sweep(file, out, quiet=True)
    assert sum(entry["step"] > 0 for entry in rig.diary(tmp_path)[2:]) == 2
    assert rig.numbers(out) == rig.numbers(tmp_path / "whole")


def test_a_sweep_never_takes_over_a_run_or_someone_elses_file(tmp_path):
    file = rig.write_sweep(tmp_path, "")
    gridfolk.train(file, "run", quiet=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/sweep.json").write_text('{"program": "train.py"}')
    for out, message in (("run", "holds a single run"), ("mine", "not a sweep's"), (file, "is a file")):
        with pytest.raises(gridfolk.InputError, match=message):
            sweep(file, out)
    assert RunFolder("run").read_result() and os.listdir("mine") == ["sweep.json"]
