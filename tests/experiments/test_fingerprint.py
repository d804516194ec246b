"""Fingerprints, edits, budgets, and policies that play away from home."""

import json
import shutil
import warnings
from pathlib import Path

import pytest
from experiments.tiny import CHASE, COUNTING_REWARD, contents, outcome, rows, train, train_until, write

import gridfolk
from gridfolk import InputError, PluginError, StorageError
from gridfolk._base.yaml import dump_yaml, load_yaml
from gridfolk.experiments import check_equilibrium
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.schema import ADDED_KEYS, ADDED_LEARNER_KEYS
from gridfolk.experiments.runs.folder import RunFolder, run_fingerprint
from gridfolk.experiments.runs.opponents import load_policies
from gridfolk.experiments.training.train import resolve_for_folder

TABULAR = {**CHASE, "learner": "iql", "steps": 160}
COUNTING = {**TABULAR, "plugins": ["counting.py"], "rewards": {"shaping": [{"name": "counting"}]}}
RELEASE_1 = Path(__file__).with_name("format_1")


@pytest.fixture
def experiment(tmp_path):
    write(tmp_path / "study/counting.py", COUNTING_REWARD)
    return write(tmp_path / "study/experiment.yaml", dump_yaml(COUNTING))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_fingerprint_follows_what_can_change_the_result(tmp_path, run, experiment):
    first = train(experiment, run)["fingerprint"]
    assert list(first["files"]) == ["counting.py"]
    assert first == RunFolder(run).load_checkpoint()["fingerprint"] == run_fingerprint(RunFolder(run))
    assert train(experiment, run, steps=200, checkpoint_seconds=5, pictures=False)["fingerprint"] == first
    seeded = train(experiment, tmp_path / "seeded", seed=1)["fingerprint"]
    assert seeded["settings"] == first["settings"] and seeded["sha256"] != first["sha256"]
    assert train(experiment, "other", {"learner.alpha": 0.3})["fingerprint"]["settings"] != first["settings"]
    for name in ("fingerprint.json", "result.json"):
        (run / name).unlink()
    write(run / "analysis.py", "")
    assert run_fingerprint(RunFolder(run)) == first


@pytest.mark.parametrize(
    ("name", "old", "new", "difference"),
    [
        ("config.yaml", "seed: 0", "seed: 7", "seed: was 0, is now 7"),
        ("counting.py", "% 3", "% 4", "counting.py has changed"),
    ],
)
def test_edits_to_a_run_are_refused_in_training_and_warned_of_in_play(
    run, experiment, name, old, new, difference
):
    train_until(80, experiment, run)
    edit(run / name, old, new)
    before = contents(run)
    for source in (experiment, run):
        with pytest.raises(InputError, match=difference):
            gridfolk.train(source, run, trust_plugins=True, quiet=True)
    for load in (gridfolk.load_policy, gridfolk.load_env):
        with pytest.warns(UserWarning, match=f"was edited .*{difference}"):
            load(run, trust_plugins=True)
    assert contents(run) == before


def test_a_checkpoint_of_another_seed_is_refused(tmp_path, run):
    train_until(8, TABULAR, run)
    train_until(8, TABULAR, tmp_path / "other", seed=1)
    (tmp_path / "other/checkpoint.safetensors").replace(run / "checkpoint.safetensors")
    with pytest.raises(StorageError, match="another fingerprint"):
        train(TABULAR, run)


def test_a_mended_plugin_is_noted_though_the_folder_was_set_up_earlier(run, experiment, monkeypatch):
    train_until(80, experiment, run)
    monkeypatch.setenv("FAIL_AT_CALL", "12")
    with pytest.raises(PluginError):
        train(experiment, run)
    edit(experiment.with_name("counting.py"), "FAIL_AT_CALL", "NEVER")
    RunFolder(run).adopt(resolve_for_folder(read_raw_config(experiment), RunFolder(run)))
    assert train(run / "config.yaml", run)["notes"] == ["counting.py was changed at step 80"]


def test_the_device_and_the_threads_may_change_with_a_note(run):
    train(CHASE, run, steps=160, learner={**CHASE["learner"], "backend": "torch"})
    edit(run / "config.yaml", "device: cpu", "device: cuda")
    with pytest.warns(UserWarning, match="uses the CPU"):
        assert check_equilibrium(run, steps=16, quiet=True)["budget"] == {"steps": 16}
    (note,) = train(run, run, steps=200, device="cpu")["notes"]
    assert note.startswith("device: was cuda, is now cpu, at step 160")
    assert train(run, run, steps=240, threads=2)["notes"][1].startswith("threads: was 1, is now 2")


def test_an_old_run_keeps_its_behaviour_where_a_new_key_has_another_default(run, monkeypatch):
    monkeypatch.setitem(ADDED_KEYS, "pictures", False)
    monkeypatch.setitem(ADDED_LEARNER_KEYS, "alpha", 0.5)
    shutil.copytree(RELEASE_1, run)
    edit(run / "config.yaml", "    alpha: 0.1\n", "")
    experiment = load_yaml(run / "config.yaml").data
    del experiment["format"]
    for source in (run, experiment):
        config = resolve_for_folder(read_raw_config(source), RunFolder(run)).config
        assert (config.pictures, config.learner["prey"]["alpha"]) == (False, 0.5)
    assert resolve_for_folder(read_raw_config(experiment), RunFolder("new")).config.pictures
    with pytest.raises(InputError, match="alpha: was .* is now 0.1"):
        train(run, run, {"learner.prey.alpha": 0.1})


def test_a_stopped_extension_leaves_the_result_and_can_be_taken_back(tmp_path, run):
    result, before = train(TABULAR, run), contents(run)
    train_until(400, TABULAR, run, steps=6e9)
    for name in ("result.json", "policy.safetensors", "best_policy.safetensors"):
        assert (run / name).read_bytes() == before[run / name]
    with pytest.raises(InputError, match="has played 400"):
        train(TABULAR, run, steps=392)
    assert train(TABULAR, run) == result and rows(run)[-1]["step"] == "160"
    assert load_yaml(run / "config.yaml").data["steps"] == 160
    with pytest.raises(InputError, match="has played 400"):
        train(TABULAR, run, steps=392)
    whole = outcome(train(TABULAR, "whole", steps=400, schedule=160), tmp_path / "whole")
    assert outcome(train(TABULAR, run, steps=400), run) == whole


def test_a_first_budget_may_be_lowered_with_a_note_on_its_schedule(run):
    train_until(80, TABULAR, run, steps=8000)
    assert "schedules, which last 8,000 steps" in train(TABULAR, run)["notes"][0]


def test_a_run_without_checkpoints_keeps_its_policy(tmp_path, run):
    result = train(TABULAR, run)
    (run / "checkpoint.safetensors").unlink()
    before = contents(run)
    with pytest.raises(InputError, match="checkpoints are gone.*init_from"):
        train(TABULAR, run, steps=200)
    assert (train(TABULAR, run), contents(run)) == (result, before)
    (run / "result.json").unlink()
    assert "began again" in train(TABULAR, run, steps=200)["notes"][0]
    assert (run / "policy.previous.safetensors").read_bytes() == before[run / "policy.safetensors"]


def test_a_policy_from_other_options_draws_a_warning_that_names_them(run):
    train(TABULAR, run)
    train(TABULAR, "longer", {"options.max_steps": 12})
    with pytest.warns(UserWarning, match=r"other options \(option max_steps: was 12, is now 10\)"):
        load_policies(str(run), {}, {"prey": "longer"})
    with pytest.warns(UserWarning, match="max_steps: was 12"):
        assert "max_steps: was 12" in train(TABULAR, "next", {"learner.init_from": "longer"})["notes"][0]
    with warnings.catch_warnings(action="error"):
        load_policies(str(run), {"options.actions": "discrete_5"}, {"prey": str(run)})


@pytest.mark.parametrize("old", [False, True])
def test_a_policy_with_other_action_names_is_refused(run, old):
    shutil.copytree(RELEASE_1, run) if old else train(TABULAR, run)
    config, crossed = load_yaml(run / "config.yaml").data, {"options.actions": "cross"}
    train(config, "cross", crossed)
    for attempt in (
        lambda: load_policies("cross", {}, {"prey": str(run)}),
        lambda: load_policies(str(run), crossed, {}),
        lambda: train(config, "next", {**crossed, "learner.init_from": str(run)}),
    ):
        with pytest.raises(InputError, match="trained with the actions .*is now .?cross"):
            attempt()


def test_a_learner_that_never_updated_is_noted_until_it_has(run):
    assert len(train(CHASE, run, steps=16)["notes"]) == 2
    (note,) = train(CHASE, run, steps=160)["notes"]
    assert note.startswith("its schedules ended after 16 steps")
    assert json.loads((run / "result.json").read_text())["notes"] == [note]
