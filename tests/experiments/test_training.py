import json
import time
import tracemalloc

import numba
import numpy as np
import pytest
import torch
from experiments.tiny import (
    CHASE,
    COUNTING_REWARD,
    FORAGING,
    contents,
    outcome,
    rows,
    train,
    train_until,
    write,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gridfolk
from gridfolk import InputError
from gridfolk._base.storage import load_tree
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import resolve_experiment
from gridfolk.experiments.evaluation.episode_statistics import EpisodeStatistics
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import next_mark, recent_mean
from gridfolk.experiments.runs.run import read_evaluations
from gridfolk.experiments.training.trainer import Trainer

FROZEN = {"steps": 8, "learner.n_steps": 50}
"""Too short for any update."""


def test_the_result_is_what_result_json_holds(run):
    result = train(FORAGING, run, steps=803)
    assert result == json.loads((run / "result.json").read_text())
    assert (result["format"], result["world"]) == (1, FORAGING["world"])
    assert (result["steps"], result["steps_played"]) == (803, 808)
    assert result["learners"] == {"agents": {"name": "ippo", "execution": "sampled"}}
    scores = result["evaluation"]
    assert scores["episodes"] == 12 and "satisfaction" not in scores
    assert scores["group_return"]["agents"] == pytest.approx(sum(scores["return"].values()))
    assert scores["metrics"]["food_collected"] == pytest.approx(scores["group_return"]["agents"])


def test_the_seed_alone_decides_the_run(tmp_path):
    first, again, other = (
        outcome(train(FORAGING, tmp_path / name, seed=seed), tmp_path / name)
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert first == again
    assert first[0]["policy_sha256"] != other[0]["policy_sha256"]


def test_evaluating_leaves_training_as_it_was(tmp_path):
    often = train(FORAGING, tmp_path / "often", {"evaluation.checkpoints": 7})
    never = train(FORAGING, tmp_path / "never", {"evaluation.checkpoints": 0})
    assert (often["policy_sha256"], often["evaluation"]) == (never["policy_sha256"], never["evaluation"])
    assert never["absolute"] == {"steps": 800, **never["evaluation"]}


def test_the_best_checkpoint_is_scored_again_on_the_final_episodes(run):
    result = train(FORAGING, run, {"evaluation.checkpoints": 8, "evaluation.checkpoint_episodes": 10})
    stored = read_evaluations(RunFolder(run))
    assert list(stored.checkpoints) == list(range(100, 801, 100))
    scores = {mark: each.means()["group_return/agents"] for mark, each in stored.checkpoints.items()}
    best = max(reversed(scores), key=scores.get)
    assert best <= result["absolute"]["steps"] < best + 8
    assert {"steps": result["absolute"]["steps"], **stored.absolute.summary()} == result["absolute"]
    assert stored.final.summary() == result["evaluation"]


def test_return_is_the_worlds_own_even_when_only_shaping_is_paid(run):
    rewards = {"base": {"enabled": False}, "shaping": [{"name": "survival", "weight": 2}]}
    options = {**CHASE["options"], "capture_threshold": 2, "step_cost": 1, "capture_reward": 0}
    result = train(CHASE, run, rewards=rewards, options=options)
    last = [row for row in rows(run) if row["length"]][-1]
    assert result["evaluation"]["return"]["predator_1"] == float(last["return/predator_1"]) == -10
    assert float(last["reward/survival/prey"]) > 0 == float(last["reward/survival/predator"])
    assert "reward/base/prey" not in last


@pytest.mark.parametrize("cer", [False, True])
def test_training_figures_are_means_over_unaltered_episodes(cer):
    objective = {"formula": "F (player_i_failed_load & X F player_i_loaded)", "designer": "F cleared"}
    source = read_raw_config(FORAGING).with_overrides(
        {"objective": objective, "learner.cer": cer, "steps": 10**5}
    )
    collector = Trainer(resolve_experiment(source)).collector
    statistics, open_episodes, ended, skipped = EpisodeStatistics(collector.batch), np.zeros((8, 3)), [], 0
    for _ in range(300):
        transition = collector.step()
        statistics.add(transition)
        step = transition.step
        open_episodes += np.column_stack(
            [np.ones(8), step.world_reward.all[:, 1], step.reward.all.sum(axis=1)]
        )
        met = transition.after(lambda percept: percept.satisfied.all)
        designer = transition.after(lambda percept: percept.designer_satisfied)
        for world in np.flatnonzero(transition.ended & ~transition.altered):
            ended.append([*open_episodes[world], met[world, 0], met[world].all(), designer[world]])
        skipped += np.count_nonzero(transition.ended & transition.altered)
        open_episodes[transition.ended] = 0
    names = ["length", "return/player_1", "reward/objective/agents"]
    names += [f"satisfaction/{name}" for name in ("player_0", "joint", "designer")]
    means = statistics.drain()
    assert [means[name] for name in names] == pytest.approx(np.mean(ended, axis=0))
    assert (statistics.episodes, skipped > 0) == (len(ended) + skipped, cer)
    assert statistics.drain() == {}


def test_marks_are_even_within_the_schedule_and_thin_out_past_it():
    marks = [0]
    while marks[-1] < 400:
        marks.append(next_mark(marks[-1], 100, 4))
    assert marks == [0, 25, 50, 75, 100, 150, 200, 300, 400]
    assert [next_mark(done, 10, 3) for done in (0, 3, 4, 7)] == [4, 4, 7, 10]


def test_a_recent_mean_pools_rows_by_their_episodes():
    table = [{"episodes": 9, "length": 50}, {"episodes": 9}, {"episodes": 10, "length": 10}]
    assert [recent_mean(table, "length", count) for count in (1, 10, 11)] == [10, 46, None]


def test_a_budget_of_episodes_stops_once_they_have_ended(run):
    assert 50 <= train(FORAGING, run, episodes=50)["episodes"] < 58
    assert list(read_evaluations(RunFolder(run)).checkpoints) == [25, 50]
    assert 70 <= train(FORAGING, run, episodes=70)["episodes"] < 78


def test_a_world_with_no_step_limit_is_cut_off_in_evaluation(run):
    overrides = {"options.max_steps": None, "options.capture_threshold": 2, "evaluation.max_steps": 7}
    scores = train(CHASE, run, overrides)["evaluation"]
    assert scores["length"] == 7 and 0 <= scores["metrics"]["captures"] <= 1


def test_pytorch_gets_the_thread_count_only_while_training(run, monkeypatch):
    usual, seen, step = torch.get_num_threads(), set(), Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda trainer: seen.add(torch.get_num_threads()) or step(trainer))
    train(FORAGING, run, FROZEN, threads=usual + 1)
    assert (seen, torch.get_num_threads()) == ({usual + 1}, usual)


def test_progress_is_plain_lines_that_name_python_passes_once(tmp_path, capsys):
    write(tmp_path / "counting.py", COUNTING_REWARD)
    gridfolk.train({**CHASE, "plugins": "counting.py", "rewards": {"shaping": [{"name": "counting"}]}})
    shown = capsys.readouterr().err
    assert "\x1b" not in shown and shown.count("run in Python") == 1
    assert all(part in shown for part in ("800/800 steps", "steps/s", "predator return", "learn ", "ounting"))
    assert (tmp_path / "runs" / "PredatorPrey-v0" / "result.json").exists()


def test_speeds_leave_out_compiling(run, capsys, monkeypatch):
    step, clock, skipped = Trainer.step, time.perf_counter, [0]

    def compile_for_an_hour(trainer):
        if not trainer.steps:
            with numba.core.event.trigger_event("numba:compiler_lock"):
                skipped[0] += 3600
        return step(trainer)

    for name in ("time.perf_counter", "numba.core.event.timer"):
        monkeypatch.setattr(name, lambda: clock() + skipped[0])
    # The hour must not outlast this clock.
    monkeypatch.setattr("gridfolk.engine.jit.clock._compiling._duration", 0, raising=False)
    monkeypatch.setattr(Trainer, "step", compile_for_an_hour)
    logged = []
    gridfolk.train(FORAGING, run, overrides={"steps": 80}, callback=logged.append)
    assert ", 0 steps/s" not in capsys.readouterr().err
    assert logged[0]["time/wall_seconds"] > 3600 and logged[0]["time/steps_per_second"] > 0


def test_progress_is_live_in_a_terminal(run, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("gridfolk.experiments.training.progress._LIVE_SECONDS", 0)
    gridfolk.train(FORAGING, run, overrides={"steps": 80})
    shown = capsys.readouterr().err
    assert "\x1b[" in shown and "40/80 steps" in shown and " left" in shown


def test_tensorboard_gets_each_row_once_across_a_resume(run):
    train_until(400, FORAGING, run, tensorboard=True)
    train(FORAGING, run, tensorboard=True)
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("episodes")
    assert [(each.step, each.value) for each in logged] == [
        (int(row["step"]), int(row["episodes"])) for row in rows(run)
    ]


def test_init_from_loads_the_groups_that_learned_and_starts_the_others_fresh(tmp_path):
    first, second, fresh = (tmp_path / name for name in ("first", "second", "fresh"))
    train(CHASE, first, {"learner.prey": "random"})
    result = train(CHASE, second, {**FROZEN, "learner.init_from": "first"}, seed=1)
    train(CHASE, fresh, FROZEN, seed=1)
    earlier, started, untrained = (load_tree(run / "policy.safetensors") for run in (first, second, fresh))
    np.testing.assert_equal(started, [earlier[0], untrained[1]])
    assert ["prey" in note for note in result["notes"] if "starts fresh" in note] == [True]


def test_a_run_that_began_from_another_no_longer_needs_it(tmp_path, run):
    train(FORAGING, tmp_path / "first")
    experiment = {**FORAGING, "learner": {**FORAGING["learner"], "init_from": tmp_path / "first"}}
    whole = outcome(train(experiment, tmp_path / "whole"), tmp_path / "whole")
    train_until(400, experiment, run)
    (tmp_path / "first").rename(tmp_path / "elsewhere")
    assert outcome(train(experiment, run), run) == whole
    assert outcome(train(run / "config.yaml", tmp_path / "again"), tmp_path / "again") == whole


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"learner.init_from": "absent"}, "is not a run folder"), ({"learner.hidden_layers": [9]}, "init_from")],
)
def test_a_start_that_does_not_fit_is_refused_before_the_folder_is_made(tmp_path, run, overrides, message):
    train(FORAGING, tmp_path / "first", FROZEN)
    with pytest.raises(InputError, match=message):
        train(FORAGING, run, {"learner.init_from": "first", **overrides})
    assert not run.exists()


@pytest.mark.parametrize("name", ["config.yaml", "metrics.csv"])
def test_files_that_are_not_a_runs_own_are_never_overwritten(run, name):
    write(run / name, "world: mine\n")
    before = contents(run)
    with pytest.raises(InputError, match=f"{name}.*would be overwritten"):
        train(FORAGING, run)
    assert contents(run) == before


@pytest.mark.slow
def test_memory_stays_flat_over_a_run_ten_times_as_long(tmp_path):
    peaks = []
    # The first run pays for imports, and the second is long enough to have all its rows of metrics.
    for steps in (1_000, 200_000, 2_000_000):
        tracemalloc.start()
        train(
            FORAGING,
            tmp_path / str(steps),
            steps=steps,
            num_envs=64,
            checkpoint_seconds=0.2,
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
