import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from experiments.tiny import CHASE, COUNTING_REWARD, FORAGING, forget_plugins_afterwards, write
from PIL import Image

from gridfolk._base.yaml import dump_yaml
from gridfolk.cli import main

TINY = ["steps=200", "evaluation={episodes: 2, checkpoints: 0, max_steps: 5}"]


@pytest.fixture
def gridfolk(capsys, monkeypatch, tmp_path):
    """Runs a command in a scratch folder, checks its exit status, and gives all that it printed."""
    monkeypatch.chdir(tmp_path)
    forget_plugins_afterwards(monkeypatch)

    def command(*arguments, status=0):
        returned = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed.out if "--json" in arguments else printed.out + printed.err

    return command


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with spaces é")
    experiment = write(folder / "chase.yaml", dump_yaml({**CHASE, "objective": "F player_i_caught_prey"}))
    assert main(["train", str(experiment), "learner.lr=1e-3", "--out", str(folder / "run")]) == 0
    return folder / "run"


def test_help_loads_nothing_heavy():
    code = "import sys; from gridfolk.cli import main; main(['--help']); print(sorted(sys.modules))"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(
        f"\n  {name} " in shown for name in ("train", "eval", "render", "play", "list", "bench", "init")
    )
    assert not any(f"'{name}'" in shown for name in ("torch", "numba", "matplotlib", "pydantic"))


def test_training_leaves_a_whole_run_folder(run):
    assert "lr: 0.001" in (run / "config.yaml").read_text()
    assert all((run / name).exists() for name in ("metrics.csv", "checkpoint.safetensors", "result.json"))
    with Image.open(run / "curve.png") as curve, Image.open(run / "episode.gif") as episode:
        assert curve.width > 700 and episode.n_frames > 1


def test_eval_repeats_the_result_and_takes_other_episodes(gridfolk, run):
    scores = json.loads((run / "result.json").read_text())["evaluation"]
    assert json.loads(gridfolk("eval", run, "--json")) == scores
    assert json.loads(gridfolk("eval", run, "--json", "--seed", 9)) != scores
    shown = gridfolk("eval", run, "--episodes", 30, "--policy", "prey=random", "--best")
    assert all(part in shown for part in ("random for prey", " 30\n", "satisfaction/joint", "95% interval"))


def test_render_draws_a_run_or_a_world(gridfolk, run):
    gridfolk("render", run, "--out", "pictures/run.gif")
    assert Path("pictures/run.gif").read_bytes() == (run / "episode.gif").read_bytes()
    gridfolk("render", run, "--out", "run.html")
    assert Path("run.html").read_bytes() == (run / "replay.html").read_bytes()
    assert "belongs to a GIF" in gridfolk("render", run, "--out", "run.html", "--frames", 5, status=2)
    gridfolk("render", "Foraging-8x8-2p-2f-coop-v3", "options.max_episode_steps=21", "--frames", 5)
    with Image.open("episode.gif") as episode:
        assert episode.n_frames == 6


def test_play_in_the_terminal_steps_once_for_each_key(gridfolk, monkeypatch):
    typed = iter(["up 1 x", "", "left", "r", "q"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    shown = gridfolk("play", "Foraging-8x8-2p-2f-coop-v3", "options.max_episode_steps=4", "--text")
    assert [line.split()[1] for line in shown.splitlines() if line.startswith("step ")] == list("02340")
    assert all(part in shown for part in ("You are player_0", "x does nothing", "The episode is over"))
    assert shown.count("@P0:") == shown.count("P1:") == 5


def test_play_in_a_window_moves_the_chosen_agent(gridfolk, monkeypatch, run):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pressed, played = iter([["left"], ["down"], []]), []
    monkeypatch.setattr("gridfolk.rendering.Viewer.keys", lambda viewer, wait: next(pressed))
    monkeypatch.setattr("gridfolk.Batch.step", lambda batch, actions: played.append(actions["prey"].item()))
    assert "You are prey_1" in gridfolk("play", run, "--agent", "prey_1")
    assert played == [2, 1]


def test_list_shows_names_options_and_atoms(gridfolk):
    write(Path("counting.py"), COUNTING_REWARD)
    shown = gridfolk("list", "--plugin", "counting.py")
    assert all(name in shown for name in ("PredatorPrey-v0", "mappo", "counting", "FoodThenXY"))
    shown = gridfolk("list", "foraging-6x6-3p-2f-v3")
    assert all(name in shown for name in ("max_episode_steps", "player_2", "player_i_loaded", "_ever"))
    assert "hidden_layers" in gridfolk("list", "IPPO")


def test_bench_says_what_it_measured(gridfolk):
    shown = gridfolk("bench", "PredatorPrey-v0", "options.prey=3", "--num-envs", 8, "--seconds", 0)
    assert all(part in shown for part in ("5 agents", "8 worlds, 1 thread", "environment steps/s"))


def test_check_exits_1_and_names_each_breach(gridfolk):
    write(Path("careless.py"), COUNTING_REWARD.replace("in env.agents", "in env.agents[1:]"))
    assert "predator_1" in gridfolk("check", "careless.py", "options.max_steps=5", status=1)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("experiment",) * 2, ("reward", "my_reward"), ("scenario", "my_scenario"), ("world", "my_world")],
)
def test_each_starter_works_as_written(gridfolk, kind, name):
    assert f"gridfolk train {name}.yaml" in gridfolk("init", kind)
    if kind != "experiment":
        assert "passed" in gridfolk("check", f"{name}.py")
    assert f"The run is in {Path('runs', name)}" in gridfolk("train", f"{name}.yaml", *TINY)


def test_check_hands_params_to_a_reward(gridfolk):
    gridfolk("init", "reward")
    assert "TypeError" in gridfolk("check", "my_reward.py", "params.radius=[{}]", status=1)


@pytest.mark.filterwarnings("error")
def test_a_run_too_short_for_any_episode_still_draws_its_curve(gridfolk):
    write(Path("e.yaml"), "world: PredatorPrey-v0\nlearner: random\n")
    gridfolk("train", "e.yaml", *TINY, "--out", "run")
    assert Path("run/curve.png").exists()


def test_init_takes_a_name_and_overwrites_nothing(gridfolk):
    write(Path("mine.yaml"), "kept")
    assert "mine.yaml exists" in gridfolk("init", "mine", "--kind", "reward", status=2)
    assert [path.read_text() for path in Path().iterdir()] == ["kept"]
    gridfolk("init", "study/pack", "--kind", "reward")
    assert "plugins: [pack.py]" in Path("study/pack.yaml").read_text()
    assert "gridfolk train 'my study/one.yaml'" in gridfolk("init", "my study/one.yml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.yaml"], "absent.yaml: cannot be read"),
        (["train", "e.yaml"], "e.yaml, line 2: stesp: unknown key; did you mean 'steps'"),
        (["train", "e.yaml", "steps"], "is not of the form key=value"),
        (["eval", "runs/absent"], "there is no run folder or file runs/absent"),
        (["eval", "."], "is not a run folder"),
        (["eval", "PredatorPrey-v0", "--episodes", "0"], "evaluation.episodes: must be greater"),
        (["eval", "PredatorPrey-v0", "--policy", "pray=random"], "did you mean 'prey'"),
        (["eval", "PredatorPrey-v0", "--policy", "random"], "GROUP=RUN"),
        (["render", "PredatorPray-v0"], "did you mean 'PredatorPrey-v0'"),
        (["play", "PredatorPrey-v0", "--text", "--agent", "wolf"], "no group or agent is called 'wolf'"),
        (["list", "PredatorPray-v0"], "did you mean 'PredatorPrey-v0'"),
        (["bench", "--num-envs", "2000000000"], "num_envs: must be less than or equal to 262144"),
        (["check", "absent.py"], "there is no plug-in"),
        (["init", "my-reward", "--kind", "reward"], "cannot name a reward"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(gridfolk, arguments, message):
    write(Path("e.yaml"), "world: PredatorPrey-v0\nstesp: 5\n")
    shown = gridfolk(*arguments, status=2)
    assert message in shown and len(shown.splitlines()) == 1
    assert list(Path().iterdir()) == [Path("e.yaml")]


def test_a_failed_run_exits_1(gridfolk):
    write(Path("broken.py"), "\nimport absent_module\n")
    write(Path("e.yaml"), "world: PredatorPrey-v0\nplugins: [broken.py]\n")
    assert "broken.py, line 1" in gridfolk("train", "e.yaml", status=1)


def test_sigterm_saves_a_tabular_run_that_never_loaded_pytorch(tmp_path):
    write(tmp_path / "e.yaml", dump_yaml({**FORAGING, "learner": "iql", "steps": 10**9, "schedule": 10**5}))
    command = [sys.executable, "-X", "importtime", "-m", "gridfolk", "train", "e.yaml", "--out", "run"]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, cwd=tmp_path, stderr=log) as process:
        while process.poll() is None and not (tmp_path / "run/metrics.csv").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    shown = (tmp_path / "log").read_text()
    assert process.returncode == 143 and "stopped and saved" in shown and " torch\n" not in shown
    assert (tmp_path / "run/checkpoint.safetensors").exists()
