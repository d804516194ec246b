import shutil
import sys

import pytest
from experiments.tiny import CHASE, COUNTING_REWARD, FORAGING, contents, outcome, train, train_until, write

import gridfolk
from gridfolk import InputError, PluginError
from gridfolk._base.yaml import dump_yaml, load_yaml
from gridfolk.cli import main
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import resolve_experiment
from gridfolk.experiments.runs.folder import RunFolder

COUNTING = {**CHASE, "plugins": ["counting.py"], "rewards": {"shaping": [{"name": "counting"}]}}


@pytest.fixture
def experiment(tmp_path):
    write(tmp_path / "study/counting.py", COUNTING_REWARD)
    return write(tmp_path / "study/experiment.yaml", dump_yaml(COUNTING))


def test_a_stateful_reward_resumes_exactly_and_repeats_from_its_copy(tmp_path, run, experiment):
    whole = outcome(train(experiment, tmp_path / "whole"), tmp_path / "whole")
    train_until(170, experiment, run)
    assert outcome(train(experiment, run), run) == whole
    shutil.rmtree(experiment.parent)
    assert outcome(train(run / "config.yaml", tmp_path / "again"), tmp_path / "again") == whole


def test_a_stateful_python_scenario_resumes_exactly_and_repeats_from_its_copy(tmp_path, run):
    assert main(["init", "scenario"]) == 0
    keys = {"steps": 160, "num_envs": 4, "evaluation": FORAGING["evaluation"], "options.episode_length": 12}
    keys["learner.n_steps"] = 8
    whole = outcome(train("my_scenario.yaml", tmp_path / "whole", keys), tmp_path / "whole")
    assert whole[0]["evaluation"]["metrics"]["coins_collected"] > 0
    train_until(90, "my_scenario.yaml", run, overrides=keys)
    assert outcome(train("my_scenario.yaml", run, keys), run) == whole
    assert outcome(train(run / "config.yaml", tmp_path / "again"), tmp_path / "again") == whole


def test_the_copies_include_what_module_class_names_and_what_that_imports(tmp_path, run):
    write(tmp_path / "study/tally_base.py", COUNTING_REWARD)
    write(tmp_path / "study/tally_term.py", "from tally_base import Counting\nclass Term(Counting): pass\n")
    write(tmp_path / "study/unrelated.py", "")
    keys = {**CHASE, "steps": 8, "rewards": {"shaping": [{"name": "tally_term:Term"}]}}
    train(write(tmp_path / "study/experiment.yaml", dump_yaml(keys)), run)
    assert sorted(path.name for path in run.glob("*.py")) == ["tally_base.py", "tally_term.py"]


def test_a_plugin_from_elsewhere_is_copied_under_its_own_name(tmp_path, run, experiment):
    train(COUNTING, run, plugins=[experiment.with_name("counting.py")], steps=8)
    assert load_yaml(run / "config.yaml").data["plugins"] == ["counting.py"]
    assert (run / "counting.py").read_text() == experiment.with_name("counting.py").read_text()


def test_a_layout_file_is_found_beside_the_experiment_and_copied(tmp_path, run):
    layout = write(tmp_path / "study/tiny map.txt", "W    ;     ;  @  ;     ;    S")
    options = {"env_layout_file": layout.name, "world_size": [5, 5], "n_agents": 2, "episode_length": 5}
    keys = {**FORAGING, "world": "layout_from_file/simple_wood_and_stone", "learner": "random", "steps": 80}
    keys["options"] = {**options, "components": [{"Gather": {}}]}
    whole = outcome(train(write(tmp_path / "study/experiment.yaml", dump_yaml(keys)), run), run)
    shutil.rmtree(layout.parent)
    assert outcome(train(run / "config.yaml", tmp_path / "again"), tmp_path / "again") == whole


@pytest.mark.parametrize(
    "naming",
    [
        {"plugins": ["visitor.py"]},
        {"Plugins": "visitor"},
        {"world": "visitor:World"},
        {"learner": {"name": "visitor:Learner"}},
        {"rewards": {"shaping": [{"name": "visitor:Term"}]}},
        {"objective": {"name": "visitor:Goal"}},
        {"options": {"components": [{"visitor:Component": {}}]}},
    ],
)
def test_opening_a_run_runs_no_code_that_it_names_unless_trusted(run, naming, capsys):
    write(run / "visitor.py", "open('visited', 'w').close()\n")
    write(run / "config.yaml", dump_yaml({"format": 1, **CHASE, **naming}))
    for opening in (gridfolk.load_policy, gridfolk.load_env, gridfolk.train):
        with pytest.raises(InputError, match="visitor.*--trust-plugins"):
            opening(run)
    for command in ("eval", "render", "play", "train"):
        assert main([command, str(run)]) == 2
    assert main(["eval", str(run / "config.yaml")]) == 2
    assert main(["eval", "PredatorPrey-v0", "--policy", f"prey={run}"]) == 2
    assert capsys.readouterr().err.count("--trust-plugins") == 6
    assert not (run.parent / "visited").exists() and "visitor" not in sys.modules


def test_a_trusted_run_opens_with_its_copies(run, experiment):
    train(experiment, run, steps=8)
    shutil.rmtree(experiment.parent)
    env = gridfolk.load_env(run, trust_plugins=True)
    actions = gridfolk.load_policy(run, trust_plugins=True)(env.reset(seed=0)[0])
    assert env.step(actions)[1]["prey_1"] % 100 == 1


def test_a_changed_plugin_is_refused(run, experiment):
    train_until(80, experiment, run)
    write(experiment.with_name("counting.py"), COUNTING_REWARD.replace("% 3", "% 4"))
    before = contents(run)
    with pytest.raises(InputError, match="counting.py has changed"):
        train(experiment, run)
    assert contents(run) == before


def test_a_failing_plugin_is_named_and_once_mended_goes_on_from_the_checkpoint(run, experiment, monkeypatch):
    train_until(80, experiment, run)
    monkeypatch.setenv("FAIL_AT_CALL", "20")
    with pytest.raises(PluginError, match="counting.py, line 11: .*out of luck"):
        train(experiment, run)
    assert RunFolder(run).load_checkpoint()["arena"]["steps_done"] == 80
    assert "out of luck" in (run / "error.txt").read_text()
    changed = write(experiment.with_name("counting.py"), COUNTING_REWARD.replace("FAIL_AT_CALL", "NEVER"))
    assert train(experiment, run)["notes"] == ["counting.py was changed at step 80"]
    assert (run / "counting.py").read_text() == changed.read_text() and not (run / "error.txt").exists()


def test_a_run_that_failed_before_its_first_checkpoint_takes_new_settings(run, experiment, monkeypatch):
    monkeypatch.setenv("FAIL_AT_CALL", "2")
    with pytest.raises(PluginError):
        train(experiment, run)
    assert (
        train(experiment, run, rewards={}, steps=80)["steps"]
        == load_yaml(run / "config.yaml").data["schedule"]
    )


def test_a_failing_learner_is_named_with_its_line(tmp_path, run):
    source = """
        from gridfolk.learners.random import RandomLearner

        class Clumsy(RandomLearner):
            def learn(self, transition):
                return 1 / 0
    """
    write(tmp_path / "clumsy.py", source)
    with pytest.raises(PluginError, match="clumsy.py, line 5: .*ZeroDivisionError"):
        train(FORAGING, run, learner="clumsy:Clumsy")


def test_state_that_cannot_be_saved_draws_a_warning_before_the_first_step(run, experiment, monkeypatch):
    holding = "calls = 0\n\n        def __init__(self, weight):\n            super().__init__(weight)\n"
    plugin = COUNTING_REWARD.replace("calls = 0\n", f"{holding}            self.log = object()\n")
    write(experiment.with_name("counting.py"), plugin)
    monkeypatch.setenv("FAIL_AT_CALL", "1")
    with pytest.warns(UserWarning, match="Counting.log .*not be exact"), pytest.raises(PluginError):
        train(experiment, run)


def test_a_key_that_looks_misspelt_is_pointed_out_once_with_its_line(experiment):
    text = (
        "plugins: counting.py\nworld: PredatorPrey-v0\nrewards:\n shaping:\n - name: counting\n   wieght: 2"
    )
    experiment.write_text(text)
    with pytest.warns(UserWarning) as warned:
        (term,) = resolve_experiment(read_raw_config(experiment)).config.rewards.shaping
    (warning,) = warned
    assert "experiment.yaml, line 6: rewards.shaping.0.wieght: " in str(warning.message)
    assert (term.weight, term.arguments) == (1, {"wieght": 2})
    experiment.write_text(text.replace("name: counting", "name: survival"))
    with pytest.raises(InputError, match="line 6: .*wieght: unknown key .*did you mean 'weight'"):
        resolve_experiment(read_raw_config(experiment))
