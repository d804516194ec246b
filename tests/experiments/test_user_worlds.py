"""What training makes of a user's world that carries state, gives bad numbers, or breaks."""

import json
import subprocess
import sys

import pytest
from experiments.tiny import rows, train, train_until, write

import gridfolk
from gridfolk import PluginError
from gridfolk._base.storage import load_tree
from gridfolk.cli import main
from gridfolk.experiments import check_equilibrium
from gridfolk.experiments.runs import pictures
from gridfolk.experiments.runs.opponents import load_policies
from gridfolk.experiments.tools.keyboard import Game

WORLD = """
    import numpy as np
    from gymnasium.spaces import Box, Discrete
    from gridfolk.engine import Group, Scene, World, WorldSpec

    class Ladder(World):
        carried = ("level",)

        def __init__(self, options):
            super().__init__(options)
            group = Group("g", ("a", "b"), Box(0, 1, (1,)), Discrete(2))
            self.spec = WorldSpec((group,), horizon=2, remembers_episodes=True)
            self.reset, self.advance = [self.begin], [self.play]

        def allocate(self, count):
            return {"obs": np.zeros((count, 2, 1), np.float32), "level": np.zeros(count)}

        def begin(self, arrays, rows):
            arrays.obs[rows] = 0

        def play(self, arrays, rows):
            last = rows[arrays.step_count[rows] == 2]
            arrays.reward[last] = -arrays.level[last, None]
            arrays.level[last] += 1
            pass

        def metrics(self, arrays, rows):
            return {}

        def tiles(self, arrays, row):
            return Scene(2, 2, [])
"""
EXPERIMENT = {
    "world": "ladder:Ladder",
    "learner": "random",
    "steps": 80,
    "num_envs": 4,
    "evaluation": {"episodes": 6, "checkpoints": 2, "checkpoint_episodes": 3},
}


def ladder(tmp_path, old="pass", new="pass"):
    assert old in WORLD
    write(tmp_path / "ladder.py", WORLD.replace(old, new))
    return EXPERIMENT


def test_every_evaluation_starts_from_what_training_had_carried(tmp_path, run, capsys):
    train_until(48, ladder(tmp_path), run)
    result = train(EXPERIMENT, run)
    assert [row["evaluation/return/a"] for row in rows(run) if row["evaluation/return/a"]] == [
        "-5.0",
        "-10.0",
    ]
    assert (result["evaluation"]["return"]["a"], result["absolute"]["return"]["a"]) == (-10, -5)
    assert result["notes"] == []
    for checkpoint in run.glob("checkpoint*"):
        checkpoint.unlink()
    for flags, score in (["--episodes", "1"], -10), (["--episodes", "1500"], -10), (["--best"], -5):
        assert main(["eval", str(run), "--trust-plugins", "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["return"]["a"] == score
    env = gridfolk.load_env(run, trust_plugins=True)
    env.reset(seed=3)
    assert [env.step({})[1]["a"] for _ in range(2)] == [0, -10]
    game = Game(*load_policies(str(run), {}, {}, trust_plugins=True), None, 0)
    assert all("return is -10." in [game.press("space") for _ in range(3)][1] for _ in range(2))
    check = check_equilibrium(run, steps=8, trust_plugins=True, quiet=True)
    assert check["agents"]["a"]["present"] == -10


def test_a_run_of_the_first_release_has_it_in_its_checkpoint(tmp_path, run):
    train(ladder(tmp_path), run)
    assert load_tree(run / "world_state.safetensors")["last"] == {"level": 10}
    (run / "world_state.safetensors").unlink()
    assert gridfolk.load_env(run, trust_plugins=True).batch.carried_state() == {"level": 10}
    (run / "checkpoint.safetensors").unlink()
    with pytest.warns(UserWarning, match="start as they did before training"):
        assert gridfolk.load_env(run, trust_plugins=True).batch.carried_state() == {"level": 0}


def test_a_world_that_remembers_but_does_not_say_what_gets_a_note(tmp_path, run):
    (note,) = train(ladder(tmp_path, '("level",)', "()"), run)["notes"]
    assert "gives no carried_state" in note


@pytest.mark.parametrize("learner", ["random", "iql", "ippo"])
@pytest.mark.parametrize(
    ("typo", "message"),
    [
        ("arrays.reward[last, 1] = np.nan", "a reward of nan"),
        ("arrays.reward[last, 1] = 2e38", r"a reward of 2e\+38"),
        ("arrays.obs[rows, 1] = np.inf", "an observation that holds inf"),
        ("arrays.obs[last, 1] = np.nan", "an observation that holds nan"),
        ("arrays.reward[rows[4:], 1] = np.nan", "a reward of nan"),
    ],
)
def test_a_bad_number_stops_the_run_and_names_its_agent_and_source(tmp_path, run, learner, typo, message):
    with pytest.raises(PluginError, match=rf"ladder:Ladder \(.*ladder.py, line 5\) gave b {message}"):
        train(ladder(tmp_path, new=typo), run, learner=learner)
    assert not (run / "result.json").exists()


def test_an_overflowing_term_is_named(run):
    shaping = [{"name": "survival", "weight": 1e35}]
    with pytest.raises(PluginError, match="term 'survival' gave"):
        train({**EXPERIMENT, "world": "PredatorPrey-v0"}, run, rewards={"shaping": shaping})


def test_a_metric_with_gaps_says_how_many_episodes_it_has(tmp_path, run):
    result = train(ladder(tmp_path, "return {}", "return {'odd': np.where(rows % 2, 3, np.nan)}"), run)
    assert (result["evaluation"]["metrics"], result["evaluation"]["metric_episodes"]) == (
        {"odd": 3},
        {"odd": 3},
    )
    assert "odd (3)" in result["notes"][0]
    assert (rows(run)[-1]["metric_episodes/odd"], rows(run)[-1]["evaluation/metric_episodes/odd"]) == (
        "2",
        "1",
    )


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("return {}", "return None", 5),
        ("return {}", "raise SystemExit", 27),
        ("horizon=2", "horizon=two", 11),
    ],
)
def test_a_broken_world_gets_one_message_with_its_line(tmp_path, run, old, new, line):
    with pytest.raises(PluginError, match=f"ladder.py, line {line}: "):
        train(ladder(tmp_path, old, new), run)


def test_pictures_that_fail_cost_nothing_and_are_drawn_later(tmp_path, run, monkeypatch):
    drawing = "gridfolk.experiments.training.train.draw_missing_pictures"
    monkeypatch.setattr(drawing, pictures.draw_missing_pictures)
    monkeypatch.setattr(pictures, "save_curve", lambda *arguments: 1 / 0)
    with pytest.warns(UserWarning, match="curve.png could not be drawn"):
        result = train(ladder(tmp_path), run)
    assert (run / "replay.html").exists() and (run / "episode.gif").exists()
    monkeypatch.setattr(pictures, "save_curve", lambda path, *arguments: path.touch())
    assert train(EXPERIMENT, run, pictures=False) == result and not (run / "curve.png").exists()
    assert train(EXPERIMENT, run) == result and (run / "curve.png").exists()


@pytest.mark.filterwarnings("ignore")
def test_state_that_cannot_be_stored_is_in_the_notes(tmp_path, run):
    source = """
        import threading
        from gridfolk.learners.random import Learner, RandomLearner

        class Keeper(RandomLearner):
            state_dict = Learner.state_dict

            def __init__(self, task, settings):
                super().__init__(task, settings)
                self.lock = threading.Lock()
    """
    write(tmp_path / "keeper.py", source)
    assert "Keeper.lock" in train(ladder(tmp_path), run, learner="keeper:Keeper")["notes"][0]


def test_a_crash_leaves_a_traceback_and_points_to_check(tmp_path, run):
    ladder(tmp_path, new="import ctypes; ctypes.string_at(0)")
    code = f"import gridfolk; gridfolk.train({EXPERIMENT}, 'run')"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert ended.returncode != 0
    for text in (ended.stderr, (run / "error.txt").read_text()):
        assert 'ladder.py", line 24 in play' in text and "gridfolk check" in text
