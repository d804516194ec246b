"""Input that must not pass unnoticed, and state that must not be lost."""

import os

import numpy as np
import pytest

import gridfolk
from gridfolk import InputError, PluginError, RewardFunction
from gridfolk._base.errors import suggest
from gridfolk._base.files import atomic_write
from gridfolk._base.yaml import dump_yaml

FORAGING = "Foraging-5x5-2p-1f-v3"
CALLS = []


def with_term(term, num_envs=1, **options):
    gridfolk.register_reward("term", term)
    batch = gridfolk.make_batch(FORAGING, num_envs, rewards={"shaping": [{"name": "term"}]}, **options)
    batch.reset()
    return batch


def wait(batch):
    return batch.step({"agents": np.zeros((batch.num_envs, 2), int)}).terms["term"].all[:, 0].tolist()


class Clock(RewardFunction):
    def reset(self):
        self.steps = 0

    def compute(self, env):
        self.steps += 1
        return {"player_0": self.steps}


class BatchClock(Clock):
    def reset_batch(self, state, rows):
        vars(self).setdefault("steps", np.zeros(len(state.rng)))[rows] = 0

    def compute_batch(self, state, rows):
        self.steps[rows] += 1
        return np.repeat(self.steps[rows, None], 2, axis=1)


@pytest.mark.parametrize("term", [Clock, BatchClock])
def test_a_reward_is_told_when_its_own_episode_begins(term):
    batch = with_term(term, 2, max_steps=3)
    assert wait(batch) == [1, 1]
    batch.reset(where=np.array([False, True]))
    assert [wait(batch) for _ in range(3)] == [[2, 1], [3, 2], [1, 3]]


def test_a_reset_that_a_batch_method_would_skip_is_warned_of():
    class Half(Clock):
        def compute_batch(self, state, rows):
            return np.zeros((len(rows), 2))

    with pytest.warns(UserWarning, match="Half.reset is never called.*reset_batch"):
        with_term(Half)


def test_batch_methods_of_rewards_and_atoms_cannot_write():
    def shift(state, rows):
        state.players[rows] -= 1

    class Slip(Clock):
        reset = RewardFunction.reset

        def compute_batch(self, state, rows):
            return shift(state, rows)

    gridfolk.register_atom("player_i_shifted", shift)
    with_atom = gridfolk.make_batch(FORAGING, objective="F player_i_shifted")
    with_atom.reset()
    for batch in (with_term(Slip), with_atom):
        with pytest.raises(PluginError, match=r"test_trust.py, line \d+: .*read-only"):
            wait(batch)


@pytest.mark.parametrize("place", ["class attribute Counting.calls", "variable CALLS"])
def test_state_on_a_class_or_a_module_is_warned_of(place):
    class Counting(RewardFunction):
        calls = 0

        def compute(self, env):
            if "class" in place:
                Counting.calls += 1
            else:
                CALLS.append(1)
            return {}

    batch = with_term(Counting)
    wait(batch)
    with pytest.warns(UserWarning, match=f"{place} .*has changed"):
        batch.snapshot()


@pytest.mark.parametrize(
    ("world", "one", "other", "key"),
    [
        ("PredatorPrey-v0", {"actions": "discrete_5"}, {"actions": "cross"}, "option actions"),
        (FORAGING, {"max_player_level": [1, 2]}, {"max_player_level": [2, 1]}, "max_player_level"),
        (
            "PredatorPrey-v0",
            {"rewards": {"shaping": [{"name": "survival", "weight": 1}]}},
            {"rewards": {"shaping": [{"name": "survival", "weight": 2}]}},
            "rewards.shaping",
        ),
    ],
)
def test_a_snapshot_of_other_settings_is_refused(world, one, other, key):
    snapshot = gridfolk.make_batch(world, **one).snapshot()
    gridfolk.make_batch(world, **one).restore(snapshot)
    with pytest.raises(InputError, match=f"another batch: its .*{key}"):
        gridfolk.make_batch(world, **other).restore(snapshot)


def test_a_masked_reset_seeds_only_its_own_worlds():
    batch = gridfolk.make_batch(FORAGING, 2)
    batch.reset()
    stream = batch.arrays.rng[1]
    batch.reset(seed=7, where=np.array([True, False]))
    assert batch.arrays.rng[1] == stream


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("horizon", None),
        ("flee", None),
        ("wandb", None),
        ("frozen", None),
        ("iqll", "iql"),
        ("steps", "max_steps"),
    ],
)
def test_only_near_names_are_suggested(name, meant):
    hint = suggest(name, ["observation", "iql", "rewards", "recurrent", "max_steps"])
    assert hint.startswith(f"did you mean {meant!r}" if meant else "Choices")


def test_a_file_that_a_reader_holds_for_a_moment_is_still_written(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, os.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", busy)
    atomic_write(tmp_path / "metrics.csv", "step")
    assert (tmp_path / "metrics.csv").read_text() == "step"


def test_floats_are_written_so_that_yaml_1_1_reads_them_too():
    assert dump_yaml({"a": 1e-5, "b": -2e22, "c": 1.5e-7}) == "a: 1.0e-05\nb: -2.0e+22\nc: 1.5e-07\n"


def test_an_amount_that_loses_to_its_other_place_is_warned_of():
    with pytest.warns(UserWarning, match="capture_reward has no effect beside rewards.base"):
        gridfolk.make_batch("PredatorPrey-v0", capture_reward=1, rewards={"base": {"capture_reward": 2}})
