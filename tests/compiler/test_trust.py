"""What must stay in Python does, with a reason, and what leaves a kernel gives Python's result."""

import random
import sys

import numpy as np
import pytest
from compiler.both_forms import WORLD, agree, attributes, load, outputs, returned_calls, reward, trial_batch

import gridfolk
from gridfolk.assembly import python_passes
from gridfolk.plugins.compiler import arithmetic

REFUSED = {
    "uses `while`": ("", "while x > 2:\n    x -= 1\nreturn x"),
    "calls print": ("", "print(end='')\nreturn x"),
    "not the plug-in's own": ("", "SHARED[0] = 1\nreturn x"),
    "grow at every step": ("self.trail = []", "self.trail.append(x)\nreturn len(self.trail)"),
    "hands self to other code": ("SHARED.append(self)", "return x"),
    "can read or change through SHARED": ("SHARED.append(lambda: self.weight)", "return x"),
    "also part of another": ("", "a = np.eye(2) * x\na.T.reshape(-1)[0] = 5\nreturn a[0, 0]"),
    "other objects share": ("self.a = self.b = [0]", "self.a[0] += 1\nreturn self.b[0]"),
    "generator of its own": ("", "return env.rng.random()"),
    "which it may only read": ("", "agents[0]._agent_location[0] = 0\nreturn x"),
    "order is Python's own": ("", "return [cell for cell in {x, y}][0]"),
    "a view of an array that changes": (
        "self.grid, self.row = np.zeros((6, 6)), np.zeros(6)",
        "self.grid += 1\nold, self.row = self.row.sum(), self.grid[x]\nreturn old",
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_names_its_cause(tmp_path, without_numba, reason):
    reward(tmp_path, REFUSED[reason][1], REFUSED[reason][0], "SHARED = [1]")
    _, fast = agree(trial_batch)
    assert reason in fast.python_reasons["Trial.compute"]
    assert (list(fast.python_passes), fast.compiled_methods) == (["Trial.compute"], [])


def test_draws_stay_in_python_beside_a_seed(tmp_path, without_numba):
    seeding = "def reseed(self):\n    np.random.seed(7)"
    defined = reward(tmp_path, "return np.random.random()", "", seeding)
    defined["Trial"].reset = defined["reseed"]
    assert "seeds the global generator" in trial_batch(True).python_reasons["Trial.compute"]


def test_a_refusal_names_the_line(tmp_path):
    file = reward(tmp_path, "y = 1\ntry:\n    return x\nfinally:\n    pass")["__file__"]
    line = open(file).read().splitlines().index("        try:") + 1
    assert f".py, line {line} uses `try`" in trial_batch(True).python_reasons["Trial.compute"]


@pytest.mark.parametrize("body", ["return 1 / (x - 2)", "return [1, 2][x]", "assert x != 2, 'two'\nreturn 0"])
def test_errors_are_pythons(tmp_path, without_numba, body):
    reward(tmp_path, body)
    messages = []
    for compiled in (False, True):
        with pytest.raises(gridfolk.PluginError) as raised:
            outputs(trial_batch(compiled, 8), 30)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_a_number_that_outgrows_the_kernel_goes_back_with_its_state(tmp_path):
    reward(tmp_path, "self.big = self.big * 1000 + x\nreturn self.big % 97", "self.big = 1")
    slow, fast = agree(trial_batch)
    assert attributes(fast) == attributes(slow) and attributes(fast)[0]["big"] > 2**64
    assert "more than 53 bits" in fast.python_reasons["Trial.compute"]


def test_two_attributes_that_come_to_share_a_list_stay_one_list(tmp_path, without_numba):
    body = "self.a[0] += 1\nif x == 2:\n    self.b = self.a\nreturn self.b[0]"
    reward(tmp_path, body, "self.a, self.b = [0], [0]")
    agree(lambda compiled: trial_batch(compiled, 6), steps=30)


def test_what_is_changed_from_outside_takes_effect_at_once(tmp_path, without_numba):
    top = "LEVELS = {'bonus': [1.0]}\nclass Settings:\n    scale = 2"
    module = reward(tmp_path, "return LEVELS['bonus'][0] * x * Settings.scale", top=top)
    played = []
    for compiled in (False, True):
        module["LEVELS"]["bonus"][0], module["Settings"].scale = 1.0, 2
        batch = trial_batch(compiled)
        played.append([outputs(batch, 5)])
        module["LEVELS"]["bonus"][0] = -3.5
        played[-1].append(outputs(batch, 5))
        module["Settings"].scale = 7
        played[-1].append(outputs(batch, 5))
    assert np.array_equal(*played) and batch.compiled_methods
    for level in range(15):
        module["LEVELS"]["bonus"][0] = level
        outputs(batch, 1)
    assert "depends on LEVELS, which changes too often" in batch.python_reasons["Trial.compute"]


def test_a_reset_in_python_meets_the_kernels_state(tmp_path, without_numba):
    body = """
        self.count += 1
        return self.count * self.episodes
        """
    module = reward(tmp_path, body, "self.count = self.episodes = 0")

    def reset(self):
        self.episodes, self.count = self.episodes + self.count, 0.5

    module["Trial"].reset = reset
    _, fast = agree(trial_batch, steps=30)
    assert (fast.compiled_methods, list(fast.python_passes)) == (["Trial.compute"], ["Trial.reset"])


def test_a_wrong_kernel_is_caught_and_called_our_bug(tmp_path, without_numba, monkeypatch):
    reward(tmp_path, "return (x + 1) * 1.5")
    expected = outputs(trial_batch(False, 1), 5)
    monkeypatch.setitem(arithmetic.SYMBOLS, __import__("operator").mul, "+")
    with pytest.warns(UserWarning, match="a bug in gridfolk"):
        assert np.array_equal(outputs(trial_batch(True, 1), 5), expected)


def test_an_edited_file_is_not_compiled(tmp_path):
    path = tmp_path / reward(tmp_path, "return x + 1")["__file__"]
    path.write_text(path.read_text().replace("x + 1", "x + 2"))
    assert "edited since it was loaded" in agree(trial_batch)[1].python_reasons["Trial.compute"]


DRAWS = {
    "np.random.rand() + random.uniform(1, 3)": (2.5, 0.65),
    "np.random.normal(1, 2) + np.random.randn(3).sum()": (1, 7**0.5),
    "np.random.randint(2, 6) + random.randint(0, 1) + np.random.randint(3, size=2)[1]": (5, 1.47),
    "1.0 * ~np.random.choice([True, False], p=[0.25, 0.75])": (0.75, 0.433),
    "np.random.choice(3, 2, replace=False, p=[0.5, 0.5, 0])[1]": (0.5, 0.5),
    "np.random.choice([1, 5], p=[0.75, 0.25]) + random.choice((0, 2))": (3, 2),
    "np.random.permutation(3)[0] + random.sample([0, 3], 2)[1]": (2.5, 1.71),
    "np.random.poisson(2.0) + np.random.binomial(4, 0.5) + np.random.exponential(2)": (6, 7**0.5),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draw", DRAWS)
def test_draws_have_their_distribution_and_follow_the_world(tmp_path, without_numba, draw):
    reward(tmp_path, f"return {draw}")
    before = np.random.get_state()[1].tolist(), random.getstate()
    batch = trial_batch(True, 100)
    paid = np.array([batch.step(batch.sample_actions()).reward["predator"][:, 0].copy() for _ in range(20)])
    assert (batch.python_reasons, returned_calls(batch)) == ({}, 0)
    assert (paid.mean(), paid.std()) == pytest.approx(DRAWS[draw], abs=0.2)
    alone = trial_batch(True, 1)
    assert [alone.step(alone.sample_actions()).reward["predator"][0, 0] for _ in range(20)] == list(
        paid[:, 0]
    )
    assert (np.random.get_state()[1].tolist(), random.getstate()) == before


def test_auto_waits_for_a_count_of_steps_and_a_seed_repeats(tmp_path, without_numba, monkeypatch):
    monkeypatch.setattr(python_passes, "STEPS_WORTH_COMPILING", 15)
    reward(tmp_path, "return np.random.rand()")
    batch = trial_batch("auto")
    first = outputs(batch, 5)
    assert not batch.compiled_methods
    snapshot, rest = batch.snapshot(), outputs(batch, 5)
    assert batch.compiled_methods
    batch.reset(seed=0)
    assert np.array_equal(outputs(batch, 10), [*first, *rest])
    (other := trial_batch("auto")).restore(snapshot)
    assert np.array_equal(outputs(other, 5), rest)


def test_threads_give_the_same_steps(tmp_path):
    module = reward(
        tmp_path, "self.total += x\nreturn self.total + np.float64(1) / (x or np.inf)", "self.total = 0"
    )
    module["Trial"].reset = lambda self: vars(self).update(total=random.randrange(9))
    _, fast = agree(lambda compiled: trial_batch(compiled, 9, threads=3))
    assert fast.threads == 3


def test_atoms_observations_and_policies(tmp_path, without_numba):
    load(
        tmp_path,
        """
        import numpy as np
        import gridfolk
        from gridfolk.worlds.predator_prey import ObservationBuilder, register_observation

        class Gaps(ObservationBuilder):
            def build(self, env):
                return {
                    a.agent_name: {"team": a.agent_team, "gaps": [b._agent_location - a._agent_location
                                                                  for b in env.agents if b is not a]}
                    for a in env.agents
                }

            def encode(self, observation, env):
                gaps = self._vector(observation["gaps"]) / env.size
                return np.concatenate([gaps, self._team_features(observation["team"])]).astype(np.float32)

        register_observation("trial_gaps", Gaps)
        gridfolk.register_atom("trial_west", lambda env: all(a._agent_location[0] < 5 for a in env.agents))
        gridfolk.register_atom("player_i_trial_north", lambda env: [a._agent_location[1] < 2
                                                                    for a in env.agents])
        gridfolk.register_policy("trial_drift", lambda env, agent: 0 if agent._agent_location[0] < 3 else 2)
        """,
    )
    options = WORLD | {"observation": "trial_gaps", "objective": "G F (trial_west & player_i_trial_north)"}

    def make(compiled):
        batch = gridfolk.make_batch("PredatorPrey-v0", 3, compile_plugins=compiled, **options)
        batch.reset()
        return batch

    _, fast = agree(make)
    assert (fast.python_reasons, len(fast.compiled_methods), returned_calls(fast)) == ({}, 3, 0)

    chosen = []
    for compiled in (False, True):
        batch, actions = make(compiled), np.zeros((3, 5, 1), np.int32)
        player = (
            sys.modules["gridfolk.policies.scripted"].Script("trial_drift", batch.spec).player((3, 4), 3, 0)
        )
        player.act(batch.latest, np.ones(3, bool), None, actions)
        chosen.append(actions)
        assert bool(player.python_passes) != compiled
    assert np.array_equal(*chosen) and actions.any()


def test_any_world_gives_its_arrays(tmp_path, without_numba):
    module = reward(tmp_path, "pass")
    module["Trial"].compute = lambda self, env: {a.agent_name: env.step_count * a.idx / 2 for a in env.agents}

    def make(compiled):
        rewards = {"shaping": [{"name": "trial"}]}
        batch = gridfolk.make_batch("Foraging-5x5-2p-1f-v3", 3, rewards=rewards, compile_plugins=compiled)
        batch.reset()
        return batch

    assert agree(make)[1].compiled_methods


def test_the_keyword_is_checked():
    with pytest.raises(gridfolk.InputError, match="compile_plugins: must be True, False or 'auto'"):
        gridfolk.make_batch("PredatorPrey-v0", compile_plugins="yes")
