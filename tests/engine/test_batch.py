import copy
import gc
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from engine.walk import GOAL, Walk, started, trajectory, walking

import gridfolk
from gridfolk import InputError, PluginError, StateError

FORAGING = "Foraging-8x8-2p-3f-v3"


def with_pass(step):
    world = Walk()
    world.advance.append(step)
    return world


def gust(arrays, rows):
    arrays.position[rows] += np.random.randint(2, size=len(rows)) + random.randrange(2)


def test_importing_the_package_loads_nothing_heavy():
    code = "import gridfolk, sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "gridfolk" in loaded and not {"numba", "torch", "gridfolk.worlds"} & set(loaded)


@pytest.mark.parametrize("substeps", [1, 3])
@pytest.mark.parametrize(("num_envs", "threads"), [(3, 1), (3, 8), (50, 1), (50, 3)])
def test_a_trajectory_ignores_batch_size_and_threads(num_envs, threads, substeps):
    expected = trajectory(started(Walk(substeps=substeps), 50))
    with started(Walk(substeps=substeps), num_envs, threads=threads) as batch:
        assert np.array_equal(trajectory(batch), expected[:, :num_envs])


def test_the_seed_decides_the_trajectory():
    batch, expected = started(seed=1), trajectory(started(seed=2))
    assert not np.array_equal(trajectory(batch), expected)
    batch.reset(seed=2)
    assert np.array_equal(trajectory(batch), expected)


def test_drawing_actions_leaves_the_worlds_streams_alone():
    batch = started()
    before = batch.arrays.rng.copy()
    batch.sample_actions()
    assert np.array_equal(batch.arrays.rng, before)


def test_sampled_actions_are_all_the_legal_ones():
    batch = started(num_envs=300)
    actions, allowed = batch.sample_actions(), batch.latest.action_mask["walkers"][:, 0, 2]
    assert (set(actions["walkers"][allowed, 0]), set(actions["walkers"][~allowed, 0])) == ({0, 1, 2}, {0, 1})
    assert len(np.unique(actions["judges"][:, 1], axis=0)) == 2 * 4


def test_a_finished_world_shows_its_next_start_and_keeps_its_end():
    batch = started(Walk(horizon=3), 200, with_metrics=True, with_state=True)
    for _ in range(3):
        step = batch.step(walking(batch, 2))
    final = step.final_obs["walkers"][:, 0, 0]
    assert step.terminated.any() and step.truncated.any()
    assert np.array_equal(step.terminated, final >= GOAL) and np.array_equal(step.truncated, final < GOAL)
    assert np.array_equal(step.metrics["distance"], final) and np.array_equal(step.final.state[:, 0], final)
    assert np.array_equal(step.final.action_mask["walkers"][:, 0, 2], final % 2 == 0)
    assert step.obs["walkers"].max() < 3 and (step.time_left == 1).all() and (step.final.time_left == 0).all()
    assert (step.reward["walkers"] == 1).all()


def test_substeps_add_rewards_and_stop_at_the_end():
    batch = started(Walk(horizon=5, substeps=3), 50)
    assert (batch.step(walking(batch, 0)).reward["walkers"] == 3).all()
    step = batch.step(walking(batch, 0))
    assert (step.reward["walkers"] == 2).all() and step.truncated.all()


def test_without_auto_reset_a_finished_world_waits_unpaid():
    batch = started(Walk(horizon=1), 2, auto_reset=False)
    ended = batch.step(walking(batch, 2)).obs["walkers"].copy()
    batch.reset(where=np.array([True, False]))
    assert batch.latest.done.tolist() == [False, True]
    step = batch.step(walking(batch, 2))
    assert step.reward["walkers"].tolist() == [[1], [0]] and step.obs["walkers"][1] == ended[1]


def test_stepping_needs_a_reset_first():
    batch = gridfolk.make_batch(Walk())
    with pytest.raises(StateError, match="reset"):
        batch.step(walking(batch, 0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"walkers": [[0], [3]]}, "walker in world 1 must be from 0 to 2, not 3"),
        ({"walkers": [[-1], [0]]}, "not -1"),
        ({"walkers": [[2**32], [0]]}, "not 4294967296"),
        ({"walkers": np.full((2, 1), 2**64 - 1, np.uint64)}, "must be from 0 to 2"),
        ({"walkers": [[2**70], [0]]}, "must be integers"),
        ({"walkers": [[1.0], [0]]}, "must be integers, not float64"),
        ({"walkers": [[True], [False]]}, "must be integers, not bool"),
        ({"walkers": [1, 1]}, r"shape \(2, 1\), not \(2,\)"),
        ({"walkers": [[1], []]}, "must form an array"),
        ({"judges": np.full((2, 2, 2), 2)}, "left in world 0, head 0, must be from 0 to 1"),
        ({"walker": [[0], [0]]}, "did you mean 'walkers'"),
        ({"judges": None}, "no actions for group 'judges'"),
    ],
)
def test_bad_actions_are_named_and_change_nothing(change, message):
    batch = started(num_envs=2)
    before = batch.snapshot()
    actions = {group: given for group, given in (walking(batch, 1) | change).items() if given is not None}
    with pytest.raises(InputError, match=message):
        batch.step(actions)
    np.testing.assert_equal(batch.snapshot(), before)


@pytest.mark.parametrize(
    "arguments", [{"seed": -1}, {"seed": 1.5}, {"options": []}, {"where": [0, 1]}, {"where": [[True], []]}]
)
def test_a_bad_reset_changes_nothing(arguments):
    batch = started(num_envs=2)
    before = batch.snapshot()
    with pytest.raises(InputError, match=next(iter(arguments))):
        batch.reset(**{"seed": 5} | arguments)
    np.testing.assert_equal(batch.snapshot(), before)


@pytest.mark.parametrize(
    "arguments",
    [
        {"num_envs": 0},
        {"num_envs": True},
        {"threads": 0},
        {"threads": 10**6},
        {"seed": "x"},
        {"auto_reset": "no"},
    ],
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(InputError, match=f"^{next(iter(arguments))}: must be"):
        gridfolk.make_batch(FORAGING, **arguments)


@pytest.mark.parametrize("world_id", ["PredatorPrey", "foraging"])
def test_an_unknown_world_gets_the_nearest_ids(world_id):
    with pytest.raises(InputError, match="unknown world .* did you mean"):
        gridfolk.make_batch(world_id)


@pytest.mark.parametrize("world_id", ["", None, 3, ["a"]])
def test_a_world_near_to_none_gets_the_choices(world_id):
    with pytest.raises(InputError, match="unknown world .* Choices: "):
        gridfolk.make_batch(world_id)


def test_empty_sections_mean_their_defaults():
    assert list(started(rewards={}, objective={}).latest.terms) == ["base"]


def test_a_batch_past_the_memory_limit_is_refused_before_it_is_allocated(monkeypatch):
    monkeypatch.setenv("GRIDFOLK_MEMORY_GIB", "0.01")
    assert gridfolk.make_batch(FORAGING, 100).num_envs == 100
    tracemalloc.start()
    with pytest.raises(InputError, match="limit is 0.01 GiB. Use a smaller num_envs"):
        gridfolk.make_batch(FORAGING, 10**6)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize("make_world", [Walk, lambda: with_pass(gust)], ids=["kernels", "python"])
def test_a_snapshot_resumes_exactly_here_or_in_a_new_batch(make_world):
    batch = started(make_world())
    trajectory(batch, 7)
    saved = batch.snapshot()
    copies = [pickle.loads(pickle.dumps(batch)), copy.deepcopy(batch)] if make_world is Walk else []
    expected = trajectory(batch)
    for other in (batch, batch, gridfolk.make_batch(make_world(), 4, seed=9)):
        other.restore(saved)
        assert np.array_equal(trajectory(other), expected)
    assert all(np.array_equal(trajectory(other), expected) for other in copies)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: started(FORAGING, 5).snapshot(), r"its rng is uint64 \(5,\), not uint64 \(4,\)"),
        (lambda: started(FORAGING, penalty=1).snapshot(), "its option penalty is 1.0, not 0.0"),
        (lambda: started().snapshot(), "its world is Walk, not Foraging"),
        (lambda: started(FORAGING).snapshot() | {"format": 2}, "format 2"),
        (lambda: started(FORAGING).snapshot() | {"terms": None}, "damaged"),
        (lambda: None, "not a batch snapshot"),
    ],
)
def test_a_wrong_snapshot_is_refused_and_changes_nothing(other, message):
    batch = started(FORAGING, seed=1)
    before = batch.snapshot()
    with pytest.raises(InputError, match=message):
        batch.restore(other())
    np.testing.assert_equal(batch.snapshot(), before)


def test_a_python_pass_has_its_own_random_numbers_and_one_thread():
    runs = []
    for callers_seed in (1, 2):
        np.random.seed(callers_seed)
        batch = started(with_pass(gust), threads=2)
        runs.append(trajectory(batch))
        assert np.random.random() == np.random.RandomState(callers_seed).random()
    assert np.array_equal(*runs) and batch.threads == 1 and list(batch.python_passes) == ["gust"]


def test_a_failing_python_pass_is_named_with_its_line():
    with pytest.raises(PluginError, match=r"test_batch.py, line \d+: .* did you mean 'position'"):
        trajectory(started(with_pass(lambda arrays, rows: arrays.positon)))


def test_threads_share_out_the_rows_and_end_on_close():
    seen = {}

    def note(arrays, rows):
        seen[threading.current_thread()] = rows.tolist()

    note.thread_safe = True
    with started(with_pass(note), 5, threads=2) as batch:
        trajectory(batch, 1)
    assert sorted(seen.values()) == [[0, 1], [2, 3, 4]]
    assert [thread for thread in seen if thread.is_alive()] == [threading.current_thread()]


@pytest.mark.parametrize("world", [FORAGING, "PredatorPrey-v0", "OneStepEconomy-v0"])
def test_a_large_batch_takes_and_refuses_actions_as_a_small_one_does(world):
    with gridfolk.make_batch(world, 4100, threads=2) as batch:
        batch.reset()
        actions = {name: drawn.astype(np.int16) for name, drawn in batch.sample_actions().items()}
        expected = batch.arrays.head_action.copy()
        for name, group in batch.groups.items():
            expected[:, group.members, : len(group.heads)] = actions[name].reshape(
                4100, len(group.agents), -1
            )
        batch.step(actions)
        assert np.array_equal(batch.arrays.head_action, expected)
        for wrong in (-1, group.heads[-1]):
            spoilt = {name: np.zeros_like(drawn) for name, drawn in actions.items()}
            spoilt[name].flat[-1] = wrong
            with pytest.raises(InputError, match=f"in world 4099.* not {wrong}"):
                batch.step(spoilt)
        assert np.array_equal(batch.arrays.head_action, expected) and batch.arrays.step_count.max() == 1


@pytest.mark.parametrize(("worlds", "threads"), [(100, 1), (4100, 1), (4100, 2)])
def test_actions_may_be_views_of_the_batchs_own_arrays(worlds, threads):
    with gridfolk.make_batch("PredatorPrey-v0", worlds, threads=threads) as batch:
        batch.reset()
        batch.step(batch.sample_actions())
        last = batch.arrays.action[::-1]
        expected = last[:, [2, 3, 0, 1]]
        batch.step({"predator": last[:, 2:], "prey": last[:, :2]})
        assert np.array_equal(batch.arrays.action, expected)


def test_the_threads_of_a_batch_that_was_never_closed_end_with_it():
    before = set(threading.enumerate())
    batch = started(Walk(), 4, threads=2)
    trajectory(batch, 1)
    (helper,) = set(threading.enumerate()) - before
    del batch
    gc.collect()
    helper.join(timeout=30)
    assert not helper.is_alive()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_steps_on_threads_of_its_own():
    with started(Walk(), 4, threads=2) as batch:
        trajectory(batch, 1)
        child = multiprocessing.get_context("fork").Process(target=trajectory, args=(batch, 3), daemon=True)
        child.start()
        child.join(timeout=60)
        assert child.exitcode == 0


def test_an_error_on_another_thread_reaches_the_caller():
    def fail(arrays, rows):
        if 3 in rows:
            raise ArithmeticError("on the second thread")

    fail.thread_safe = True
    with started(with_pass(fail), threads=2) as batch, pytest.raises(ArithmeticError, match="second thread"):
        trajectory(batch, 1)


def test_a_batch_takes_the_render_mode_that_a_single_env_takes():
    assert gridfolk.make_batch("PredatorPrey-v0", 2, render_mode="human").reset().terminated.shape == (2,)
    with pytest.raises(InputError, match="render_mode.*did you mean 'rgb_array'"):
        gridfolk.make_batch("PredatorPrey-v0", render_mode="rgb")


@pytest.mark.parametrize(("given", "meant"), [("num_env", "num_envs"), ("objectve", "objective")])
def test_a_misspelt_option_of_every_world_gets_the_nearest_one(given, meant):
    with pytest.raises(InputError, match=f"{given}: unknown key; did you mean '{meant}'"):
        gridfolk.make_batch("PredatorPrey-v0", **{given: 2})
