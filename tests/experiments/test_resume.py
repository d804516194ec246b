import multiprocessing
import random
import resource
import signal
import time

import numpy as np
import pytest
from experiments.tiny import CHASE, FORAGING, contents, outcome, rows, train, train_and_die, train_until

from gridfolk import InputError, StateError, StorageError
from gridfolk._base.storage import load_tree, save_tree
from gridfolk._base.yaml import load_yaml
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.learners.assignment import _BUILT_IN, LEARNERS

SMALL = {"hidden_layers": [8], "n_steps": 8, "batch_size": 32, "min_replay_size": 64, "buffer_size": 300}
SMALL |= {"replay_ratio": 1, "target_update_interval": 5, "sequence_length": 4, "burn_in": 2}


def small(name, **settings):
    """An experiment in which the learner updates from the first steps on, and wraps its replay."""
    known = LEARNERS.get(name).Settings.model_fields
    return {
        **CHASE,
        "learner": {"name": name, **{key: SMALL[key] for key in SMALL if key in known}, **settings},
    }


def uninterrupted(experiment, tmp_path, **keys):
    return outcome(train(experiment, tmp_path / "whole", **keys), tmp_path / "whole")


@pytest.mark.parametrize("name", _BUILT_IN)
def test_every_learner_resumes_exactly(tmp_path, run, name):
    for step in (163, 555):
        train_until(step, small(name), run)
    assert outcome(train(small(name), run), run) == uninterrupted(small(name), tmp_path)


@pytest.mark.parametrize("name", ["ippo", "dqn"])
def test_monitors_memory_and_novelty_resume_exactly(tmp_path, run, name):
    objective = {"formula": "F (player_i_failed_load & X F player_i_loaded)", "reward_mode": "shaped"}
    learner = small(name, cer=True, recurrent=True, novelty=True)["learner"]
    experiment = {**FORAGING, "learner": learner, "objective": objective}
    train_until(333, experiment, run)
    assert outcome(train(experiment, run), run) == uninterrupted(experiment, tmp_path)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_stops(run, number, status):
    usual = signal.getsignal(number)
    stop = train_until(400, FORAGING, run, number)
    assert (stop.status, signal.getsignal(number)) == (status, usual)
    assert RunFolder(run).load_checkpoint()["arena"]["steps_done"] == int(rows(run)[-1]["step"]) == 400
    assert not (run / "result.json").exists()


def test_a_finished_run_is_left_as_it_is(run):
    result, before = train(FORAGING, run), contents(run)
    assert (train(FORAGING, run), contents(run)) == (result, before)


def test_an_extended_run_keeps_its_schedule_and_repeats_from_its_config(tmp_path, run):
    for steps in (800, 1003, 2000):
        extended = outcome(train(FORAGING, run, steps=steps), run)
    config = load_yaml(run / "config.yaml").data
    assert (config["steps"], config["schedule"], extended[0]["steps"]) == (2000, 800, 2000)
    assert uninterrupted(run / "config.yaml", tmp_path) == extended
    assert train(FORAGING, tmp_path / "long", steps=2000)["policy_sha256"] != extended[0]["policy_sha256"]


@pytest.mark.parametrize(
    ("overrides", "difference"),
    [
        ({"learner.lr": 0.5, "steps": 900}, r"\(learner.lr: was [\d.]+, is now 0.5\)"),
        ({"episodes": 800}, "budget: was steps, is now episodes"),
        ({"threads": 2, "seed": 1}, r"\(seed: was 0, is now 1\)"),
        ({"options.sight": 2}, "options.sight: was not set, is now 2"),
        ({"learner": "iql"}, r"\(learner.name: was ippo, is now iql\)"),
    ],
)
def test_any_other_change_is_refused_with_the_difference(run, overrides, difference):
    train_until(8, FORAGING, run)
    before = contents(run)
    with pytest.raises(InputError, match=difference):
        train(FORAGING, run, overrides)
    assert contents(run) == before


def test_two_trainers_cannot_share_a_folder(run):
    with RunFolder(run).locked(), pytest.raises(StateError, match="in use by another process"):
        train(FORAGING, run)
    assert not (run / "config.yaml").exists()


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:-9] + b"?" + data[-8:], bytes.upper]
)
def test_a_damaged_checkpoint_is_named_and_the_previous_one_takes_over(tmp_path, run, damage):
    for step in (200, 400):
        train_until(step, FORAGING, run)
    checkpoint = run / "checkpoint.safetensors"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    before = contents(run)
    with pytest.raises(StorageError, match="checkpoint.safetensors: is damaged.*the previous checkpoint"):
        train(FORAGING, run)
    assert contents(run) == before
    checkpoint.unlink()
    assert RunFolder(run).load_checkpoint()["arena"]["steps_done"] == 200
    assert outcome(train(FORAGING, run), run) == uninterrupted(FORAGING, tmp_path)


def test_a_checkpoint_of_another_run_is_refused(tmp_path, run):
    train_until(8, FORAGING, run)
    train_until(8, CHASE, tmp_path / "other")
    (tmp_path / "other/checkpoint.safetensors").replace(run / "checkpoint.safetensors")
    with pytest.raises(StorageError, match="does not fit this experiment"):
        train(FORAGING, run)


def test_a_full_disk_is_named_and_leaves_the_checkpoint_usable(tmp_path, run):
    train_until(200, FORAGING, run)
    saved, limits = (run / "checkpoint.safetensors").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved), limits[1]))
    try:
        with pytest.raises(StorageError, match="checkpoint.safetensors: cannot be written"):
            train(FORAGING, run)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run / "checkpoint.safetensors").read_bytes() == saved and not list(run.glob(".*.partial"))
    assert outcome(train(FORAGING, run), run) == uninterrupted(FORAGING, tmp_path)


def test_a_stored_tree_comes_back_whole(tmp_path):
    grid = np.arange(12, dtype=np.uint64).reshape(3, 4)
    arrays = [grid.T, grid[:, ::2], np.array(2.5), np.zeros((0, 3), bool)]
    save_tree(tmp_path / "tree", {"arrays": arrays, "plain": [None, 2**100, float("inf"), "é"]})
    tree = load_tree(tmp_path / "tree")
    assert tree["plain"] == [None, 2**100, float("inf"), "é"]
    for loaded, array in zip(tree["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(loaded, array, strict=True)


def kill_at_random(context, experiment, run, chance):
    process = context.Process(target=train_and_die, args=(experiment, run, None))
    before = (run / "metrics.csv").stat().st_mtime_ns
    process.start()
    while process.is_alive() and (run / "metrics.csv").stat().st_mtime_ns == before:
        time.sleep(0.005)
    time.sleep(chance.uniform(0, 0.08))
    process.kill()
    process.join()


@pytest.mark.parametrize(
    "name", [name if name == "iql" else pytest.param(name, marks=pytest.mark.slow) for name in _BUILT_IN]
)
def test_a_run_that_is_killed_again_and_again_ends_like_an_uninterrupted_one(tmp_path, run, name):
    experiment = {**small(name), "steps": 640, "checkpoint_seconds": 0}
    whole, chance = uninterrupted(experiment, tmp_path, checkpoint_seconds=60), random.Random(name)
    context = multiprocessing.get_context("forkserver")
    # PyTorch's optimisers import its compiler, which would cost each child seconds.
    context.set_forkserver_preload(["gridfolk.experiments.training.train", "torch._dynamo"])
    # Calls 74 and 75 of a resumed run rename a checkpoint: the old one, and then the new.
    for fatal_call in (100, 74, 75):
        process = context.Process(target=train_and_die, args=(experiment, run, fatal_call))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    for _ in range(2):
        kill_at_random(context, experiment, run, chance)
    assert outcome(train(experiment, run), run) == whole
    assert not list(run.glob(".*.partial"))


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 1}'])
def test_a_damaged_result_is_named(run, text):
    run.mkdir(exist_ok=True)
    (run / "result.json").write_text(text)
    with pytest.raises(StorageError, match="result.json: is damaged"):
        RunFolder(run).read_result()


def test_a_single_run_does_not_move_into_a_sweeps_folder(run):
    run.mkdir(exist_ok=True)
    (run / "sweep.json").write_text('{"format": 1, "runs": []}')
    with pytest.raises(InputError, match="holds a sweep"):
        train(FORAGING, run)
    assert [path.name for path in run.iterdir()] == ["sweep.json"]
